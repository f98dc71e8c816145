//! The shapes that Slurm's output comes in. Slurm escapes nothing, so free text can hold any separator that is known in advance.

use std::{collections::HashMap, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use jiff::Timestamp;
use portico_api::UserPath;

const PLACEHOLDERS: [&str; 11] =
    ["", "(null)", "N/A", "n/a", "None", "NONE", "none", "Unknown", "None assigned", "NOT_SET", "INVALID"];

/// `None` for each of Slurm's ways to say that there is no value.
pub fn present(text: &str) -> Option<&str> {
    Some(text).filter(|text| !PLACEHOLDERS.contains(text))
}

pub fn names(list: &str) -> Vec<String> {
    present(list).into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
}

/// A field separator that no job's name can hold, because it is new for each call.
pub fn fresh_separator() -> String {
    format!("Z{}", portico_host::random_hex::<8>())
}

#[derive(Clone, Copy, Default)]
pub struct Cell<'a>(&'a [u8]);

impl<'a> Cell<'a> {
    pub fn free_text(self) -> String {
        String::from_utf8_lossy(self.0).into_owned()
    }

    pub fn word(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default().trim()
    }

    /// The first field of a row, which follows the line break of the row before, and perhaps a banner.
    pub fn last_line(self) -> &'a str {
        Self(self.0.rsplit(|byte| *byte == b'\n').next().unwrap_or_default()).word()
    }

    pub fn optional(self) -> Option<String> {
        present(&self.free_text()).map(str::to_owned)
    }

    pub fn time(self) -> Option<Timestamp> {
        Timestamp::from_second(self.word().parse().ok().filter(|seconds| *seconds > 0)?).ok()
    }

    /// `[D-][HH:]MM:SS[.mmm]`, in seconds.
    pub fn clock(self) -> Option<f64> {
        seconds(self.word())
    }

    pub fn path(self) -> UserPath {
        Some(Path::new(OsStr::from_bytes(self.0)))
            .filter(|path| path.is_absolute())
            .map(UserPath::from)
            .unwrap_or_default()
    }
}

pub fn seconds(clock: &str) -> Option<f64> {
    let (days, clock) = clock.split_once('-').unwrap_or(("0", clock));
    let within_day = clock.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Some(days.parse::<f64>().ok()? * 86_400.0 + within_day).filter(|seconds| seconds.is_finite())
}

/// A measurement of memory, which is in bytes unless it has a unit.
pub fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = if unit.is_empty() { 0 } else { "KMGTP".find(unit)? + 1 };
    Some((number.parse::<f64>().ok()? * 1024f64.powi(power as i32)) as u64)
}

/// `2205` of `slurm-wlm 22.05.8`.
pub fn release(version: &str) -> Option<u32> {
    let mut parts = version.split_whitespace().next_back()?.split('.').map(|part| part.parse::<u32>().ok());
    parts.next()??.checked_mul(100)?.checked_add(parts.next()??)
}

/// Output in which every field ends with the separator. Fields are counted, not lines.
pub fn rows<'a, const FIELDS: usize>(output: &'a [u8], separator: &str) -> Vec<[Cell<'a>; FIELDS]> {
    let mut cells: Vec<_> = portico_host::command::split(output, separator.as_bytes()).into_iter().map(Cell).collect();
    cells.pop();
    cells.as_chunks().0.to_vec()
}

/// Output of `sacctmgr -nP` or `sshare -nP`, which is asked for no free text.
pub fn table<const FIELDS: usize>(output: &str) -> impl Iterator<Item = [&str; FIELDS]> {
    output.lines().filter_map(|line| line.split('|').map(str::trim).collect::<Vec<_>>().try_into().ok())
}

/// scontrol's `Key=value` pairs.
#[derive(Debug, Default, PartialEq)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    /// One line of `scontrol -o`. The first use of a key counts, since free text such as a reason comes late.
    pub fn of_line(line: &str) -> Self {
        Self::of_pairs(line.split(' '))
    }

    pub fn of_config(text: &str) -> Self {
        Self::of_pairs(text.lines())
    }

    fn of_pairs<'a>(pairs: impl DoubleEndedIterator<Item = &'a str>) -> Self {
        let pairs = pairs.rev().filter_map(|pair| pair.split_once('='));
        Self(pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
    }

    /// Empty if the key is missing.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key).parse().ok()
    }

    /// Whether a list such as `limits,qos` holds this word, in any case.
    pub fn lists(&self, key: &str, word: &str) -> bool {
        self.get(key).split(',').any(|entry| entry.eq_ignore_ascii_case(word))
    }
}
