//! The site's software modules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::endpoints;

endpoints! {
    ListModules => ModuleList: GET "/modules", OK, Read, Worker;
}

/// Finds modules by name or description. Those whose name starts with the text come first, each default before its rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListModules {
    pub search: String,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleList {
    pub total: usize,
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Module {
    /// With its version.
    pub name: String,
    pub description: String,
    /// What must be loaded first, in order.
    pub needs: Vec<String>,
}
