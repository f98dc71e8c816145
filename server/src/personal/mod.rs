//! Personal mode: a portal for the account that starts it, on loopback, with no configuration.

mod listen;
mod state;
mod welcome;

use std::{io::Write, path::PathBuf};

use anyhow::{Context, ensure};
pub use listen::Wish;
use portico_api::account::GetMe;
use portico_host::host_name;

use self::{
    listen::Listeners,
    state::{Address, State},
};
use crate::{
    Personal,
    auth::{Credentials, Kind, Terms},
    database,
    front::{Front, Server},
    origin::Addresses,
    until_stopped,
    worker::Worker,
};

pub async fn serve(options: Personal, state_dir: Option<PathBuf>) -> anyhow::Result<()> {
    until_stopped(start(options, State::open(state_dir)?)).await
}

async fn start(options: Personal, state: State) -> anyhow::Result<()> {
    let Some(_lock) = state.try_lock()? else { return join_running(&state, &options).await };
    let database = database::open(state.folder()).await?;
    let wish = options.listen.unwrap_or_else(|| Wish::port(state.last_address().map(|last| last.port)));
    let listeners = Listeners::bind(wish, &state.instance()).await?;
    state.record(&listeners.address)?;
    let worker = Worker::personal(options.scheduler).await?;
    let me = worker.call(GetMe {}).await?;
    let server = Server::start(Front::new(database, Addresses::Loopback(None), &state.instance()));
    server.front.people.add(worker, None);

    welcome::introduce(&me, wish.taken_port(&listeners.address));
    invite(&state, &server.front.credentials, &listeners.address, &options).await?;
    listeners.serve(server).await;
    Ok(())
}

async fn join_running(state: &State, options: &Personal) -> anyhow::Result<()> {
    let address = state.last_address().context("Another Portico is just starting. Try again in a moment.")?;
    ensure!(
        address.host == host_name(),
        "Your portal is running on {}. Log in there, or give this one a --state-dir of its own.",
        address.host
    );
    println!("Portico is already running, with the options that it was started with.");
    invite(state, &Credentials::new(database::open(state.folder()).await?), &address, options).await
}

async fn invite(state: &State, credentials: &Credentials, address: &Address, options: &Personal) -> anyhow::Result<()> {
    let link = async || anyhow::Ok(welcome::link(address, &credentials.issue(Terms::of(Kind::Link)).await?));
    welcome::print_link(address, &link().await?);
    if !options.no_browser && welcome::has_desktop() {
        welcome::open_browser(state.folder(), &link().await?);
    }
    Ok(())
}

/// Only a person is told more than the token.
pub async fn print_token(state_dir: Option<PathBuf>, for_person: bool) -> anyhow::Result<()> {
    let credentials = Credentials::new(database::open(State::open(state_dir)?.folder()).await?);
    let terms = Terms { name: "From the command line".to_owned(), ..Terms::of(Kind::Token) };
    writeln!(std::io::stdout(), "{}", credentials.issue(terms).await?)?;
    if for_person {
        let days = Kind::Token.lifetime().as_hours() / 24;
        eprintln!("Send it as \"Authorization: Bearer TOKEN\". It lasts {days} days, and is not shown again.");
    }
    Ok(())
}
