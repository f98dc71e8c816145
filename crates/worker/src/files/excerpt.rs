//! The start or the end of a file, as text for a page.

use std::io::{self, Read, Seek, SeekFrom};

use portico_api::files::Excerpt;

use super::Opened;

const HEAD_BYTES: u64 = 256 << 10;
const TAIL_BYTES: u64 = 64 << 10;

fn read(opened: &Opened, from: u64, limit: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (&opened.file, Vec::new());
    file.seek(SeekFrom::Start(from))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `None` if the file is not text.
pub fn head(opened: &Opened) -> io::Result<Option<Excerpt>> {
    let bytes = read(opened, 0, HEAD_BYTES)?;
    let whole = opened.status.len() <= HEAD_BYTES;
    Ok((!bytes.contains(&0)).then(|| Excerpt { text: String::from_utf8_lossy(&bytes).into_owned(), whole }))
}

pub fn tail(opened: &Opened) -> io::Result<Excerpt> {
    let from = opened.status.len().saturating_sub(TAIL_BYTES);
    let bytes = read(opened, from, TAIL_BYTES)?;
    let text = String::from_utf8_lossy(&bytes);
    // The first line of a cut log is only part of one.
    let text = text.split_once('\n').filter(|(_, rest)| from > 0 && !rest.is_empty()).map_or(&*text, |(_, rest)| rest);
    Ok(Excerpt { text: text.split('\n').map(as_on_screen).collect::<Vec<_>>().join("\n"), whole: from == 0 })
}

/// A progress bar redraws its line after a carriage return, and colours are escape sequences.
fn as_on_screen(line: &str) -> String {
    let mut parts = line.rsplit('\r').find(|drawn| !drawn.is_empty()).unwrap_or_default().split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let after_sequences = parts.map(|part| part.split_once(|c| matches!(c, '@'..='~')).map_or("", |(_, text)| text));
    [first].into_iter().chain(after_sequences).collect::<String>().replace('\0', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_is_shown_as_a_terminal_would_leave_it() {
        let shown = ["10%\r50%\r100%\r", "\x1b[1;31merror\x1b[0m: x", "a\0"].map(as_on_screen);
        assert_eq!(shown, ["100%", "error: x", "a\u{fffd}"]);
    }
}
