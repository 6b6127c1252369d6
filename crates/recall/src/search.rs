//! One search: the indexed rows and those after them, ranked together by BM25.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use hubbub_model::{AgentId, ProjectId, RoomId, audience};
use tantivy::collector::TopDocs;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, ConstScoreQuery, TermQuery};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{Searcher, SegmentReader, Term};

use crate::index::{SEQ_NAME, TEXT, has, key, seq_in, text_prefix};
use crate::query::Clause;
use crate::{Document, Query, View};

/// As tantivy has them.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// Fixed, since the true average would depend on hidden rows.
const TERMS_PER_ROW: u64 = 50;

type Boxed = Box<dyn tantivy::query::Query>;

pub struct Filter {
    pub project: ProjectId,
    pub readers: Vec<AgentId>,
    pub room: Option<RoomId>,
    /// Handles. None means any.
    pub senders: Vec<String>,
    pub after_seq: u64,
}

pub struct Search<'a> {
    query: &'a Query,
    filter: Filter,
    view: Arc<View>,
    /// Among public rows: how many there are, and how many have each of the query's terms.
    rows: u64,
    rows_with: Vec<u64>,
    unindexed: Vec<Counted>,
}

/// A row that has some of the query's terms.
struct Counted {
    seq: u64,
    length: u32,
    counts: Vec<u32>,
}

impl<'a> Search<'a> {
    pub fn new(query: &'a Query, filter: Filter, view: Arc<View>) -> io::Result<Self> {
        let count = |term: Term| {
            view.searcher.as_ref().map_or(Ok(0), |it| it.doc_freq(&term)).map_err(io::Error::other)
        };
        let rows = count(key(filter.project, 'o', ""))?;
        let rows_with = query.terms.iter().map(|term| count(text_term(filter.project, true, term)));
        let rows_with = rows_with.collect::<io::Result<_>>()?;
        Ok(Self { query, filter, view, rows, rows_with, unindexed: Vec::new() })
    }

    /// Takes a row that comes after the index, whoever may read it.
    pub fn add(&mut self, document: Document<'_>) {
        let Filter { readers, room, senders, after_seq, .. } = &self.filter;
        if !audience::may_read(document.audience, readers) {
            return;
        }
        let (mut length, mut counts) = (0, vec![0; self.query.terms.len()]);
        document.each_term(|term| {
            length += 1;
            self.query
                .terms
                .iter()
                .zip(&mut counts)
                .for_each(|(it, count)| *count += u32::from(it == term));
        });
        if document.audience.is_empty() {
            self.rows += 1;
            self.rows_with
                .iter_mut()
                .zip(&counts)
                .for_each(|(rows, count)| *rows += u64::from(*count > 0));
        }
        let passes = document.row.seq > *after_seq
            && room.is_none_or(|room| room == document.room)
            && (senders.is_empty() || senders.contains(&document.row.from));
        if passes && counts.iter().any(|count| *count > 0) {
            self.unindexed.push(Counted { seq: document.row.seq, length, counts });
        }
    }

    /// The best rows' `seq`, newer first among equals. They match the whole query if any row does,
    /// and otherwise some of it. Blocks.
    pub fn best(&self, limit: usize) -> io::Result<Vec<u64>> {
        let phrases = &self.query.phrases;
        let mut found = Vec::new();
        for clause in
            [Clause::All(phrases.clone()), Clause::Any(phrases.clone())].iter().take(phrases.len())
        {
            found.extend(
                self.unindexed.iter().filter_map(|row| Some((self.score(clause, row)?, row.seq))),
            );
            if let Some(searcher) = &self.view.searcher {
                found.extend(self.indexed(searcher, clause, limit).map_err(io::Error::other)?);
            }
            if !found.is_empty() {
                break;
            }
        }
        found.sort_unstable_by(|a, b| rounded(b.0).cmp(&rounded(a.0)).then(b.1.cmp(&a.1)));
        Ok(found.into_iter().take(limit).map(|(_, seq)| seq).collect())
    }

