//! Latencies, kept to three digits.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

pub struct Latencies(Histogram<u64>);

#[derive(Serialize)]
pub struct Percentiles {
    p50_us: u64,
    p90_us: u64,
    p99_us: u64,
    max_us: u64,
}

impl Latencies {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Histogram::new(3)?))
    }

    pub fn record(&mut self, latency: Duration) -> anyhow::Result<()> {
        Ok(self.0.record(latency.as_micros().try_into()?)?)
    }

    pub fn add(&mut self, other: Self) -> anyhow::Result<()> {
        Ok(self.0.add(other.0)?)
    }

    pub fn percentiles(&self) -> Percentiles {
        let [p50_us, p90_us, p99_us] =
            [0.5, 0.9, 0.99].map(|share| self.0.value_at_quantile(share));
        Percentiles { p50_us, p90_us, p99_us, max_us: self.0.max() }
    }
}

impl Percentiles {
    pub const HEADINGS: [&str; 5] = ["MILLISECONDS", "P50", "P90", "P99", "MAX"];

    pub fn row(&self, label: &str) -> [String; 5] {
        let ms = |us: u64| format!("{:.2}", us as f64 / 1000.0);
        [label.to_owned(), ms(self.p50_us), ms(self.p90_us), ms(self.p99_us), ms(self.max_us)]
    }
}
