//! The user's terminals. The worker owns them, so they outlive a page and the front.

mod shell;

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::{
        State,
        ws::{WebSocket, WebSocketUpgrade},
    },
    response::Response,
};
use portico_api::{
    Code, Problem,
    serve::{InUrl, Routes},
    terminals::{CloseTerminal, ListTerminals, OpenTerminal, StreamTerminal, Terminal, TerminalId, TerminalList},
};
use portico_host::{blocking, lock, random_hex};
use tokio::sync::mpsc;

use crate::{Shared, Worker};

const MAX_TERMINALS: usize = 32;
/// The default of 128 KiB would be most of an idle terminal's memory.
const READ_BUFFER_BYTES: usize = 4 << 10;
const MAX_PASTE_BYTES: usize = 16 << 20;

/// Each terminal is a task, which is handed its viewers. It ends with its shell, or when its sender is dropped.
#[derive(Default)]
pub struct Terminals(Mutex<Vec<(TerminalId, mpsc::Sender<WebSocket>)>>);

impl Terminals {
    fn open(&self) -> std::sync::MutexGuard<'_, Vec<(TerminalId, mpsc::Sender<WebSocket>)>> {
        let mut terminals = lock(&self.0);
        terminals.retain(|(_, viewers)| !viewers.is_closed());
        terminals
    }

    pub fn count(&self) -> usize {
        self.open().len()
    }
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new()
        .json(list_terminals)
        .json(open_terminal)
        .json(close_terminal)
        .raw::<StreamTerminal, _>(stream_terminal)
}

fn gone(id: &TerminalId) -> Problem {
    Problem::new(Code::NotFound, format!("There is no terminal {id}. Its shell may have ended."))
}

async fn list_terminals(State(worker): Shared, _: ListTerminals) -> Result<TerminalList, Problem> {
    Ok(TerminalList { terminals: worker.terminals.open().iter().map(|(id, _)| Terminal { id: id.clone() }).collect() })
}

async fn open_terminal(State(worker): Shared, _: OpenTerminal) -> Result<Terminal, Problem> {
    let id: TerminalId = random_hex::<6>().try_into()?;
    let (sender, viewers) = mpsc::channel(1);
    {
        let mut terminals = worker.terminals.open();
        if terminals.len() >= MAX_TERMINALS {
            return Err(Problem::new(
                Code::LimitReached,
                format!("You have {MAX_TERMINALS} terminals open. Close one first."),
            ));
        }
        terminals.push((id.clone(), sender));
    }
    let account = worker.account.clone();
    tokio::spawn(blocking(move || shell::Shell::start(&account)).await?.run(viewers));
    Ok(Terminal { id })
}

async fn close_terminal(State(worker): Shared, request: CloseTerminal) -> Result<(), Problem> {
    let mut terminals = worker.terminals.open();
    let index = terminals.iter().position(|(id, _)| *id == request.id).ok_or_else(|| gone(&request.id))?;
    terminals.remove(index);
    Ok(())
}

async fn stream_terminal(
    State(worker): Shared,
    InUrl(request): InUrl<StreamTerminal>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let found = worker.terminals.open().iter().find(|(id, _)| *id == request.id).map(|(_, viewers)| viewers.clone());
    let viewers = found.ok_or_else(|| gone(&request.id))?;
    let upgrade = upgrade.read_buffer_size(READ_BUFFER_BYTES).max_message_size(MAX_PASTE_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| drop(viewers.send(socket).await)))
}
