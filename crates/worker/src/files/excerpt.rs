//! The start of a file, as text for a page.

use std::io;

use portico_api::files::Excerpt;

use super::Opened;

const HEAD_BYTES: u64 = 256 << 10;

/// `None` if the file is not text.
pub fn head(opened: &Opened) -> io::Result<Option<Excerpt>> {
    let bytes = opened.read(0..HEAD_BYTES)?;
    let whole = opened.size() <= HEAD_BYTES;
    Ok((!bytes.contains(&0)).then(|| Excerpt { text: String::from_utf8_lossy(&bytes).into_owned(), whole }))
}
