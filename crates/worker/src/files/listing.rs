//! One page of a folder. Only that page is sorted in full, and by name only that page is asked for its details.

use std::{
    cmp::{Ordering, Reverse},
    ffi::OsString,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use jiff::Timestamp;
use portico_api::{
    Page, Problem,
    files::{Entry, Kind, ListFiles, Listing, Sort},
};
use rustix::fs::{Access, access};

struct Candidate {
    name: OsString,
    /// Folders first, then the largest or newest.
    rank: Reverse<(bool, i128)>,
}

impl Candidate {
    fn read(found: &fs::DirEntry, sort: Sort) -> Self {
        let kind = found.file_type().ok();
        let status = match kind {
            Some(kind) if kind.is_symlink() => fs::metadata(found.path()).ok(),
            _ if sort == Sort::Name => None,
            _ => found.metadata().ok(),
        };
        let is_folder = status.as_ref().map(fs::Metadata::file_type).or(kind).is_some_and(|kind| kind.is_dir());
        let weight = status.map_or(0, |status| match sort {
            Sort::Size if !is_folder => status.size().into(),
            Sort::Modified => i128::from(status.mtime()) * 1_000_000_000 + i128::from(status.mtime_nsec()),
            _ => 0,
        });
        Self { name: found.file_name(), rank: Reverse((is_folder, weight)) }
    }

    fn order(&self, other: &Self) -> Ordering {
        let natural = || natural_order(self.name.as_bytes(), other.name.as_bytes());
        self.rank.cmp(&other.rank).then_with(natural).then_with(|| self.name.cmp(&other.name))
    }
}

/// Runs of digits compare as numbers, and letters without their case.
fn natural_order(mut left: &[u8], mut right: &[u8]) -> Ordering {
    fn number(name: &[u8]) -> (&[u8], &[u8]) {
        let (digits, rest) = name.split_at(name.iter().take_while(|byte| byte.is_ascii_digit()).count());
        (&digits[digits.iter().take_while(|digit| **digit == b'0').count()..], rest)
    }
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        let order = if a.is_ascii_digit() && b.is_ascii_digit() {
            let (a, b);
            ((a, left), (b, right)) = (number(left), number(right));
            (a.len(), a).cmp(&(b.len(), b))
        } else {
            (left, right) = (left_rest, right_rest);
            a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase())
        };
        if order.is_ne() {
            return order;
        }
    }
    left.len().cmp(&right.len())
}

pub fn list(folder: &Path, request: &ListFiles) -> Result<Listing, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let failed = |error| Problem::io(format_args!("list {}", folder.display()), &error);
    let mut best = Vec::new();
    let mut total = 0;
    let keep_best = |best: &mut Vec<Candidate>| {
        if best.len() > page.end() {
            best.select_nth_unstable_by(page.end(), Candidate::order);
            best.truncate(page.end());
        }
    };
    for found in fs::read_dir(folder).map_err(failed)? {
        let found = found.map_err(failed)?;
        if request.hidden || !found.file_name().as_bytes().starts_with(b".") {
            total += 1;
            best.push(Candidate::read(&found, request.sort));
        }
        // Memory follows the page that was asked for, not the folder.
        if best.len() > page.end().saturating_mul(8).max(4096) {
            keep_best(&mut best);
        }
    }
    keep_best(&mut best);
    best.sort_unstable_by(Candidate::order);
    let entries = page.of(&best).iter().map(|candidate| {
        let path = folder.join(&candidate.name);
        entry(&path).unwrap_or_else(|_| bare_entry(&path, candidate.rank.0.0))
    });
    Ok(Listing { path: folder.into(), total, entries: entries.collect() })
}

/// For a name in a folder that may be listed but not entered.
fn bare_entry(path: &Path, is_folder: bool) -> Entry {
    let path = portico_api::UserPath::from(path);
    let kind = if is_folder { Kind::Directory } else { Kind::File };
    Entry { name: path.name(), path, kind, size: 0, modified: None, link: false, readable: false }
}

pub fn entry(path: &Path) -> io::Result<Entry> {
    let own = path.symlink_metadata()?;
    let link = own.is_symlink();
    let status = if link { path.metadata().unwrap_or(own) } else { own };
    let (kind, needs) = match status.file_type() {
        kind if kind.is_dir() => (Kind::Directory, Access::READ_OK | Access::EXEC_OK),
        kind if kind.is_file() => (Kind::File, Access::READ_OK),
        kind if kind.is_symlink() => (Kind::BrokenLink, Access::READ_OK),
        _ => (Kind::Special, Access::READ_OK),
    };
    Ok(Entry {
        kind,
        size: status.size(),
        modified: Timestamp::from_second(status.mtime()).ok(),
        link,
        readable: access(path, needs).is_ok(),
        ..bare_entry(path, false)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_sort_as_people_count() {
        let sorted = ["a", "Run-2", "run-010", "run-11", "run-11b", "run-99999999999999999999999", "z"];
        let mut names = sorted;
        names.reverse();
        names.sort_by(|a, b| natural_order(a.as_bytes(), b.as_bytes()));
        assert_eq!(names, sorted);
    }

    #[test]
    fn a_page_of_a_large_folder_is_the_same_as_that_part_of_the_whole() {
        let folder = tempfile::tempdir().unwrap();
        (0..5000).for_each(|number| drop(fs::File::create(folder.path().join(format!("f{number}"))).unwrap()));
        let page = list(folder.path(), &ListFiles { offset: 98, limit: Some(3), ..ListFiles::default() }).unwrap();
        assert_eq!(page.total, 5000);
        assert_eq!(page.entries.iter().map(|entry| &entry.name).collect::<Vec<_>>(), ["f98", "f99", "f100"]);
    }
}
