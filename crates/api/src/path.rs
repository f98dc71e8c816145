//! A path as the API spells it.

use std::{fmt, str::FromStr};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Problem};

const BYTES_PREFIX: &str = "bytes:";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// An absolute path, `~`, one that starts with `~/`, or none at all.
///
/// A path that is valid UTF-8 is spelled as it is. Any other is `bytes:` and then the path, percent-encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct UserPath(Vec<u8>);

impl UserPath {
    pub fn home() -> Self {
        Self(b"~".to_vec())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lossless spelling. `Display` is for people, and may lose bytes.
    pub fn spelling(&self) -> String {
        String::from_utf8(self.0.clone())
            .unwrap_or_else(|_| format!("{BYTES_PREFIX}{}", percent_encode(&self.0, ESCAPED)))
    }

    pub fn join(&self, name: &str) -> Self {
        let folder = self.0.strip_suffix(b"/").unwrap_or(&self.0);
        Self([folder, b"/", name.as_bytes()].concat())
    }

    /// The last part, or `/` for the root.
    pub fn name(&self) -> String {
        let last = self.0.rsplit(|byte| *byte == b'/').find(|part| !part.is_empty());
        String::from_utf8_lossy(last.unwrap_or(b"/")).into_owned()
    }

    pub fn parent(&self) -> Option<Self> {
        let end = self.0.iter().rposition(|byte| *byte != b'/')?;
        let slash = self.0[..end].iter().rposition(|byte| *byte == b'/')?;
        Some(Self(self.0[..slash.max(1)].to_vec()))
    }
}

#[cfg(unix)]
mod on_disk {
    use std::{
        ffi::OsStr,
        os::unix::ffi::OsStrExt,
        path::{Path, PathBuf},
    };

    use super::UserPath;

    impl UserPath {
        /// An empty path is the home folder too.
        pub fn resolve(&self, home: &Path) -> PathBuf {
            let path = Path::new(OsStr::from_bytes(&self.0));
            home.join(path.strip_prefix("~").unwrap_or(path)).components().collect()
        }

        /// With `~` for the home folder.
        pub fn shortened(self, home: &Path) -> Self {
            let whole = self.resolve(home);
            let short = |rest| Path::new("~").join(rest).components().as_path().into();
            whole.strip_prefix(home).map_or(self, short)
        }
    }

    impl From<&Path> for UserPath {
        fn from(path: &Path) -> Self {
            Self(path.as_os_str().as_bytes().to_vec())
        }
    }
}

impl FromStr for UserPath {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let bytes: Vec<u8> = match text.strip_prefix(BYTES_PREFIX) {
            Some(encoded) => percent_decode_str(encoded).collect(),
            None => text.into(),
        };
        match &bytes[..] {
            _ if bytes.contains(&0) => Err(Problem::new(Code::InvalidRequest, "A path cannot hold a NUL byte.")),
            [] | [b'/', ..] | [b'~'] | [b'~', b'/', ..] => Ok(Self(bytes)),
            _ => {
                Err(Problem::new(Code::InvalidRequest, format!("“{text}” is not a full path. Start it with / or ~/.")))
            }
        }
    }
}

impl TryFrom<String> for UserPath {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<UserPath> for String {
    fn from(path: UserPath) -> Self {
        path.spelling()
    }
}

impl fmt::Display for UserPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn path(text: &str) -> UserPath {
        text.parse().unwrap()
    }

    #[test]
    fn a_tilde_is_the_home_folder() {
        let resolved = ["", "~", "~/a//b/", "/~"].map(|text| path(text).resolve(Path::new("/home/ada")));
        assert_eq!(resolved, ["/home/ada", "/home/ada", "/home/ada/a/b", "/~"].map(Path::new));
        assert!(["data", "~bo/x", "/a\0"].iter().all(|text| text.parse::<UserPath>().is_err()));
    }

    #[test]
    fn parents_end_at_the_root() {
        assert_eq!(
            [path("/a/b/").parent(), path("/a").parent(), path("/").parent()],
            [Some(path("/a")), Some(path("/")), None]
        );
        assert_eq!((path("/").join("a"), path("/a/b/").name()), (path("/a"), "b".to_owned()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_bytes_survive_their_spelling(name in prop::collection::vec(prop_oneof![1..=255u8, Just(b'%'), Just(b'F')], 0..12)) {
            let original = UserPath([b"/", &name[..]].concat());
            prop_assert_eq!(path(&original.spelling()), original);
        }
    }
}
