//! Catches a setting whose variable is misspelled, which would otherwise be passed over in silence.

use clap::Args;
use hubbub_model::{Error, Result};

use super::{ADMIN_TOKEN, CLUSTER_SECRET, Settings};

const PREFIX: &str = "HUBBUB_";

pub fn check_names() -> Result<()> {
    let given = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    match misspelled(given) {
        None => Ok(()),
        Some((typed, meant)) => Err(Error::invalid_argument(format!(
            "{typed} is not a setting. Did you mean {meant}? `hubbub serve --help` lists them all."
        ))),
    }
}

/// Only a near miss counts: clients have variables of their own, and Kubernetes adds several for
/// each Service whose name starts with hubbub.
fn misspelled(mut given: impl Iterator<Item = String>) -> Option<(String, String)> {
    let command = Settings::augment_args(clap::Command::new("serve"));
    let options = command.get_arguments().filter_map(|option| option.get_env()?.to_str());
    let known: Vec<&str> = options.chain([ADMIN_TOKEN, CLUSTER_SECRET]).collect();
    given.find_map(|typed| {
        let slips_max = 1 + typed.strip_prefix(PREFIX)?.len() / 12;
        let slips = known.iter().map(|name| (strsim::osa_distance(&typed, name), name));
        let (_, meant) = slips.min().filter(|(slips, _)| (1..=slips_max).contains(slips))?;
        Some((typed, (*meant).to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(names: &str) -> Option<String> {
        misspelled(names.split(' ').map(|name| format!("{PREFIX}{name}"))).map(|(_, meant)| meant)
    }

    #[test]
    fn a_near_miss_is_caught_and_other_programs_variables_are_not() {
        assert_eq!(meant("SEEDS SEED").unwrap(), "HUBBUB_SEEDS");
        assert_eq!(meant("CLUSTER_SERCET").unwrap(), CLUSTER_SECRET);
        assert_eq!(meant("URL TOKEN PROJECT AGENT TOOLS CA_FILE TLS_KEY LOG"), None);
        assert_eq!(meant("PORT PORT_7801_TCP SERVICE_HOST METRICS_PORT CLUSTER_PORT"), None);
    }
}
