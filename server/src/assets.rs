//! The wasm, scripts, styles and fonts that `build.rs` made. They are inside the binary.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::Path,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE},
};

use crate::front::Front;

/// It changes whenever an asset does.
pub const BASE: &str = env!("PORTICO_ASSETS");

#[derive(rust_embed::Embed)]
#[folder = "$OUT_DIR/assets"]
struct Assets;

pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(&format!("{BASE}/{{name}}"), get(asset))
}

async fn asset(Path(name): Path<String>) -> Response {
    let Some(file) = Assets::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let kind = mime_guess::from_path(&name).first_raw().unwrap_or("application/octet-stream");
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "private, max-age=31536000, immutable")], Body::from(file.data))
        .into_response()
}
