//! API tokens. Only a browser's sign-in manages them, or a token could outlive itself by making another.

use crate::endpoint::Moment;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::{checked_id, endpoints};

endpoints! {
    ListTokens => TokenList: GET "/tokens", OK, SignIn, Front;
    CreateToken => NewToken: POST "/tokens", CREATED, SignIn, Front;
    RevokeToken => (): DELETE "/tokens/{id}", NO_CONTENT, SignIn, Front;
}

checked_id!(TokenId, "a token's id", |text: &str| text.len() == 64
    && text.bytes().all(|byte| byte.is_ascii_hexdigit()));

/// Your API tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListTokens {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenList {
    /// Newest first.
    pub tokens: Vec<Token>,
    /// The longest that a new one may last.
    pub max_days: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub read_only: bool,
    #[schemars(with = "Moment")]
    pub created: Timestamp,
    #[schemars(with = "Moment")]
    pub expires: Timestamp,
    /// To the minute.
    #[schemars(with = "Option<Moment>")]
    pub last_used: Option<Timestamp>,
}

/// Makes an API token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    /// How long it lasts.
    pub days: u32,
    /// It then reaches jobs, the cluster and listings; never file contents, terminals or apps, and changes nothing.
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// It is not stored, so this is the only time that it is shown.
    pub secret: String,
    pub token: Token,
}

/// Ends a token, and the sockets that were opened with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RevokeToken {
    pub id: TokenId,
}
