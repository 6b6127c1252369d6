//! Starts real `hubbub` processes and talks to them. Everything blocks; use threads to overlap calls.
//!
//! Each test owns its processes, ports and folders. They go when it ends, and the logs are shown
//! if it failed.

mod authority;
mod caller;
mod cluster;
mod collector;
mod disk;
mod events;
mod network;
mod node;
mod port;
mod process;
mod scrape;
mod shell;
mod stdio;
mod terminal;

use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub use self::authority::*;
pub use self::caller::*;
pub use self::cluster::*;
pub use self::collector::*;
pub use self::disk::*;
pub use self::network::*;
pub use self::node::*;
pub use self::port::*;
pub use self::process::*;
pub use self::scrape::*;
pub use self::shell::*;
pub use self::stdio::*;
pub use self::terminal::*;

/// How long anything may take. Only a hang reaches it, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A wait that a test expects to be ended early.
pub const LONG_WAIT_MS: u64 = 50_000;

/// Asks until `probe` has an answer.
#[track_caller]
pub fn until_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Asks until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("not a number: {value}"))
}

/// One text field of each item of a list.
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| text(&item[field])).collect()
}

/// The bodies on a page of rows.
pub fn bodies(page: &Value) -> Vec<&str> {
    column(&page["messages"], "body")
}

/// The item of a list whose `field` is `value`.
#[track_caller]
pub fn find<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    let found = items(list).iter().find(|item| item[field] == value);
    found.unwrap_or_else(|| panic!("no {field} is {value} in {list}"))
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in: {message}");
    }
}
