//! The log of changes to access, kept by the node that was asked for each.

use super::Call;

/// Logs a change to who may do what, with who made it.
macro_rules! audit {
    ($call:expr, $($fields:tt)*) => {
        tracing::info!(
            target: "hubbub::audit",
            by = %$call.caller.name,
            by_token = %$call.caller.token,
            $($fields)*
        )
    };
}

/// A write goes on when its caller hangs up, so one that is dropped unanswered is logged too.
pub struct Unanswered<'a>(pub Option<&'a Call<'a>>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.0 {
            audit!(call, "a change to accounts, projects or the catalog may have been made");
        }
    }
}