    fn score(&self, clause: &Clause, row: &Counted) -> Option<f32> {
        let length = FieldNormReader::id_to_fieldnorm(FieldNormReader::fieldnorm_to_id(row.length));
        let norm = K1 * (1.0 - B + B * length as f32 / TERMS_PER_ROW as f32);
        clause.score(&|term| {
            let (count, with) = (row.counts[term] as f32, self.rows_with[term] as f32);
            let rarity = (1.0 + ((self.rows + 1) as f32 - with + 0.5) / (with + 0.5)).ln();
            (count > 0.0).then(|| rarity * (1.0 + K1) * count / (count + norm))
        })
    }

    fn indexed(
        &self,
        searcher: &Searcher,
        clause: &Clause,
        limit: usize,
    ) -> tantivy::Result<Vec<(f32, u64)>> {
        let Filter { project, readers, room, senders, after_seq } = &self.filter;
        let any = |terms: Vec<Term>| -> Boxed {
            Box::new(BooleanQuery::union(terms.into_iter().map(has).collect()))
        };
        let only = |rows: Boxed, filter| -> Boxed {
            Box::new(BooleanQuery::intersection(vec![
                rows,
                Box::new(ConstScoreQuery::new(filter, 0.0)),
            ]))
        };
        let addressed = any(readers.iter().map(|agent| key(*project, 'a', agent.0)).collect());
        let readable =
            vec![self.translate(clause, true), only(self.translate(clause, false), addressed)];
        let filters = [
            room.map(|room| has(key(*project, 'r', room.0))),
            (!senders.is_empty())
                .then(|| any(senders.iter().map(|it| key(*project, 'f', it)).collect())),
            (*after_seq > 0).then(|| seq_in(after_seq.saturating_add(1), u64::MAX)),
        ];
        let query = filters
            .into_iter()
            .flatten()
            .fold(Box::new(BooleanQuery::union(readable)) as Boxed, only);

        let with_seq = |segment: &SegmentReader| {
            let seqs =
                segment.fast_fields().u64(SEQ_NAME).ok().map(|it| it.first_or_default_col(0));
            move |row, score| (rounded(score), seqs.as_ref().map_or(0, |seqs| seqs.get_val(row)))
        };
        let terms = self.query.terms.iter().zip(&self.rows_with);
        let both = terms.flat_map(|(term, rows)| {
            [true, false].map(|it| (text_term(*project, it, term), *rows))
        });
        let statistics = Statistics { rows: self.rows + 1, rows_with: both.collect() };
        let best = TopDocs::with_limit(limit).tweak_score(with_seq);
        let found = searcher.search_with_statistics_provider(&query, &best, &statistics)?;
        Ok(found.into_iter().map(|((score, seq), _)| (score as f32 / PRECISION, seq)).collect())
    }

    fn translate(&self, clause: &Clause, is_public: bool) -> Boxed {
        let each =
            |clauses: &[Clause]| clauses.iter().map(|it| self.translate(it, is_public)).collect();
        match clause {
            Clause::Term(term) => {
                let term = text_term(self.filter.project, is_public, &self.query.terms[*term]);
                Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
            }
            Clause::All(clauses) => Box::new(BooleanQuery::intersection(each(clauses))),
            Clause::Any(clauses) => Box::new(BooleanQuery::union(each(clauses))),
        }
    }
}

const PRECISION: f32 = 1024.0;

/// So that a row scores the same in the index and out of it, whatever the order of the sums.
fn rounded(score: f32) -> u64 {
    (score * PRECISION).round() as u64
}

fn text_term(project: ProjectId, is_public: bool, term: &str) -> Term {
    Term::from_field_text(TEXT, &(text_prefix(project, is_public) + term))
}

struct Statistics {
    rows: u64,
    rows_with: HashMap<Term, u64>,
}

