//! The user's files.

use crate::endpoint::Moment;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Raw, UserPath, endpoint::endpoints};

endpoints! {
    ListFiles => Listing: GET "/files", OK, Read, Worker;
    DeleteFile => (): DELETE "/files", NO_CONTENT, Full, Worker, changes [Files];
    ReadFile => Raw: GET "/files/content", OK, Full, Worker;
    WriteFile => Raw: PUT "/files/content", CREATED, Full, Worker, changes [Files];
    FindFile => Found: GET "/files/entry", OK, Read, Worker;
    PreviewFile => Preview: GET "/files/preview", OK, Full, Worker;
    ReadLog => Log: GET "/files/log", OK, Full, Worker;
    SearchLog => Matches: GET "/files/log/matches", OK, Full, Worker;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    /// Natural order: `run-2` comes before `run-10`.
    #[default]
    Name,
    /// Largest first.
    Size,
    /// Newest first.
    Modified,
}

/// Lists a folder. Folders come first in every order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListFiles {
    pub path: UserPath,
    pub sort: Sort,
    pub hidden: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The folder, with `~` spelled out.
    pub path: UserPath,
    pub total: usize,
    pub entries: Vec<Entry>,
}

/// A link has the kind of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    BrokenLink,
    /// A pipe, a socket or a device.
    #[serde(other)]
    Special,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub name: String,
    pub path: UserPath,
    pub kind: Kind,
    pub size: u64,
    #[schemars(with = "Option<Moment>")]
    pub modified: Option<Timestamp>,
    pub link: bool,
    pub readable: bool,
}

/// Deletes a file or a folder, and never follows a link. A folder with contents needs `recursive`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeleteFile {
    #[serde(default)]
    pub path: UserPath,
    #[serde(default)]
    pub recursive: bool,
}

/// A file's bytes, with an `ETag`. Honours `Range`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadFile {
    pub path: UserPath,
}

/// Creates a file from the body. It replaces one only with a matching `If-Match`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteFile {
    pub path: UserPath,
}

/// Whether a name is taken, to be asked before a long upload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindFile {
    pub path: UserPath,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub entry: Option<Entry>,
}

/// A file's entry, and its start if it is text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PreviewFile {
    pub path: UserPath,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub entry: Entry,
    pub image: bool,
    /// The start of the file, if it is text.
    pub excerpt: Option<Excerpt>,
}

/// As much of a file as a page shows at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    pub text: String,
    pub whole: bool,
}

/// Some hundreds of lines of a log of any size, as a terminal would leave them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadLog {
    pub path: UserPath,
    /// They end with the line before this offset. Without it, they are the last.
    pub until: Option<u64>,
}

/// Part of a log, and usually its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Log {
    pub path: UserPath,
    /// `None` while the file does not exist.
    pub excerpt: Option<Excerpt>,
    /// The excerpt's place in the file, and the file's size.
    pub start: u64,
    pub end: u64,
    pub size: u64,
    /// Of the parts of the excerpt that are not plain, in order.
    pub styles: Vec<Styled>,
}

/// A range of the text's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Styled {
    pub from: usize,
    pub to: usize,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Style {
    /// One of a terminal's eight: 1 is red, 2 green, 4 blue, and their sums the mixtures.
    pub colour: Option<u8>,
    pub bold: bool,
}

/// Finds text in a log, in any letter case, from its end backwards. One request searches for about a second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchLog {
    pub path: UserPath,
    pub text: String,
    /// From an earlier reply, to go on.
    pub before: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Matches {
    /// One for each line, the last first.
    pub matches: Vec<Match>,
    /// All from here on has been searched, so 0 means the whole file.
    pub before: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Match {
    pub offset: u64,
    pub line: String,
}
