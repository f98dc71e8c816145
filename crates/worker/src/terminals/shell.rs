//! One login shell on a pseudo-terminal, and its one viewer.

use std::{collections::VecDeque, path::Path, time::Duration};

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use portico_api::{
    Problem,
    terminals::{FromTerminal, ToTerminal},
};
use portico_host::{Account, Environment};
use pty_process::{OwnedReadPty, OwnedWritePty, Size};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
    sync::mpsc,
    time::{sleep, timeout},
};

const REPLAY_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 16 << 10;
const KEEP_DETACHED: Duration = Duration::from_secs(7 * 86_400);
/// For a shell's last output, when something that it left behind keeps the terminal open.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Shell {
    child: Child,
    output: Output,
    input: OwnedWritePty,
}

struct Output {
    pty: OwnedReadPty,
    replay: VecDeque<u8>,
}

struct Viewer {
    sink: SplitSink<WebSocket, Message>,
    stream: SplitStream<WebSocket>,
}

#[derive(PartialEq)]
enum Stop {
    ViewerLeft,
    ShellEnded,
}

impl Shell {
    pub fn start(account: &Account) -> Result<Self, Problem> {
        let failed =
            |error| Problem::internal(format_args!("{} could not be started: {error}", account.shell.display()));
        let mut environment = Environment::before_login(account);
        environment.set("TERM", "xterm-256color").set("COLORTERM", "truecolor");
        if environment.get("LANG").is_none() {
            environment.set("LANG", "C.UTF-8");
        }
        let (pty, pts) = pty_process::open().map_err(failed)?;
        pty.resize(Size::new(24, 80)).map_err(failed)?;
        let command = pty_process::Command::new(&account.shell).arg0(account.login_shell_name());
        let command = command.env_clear().envs(environment.iter()).kill_on_drop(true);
        let folder = if account.home.is_dir() { &account.home } else { Path::new("/") };
        let child = command.current_dir(folder).spawn(pts).map_err(failed)?;
        let (pty, input) = pty.into_split();
        Ok(Self { child, output: Output { pty, replay: VecDeque::new() }, input })
    }

    pub async fn run(self, mut viewers: mpsc::Receiver<WebSocket>) {
        let Self { mut child, mut output, mut input } = self;
        let mut viewer: Option<Viewer> = None;
        loop {
            let exited = async {
                child.wait().await.ok();
                sleep(LAST_OUTPUT).await;
            };
            tokio::select! {
                socket = viewers.recv() => {
                    let Some((sink, stream)) = socket.map(StreamExt::split) else { break };
                    dismiss(viewer.replace(Viewer { sink, stream }), FromTerminal::Replaced);
                }
                stop = serve(viewer.as_mut(), &mut output, &mut input) => match stop {
                    Stop::ViewerLeft => viewer = None,
                    Stop::ShellEnded => break,
                },
                () = exited => break,
            }
        }
        // Closing the terminal hangs up on whatever runs in it. A shell that ignores that is killed.
        drop((viewers, output, input));
        dismiss(viewer, FromTerminal::Exited);
        timeout(FAREWELL, child.wait()).await.ok();
    }
}

fn control(message: &FromTerminal) -> Message {
    Message::text(serde_json::to_string(message).unwrap_or_default())
}

fn dismiss(viewer: Option<Viewer>, why: FromTerminal) {
    let Some(Viewer { mut sink, mut stream }) = viewer else { return };
    tokio::spawn(timeout(FAREWELL, async move {
        sink.send(control(&why)).await?;
        sink.close().await?;
        while stream.next().await.transpose()?.is_some() {}
        Ok::<_, axum::Error>(())
    }));
}

/// The two directions run side by side, so that a flood of output cannot hold up Ctrl-C.
async fn serve(viewer: Option<&mut Viewer>, output: &mut Output, input: &mut OwnedWritePty) -> Stop {
    let Some(Viewer { sink, stream }) = viewer else {
        // With nobody watching, output is still drained, or the shell's programs would stall.
        timeout(KEEP_DETACHED, async { while output.next().await.is_some() {} }).await.ok();
        return Stop::ShellEnded;
    };
    tokio::select! {
        stop = output.send_to(sink) => stop.unwrap_or(Stop::ViewerLeft),
        () = type_in(stream, input) => Stop::ViewerLeft,
    }
}

impl Output {
    async fn next(&mut self) -> Option<Bytes> {
        let mut bytes = Vec::with_capacity(READ_BYTES);
        self.pty.read_buf(&mut bytes).await.ok().filter(|read| *read > 0)?;
        self.replay.drain(..(self.replay.len() + bytes.len()).saturating_sub(REPLAY_BYTES));
        self.replay.extend(&bytes);
        Some(bytes.into())
    }

    async fn send_to(&mut self, sink: &mut SplitSink<WebSocket, Message>) -> Result<Stop, axum::Error> {
        if !self.replay.is_empty() {
            sink.send(Message::binary(Vec::from(self.replay.clone()))).await?;
        }
        sink.send(control(&FromTerminal::Live)).await?;
        while let Some(bytes) = self.next().await {
            sink.send(Message::Binary(bytes)).await?;
        }
        Ok(Stop::ShellEnded)
    }
}

async fn type_in(stream: &mut SplitStream<WebSocket>, input: &mut OwnedWritePty) {
    while let Some(Ok(message)) = stream.next().await {
        match message {
            // A failed write means that the shell has ended, which the reading side reports.
            Message::Binary(bytes) => drop(input.write_all(&bytes).await),
            Message::Text(text) => {
                if let Ok(ToTerminal::Resize { cols, rows }) = serde_json::from_str(&text) {
                    input.resize(Size::new(rows, cols)).ok();
                }
            }
            _ => {}
        }
    }
}
