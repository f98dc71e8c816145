//! The `portico` program. One binary is the front, the worker, the relay and a local job's supervisor.

mod api;
mod apps;
mod assets;
mod auth;
mod database;
mod events;
mod feeds;
mod front;
mod origin;
mod pages;
mod peer;
mod personal;
mod worker;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand, ValueEnum};
use portico_api::account::SchedulerKind;
use tracing::Level;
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

#[derive(Clone, Copy, Default, ValueEnum)]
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
    /// Print a new API token
    Token,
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
    // Libraries warn of ordinary things, such as a cookie that has expired.
    let wanted = Targets::new().with_target("portico", Level::WARN).with_default(Level::ERROR);
    tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr).finish().with(wanted).init();

    let outcome = match command {
        None => on_one_thread(personal::serve(personal, state_dir)),
        Some(Command::Token) => on_one_thread(personal::print_token(state_dir, std::io::stdout().is_terminal())),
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

/// Login nodes have hundreds of cores, and a thread for each would cost every user memory.
fn on_one_thread(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A thread that is stuck on a hung mount must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
