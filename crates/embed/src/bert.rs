//! The BERT encoder: from tokens to one vector for each of them.

use std::io;

use fearless_simd::{Level, dispatch};
use serde::Deserialize;

use crate::matrix::Matrix;
use crate::unusable;
use crate::weights::Weights;

/// `config.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    position_embedding_type: Option<String>,
    pub hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

impl Config {
    pub fn check(&self) -> io::Result<()> {
        let positions = self.position_embedding_type.as_deref().unwrap_or("absolute");
        let kind = [self.model_type.as_str(), &self.hidden_act, positions];
        if kind != ["bert", "gelu", "absolute"] {
            return Err(unusable(format_args!(
                "it describes {kind:?}, and only BERT with GELU and absolute positions is supported"
            )));
        }
        let sizes = [self.hidden_size, self.intermediate_size, self.type_vocab_size];
        if sizes.contains(&0) || !self.hidden_size.is_multiple_of(self.num_attention_heads) {
            return Err(unusable("its sizes do not fit together"));
        }
        Ok(())
    }
}

struct Linear {
    matrix: Matrix,
    inputs: usize,
    bias: Vec<f32>,
}

impl Linear {
    fn load(weights: &mut Weights, name: &str, inputs: usize, outputs: usize) -> io::Result<Self> {
        let values = weights.read(&format!("{name}.weight"), &[outputs, inputs])?;
        let matrix = Matrix::new(inputs, outputs, |input, output| values[output * inputs + input]);
        Ok(Self { matrix, inputs, bias: weights.read(&format!("{name}.bias"), &[outputs])? })
    }

    fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut rows = self.matrix.times(rows.chunks_exact(self.inputs));
        rows.chunks_exact_mut(self.bias.len()).for_each(|row| add(row, &self.bias));
        rows
    }
}

struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn load(weights: &mut Weights, name: &str, config: &Config) -> io::Result<Self> {
        let mut read =
            |part| weights.read(&format!("{name}.LayerNorm.{part}"), &[config.hidden_size]);
        Ok(Self { gain: read("weight")?, bias: read("bias")?, epsilon: config.layer_norm_eps })
    }

    fn apply(&self, rows: &mut [f32]) {
        let width = self.gain.len() as f32;
        for row in rows.chunks_exact_mut(self.gain.len()) {
            let mean = row.iter().sum::<f32>() / width;
            let variance = row.iter().map(|it| (it - mean).powi(2)).sum::<f32>() / width;
            let scale = (variance + self.epsilon).sqrt().recip();
            for ((value, gain), bias) in row.iter_mut().zip(&self.gain).zip(&self.bias) {
                *value = (*value - mean) * scale * gain + bias;
            }
        }
    }
}

/// The end of each half of a layer: a projection that is added to the states, which are then
/// normed.
struct Output(Linear, Norm);

impl Output {
    fn load(weights: &mut Weights, name: &str, inputs: usize, config: &Config) -> io::Result<Self> {
        let dense = Linear::load(weights, &format!("{name}.dense"), inputs, config.hidden_size)?;
        Ok(Self(dense, Norm::load(weights, name, config)?))
    }

    fn apply(&self, rows: &[f32], states: &mut [f32]) {
        add(states, &self.0.apply(rows));
        self.1.apply(states);
    }
}

struct Layer {
    query_key_value: [Linear; 3],
    attended: Output,
    widen: Linear,
    narrow: Output,
}

impl Layer {
    fn load(weights: &mut Weights, index: usize, config: &Config) -> io::Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let mut own =
            |part| Linear::load(weights, &name(&format!("attention.self.{part}")), width, width);
        Ok(Self {
            query_key_value: [own("query")?, own("key")?, own("value")?],
            attended: Output::load(weights, &name("attention.output"), width, config)?,
            widen: Linear::load(weights, &name("intermediate.dense"), width, wide)?,
            narrow: Output::load(weights, &name("output"), wide, config)?,
        })
    }
}

