//! What a request says besides its body: the token, and the connection's defaults.

use std::str::FromStr;

use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use hubbub_model::suggest::quoted;
use hubbub_model::{Connection, Error, Result, TRACEPARENT, TraceContext};

use super::Shared;

pub const SCHEME_HEADER: &str = "x-forwarded-proto";

impl Shared {
    /// The token of a request that came from an allowed place.
    pub fn token<'a>(&self, request: &'a Parts) -> Result<&'a str> {
        self.hosts.check(request)?;
        let header = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
            _ => Err(Error::unauthenticated(
                "Send the header `Authorization: Bearer TOKEN`. `hubbub token create` makes one.",
            )),
        }
    }
}

/// Reads `project` and `agent` from the URL, and gives any other parameter to `other`.
pub fn defaults(
    request: &Parts,
    mut other: impl FnMut(&str, &str) -> Result<()>,
) -> Result<Connection> {
    let trace =
        request.headers.get(TRACEPARENT).and_then(|it| TraceContext::read(it.to_str().ok()?));
    let mut connection = Connection { origin: origin(request), trace, ..Connection::default() };
    for (name, value) in form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes())
    {
        match &*name {
            "project" => set(&mut connection.project, &name, &value)?,
            "agent" => set(&mut connection.agent, &name, &value)?,
            _ => other(&name, &value)?,
        }
    }
    Ok(connection)
}

/// One field of a query, or of a form.
pub fn field(encoded: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(encoded).find(|(it, _)| it == name).map(|(_, value)| value.into_owned())
}

/// A proxy that ends TLS says so in a header.
pub fn is_secure(request: &Parts) -> bool {
    request.headers.get(SCHEME_HEADER).is_some_and(|it| it == "https")
}

fn origin(request: &Parts) -> Option<String> {
    let host = request.headers.get(HOST)?.to_str().ok()?;
    Some([if is_secure(request) { "https://" } else { "http://" }, host].concat())
}

/// A blank value, as a template leaves it, sets nothing.
pub fn set<T: FromStr<Err = Error>>(slot: &mut Option<T>, name: &str, value: &str) -> Result<()> {
    if value.trim().is_empty() {
        return Ok(());
    }
    let refuse = |error| Error::invalid_argument(format!("`{name}` in the URL: {error}"));
    slot.replace(value.parse().map_err(refuse)?).map_or(Ok(()), |_| Err(repeated(name)))
}

pub fn repeated(name: &str) -> Error {
    Error::invalid_argument(format!("The URL gives {} twice. Give it once.", quoted(name)))
}

/// Ignoring a mistyped `agent` would let one agent speak as another.
pub fn unknown(name: &str, known: &str) -> Error {
    Error::invalid_argument(format!("This URL takes {known}, and not {}.", quoted(name)))
}
