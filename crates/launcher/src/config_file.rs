//! Reads an administrator's files, for the launcher and the front alike.

use std::{fs::File, io, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::{User, geteuid};
use serde::de::DeserializeOwned;

const UNKNOWN: &str = "unknown field ";
const PLAINER: [(&str, &str); 3] = [
    ("missing field", "missing key"),
    ("invalid type: map, expected a sequence", "write this table's name in double brackets"),
    ("expected a string", "expected text in quotes"),
];
/// How alike two keys must be for one to be taken as a slip for the other.
const ALIKE: f64 = 0.7;
/// They pass for a space or a quote, and TOML takes them for neither.
const PASTED: [char; 5] = ['\u{a0}', '“', '”', '‘', '’'];

/// Whoever can write such a file decides who becomes whom, so it must be root's or our own, and nobody else's to write.
pub fn read(path: &Path) -> Result<String> {
    let name = path.display();
    let reader = || User::from_uid(geteuid()).ok().flatten().map(|own| own.name).unwrap_or_default();
    let file = File::open(path).with_context(|| format!("{name} cannot be read by the account {}", reader()))?;
    let status = file.metadata()?;
    ensure!(
        [0, geteuid().as_raw()].contains(&status.uid()),
        "{name} belongs to another account. Run: chown root {name}"
    );
    ensure!(status.mode() & 0o022 == 0, "{name} can be written by other accounts. Run: chmod go-w {name}");
    let text = io::read_to_string(file).with_context(|| format!("{name} cannot be read"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&read(path)?, |_| None).with_context(|| path.display().to_string())
}

pub fn has_key<T: DeserializeOwned>(key: &str) -> bool {
    let table = toml::Table::from_iter([(key.to_owned(), toml::Value::Integer(0))]);
    !table.try_into::<T>().is_err_and(|error| error.message().starts_with(UNKNOWN))
}

/// `place_of` says where a key belongs, if it is a key at all.
pub fn parse<T: DeserializeOwned>(text: &str, place_of: fn(&str) -> Option<&'static str>) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let message = error.message().trim_end();
        let message = explain_unknown_key(message, place_of)
            .unwrap_or_else(|| PLAINER.iter().fold(message.to_owned(), |text, (from, to)| text.replace(from, to)));
        match error.span().filter(|span| span.end > 0).and_then(|span| text.get(..span.start)) {
            Some(before) => {
                let index = before.matches('\n').count();
                let pasted = text.lines().nth(index).and_then(|line| line.chars().find(|found| PASTED.contains(found)));
                let hint = pasted.map(|found| format!(". The line has U+{:04X}, as from a web page", u32::from(found)));
                anyhow!("line {}: {message}{}", index + 1, hint.unwrap_or_default())
            }
            None => anyhow!(message),
        }
    })
}

/// serde lists the keys that it expected, each in backticks, after the one that it found.
fn explain_unknown_key(message: &str, place_of: fn(&str) -> Option<&'static str>) -> Option<String> {
    let names: Vec<_> = message.strip_prefix(UNKNOWN)?.split('`').skip(1).step_by(2).collect();
    let (unknown, known) = names.split_first()?;
    if let Some(place) = place_of(unknown) {
        return Some(format!("unknown key `{unknown}`. It belongs {place}"));
    }
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(if likeness(nearest) >= ALIKE {
        format!("unknown key `{unknown}`. Did you mean `{nearest}`?")
    } else {
        format!("unknown key `{unknown}`. The nearest is `{nearest}`; the keys here are {}", known.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Example {
        front_user: String,
        min_uid: Option<u32>,
    }

    fn complaint(text: &str) -> String {
        parse::<Example>(text, |_| None).unwrap_err().to_string()
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        let slip = complaint("front_user = 'a'\n\n# floor\nminuid = 3\n");
        assert_eq!(slip, "line 4: unknown key `minuid`. Did you mean `min_uid`?");
        assert!(complaint("zzz = 1").ends_with("the keys here are front_user, min_uid"));
        assert!(complaint("front_user = 'a'\r\nmin_uid = '3'").starts_with("line 2: invalid type"));
        assert!(complaint("front_user =\u{a0}'a'").contains("U+00A0"));
        assert_eq!(complaint(""), "missing key `front_user`");
    }

    #[test]
    fn a_file_from_windows_is_read_and_one_that_others_can_write_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "\u{feff}front_user = 'a'\r\n").unwrap();
        assert_eq!(load::<Example>(file.path()).unwrap(), Example { front_user: "a".into(), min_uid: None });
        fs::set_permissions(&file, fs::Permissions::from_mode(0o664)).unwrap();
        assert!(read(file.path()).unwrap_err().to_string().contains("chmod go-w"));
    }
}
