//! The `OTEL_*` variables. The SDK reads most of them itself, and passes over one that is wrong, so
//! they are checked here first.

use std::time::Duration;

use hubbub_model::suggest::quoted;
use hubbub_model::{Error, Result};
use reqwest::Url;

use crate::queue::Batching;

const SAMPLERS: [&str; 6] = [
    "always_on",
    "always_off",
    "traceidratio",
    "parentbased_always_on",
    "parentbased_always_off",
    "parentbased_traceidratio",
];
const COUNT_MAX: u64 = 3_600_000;
const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// Where one signal goes.
#[derive(Debug, PartialEq, Eq)]
pub struct Collector {
    pub is_grpc: bool,
    pub is_secure: bool,
    /// The file of the authorities that vouch for it, in place of the system's.
    pub authorities: Option<Variable>,
    pub timeout: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Variable {
    name: String,
    pub value: String,
}

impl Variable {
    pub fn refuse(&self, advice: impl std::fmt::Display) -> Error {
        Error::invalid_argument(format!("{} is {}. {advice}.", self.name, quoted(&self.value)))
    }

    fn one_of(&self, valid: &[&'static str]) -> Result<&'static str> {
        let found = valid.iter().find(|word| **word == self.value);
        found.copied().ok_or_else(|| self.refuse(format!("Write one of: {}", valid.join(", "))))
    }

    fn count(&self) -> Result<u64> {
        let count = self.value.parse().ok().filter(|count| (1..=COUNT_MAX).contains(count));
        count.ok_or_else(|| self.refuse(format!("Write a whole number from 1 to {COUNT_MAX}")))
    }

    /// For a value that may hold a secret.
    fn refuse_unquoted(&self, advice: &str) -> Error {
        Error::invalid_argument(format!("{} is not valid. {advice}.", self.name))
    }
}

pub struct Environment<F>(pub F);

impl<F: Fn(&str) -> Option<String>> Environment<F> {
    pub fn get(&self, name: &str) -> Option<Variable> {
        let value = self.0(name).filter(|value| !value.is_empty())?;
        Some(Variable { name: name.to_owned(), value })
    }

    fn is_true(&self, variable: Option<Variable>) -> Result<bool> {
        let lower = |it: Variable| Variable { value: it.value.to_lowercase(), ..it };
        variable.map_or(Ok(false), |it| Ok(lower(it).one_of(&["true", "false"])? == "true"))
    }

    /// `signal` is `TRACES` or `METRICS`. Without an endpoint nothing is exported.
    pub fn collector(&self, signal: &str) -> Result<Option<Collector>> {
        let option = |name: &str| {
            let own = self.get(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"));
            own.or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let word = |variable: Option<Variable>, valid: &[&'static str]| {
            variable.map_or(Ok(valid[0]), |variable| variable.one_of(valid))
        };
        let Some(endpoint) = option("ENDPOINT") else { return Ok(None) };
        if self.is_true(self.get("OTEL_SDK_DISABLED"))?
            || word(self.get(&format!("OTEL_{signal}_EXPORTER")), &["otlp", "none"])? == "none"
        {
            return Ok(None);
        }
        self.check_sdk()?;
        word(option("COMPRESSION"), &["none", "gzip"])?;
        let is_pair = |pair: &str| pair.trim().is_empty() || pair.contains('=');
        if let Some(headers) = option("HEADERS").filter(|it| !it.value.split(',').all(is_pair)) {
            return Err(headers.refuse_unquoted("Write NAME=VALUE pairs with commas between them"));
        }
        if let Some(identity) = option("CLIENT_CERTIFICATE").or_else(|| option("CLIENT_KEY")) {
            return Err(identity.refuse("A client certificate is not supported: use headers"));
        }
        let is_grpc = word(option("PROTOCOL"), &["http/protobuf", "grpc"])? == "grpc";
        let url = match is_grpc && !endpoint.value.contains("://") {
            true if self.is_true(option("INSECURE"))? => format!("http://{}", endpoint.value),
            true => format!("https://{}", endpoint.value),
            false => endpoint.value.clone(),
        };
        let url = Url::parse(&url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let advice = "Write a URL such as http://collector:4318, or port 4317 with grpc";
        let url = url.ok_or_else(|| endpoint.refuse_unquoted(advice))?;
        let timeout_ms = option("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT_MS), |it| it.count())?;
        Ok(Some(Collector {
            is_grpc,
            is_secure: url.scheme() == "https",
            authorities: option("CERTIFICATE"),
            timeout: Duration::from_millis(timeout_ms),
        }))
    }

    pub fn batching(&self) -> Result<Batching> {
        let count = |name, default| self.get(name).map_or(Ok(default), |it| it.count());
        // Four times the standard's sizes. A busy node fills that queue in 40 ms, and pays for so
        // many small requests.
        let queued_max = count("OTEL_BSP_MAX_QUEUE_SIZE", 8192)?;
        Ok(Batching {
            queued_max: queued_max as usize,
            batch_max: count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 2048)?.min(queued_max) as usize,
            delay: Duration::from_millis(count("OTEL_BSP_SCHEDULE_DELAY", 5000)?),
        })
    }

    fn check_sdk(&self) -> Result<()> {
        self.get("OTEL_METRIC_EXPORT_INTERVAL").map(|it| it.count()).transpose()?;
        self.batching()?;
        self.get("OTEL_TRACES_SAMPLER").map(|sampler| sampler.one_of(&SAMPLERS)).transpose()?;
        let is_ratio = |text: &str| text.parse().is_ok_and(|it: f64| (0.0..=1.0).contains(&it));
        match self.get("OTEL_TRACES_SAMPLER_ARG") {
            Some(ratio) if !is_ratio(&ratio.value) => {
                Err(ratio.refuse("Write a number from 0 to 1, such as 0.01"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traces(variables: &str) -> Result<Option<Collector>> {
        let get = |name: &str| {
            let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            let short = name.trim_start_matches("OTEL_").trim_start_matches("EXPORTER_OTLP_");
            pairs.rev().find(|pair| pair.0 == short).map(|pair| pair.1.to_owned())
        };
        Environment(get).collector("TRACES")
    }

    #[test]
    fn only_an_endpoint_turns_export_on() {
        for off in [
            "PROTOCOL=grpc ENDPOINT=",
            "METRICS_ENDPOINT=http://a.example",
            "ENDPOINT=http://a.example TRACES_EXPORTER=none",
            "ENDPOINT=http://a.example SDK_DISABLED=True",
        ] {
            assert_eq!(traces(off), Ok(None), "{off}");
        }
        let own = traces("ENDPOINT=http://a.example TRACES_ENDPOINT=b.example:4317 PROTOCOL=grpc");
        assert!(own.unwrap().is_some_and(|collector| collector.is_grpc && collector.is_secure));
    }

    #[test]
    fn a_wrong_value_is_refused_by_name_and_no_secret_is_repeated() {
        for wrong in [
            "ENDPOINT=hunter2:4318",
            "HEADERS=hunter2",
            "PROTOCOL=http/json",
            "COMPRESSION=zstd",
            "TIMEOUT=10s",
            "TRACES_EXPORTER=zipkin",
            "TRACES_SAMPLER=sometimes",
            "TRACES_SAMPLER_ARG=1%",
            "BSP_MAX_QUEUE_SIZE=0",
        ] {
            let message =
                traces(&format!("ENDPOINT=http://a.example {wrong}")).unwrap_err().message;
            let name = wrong.split('=').next().unwrap();
            assert!(message.contains(name) && message.contains("Write"), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