impl Bm25StatisticsProvider for Statistics {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok(self.rows * TERMS_PER_ROW)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.rows)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.rows_with.get(term).copied().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use hubbub_model::{Moment, Name, Row};

    use super::*;
    use crate::TextIndex;

    const PROJECT: ProjectId = ProjectId(1);
    const ROWS: [(&str, &[AgentId]); 9] = [
        ("the parser drops a BOM in src/model/parse_args.rs", &[]),
        ("parseHTTPHeader is failing on GitHub", &[]),
        ("验证用户身份失败", &[]),
        ("用户 and 身份", &[]),
        ("parser parser parser", &[]),
        ("flaky parser test, for me", &[AgentId(1)]),
        ("flaky flaky zebracorn, for another", &[AgentId(2)]),
        ("a flaky one", &[]),
        ("a parser one", &[]),
    ];

    fn rows() -> Vec<Row> {
        let row = |(seq, (body, _)): (u64, (&str, _))| {
            Row::new(seq, Moment(0), Name::MAIN, "a".into(), body.into())
        };
        (1..).zip(ROWS).map(row).collect()
    }

    fn document(row: &Row) -> Document<'_> {
        Document { room: RoomId::MAIN, audience: ROWS[row.seq as usize - 1].1, row }
    }

    fn found(index: &TextIndex, text: &str) -> Vec<u64> {
        let filter = Filter {
            project: PROJECT,
            readers: vec![AgentId(1)],
            room: None,
            senders: Vec::new(),
            after_seq: 0,
        };
        let (query, view) = (Query::new(text), index.view());
        let mut search = Search::new(&query, filter, view.clone()).unwrap();
        rows()[view.through_seq(PROJECT) as usize..]
            .iter()
            .for_each(|row| search.add(document(row)));
        search.best(10).unwrap()
    }

    #[test]
    fn results_are_the_same_however_many_rows_are_indexed() {
        let folder = tempfile::tempdir().unwrap();
        let index = TextIndex::open(folder.path()).unwrap();
        index.add(rows().iter().map(|row| (ProjectId(2), document(row)))).unwrap();
        for row in rows() {
            for (query, expected) in [
                ("model\\parse_args.rs", &[1][..]),
                ("parseArgs", &[1]),
                ("http header fails", &[2]),
                ("github", &[2]),
                ("用户身份", &[3]),
                ("Parsers", &[5, 9, 6, 1]),
                ("flaky parser", &[6]),
                ("flaky unheard-of", &[8, 6]),
                ("zebracorn", &[]),
                ("\"(* AND :", &[4]),
                ("?!", &[]),
            ] {
                assert_eq!(found(&index, query), expected, "{query} before row {}", row.seq);
            }
            index.add([(PROJECT, document(&row))].into_iter()).unwrap();
            index.compact().unwrap();
        }
    }

    #[test]
    fn erased_terms_leave_the_files_and_a_damaged_index_starts_empty() {
        let folder = tempfile::tempdir().unwrap();
        let files = || std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let index = TextIndex::open(folder.path()).unwrap();
        index.add(rows().iter().map(|row| (PROJECT, document(row)))).unwrap();
        let before: Vec<_> =
            files().filter(|file| file.extension().is_some_and(|it| it == "term")).collect();
        index.erase([(PROJECT, 1, &BTreeSet::from([5]))].into_iter()).unwrap();
        assert!(!before.is_empty() && before.iter().all(|file| !file.exists()));
        drop(index);
        assert_eq!(found(&TextIndex::open(folder.path()).unwrap(), "parser"), [9, 6]);

        let terms = files().find(|file| file.extension().is_some_and(|it| it == "term")).unwrap();
        let mut bytes = std::fs::read(&terms).unwrap();
        bytes[20] ^= 1;
        std::fs::write(terms, bytes).unwrap();
        assert_eq!(TextIndex::open(folder.path()).unwrap().view().through_seq(PROJECT), 0);
    }
}
