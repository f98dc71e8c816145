//! The API's own description, in the form that its reference page shows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::endpoints;

endpoints! {
    GetReference => Arc<Reference>: GET "/reference", OK, Read, Front;
}

pub const OPENAPI_PATH: &str = "/api/openapi.json";

/// A digest of `/api/openapi.json`, for reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetReference {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    pub operations: Vec<Operation>,
    pub types: Vec<NamedType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operation {
    pub feature: String,
    pub method: String,
    pub path: String,
    pub about: String,
    pub needs: String,
    /// In a JSON body for a POST, and otherwise in the URL.
    pub fields: Vec<Member>,
    pub status: u16,
    pub reply: Option<Shape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamedType {
    pub name: String,
    pub about: String,
    /// Its fields, or the values that it can have.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: String,
    pub shape: Option<Shape>,
    pub is_optional: bool,
    pub about: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shape {
    /// Such as `list of Job`.
    pub words: String,
    /// The named type among them.
    pub see: Option<String>,
}
