//! The sign-in cookie. A browser adds it to any request, whoever caused that, so it counts for a
//! write only when the browser also says that one of this node's own pages asked.

use std::time::Duration;

use http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use http::request::Parts;
use hubbub_bus::Bus;
use hubbub_model::{Error, Result};

use super::{Shared, request};

/// Refuses a request with no bearer token, for what a signed-in browser may not do.
pub fn require_token(request: &Parts) -> Result<()> {
    request.headers.contains_key(AUTHORIZATION).then_some(()).ok_or_else(|| {
        Error::permission_denied(
            "A sign-in is not enough for this. Send the header `Authorization: Bearer TOKEN`.",
        )
    })
}

impl Shared {
    /// Cookies ignore ports, so two clusters on one machine need two names.
    fn cookie_name(&self) -> String {
        format!("hubbub_{:x}", self.bus.cluster_id().unwrap_or_default())
    }

    /// The session that a request acts by: none, if it bears a token.
    pub fn acting_session<'a>(&self, request: &'a Parts) -> Result<Option<&'a str>> {
        if request.headers.contains_key(AUTHORIZATION) { Ok(None) } else { self.session(request) }
    }

    /// The session's secret, if the request has the cookie.
    pub fn session<'a>(&self, request: &'a Parts) -> Result<Option<&'a str>> {
        let headers = request.headers.get_all(COOKIE).into_iter();
        let mut cookies = headers
            .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='));
        let Some((_, secret)) = cookies.find(|(name, _)| *name == self.cookie_name()) else {
            return Ok(None);
        };
        self.check_source(request)?;
        Ok(Some(secret))
    }

    pub fn check_source(&self, request: &Parts) -> Result<()> {
        self.hosts.check(request)?;
        if request.method.is_safe() || is_from_own_page(request) {
            return Ok(());
        }
        Err(Error::permission_denied(
            "A browser may write only from this node's own pages. A program sends the header \
             `Authorization: Bearer TOKEN`.",
        ))
    }

    /// The `Set-Cookie` that begins a session, or with no secret ends it.
    pub fn set_cookie(&self, request: &Parts, secret: Option<&str>) -> String {
        let age = secret.map_or(Duration::ZERO, |_| Bus::session_lifetime()).as_secs();
        let secure = if request::is_secure(request) { "; Secure" } else { "" };
        let (name, secret) = (self.cookie_name(), secret.unwrap_or_default());
        format!("{name}={secret}; Path=/; Max-Age={age}; HttpOnly; SameSite=Lax{secure}")
    }
}

/// Over plain HTTP a browser sends `Sec-Fetch-Site` only to loopback. Unlike in `hosts`, the port
/// counts: another port of this machine is another program.
fn is_from_own_page(request: &Parts) -> bool {
    let header = |name: &str| request.headers.get(name)?.to_str().ok();
    let origin = header(ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    match (header("sec-fetch-site"), origin, header(HOST.as_str())) {
        (Some(site), ..) => site == "same-origin",
        (None, Some((_, origin)), Some(host)) => origin.eq_ignore_ascii_case(host),
        _ => false,
    }
}
