//! The bounds on what a caller may ask for.

use std::time::Duration;

use crate::{Error, PageSize, Result};

/// The limits that an operator may set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub body_bytes_max: usize,
    pub memory_bytes_max: usize,
    pub request_bytes_max: usize,
    pub inline_file_bytes_max: usize,
    pub file_bytes_max: usize,
    /// How long an upload may take from its beginning to its commit.
    pub upload_timeout: Duration,
    /// A claim opens again when its holder has made no call for this long.
    pub claim_timeout: Duration,
    pub page_rows_default: usize,
    pub page_rows_max: usize,
    pub page_bytes_default: usize,
    pub page_bytes_max: usize,
    pub wait_ms_max: u64,
    /// Sends per agent per second. Zero lifts the limit.
    pub send_rate: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Limits {
    pub const DEFAULT: Self = Self {
        body_bytes_max: 64 << 10,
        memory_bytes_max: 16 << 10,
        request_bytes_max: 8 << 20,
        inline_file_bytes_max: 4 << 20,
        file_bytes_max: 1 << 30,
        upload_timeout: Duration::from_secs(60 * 60),
        claim_timeout: Duration::from_secs(30 * 60),
        page_rows_default: 50,
        page_rows_max: 1000,
        // The most that every harness shows a model uncut.
        page_bytes_default: 10_000,
        page_bytes_max: 1 << 20,
        // Harnesses and proxies give up at 60 s.
        wait_ms_max: 50_000,
        send_rate: 200,
    };

    /// A subject, topic, role, status, host, path or idempotency key.
    pub const LABEL_BYTES_MAX: usize = 1024;
    /// The addressees of one row.
    pub const AUDIENCE_MAX: usize = 100;
    /// A tag, a `subject_ref` or one of `refs`.
    pub const TAG_BYTES_MAX: usize = 256;
    /// Each of a row's tags, refs, files and the tasks that it waits for.
    pub const LINKS_MAX: usize = 32;
    pub const RESERVATIONS_PER_AGENT_MAX: usize = 1000;
    pub const ROOMS_PER_AGENT_MAX: usize = 1000;
    /// The items of any other list in a call.
    pub const LIST_ITEMS_MAX: usize = 1000;

    /// Refuses an `amount` of `what`, counted in `unit`, that is past `max`.
    pub fn check(what: &str, amount: usize, unit: &str, max: usize) -> Result<()> {
        if amount <= max {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "`{what}` is {amount} {unit}, and the limit is {max} {unit}. Send less, or split it."
        )))
    }

    pub fn check_label(what: &str, label: Option<&str>) -> Result<()> {
        Self::check(what, label.map_or(0, str::len), "bytes", Self::LABEL_BYTES_MAX)
    }

    /// How many items a list returns, given the argument `what`.
    pub fn page_rows(&self, what: &str, asked: Option<usize>) -> Result<usize> {
        let max = (self.page_rows_max, Self::DEFAULT.page_rows_max);
        bounded(what, asked, "rows", self.page_rows_default, max)
    }

    pub fn page_size(&self, limit: Option<usize>, max_bytes: Option<usize>) -> Result<PageSize> {
        let max = (self.page_bytes_max, Self::DEFAULT.page_bytes_max);
        let bytes = bounded("max_bytes", max_bytes, "bytes", self.page_bytes_default, max)?;
        Ok(PageSize { rows: self.page_rows("limit", limit)?, bytes })
    }

    /// For a tool with no `max_bytes`: a caller who names a `limit` has said how much it can take.
    pub fn page_size_by_limit(&self, limit: Option<usize>) -> Result<PageSize> {
        self.page_size(limit, limit.map(|_| self.page_bytes_max))
    }

    /// A long wait is shortened, not refused: the caller just calls again.
    pub fn wait(&self, wait_ms: Option<u64>) -> Duration {
        Duration::from_millis(wait_ms.unwrap_or(0).min(self.wait_ms_max))
    }
}

/// Any node takes the usual maximum, so a program need not know that an operator has lowered it.
fn bounded(
    what: &str,
    asked: Option<usize>,
    unit: &str,
    default: usize,
    (own_max, usual_max): (usize, usize),
) -> Result<usize> {
    let max = own_max.max(usual_max);
    match asked {
        None => Ok(default.min(own_max)),
        Some(0) => Err(Error::invalid_argument(format!("`{what}` must be from 1 to {max}."))),
        Some(asked) if asked > max => Err(Error::too_large(format!(
            "`{what}` is {asked} {unit}, and the limit is {max} {unit}. Ask for less, and \
             read on by `next_cursor`."
        ))),
        Some(asked) => Ok(asked.min(own_max)),
    }
}
