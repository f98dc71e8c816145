//! Streams a file, or one range of it.

use std::{
    io,
    ops::{Bound, Range},
    path::{Path, PathBuf},
};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use headers::{AcceptRanges, ContentLength, ContentRange, ETag, HeaderMapExt, IfNoneMatch, IfRange};
use http::{
    HeaderMap, StatusCode,
    header::{CONTENT_DISPOSITION, CONTENT_TYPE},
};
use portico_api::{Code, Problem, UserPath, encode};
use portico_host::blocking;

use super::{Opened, unreadable};

/// Each read is a trip to the blocking pool, so small ones are slow.
const CHUNK_BYTES: u64 = 512 << 10;

/// Only the kinds that every browser shows.
pub fn image_type(path: &Path) -> Option<&'static str> {
    let shown = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml", "image/avif", "image/bmp"];
    mime_guess::from_path(path).first_raw().filter(|kind| shown.contains(kind))
}

pub async fn download(path: PathBuf, request: &HeaderMap) -> Result<Response, Problem> {
    let disposition = format!("attachment; filename*=UTF-8''{}", encode(&UserPath::from(path.as_path()).name()));
    let kind = image_type(&path).unwrap_or("application/octet-stream").to_owned();
    let opened = blocking(move || Opened::new(&path).map_err(|error| unreadable(&path, &error))).await?;
    let (size, tag) = (opened.status.len(), opened.tag().parse::<ETag>().map_err(Problem::internal)?);

    let mut headers = HeaderMap::new();
    headers.typed_insert(tag.clone());
    headers.typed_insert(AcceptRanges::bytes());
    if request.typed_get::<IfNoneMatch>().is_some_and(|condition| !condition.precondition_passes(&tag)) {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    let (status, range) = match wanted_range(request, &tag, size) {
        Some(range) if range.is_empty() => {
            headers.typed_insert(ContentRange::unsatisfied_bytes(size));
            let problem = Problem::new(Code::RangeNotSatisfiable, format!("The file has only {size} bytes."));
            return Ok((headers, problem).into_response());
        }
        Some(range) => {
            headers.typed_insert(ContentRange::bytes(range.clone(), size).map_err(Problem::internal)?);
            (StatusCode::PARTIAL_CONTENT, range)
        }
        // Files under /proc claim to be empty, and are not.
        None => (StatusCode::OK, 0..if size == 0 { u64::MAX } else { size }),
    };
    if size > 0 {
        headers.typed_insert(ContentLength(range.end - range.start));
    }
    Ok((status, headers, [(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, disposition)], stream(opened, range))
        .into_response())
}

/// `None` is the whole file, which is also the answer to several ranges at once.
fn wanted_range(request: &HeaderMap, tag: &ETag, size: u64) -> Option<Range<u64>> {
    if request.typed_get::<IfRange>().is_some_and(|condition| condition.is_modified(Some(tag), None)) {
        return None;
    }
    let ranges: Vec<_> = request.typed_get::<headers::Range>()?.satisfiable_ranges(size).take(2).collect();
    match ranges[..] {
        [(Bound::Included(first), Bound::Included(last))] => Some(first..last.saturating_add(1).min(size)),
        [(Bound::Included(first), Bound::Unbounded)] => Some(first..size),
        _ => None,
    }
}

/// A file that shrinks meanwhile ends the body early, which the client sees as a broken download.
fn stream(file: Opened, range: Range<u64>) -> Body {
    let next = |(file, range): (Opened, Range<u64>)| {
        let chunk = file.read(range.start..range.end.min(range.start + CHUNK_BYTES))?;
        let rest = range.start + chunk.len() as u64..range.end;
        io::Result::Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), (file, rest))))
    };
    Body::from_stream(futures_util::stream::try_unfold((file, range), move |state| async move {
        tokio::task::spawn_blocking(move || next(state)).await?
    }))
}
