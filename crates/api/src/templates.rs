//! Scripts to start a job from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{endpoint::endpoints, jobs::Script};

endpoints! {
    ListTemplates => TemplateList: GET "/templates", OK, Full, Worker;
    SaveTemplate => (): POST "/templates", NO_CONTENT, Full, Worker, changes [Templates];
    DeleteTemplate => (): DELETE "/templates", NO_CONTENT, Full, Worker, changes [Templates];
    GetTemplate => Script: GET "/templates/script", OK, Full, Worker;
}

/// Your own templates, the site's, and those that are built in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListTemplates {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateList {
    pub templates: Vec<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Own,
    Site,
    BuiltIn,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    pub source: Source,
    pub name: String,
    /// The script's first comment.
    pub description: String,
}

/// A template's script.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetTemplate {
    pub source: Source,
    pub name: String,
}

/// Keeps a script as a template of your own. A name that is taken needs `replace`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SaveTemplate {
    pub name: String,
    pub script: String,
    #[serde(default)]
    pub replace: bool,
}

/// Deletes a template of your own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeleteTemplate {
    pub name: String,
}