pub struct Bert {
    pub config: Config,
    words: Vec<f32>,
    /// With the first token type added to each.
    positions: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(config: Config, mut weights: Weights) -> io::Result<Self> {
        let width = config.hidden_size;
        let mut table = |name, rows| {
            weights.read(&format!("embeddings.{name}_embeddings.weight"), &[rows, width])
        };
        let words = table("word", config.vocab_size)?;
        let mut positions = table("position", config.max_position_embeddings)?;
        let types = table("token_type", config.type_vocab_size)?;
        positions.chunks_exact_mut(width).for_each(|position| add(position, &types));
        let norm = Norm::load(&mut weights, "embeddings", &config)?;
        let layers = (0..config.num_hidden_layers).map(|it| Layer::load(&mut weights, it, &config));
        let layers = layers.collect::<io::Result<_>>()?;
        Ok(Self { config, words, positions, norm, layers })
    }

    /// The vectors of all the texts' tokens, end to end. No text may be empty, or have more tokens
    /// than the model has positions.
    pub fn encode(&self, texts: &[Vec<u32>]) -> Vec<f32> {
        let width = self.config.hidden_size;
        let mut states = Vec::new();
        for (place, &token) in texts.iter().flat_map(|tokens| tokens.iter().enumerate()) {
            let start = states.len();
            states.extend_from_slice(&self.positions[place * width..][..width]);
            add(&mut states[start..], self.words.get(token as usize * width..).unwrap_or_default());
        }
        self.norm.apply(&mut states);
        for layer in &self.layers {
            let projected = layer.query_key_value.each_ref().map(|it| it.apply(&states));
            let (mut attended, mut start) = (vec![0.0; states.len()], 0);
            for tokens in texts {
                let text = start..start + tokens.len() * width;
                start = text.end;
                self.attend(projected.each_ref().map(|it| &it[text.clone()]), &mut attended[text]);
            }
            layer.attended.apply(&attended, &mut states);
            let mut wide = layer.widen.apply(&states);
            dispatch!(Level::new(), _ => for value in &mut wide { *value = gelu(*value) });
            layer.narrow.apply(&wide, &mut states);
        }
        states
    }

    fn attend(&self, [queries, keys, values]: [&[f32]; 3], attended: &mut [f32]) {
        let width = self.config.hidden_size;
        let (tokens, head) = (queries.len() / width, width / self.config.num_attention_heads);
        let scale = (head as f32).sqrt().recip();
        for first in (0..width).step_by(head) {
            let keys =
                Matrix::new(head, tokens, |it, token| keys[token * width + first + it] * scale);
            let mut shares = keys.times(queries.chunks_exact(width).map(|row| &row[first..]));
            shares.chunks_exact_mut(tokens).for_each(softmax);
            let values = Matrix::new(tokens, head, |token, it| values[token * width + first + it]);
            let mixed = values.times(shares.chunks_exact(tokens));
            for (row, mixed) in attended.chunks_exact_mut(width).zip(mixed.chunks_exact(head)) {
                row[first..first + head].copy_from_slice(mixed);
            }
        }
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

fn softmax(row: &mut [f32]) {
    let largest = row.iter().copied().fold(f32::MIN, f32::max);
    row.iter_mut().for_each(|value| *value = (*value - largest).exp());
    let scale = row.iter().sum::<f32>().recip();
    row.iter_mut().for_each(|value| *value *= scale);
}

/// By formula 7.1.28 of Abramowitz and Stegun for `erf`, which needs no `exp` and so vectorizes.
#[inline(always)]
fn gelu(value: f32) -> f32 {
    const HIGHEST_FIRST: [f32; 7] =
        [4.30638e-5, 2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2, 1.0];
    let x = value.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let polynomial = HIGHEST_FIRST.iter().fold(0.0, |sum, factor| sum * x + factor);
    0.5 * (value + value.abs() * (1.0 - polynomial.powi(16).recip()))
}
