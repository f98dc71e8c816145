//! A screenful of whole lines from anywhere in a log, at a cost that does not depend on its size.

use std::io;

use portico_api::files::{Excerpt, Log};

use super::screen;
use crate::files::Opened;

const SHOWN_BYTES: usize = 64 << 10;
/// Progress bars take far more bytes than they leave on the screen.
const READ_BYTES: u64 = 1 << 20;
const REST_OF_LINE_BYTES: u64 = 4 << 10;

pub fn read(file: &Opened, until: Option<u64>) -> io::Result<Log> {
    let size = file.size();
    let end = match until.filter(|until| *until < size).map(|until| until.saturating_sub(1)) {
        Some(last) => {
            let rest = file.read(last..last + REST_OF_LINE_BYTES)?;
            last + memchr::memchr(b'\n', &rest).map_or(1, |at| at as u64 + 1)
        }
        None => size,
    };
    let mut bytes = file.read(end.saturating_sub(2 * SHOWN_BYTES as u64)..end)?;
    if bytes.contains(&b'\r') {
        bytes = file.read(end.saturating_sub(READ_BYTES)..end)?;
    }
    let shown = &bytes[first_shown(&bytes, bytes.len() as u64 == end)..];
    let ((text, styles), start) = (screen::draw(shown), end - shown.len() as u64);
    let excerpt = Excerpt { text, whole: start == 0 && end == size };
    Ok(Log { excerpt: Some(excerpt), start, end, size, styles, ..Log::default() })
}

/// Unless these are the file's first bytes, their first line is only part of one.
fn first_shown(bytes: &[u8], is_start: bool) -> usize {
    let starts = memchr::memrchr_iter(b'\n', bytes).map(|at| at + 1).filter(|start| *start < bytes.len());
    let (mut first, mut shown) = (bytes.len(), 0);
    for start in starts.chain(is_start.then_some(0)) {
        shown += 1 + bytes[start..first].rsplit(|byte| *byte == b'\r').take(2).map(<[u8]>::len).max().unwrap_or(0);
        if shown > SHOWN_BYTES {
            break;
        }
        first = start;
    }
    if first < bytes.len() {
        return first;
    }
    // One line is longer than all that is shown. It is cut between characters.
    let cut = bytes.len().saturating_sub(SHOWN_BYTES);
    cut + bytes[cut..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn log_of(content: &str) -> (tempfile::NamedTempFile, Opened) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(content.as_bytes()).unwrap();
        let opened = Opened::new(file.path()).unwrap();
        (file, opened)
    }

    #[test]
    fn paging_back_gives_every_line_once() {
        let lines = (0..30_000).map(|number| format!("line {number}\n"));
        let content = lines.chain(["é".repeat(100_000), "\nlast".to_owned()]).collect::<String>();
        let (_file, opened) = log_of(&content);
        let (mut text, mut until) = (String::new(), None);
        while until != Some(0) {
            let log = read(&opened, until).unwrap();
            text.insert_str(0, &log.excerpt.unwrap().text);
            until = Some(log.start);
        }
        assert!(text == content);
    }

    #[test]
    fn a_long_progress_bar_does_not_push_out_what_came_before() {
        let (_file, opened) = log_of(&format!("start\n{}\n", "\r 50% [=====     ]".repeat(20_000)));
        assert_eq!(read(&opened, None).unwrap().excerpt.unwrap().text, "start\n 50% [=====     ]\n");
    }
}
