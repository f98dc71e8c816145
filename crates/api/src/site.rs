//! What the portal says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::endpoints;

endpoints! {
    GetSite => Site: GET "/site", OK, Read, Front;
}

/// The portal's name, help links and announcements, and how you stand with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetSite {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub name: String,
    pub help: Vec<HelpLink>,
    /// Those that are on now.
    pub announcements: Vec<Announcement>,
    pub is_admin: bool,
    /// Your groups or the portal have changed, and your worker is too busy to be replaced without asking.
    pub restart_needed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelpLink {
    pub label: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Announcement {
    /// Made from Markdown. It holds no scripts, styles or pictures.
    pub html: String,
    pub is_warning: bool,
}
