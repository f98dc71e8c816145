//! The `portico` program. One binary is the front, the worker, the relay and a local job's supervisor.

mod api;
mod apps;
mod assets;
mod audit;
mod auth;
mod connection;
mod cookies;
mod database;
mod events;
mod front;
mod metrics;
mod origin;
mod pages;
mod peer;
mod people;
mod personal;
mod site;
mod worker;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand, ValueEnum};
use portico_api::account::SchedulerKind;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

/// A web portal for compute clusters. With no command, it starts a portal for you alone and prints a sign-in link.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    personal: Personal,
    /// Where to keep sign-ins and tokens [default: ~/.local/state/portico]
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args)]
struct Personal {
    /// A port, or a loopback address and port. If the port is taken, another is used [default: the last one, or 8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<personal::Wish>,
    /// What runs jobs
    #[arg(long, value_enum, default_value_t)]
    scheduler: Scheduler,
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
}

#[derive(Clone, Copy, Default, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scheduler {
    /// Slurm where it is configured, and otherwise this machine
    #[default]
    Auto,
    Slurm,
    /// This machine
    Local,
}

impl Scheduler {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    fn wish(self) -> Option<SchedulerKind> {
        match self {
            Self::Auto => None,
            Self::Slurm => Some(SchedulerKind::Slurm),
            Self::Local => Some(SchedulerKind::Local),
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Print a new API token for your personal portal
    Token,
    /// Serve a whole site, with single sign-on and every user as their own account
    Serve {
        #[arg(long, value_name = "FILE", default_value = site::DEFAULT_CONFIG)]
        config: PathBuf,
    },
    /// Check a site's installation, or else what a personal portal needs, and say how to mend what is wrong
    Doctor {
        /// A site's configuration [default: /etc/portico/portico.toml, for root and the portal's own account]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// On a site, start this account's worker and check Slurm, modules and Jupyter as it sees them
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    #[command(hide = true, name = portico_launcher::protocol::WORKER_COMMAND)]
    SiteWorker,
    #[command(hide = true, name = worker::COMMAND)]
    Worker { scheduler: Scheduler },
    #[command(hide = true, name = portico_worker::relay::COMMAND)]
    Relay { folder: PathBuf },
    #[command(hide = true, name = portico_scheduler::local::SUPERVISOR_COMMAND)]
    Supervisor { folder: PathBuf },
}

fn main() -> ExitCode {
    let Cli { personal, state_dir, command } = Cli::parse();
    // Children are started as /proc/self/exe, which `ps` would show as "exe".
    std::fs::write("/proc/self/comm", "portico").ok();
    if !matches!(command, Some(Command::Serve { .. })) {
        let level = if matches!(command, Some(Command::Doctor { .. })) { LevelFilter::OFF } else { LevelFilter::WARN };
        tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr).finish().with(wanted(level)).init();
    }

    let outcome = match command {
        None => on_one_thread(personal::serve(personal, state_dir)),
        Some(Command::Token) => on_one_thread(personal::print_token(state_dir, std::io::stdout().is_terminal())),
        Some(Command::Serve { .. }) if state_dir.is_some() => {
            Err(anyhow::anyhow!("a site's state_dir is set in its configuration"))
        }
        Some(Command::Serve { config }) => site::serve(&config),
        Some(Command::Doctor { config, user }) => site::doctor::examine(config, user),
        Some(Command::SiteWorker) => on_one_thread(worker::become_site_worker()),
        Some(Command::Worker { scheduler }) => on_one_thread(worker::become_worker(scheduler)),
        Some(Command::Relay { folder }) => on_one_thread(portico_worker::relay::run(&folder)),
        Some(Command::Supervisor { folder }) => portico_scheduler::local::supervise(&folder).map_err(Into::into),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("portico: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Libraries warn of ordinary things, such as a cookie that has expired.
fn wanted(ours: LevelFilter) -> Targets {
    Targets::new().with_target("portico", ours).with_default(LevelFilter::ERROR)
}

/// Login nodes have hundreds of cores, and a thread for each would cost every user memory.
fn on_one_thread(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    on_threads(1, work)
}

fn on_threads(count: usize, work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    use tokio::runtime::Builder;
    portico_host::memory::limit_heaps(count);
    let mut builder = if count == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.worker_threads(count).enable_all().build()?;
    runtime.spawn(portico_host::memory::keep_giving_back());
    let outcome = runtime.block_on(work);
    // A thread that is stuck on a hung mount must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

async fn until_stopped(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        outcome = work => outcome,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
