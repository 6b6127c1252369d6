//! A reader of `/metrics`.

use super::Caller;

pub struct Scrape(pub String);

impl Caller {
    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        let reply = self.open("/metrics", &[]);
        assert_eq!(reply.status(), 200);
        Scrape(reply.into_body().read_to_string().unwrap())
    }
}

impl Scrape {
    /// Each series, as its name with its labels, and its value.
    pub fn series(&self) -> impl Iterator<Item = (&str, f64)> {
        let samples = self.0.lines().filter(|line| !line.starts_with('#'));
        let samples = samples.filter_map(|line| line.rsplit_once(' '));
        samples.map(|(series, value)| (series, value.parse().unwrap()))
    }

    /// The sum of a metric's series that have all these labels, each written `name=value`.
    pub fn sum(&self, metric: &str, labels: &[&str]) -> f64 {
        let matching = self.series().filter(|(series, _)| {
            let series = series.replace('"', "");
            let mut parts = series.split(['{', ',', '}']);
            parts.next() == Some(metric)
                && labels.iter().all(|label| parts.clone().any(|part| part == *label))
        });
        matching.map(|(_, value)| value).sum()
    }
}
