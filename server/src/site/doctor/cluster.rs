//! Slurm, modules and apps, as a worker finds them.

use portico_api::{
    account::{GetMe, ReadSoftware, SchedulerKind},
    cluster::ReadCluster,
    sessions::ListTiles,
};
use portico_batch::words::count;

use super::Report;
use crate::worker::Worker;

#[derive(Clone, Copy, PartialEq)]
pub enum Whose<'a> {
    Personal,
    Front,
    User(&'a str),
}

pub async fn check(report: &mut Report, worker: &Worker, whose: Whose<'_>) {
    let is_answering = check_scheduler(report, worker, whose).await;
    check_software(report, worker).await;
    // The front's own account is not meant to run jobs.
    if is_answering && whose != Whose::Front {
        check_tiles(report, worker).await;
    }
}

pub async fn check_scheduler(report: &mut Report, worker: &Worker, whose: Whose<'_>) -> bool {
    let what = match whose {
        Whose::User(name) => format!("Slurm, for {name}"),
        _ => "Slurm".to_owned(),
    };
    let found = async {
        Ok::<_, portico_api::Problem>((worker.call(GetMe {}).await?.scheduler, worker.call(ReadCluster {}).await?))
    };
    match found.await {
        Ok((SchedulerKind::Slurm, cluster)) => {
            let private = if whose == Whose::Front && !cluster.shows_everyone.jobs {
                "; jobs are private, so each user asks for their own"
            } else {
                ""
            };
            report.fine(
                &what,
                format_args!("the cluster {} has {}{private}", cluster.name, count(cluster.nodes.len() as u64, "node")),
            );
        }
        Ok((SchedulerKind::Local, _)) => report.warn(
            &what,
            "it is not in use, so jobs and notebooks run on this machine",
            "If that is wrong, put sbatch on a login shell's PATH, and give this machine the cluster's slurm.conf.",
        ),
        Err(problem) => {
            report.fail(
                &what,
                problem,
                "Make `sinfo` work for that account on this machine: PATH, slurm.conf, munged and slurmctld.",
            );
            return false;
        }
    }
    true
}

async fn check_software(report: &mut Report, worker: &Worker) {
    let software = match worker.call(ReadSoftware {}).await {
        Ok(software) => software,
        Err(problem) => {
            return report.fail("Modules", problem, "Make `module spider` work in a login shell on this machine.");
        }
    };
    match software.modules {
        0 => report.warn(
            "Modules",
            "none were found",
            "If the cluster has Lmod, a login shell here must set LMOD_DIR and MODULEPATH.",
        ),
        modules => report.fine("Modules", format_args!("Lmod lists {modules}")),
    }
    for (name, place) in software.apps {
        match place {
            Some(place) => report.fine(&name, format_args!("it is in {place}")),
            None => report.warn(
                &name,
                "it was not found, so each user is offered a private copy from pip",
                "To share one, put it in a module or on a login shell's PATH.",
            ),
        }
    }
}

async fn check_tiles(report: &mut Report, worker: &Worker) {
    let list = match worker.call(ListTiles {}).await {
        Ok(list) => list,
        Err(problem) => return report.fail("Launching", problem, "Mend what failed above first."),
    };
    for tile in list.tiles.iter().map(|tile| tile.settled(&[], &[])) {
        match &tile.offer {
            Some(offer) => report.fine(&tile.title, [&offer.resources[..], &offer.place].concat().join(", ")),
            None => report.warn(
                &tile.title,
                tile.refusal.as_deref().unwrap_or_default(),
                "See the account's associations: sacctmgr show user NAME withassoc",
            ),
        }
    }
}
