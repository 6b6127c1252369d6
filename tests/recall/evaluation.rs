//! How well recall answers the questions of `decisions.txt`, beside BM25 alone and vectors alone.
//! `--nocapture` shows the table.

use std::cmp::Ordering;

use super::*;

const DEPTH: usize = 10;
const KINDS: [&str; 4] = ["paraphrase", "near-miss", "identifier", "error-code"];
const UNRECORDED: &str = "unrecorded";

struct Question {
    kind: &'static str,
    text: &'static str,
    answer: usize,
}

/// The entries, and the held-out questions.
fn read() -> (Vec<&'static str>, Vec<Question>) {
    let (mut entries, mut questions) = (Vec::new(), Vec::new());
    for (topic, lines) in include_str!("decisions.txt").split("\n\n").skip(1).enumerate() {
        for line in lines.lines() {
            if let Some(entry) = line.strip_prefix("= ") {
                entries.push(entry);
            } else if topic % 2 == 1 {
                let (kind, text) = line.split_once(": ").unwrap();
                questions.push(Question { kind, text, answer: entries.len() - 1 });
            }
        }
    }
    (entries, questions)
}

/// The places of the best scores above zero.
fn best(scores: impl Iterator<Item = f32>) -> Vec<usize> {
    let mut scores: Vec<_> = scores.enumerate().filter(|(_, score)| *score > 0.0).collect();
    scores.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal));
    scores.into_iter().take(DEPTH).map(|(place, _)| place).collect()
}

/// BM25 by the book: lower case, no stems, k1 = 1.2 and b = 0.75.
fn plain_bm25(entries: &[&str]) -> impl Fn(&str) -> Vec<usize> {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let entries: Vec<_> = entries.iter().map(|entry| words(entry)).collect();
    let count = entries.len() as f32;
    let mean_length = entries.iter().map(Vec::len).sum::<usize>() as f32 / count;
    move |question| {
        let weighted = |word: String| {
            let found = entries.iter().filter(|entry| entry.contains(&word)).count() as f32;
            (word, (1.0 + (count - found + 0.5) / (found + 0.5)).ln())
        };
        let asked: Vec<_> = words(question).into_iter().map(weighted).collect();
        best(entries.iter().map(|entry| {
            let damping = 1.2 * (0.25 + 0.75 * entry.len() as f32 / mean_length);
            let score = |(word, idf): &(String, f32)| {
                let times = entry.iter().filter(|it| *it == word).count() as f32;
                idf * times * 2.2 / (times + damping)
            };
            asked.iter().map(score).sum()
        }))
    }
}

fn vectors_alone(entries: &[&str]) -> impl Fn(&str) -> Vec<usize> {
    let model = Model::load(&FOLDER).unwrap();
    let vectors = model.embed(entries);
    move |question| {
        let asked = model.embed(&[question]).concat();
        best(vectors.iter().map(|vector| vector.iter().zip(&asked).map(|(a, b)| a * b).sum()))
    }
}

fn served_by(node: Node, entries: &[&str], mode: &'static str) -> impl Fn(&str) -> Vec<usize> {
    let node = node.started();
    let ids: Vec<_> =
        entries.iter().map(|entry| node.admin().remember(entry)["id"].take()).collect();
    eventually("it has caught up", || node.admin().recall("ready")["mode"] == mode);
    move |question| {
        let recalled = node.admin().ok(RECALL, json!({"query": question, "limit": DEPTH}));
        let place = |result: &Value| ids.iter().position(|id| *id == result["id"]).unwrap();
        items(&recalled["results"]).iter().map(place).collect()
    }
}

struct Scores {
    recall: f64,
    reciprocal_rank: f64,
    /// The share of the unrecorded questions that got no result.
    silence: f64,
}

fn score(name: &str, questions: &[Question], ask: impl Fn(&str) -> Vec<usize>) -> Scores {
    let answers: Vec<_> = questions.iter().map(|question| (question, ask(question.text))).collect();
    let mean = |kinds: &[&str], value: fn(Option<usize>, &[usize]) -> f64| {
        let of_kinds = answers.iter().filter(|(question, _)| kinds.contains(&question.kind));
        let values = of_kinds
            .map(|(asked, found)| value(found.iter().position(|it| *it == asked.answer), found));
        values.clone().sum::<f64>() / values.count() as f64
    };
    let recall = |kinds: &[&str]| mean(kinds, |rank, _| rank.is_some().into());
    let scores = Scores {
        recall: recall(&KINDS),
        reciprocal_rank: mean(&KINDS, |rank, _| rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f64)),
        silence: mean(&[UNRECORDED], |_, found| found.is_empty().into()),
    };
    let figures = [scores.recall, scores.reciprocal_rank].into_iter();
    let figures = figures.chain(KINDS.map(|kind| recall(&[kind]))).chain([scores.silence]);
    println!("| {name} |{}", figures.map(|it| format!(" {it:.2} |")).collect::<String>());
    scores
}

#[test]
fn hybrid_recall_beats_plain_bm25_on_the_held_out_half() {
    let (entries, questions) = read();
    let counts = KINDS.iter().chain([&UNRECORDED]).map(|kind| {
        format!(" {kind} ({}) |", questions.iter().filter(|it| it.kind == *kind).count())
    });
    println!("| {} entries | Recall@10 | MRR |{}", entries.len(), counts.collect::<String>());
    let plain = score("Plain BM25", &questions, plain_bm25(&entries));
    score("Vectors alone", &questions, vectors_alone(&entries));
    let lexical = score("hubbub, lexical", &questions, served_by(Node::new(), &entries, "lexical"));
    let hybrid =
        score("hubbub, hybrid", &questions, served_by(node_with_model(), &entries, "hybrid"));
    assert!(lexical.recall >= plain.recall);
    assert!(hybrid.recall >= 1.2 * plain.recall);
    assert!(hybrid.reciprocal_rank >= 1.2 * plain.reciprocal_rank);
    assert!(hybrid.silence > 0.5);
}
