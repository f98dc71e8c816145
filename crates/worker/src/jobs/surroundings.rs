//! What a job needs that no limit speaks of: its folders, its modules, and the jobs that it waits for.

use std::{
    fs,
    path::{Path, PathBuf},
};

use portico_api::{Problem, UserPath, account::SchedulerKind, jobs::JobId};
use portico_batch::{
    Field, Finding, Fix, Options, Verdict, dependency,
    script::{self, software},
    words::list,
};
use portico_host::{Freshness, blocking, host_name};
use rustix::fs::{Access, access, statfs};

use super::find::look_up;
use crate::{Worker, modules::Modules};

/// The kernel's numbers for kinds of file system: tmpfs and ramfs; and then ext4, XFS, Btrfs, ZFS and overlayfs.
const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];
const ON_DISK: [u32; 5] = [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0x794c_7630];
/// From this release, Slurm creates the folder of a job's output.
const CREATES_FOLDERS: u32 = 2302;
/// Each dependency may cost a call to Slurm.
const MOST_LOOKED_UP: usize = 4;
const LATELY: Freshness = Freshness::seconds(30, 30);

#[derive(Default)]
pub struct Surroundings {
    pub verdict: Verdict,
    /// For the job's output.
    pub missing_folders: Vec<PathBuf>,
}

struct Site {
    user: String,
    home: PathBuf,
    has_other_nodes: bool,
    creates_folders: bool,
}

pub async fn survey(worker: &Worker, script: &str, workdir: &UserPath) -> Result<Surroundings, Problem> {
    let is_slurm = worker.scheduler.kind() == SchedulerKind::Slurm;
    let policy = worker.facts.policy_if_known().unwrap_or_default();
    let site = Site {
        user: worker.account.name.clone(),
        home: worker.account.home.clone(),
        has_other_nodes: is_slurm
            && policy.shapes.iter().flat_map(|shape| &shape.names).any(|name| *name != host_name()),
        creates_folders: !is_slurm || policy.release >= Some(CREATES_FOLDERS),
    };
    let (options, workdir) =
        (policy.defaults.with(script::options(script).unwrap_or_default().iter()), worker.resolve(workdir));
    let of_dependencies = lost_dependency(worker, options.get("dependency").filter(|_| is_slurm)).await;
    let mut found = blocking(move || Ok(folders(&workdir, &options, &site))).await?;
    found.verdict.warnings.extend(of_dependencies);

    if let Some(modules) = worker.apps.modules_if_known().filter(|modules| modules.count() > 0) {
        let starts_bare = script.contains("module purge")
            || worker.account.login_environment().await.get("LOADEDMODULES").is_none_or(|loaded| loaded.is_empty());
        found.verdict.warnings.extend(unknown_modules(script, &modules, starts_bare));
    }
    // bash gets the command from a login's environment, which it is not in for users of another shell.
    if script::interpreter(script) == Some(("bash", false)) && !software::modules(script).is_empty() {
        let login = worker.account.login_environment().await;
        let has_command =
            login.iter().any(|(name, _)| name == "BASH_ENV" || name.to_string_lossy().starts_with("BASH_FUNC_module"));
        found.verdict.warnings.extend(software::lacks_module_command(script).filter(|_| !has_command));
    }
    Ok(found)
}

/// Depending on its settings and its memory, Slurm refuses such a job, starts it at once, or lets it wait for ever.
async fn lost_dependency(worker: &Worker, text: Option<&str>) -> Option<Finding> {
    let conditions = dependency::parse(text?)?;
    for condition in conditions.iter().take(MOST_LOOKED_UP) {
        let Ok(id) = condition.job.parse::<JobId>() else { continue };
        let message = match look_up(worker, &id, LATELY).await.ok()? {
            None => format!("There is no job {id} that you can see, so this one may start at once or be refused."),
            Some(job) if job.state.is_final() && !condition.allows(job.state.as_str() == "completed") => {
                format!("Job {id} is over ({}), so this one may wait for ever.", job.state.label().to_lowercase())
            }
            Some(_) => continue,
        };
        let fix = (conditions.len() == 1).then(|| Fix::removing("dependency"));
        return Some(Finding::new(Field::Dependency, message).with_fix(fix));
    }
    None
}

pub async fn create(folders: Vec<PathBuf>) -> Result<(), Problem> {
    let create = |folder: &PathBuf| {
        fs::create_dir_all(folder)
            .map_err(|error| Problem::io(format_args!("create {} for the job's output", folder.display()), &error))
    };
    if folders.is_empty() { Ok(()) } else { blocking(move || folders.iter().try_for_each(create)).await }
}

