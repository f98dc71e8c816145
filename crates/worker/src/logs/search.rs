//! Finds text in a log from its end backwards, a second's worth at a time.

use std::{
    io,
    time::{Duration, Instant},
};

use portico_api::{
    Code, Problem,
    files::{Match, Matches},
};
use regex::bytes::{Regex, RegexBuilder};

use super::screen;
use crate::files::Opened;

const CHUNK_BYTES: u64 = 1 << 20;
const MOST_TEXT_BYTES: usize = 200;
const MOST_MATCHES: usize = 100;
/// Of a long line, on each side of the match.
const CONTEXT_BYTES: usize = 160;
const PATIENCE: Duration = Duration::from_secs(1);

pub fn pattern(text: &str) -> Result<Regex, Problem> {
    if !(1..=MOST_TEXT_BYTES).contains(&text.len()) {
        return Err(Problem::new(Code::InvalidRequest, format!("Search for 1 to {MOST_TEXT_BYTES} characters.")));
    }
    RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(Problem::internal)
}

pub fn backwards(file: &Opened, pattern: &Regex, before: Option<u64>) -> io::Result<Matches> {
    let (began, mut found) = (Instant::now(), Vec::new());
    let mut before = before.unwrap_or(u64::MAX).min(file.size());
    while before > 0 && found.len() < MOST_MATCHES && began.elapsed() < PATIENCE {
        let from = before.saturating_sub(CHUNK_BYTES);
        // A match may begin in this chunk and end in the one after it.
        let bytes = file.read(from..before + 4 * MOST_TEXT_BYTES as u64)?;
        let own = &bytes[..bytes.len().min((before - from) as usize)];
        let first = memchr::memchr(b'\n', own).map(|at| at + 1).filter(|at| from > 0 && *at < own.len()).unwrap_or(0);
        let (mut lines, mut at) = (Vec::new(), first);
        while let Some(hit) = pattern.find_at(&bytes, at).filter(|hit| hit.start() < own.len()) {
            let start = memchr::memrchr(b'\n', &bytes[..hit.start()]).map_or(0, |at| at + 1);
            at = memchr::memchr(b'\n', &bytes[hit.end()..]).map_or(bytes.len(), |rest| hit.end() + rest);
            lines.push((start, hit.range(), at));
        }
        before = from + first as u64;
        for (start, hit, end) in lines.into_iter().rev().take(MOST_MATCHES - found.len()) {
            // Of a progress bar, only the state that matched.
            let is_edge = |byte: &u8| *byte == b'\r';
            let left =
                bytes[start..hit.start].iter().rev().take(CONTEXT_BYTES).take_while(|byte| !is_edge(byte)).count();
            let right = bytes[hit.end..end].iter().take(CONTEXT_BYTES).take_while(|byte| !is_edge(byte)).count();
            found.push(Match {
                offset: from + hit.start as u64,
                line: screen::draw(&bytes[hit.start - left..hit.end + right]).0,
            });
            if found.len() == MOST_MATCHES {
                before = from + start as u64;
            }
        }
    }
    Ok(Matches { matches: found, before })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_matching_line_is_found_once_across_chunks_and_requests() {
        let line = |number| {
            format!(
                "{number} {} ...........................\n",
                if number % 300 == 0 { "Éclat.* éclat.*" } else { "éclats" }
            )
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, (0..75_000).map(line).collect::<String>()).unwrap();
        let (opened, pattern) = (Opened::new(file.path()).unwrap(), pattern("ÉCLAT.*").unwrap());
        let (mut numbers, mut before) = (Vec::new(), None);
        while before != Some(0) {
            let found = backwards(&opened, &pattern, before).unwrap();
            numbers.extend(found.matches.iter().map(|hit| hit.line.split(' ').next().unwrap().parse::<u32>().unwrap()));
            before = Some(found.before);
        }
        assert_eq!(numbers, (0..250).rev().map(|step| step * 300).collect::<Vec<_>>());
    }
}
