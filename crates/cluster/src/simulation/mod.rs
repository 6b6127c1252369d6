//! Runs the real cluster code on a simulated network, clock and disk.
//!
//! Each node has a tokio runtime of its own whose clock moves only when the [`World`] steps it. A
//! run is decided by its seed alone: it has a process to itself, whose every source of randomness
//! is seeded (`entropy`).
//!
//! `HUBBUB_SIM_SEEDS=17` replays one seed and `HUBBUB_SIM_SEEDS=0..500` tries many. `RUST_LOG`
//! shows the nodes' logs of a run that fails.
//!
//! [`World`]: world::World

mod clients;
mod disk;
mod entropy;
mod faults;
mod history;
mod host;
mod network;
mod scenarios;
mod world;

use std::{env, ops::Range, process::Command};

use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

const SEEDS_VARIABLE: &str = "HUBBUB_SIM_SEEDS";
/// Tells a process that it is a single run.
const RUN_VARIABLE: &str = "HUBBUB_SIM_RUN";

/// Runs `scenario` for one seed in a new process, by way of the test that calls this. Returns
/// what the run printed.
fn run(test: &str, seed: u64, scenario: fn(u64)) -> Result<String, String> {
    if let Ok(seed) = env::var(RUN_VARIABLE) {
        run_here(seed.parse().unwrap(), scenario);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", &format!("simulation::scenarios::{test}"), "--nocapture"])
        .env(RUN_VARIABLE, seed.to_string())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() && printed.ends_with("passed\n") {
        Ok(printed)
    } else {
        Err(printed)
    }
}

fn run_here(seed: u64, scenario: fn(u64)) -> ! {
    let filter: Targets = env::var("RUST_LOG").unwrap_or("off".into()).parse().unwrap();
    let log = tracing_subscriber::fmt::layer().without_time().with_ansi(false);
    tracing_subscriber::registry().with(log.with_writer(std::io::stderr)).with(filter).init();
    // A panic in any task fails the run.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let run = std::thread::Builder::new().stack_size(16 << 20).spawn(move || {
        entropy::seed_this_thread(seed);
        crate::blocking::IN_PLACE.set(true);
        scenario(seed);
    });
    run.unwrap().join().unwrap();
    eprintln!("passed");
    std::process::exit(0)
}

/// Runs `scenario` for the `quick` seeds, or for those in the environment.
fn check(test: &str, quick: Range<u64>, scenario: fn(u64)) {
    let seeds = env::var(SEEDS_VARIABLE).map_or(quick, |text| {
        let number = |text: &str| text.trim().parse::<u64>().expect("a seed, or a range: 0..500");
        let (first, end) = text.split_once("..").unzip();
        let first = number(first.unwrap_or(&text));
        first..end.map_or(first + 1, number)
    });
    let fails = |&seed: &u64| match run(test, seed, scenario) {
        Ok(printed) => {
            println!("seed {seed}: {}", printed.lines().nth_back(1).unwrap_or_default());
            false
        }
        Err(printed) => {
            println!("seed {seed} failed:\n{printed}");
            true
        }
    };
    let failed: Vec<u64> = seeds.filter(fails).collect();
    assert!(
        failed.is_empty(),
        "seeds {failed:?} failed; replay: {SEEDS_VARIABLE}={} cargo test -p \
         hubbub-cluster --lib {test}",
        failed[0]
    );
}
