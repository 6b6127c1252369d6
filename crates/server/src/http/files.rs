//! `/api/files/ID`: a file's raw bytes.

use std::ops::Range;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE,
    CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, RANGE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{HeaderName, StatusCode};
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use hubbub_bus::FileAccess;
use hubbub_model::file::{FileId, is_picture};
use hubbub_model::ops::FileInfo;
use hubbub_model::{Error, Result};

use super::reply::Refusal;
use super::rest::{self, Answer};
use super::{Shared, request};

fn id(head: &Parts) -> Result<FileId> {
    head.uri.path().rsplit('/').next().unwrap_or_default().parse()
}

fn signature(shared: &Shared, head: &Parts) -> Result<Option<String>> {
    shared.hosts.check(head)?;
    Ok(request::field(head.uri.query().unwrap_or_default().as_bytes(), "signature"))
}

pub async fn upload(State(shared): State<Arc<Shared>>, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let unsigned = || Error::unauthenticated("PUT to the `put_url` that file_upload_begin gave.");
    let signature = signature(&shared, &head)?.ok_or_else(unsigned)?;
    let size = body.size_hint().exact();
    let stored =
        shared.bus.put_file(id(&head)?, &signature, size, shared.bodies.pieces(body)).await?;
    Ok(axum::Json(stored).into_response())
}

pub async fn download(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let file = match signature(&shared, &head)? {
        Some(signature) => {
            shared.bus.open_file(id(&head)?, FileAccess::Signature(&signature)).await?
        }
        None => {
            let unknown =
                |name: &str, _: &str| Err(request::unknown(name, "`project` and `agent`"));
            let caller = rest::authenticate(&shared, &head, unknown).await?;
            shared.bus.open_file(id(&head)?, FileAccess::Caller(&caller)).await?
        }
    };
    let (info, size) = (file.info(), file.info().size);
    let part = match asked_range(&head, size) {
        Ok(part) => part,
        Err(error) => {
            let whole = [(CONTENT_RANGE, format!("bytes */{size}"))];
            return Ok(
                (StatusCode::RANGE_NOT_SATISFIABLE, whole, Refusal::from(error)).into_response()
            );
        }
    };
    let range = part.clone().unwrap_or(0..size);
    // Read before the status goes out, so that a file which cannot be read gets its error.
    let mut rest = file.bytes(range.clone());
    let first = stream::iter(rest.try_next().await?.map(Ok));
    let length = [(CONTENT_LENGTH, (range.end - range.start).to_string())];
    let whole = (headers(&info), length, Body::from_stream(first.chain(rest)));
    Ok(match part {
        Some(Range { start, end }) => {
            let place = [(CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))];
            (StatusCode::PARTIAL_CONTENT, place, whole).into_response()
        }
        None => whole.into_response(),
    })
}

/// HTTP lets a server answer with the whole when a range is malformed, or one of several.
fn asked_range(head: &Parts, size: u64) -> Result<Option<Range<u64>>> {
    let Some(header) = head.headers.get(RANGE).and_then(|it| it.to_str().ok()) else {
        return Ok(None);
    };
    match parse_range_header(header).and_then(|ranges| ranges.validate(size)).as_deref() {
        Ok([range]) => Ok(Some(*range.start()..range.end() + 1)),
        Err(RangeUnsatisfiableError::Unsatisfiable) => {
            Err(Error::invalid_argument(format!("That range is outside the file's {size} bytes.")))
        }
        _ => Ok(None),
    }
}

/// A browser saves all but pictures. If one does show a page, it has no scripts and no origin.
fn headers(file: &FileInfo) -> [(HeaderName, String); 8] {
    let disposition = if is_picture(&file.media_type) { "inline" } else { "attachment" };
    let name = form_urlencoded::byte_serialize(file.name.as_bytes()).collect::<String>();
    let name = name.replace('+', "%20").replace('*', "%2A");
    [
        (CONTENT_TYPE, file.media_type.clone()),
        (CONTENT_DISPOSITION, format!("{disposition}; filename*=UTF-8''{name}")),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (REFERRER_POLICY, "no-referrer".into()),
        (CACHE_CONTROL, "private, no-cache".into()),
        (ACCEPT_RANGES, "bytes".into()),
        (ETAG, format!("\"{}\"", file.sha256)),
    ]
}
