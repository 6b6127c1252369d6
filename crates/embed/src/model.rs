//! A model's folder, and the way from text to a vector: tokens, the encoder, pooling.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::{EncodeOptions, Tokenizer};

use crate::bert::{Bert, Config};
use crate::weights::Weights;
use crate::{packed, unusable};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const LENGTH: &str = "sentence_bert_config.json";
const POOLING: &str = "1_Pooling/config.json";
const PROMPTS: &str = "config_sentence_transformers.json";
pub const REQUIRED_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
pub const OPTIONAL_FILES: [&str; 3] = [LENGTH, POOLING, PROMPTS];

/// In a query, what a token counts for besides the weight of its word.
const WEIGHT_MIN: f32 = 0.03;

/// How alike a model finds these is what it makes of no likeness at all.
const UNRELATED: [&str; 6] = [
    "The compiler rejected the patch.",
    "Simmer the lentils with a bay leaf.",
    "Who scored in the second half?",
    "Glaciers carve valleys over millennia.",
    "Her aunt plays the cello.",
    "Rents rose faster than wages.",
];

/// A hash of a model's files. Vectors compare only with those of the same one.
pub type Fingerprint = [u8; 32];

pub struct Model {
    fingerprint: Fingerprint,
    tokenizer: Tokenizer,
    bert: Bert,
    tokens_max: usize,
    pools_first_token: bool,
    query_prompt: String,
    passage_prompt: String,
    unrelated_cosine: f32,
}

/// Tokens, and what each counts for in their vector.
struct Weighted {
    tokens: Vec<u32>,
    weights: Vec<f32>,
}

impl Model {
    /// An error names the file at fault.
    pub fn load(folder: &Path) -> io::Result<Self> {
        let config = with_file(folder, CONFIG, |path| {
            let config: Config = json(path)?;
            config.check().map(|()| config)
        })?;
        let [length, pooling, prompts] = OPTIONAL_FILES.map(|name| {
            with_file(folder, name, |it| if it.exists() { json(it) } else { Ok(Value::Null) })
        });
        let prompts = &prompts?["prompts"];
        let prompt = |name: &str| prompts[name].as_str().map(str::to_owned);
        let length = length?["max_seq_length"].as_u64().map_or(usize::MAX, |it| it as usize);
        let mut model = Self {
            tokens_max: length.min(config.max_position_embeddings),
            pools_first_token: pooling?["pooling_mode_cls_token"] == true,
            query_prompt: prompt("query").unwrap_or_default(),
            passage_prompt: prompt("document").or_else(|| prompt("passage")).unwrap_or_default(),
            tokenizer: with_file(folder, TOKENIZER, |path| {
                tokenizers::from_bytes(fs::read(path)?).map_err(unusable)
            })?,
            bert: with_file(folder, WEIGHTS, |path| Bert::load(config, Weights::open(path)?))?,
            fingerprint: fingerprint(folder)?,
            unrelated_cosine: 0.0,
        };
        let special = model.tokenizer.get_post_processor().single().n_special();
        if !(1..model.tokens_max).contains(&special) {
            return Err(unusable("its tokenizer does not mark a text's ends as BERT's does"));
        }
        let vectors: Vec<_> = model.embed(&UNRELATED).iter().map(|it| packed::pack(it)).collect();
        let cosines = vectors.windows(2).map(|pair| packed::cosine(&pair[0], &pair[1]));
        model.unrelated_cosine =
            (cosines.sum::<f32>() / (vectors.len() - 1) as f32).clamp(0., 0.99);
        Ok(model)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub fn dimensions(&self) -> usize {
        self.bert.config.hidden_size
    }

    /// A cosine on a scale that is about the same for every model: 0 for unrelated texts, and 1 for
    /// the same text.
    pub fn likeness(&self, cosine: f32) -> f32 {
        (cosine - self.unrelated_cosine) / (1.0 - self.unrelated_cosine)
    }

    /// A vector of length 1 for each text. What is past the model's length is left out.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Vec<Vec<f32>> {
        let tokens =
            |text: &str| self.tokenize([(&*format!("{}{text}", self.passage_prompt), 0.0)]);
        self.pool(texts.iter().map(|text| tokens(text.as_ref())))
    }

    /// The vector of a query, given as its parts between spaces. The model reads them all, and each
    /// counts in the result by its weight, from 0 to 1.
    pub fn embed_query<'a>(&'a self, words: impl Iterator<Item = (&'a str, f32)>) -> Vec<f32> {
        let prompt = (self.query_prompt.as_str(), 0.0);
        self.pool([self.tokenize([prompt].into_iter().chain(words))].into_iter()).concat()
    }

    fn tokenize<'a>(&self, pieces: impl IntoIterator<Item = (&'a str, f32)>) -> Weighted {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let is_word = |token| {
            self.tokenizer.id_to_token(token).is_some_and(|it| it.contains(char::is_alphanumeric))
        };
        let inner = pieces.into_iter().flat_map(|(piece, weight)| {
            let mut tokens = Vec::new();
            // It fails on a word that it has no token for, and that word is then left out.
            let _ = self.tokenizer.encode_into(piece, &options, &mut tokens);
            let weight = move |token| if weight > 0.0 && is_word(token) { weight } else { 0.0 };
            tokens.into_iter().map(move |token| (token.id(), weight(token.id())))
        });
        let template = self.tokenizer.get_post_processor().single();
        let [first, last] = [&template.prefix, &template.suffix]
            .map(|marks| marks.iter().map(|(token, _)| (token.id(), 0.0)));
        let all = first.chain(inner.take(self.tokens_max - template.n_special())).chain(last);
        let (tokens, weights) = all.map(|(token, weight)| (token, weight + WEIGHT_MIN)).unzip();
        Weighted { tokens, weights }
    }

    fn pool(&self, texts: impl Iterator<Item = Weighted>) -> Vec<Vec<f32>> {
        let (tokens, weights): (Vec<_>, Vec<_>) = texts.map(|it| (it.tokens, it.weights)).unzip();
        let states = self.bert.encode(&tokens);
        let mut states = states.chunks_exact(self.dimensions());
        let pool = |mut weights: Vec<f32>| {
            if self.pools_first_token {
                weights[1..].fill(0.0);
            }
            let mut sums = vec![0.0; self.dimensions()];
            for (weight, state) in weights.into_iter().zip(states.by_ref()) {
                sums.iter_mut().zip(state).for_each(|(sum, value)| *sum += weight * value);
            }
            let length = sums.iter().map(|it| it * it).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            sums.into_iter().map(|sum| sum / length).collect()
        };
        weights.into_iter().map(pool).collect()
    }
}

fn with_file<T>(
    folder: &Path,
    name: &str,
    read: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let path = folder.join(name);
    read(&path).map_err(|it| io::Error::new(it.kind(), format!("{}: {it}", path.display())))
}

fn json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    serde_json::from_slice(&fs::read(path)?).map_err(unusable)
}

fn fingerprint(folder: &Path) -> io::Result<Fingerprint> {
    let mut digest = Sha256::new();
    let paths = REQUIRED_FILES.iter().chain(&OPTIONAL_FILES).map(|name| folder.join(name));
    for path in paths.filter(|path| path.exists()) {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        while let bytes @ [_, ..] = file.fill_buf()? {
            digest.update(bytes);
            let count = bytes.len();
            file.consume(count);
        }
    }
    Ok(digest.finalize().into())
}