fn folders(workdir: &Path, options: &Options, site: &Site) -> Surroundings {
    let mut found = Surroundings::default();
    let cannot_enter = |folder: &Path| {
        folder
            .join(".")
            .metadata()
            .err()
            .map(|error| Problem::io(format_args!("enter {}", folder.display()), &error).detail)
    };
    if let Some(why) = cannot_enter(workdir) {
        found.verdict.refuse(Field::Workdir, why);
        return found;
    }
    let workdir: PathBuf = workdir.join(options.get("chdir").unwrap_or_default()).components().collect();
    if let Some(why) = cannot_enter(&workdir) {
        found.verdict.warn(Field::Workdir, format!("{why} The script's --chdir names it."));
        return found;
    }
    let mut used = vec![workdir.clone()];
    let name = options.get("job-name").unwrap_or("sbatch");
    // The check of the script speaks of what sbatch does not expand.
    let patterns = [options.get("output").or(Some("")), options.get("error")].into_iter().flatten();
    for pattern in patterns
        .filter(|pattern| !pattern.contains(['$', '\\']) && !pattern.starts_with(['~']) && *pattern != "/dev/null")
    {
        let pattern = pattern.replace("%u", &site.user).replace("%x", name);
        let (folder, _) = pattern.split_at(pattern.rfind('/').map_or(0, |slash| slash + 1));
        let path: PathBuf = workdir.join(folder).components().collect();
        if !pattern.is_empty() && workdir.join(&pattern).is_dir() {
            found
                .verdict
                .warn(Field::Output, format!("{pattern} is a folder, so the job would fail. Name a file in it."));
        } else if !folder.contains('%') {
            output_folder(&path, &mut found);
            used.push(path);
        } else if !site.creates_folders {
            found.verdict.warn(
                Field::Output,
                format!("Slurm does not create {folder}. Unless it exists, the job fails with no log."),
            );
        }
    }
    if let Some(own) = used.iter().find(|folder| site.has_other_nodes && is_of_this_machine(folder, &site.home)) {
        let message = format!(
            "{} seems to be on this machine only. The nodes may have their own, without your files.",
            own.display()
        );
        found.verdict.warn(if *own == workdir { Field::Workdir } else { Field::Output }, message);
    }
    found.verdict.warnings.dedup();
    found
}

fn output_folder(folder: &Path, found: &mut Surroundings) {
    let nearest = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(folder);
    if !nearest.is_dir() || access(nearest, Access::WRITE_OK).is_err() {
        let message = format!("You cannot create files in {}, so the job may fail with no log.", folder.display());
        found.verdict.warn(Field::Output, message);
    } else if nearest != folder {
        let message = format!("{} does not exist. Portico creates it for the job's output.", folder.display());
        found.verdict.warnings.push(Finding::note(Field::Output, message));
        found.missing_folders.push(folder.to_owned());
    }
}

/// A local disk counts only where homes are not on one, since a small cluster's login node is often its file server.
fn is_of_this_machine(folder: &Path, home: &Path) -> bool {
    let existing = folder.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    let is_on = |path: &Path, kinds: &[u32]| statfs(path).is_ok_and(|status| kinds.contains(&(status.f_type as u32)));
    !existing.starts_with(home.canonicalize().unwrap_or_else(|_| home.to_owned()))
        && (existing.starts_with("/tmp")
            || is_on(&existing, &IN_MEMORY)
            || is_on(&existing, &ON_DISK) && !is_on(home, &ON_DISK))
}

fn unknown_modules(script: &str, modules: &Modules, starts_bare: bool) -> Vec<Finding> {
    const MOST: usize = 3;
    if script.contains("module use") || script.contains("MODULEPATH") {
        return Vec::new();
    }
    let finding = |(index, name): (usize, &str)| {
        let (message, meant, verb) = match modules.named(name) {
            // A module that was loaded before it may have brought what it needs.
            Some(known) if index == 0 && !known.needs().is_empty() && starts_bare => {
                (format!("Module {name} can be loaded only after {}.", list(known.needs())), Some(known), "Load")
            }
            // The spider does not list hidden versions.
            None if !name.contains("/.") => (format!("No module is named {name}."), modules.nearest(name), "Use"),
            _ => return None,
        };
        let fix = meant.map(|meant| {
            Fix::rewriting(format!("{verb} {}", list(&meant.chain)), script, &meant.in_place_of(name, script))
        });
        Some(Finding::new(Field::Modules, message).with_fix(fix))
    };
    software::modules(script).into_iter().enumerate().filter_map(finding).take(MOST).collect()
}
