//! The one error that callers see. Its code says what to do, and its message says why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    Unauthenticated,
    PermissionDenied,
    NotFound,
    Conflict,
    TooLarge,
    RateLimited,
    Unavailable,
    OutcomeUnknown,
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::InvalidArgument => 400,
            Self::Unauthenticated => 401,
            Self::PermissionDenied => 403,
            Self::NotFound => 404,
            Self::Conflict => 409,
            Self::TooLarge => 413,
            Self::RateLimited => 429,
            Self::Unavailable => 503,
            Self::OutcomeUnknown => 504,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $function:ident => $code:ident,)*) => {
        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$code => stringify!($function),)*
                }
            }
        }

        impl Error {
            $($(#[$doc])* pub fn $function(message: impl Into<String>) -> Self {
                Self { code: Code::$code, message: message.into() }
            })*
        }
    };
}

constructors! {
    /// The caller must fix the call.
    invalid_argument => InvalidArgument,
    /// There is no valid token.
    unauthenticated => Unauthenticated,
    /// A scope or a role is missing.
    permission_denied => PermissionDenied,
    /// It is absent, or not the caller's to see.
    not_found => NotFound,
    /// Someone else holds it.
    conflict => Conflict,
    /// The call is past a limit.
    too_large => TooLarge,
    /// Nothing was written, and the caller should slow down.
    rate_limited => RateLimited,
    /// Nothing was written, and the caller may retry.
    unavailable => Unavailable,
    /// It may have been written, so only a retry under the same key is safe.
    outcome_unknown => OutcomeUnknown,
}
