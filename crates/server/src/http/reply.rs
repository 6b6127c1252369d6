//! Results and errors as HTTP responses.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use hubbub_model::{Code, Error};

use crate::mcp::error_text;

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refusing(self.0.code, json(error_text(&self.0)))
    }
}

/// Gives a response the status and the headers of an error.
pub fn refusing(code: Code, mut response: Response) -> Response {
    *response.status_mut() =
        StatusCode::from_u16(code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let (name, value) = match code {
        Code::Unauthenticated => (WWW_AUTHENTICATE, r#"Bearer realm="hubbub""#),
        Code::RateLimited | Code::Unavailable => (RETRY_AFTER, "1"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}
