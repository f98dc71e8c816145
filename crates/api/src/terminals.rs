//! Shells on the machine that the worker runs on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Raw,
    endpoint::{checked_id, endpoints, is_short_hex},
};

endpoints! {
    ListTerminals => TerminalList: GET "/terminals", OK, Full, Worker;
    OpenTerminal => Terminal: POST "/terminals", CREATED, Full, Worker;
    CloseTerminal => (): DELETE "/terminals/{id}", NO_CONTENT, Full, Worker;
    StreamTerminal => Raw: GET "/terminals/{id}/stream", SWITCHING_PROTOCOLS, Full, Worker;
}

checked_id!(TerminalId, "a terminal's id", is_short_hex);

/// Your terminals.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListTerminals {}

/// Oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TerminalList {
    pub terminals: Vec<Terminal>,
}

/// Starts your login shell in a new terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenTerminal {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Terminal {
    pub id: TerminalId,
}

/// Closes a terminal, and ends its shell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CloseTerminal {
    pub id: TerminalId,
}

/// A WebSocket. Binary frames are bytes in and out; text frames are JSON, such as
/// `{"type": "resize", "cols": 80, "rows": 24}`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StreamTerminal {
    pub id: TerminalId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToTerminal {
    Resize { cols: u16, rows: u16 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromTerminal {
    /// What came before was earlier output. A screen must not answer the queries in it a second time.
    Live,
    /// Another viewer has attached.
    Replaced,
    Exited,
}
