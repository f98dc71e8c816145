//! Scripts to start a job from. Each is a plain file, `NAME.sh`, whose first comment describes it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{Router, extract::State};
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    jobs::Script,
    serve::Routes,
    templates::{DeleteTemplate, GetTemplate, ListTemplates, SaveTemplate, Source, Template, TemplateList},
};
use portico_batch::{check::check, script};
use portico_host::{blocking, private};

use crate::{Shared, Worker, files::Opened, jobs};

const OF_SITE: &str = "/etc/portico/templates";
const ENDING: &str = ".sh";
const MOST_IN_A_FOLDER: usize = 500;
const MOST_NAME_BYTES: usize = 100;
const DESCRIBED_WITHIN_BYTES: u64 = 4 << 10;
/// Each with whether it needs Slurm.
const BUILT_IN: [(&str, &str, bool); 5] = [
    ("Serial", include_str!("../templates/serial.sh"), false),
    ("OpenMP", include_str!("../templates/openmp.sh"), true),
    ("MPI", include_str!("../templates/mpi.sh"), true),
    ("GPU", include_str!("../templates/gpu.sh"), false),
    ("Array", include_str!("../templates/array.sh"), true),
];

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(list_templates).json(get_template).json(save_template).json(delete_template)
}

async fn folder(worker: &Worker, source: Source) -> PathBuf {
    match source {
        Source::Site => {
            worker.job_settings.read().await.ok().and_then(|set| set.templates).unwrap_or(OF_SITE.into()).into()
        }
        _ => worker.account.data_folder().join("templates"),
    }
}

async fn path(worker: &Worker, source: Source, name: &str) -> Result<PathBuf, Problem> {
    if !(1..=MOST_NAME_BYTES).contains(&name.len())
        || name.starts_with('.')
        || name.contains(|c: char| c == '/' || c.is_control())
    {
        let rule = "A template's name has 1 to 100 characters, with no / and no dot at its start.";
        return Err(Problem::new(Code::InvalidRequest, rule));
    }
    Ok(folder(worker, source).await.join(format!("{name}{ENDING}")))
}

fn describe(source: Source, name: &str, script: &str) -> Template {
    let head = script.lines().map(str::trim).take_while(|line| line.is_empty() || line.starts_with('#'));
    let description = head.filter_map(|line| line.strip_prefix("# ")).next().unwrap_or_default();
    Template { source, name: name.to_owned(), description: description.to_owned() }
}

fn templates_in(folder: &Path, source: Source) -> Result<Vec<Template>, Problem> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| Problem::io(format_args!("list {}", folder.display()), &error))?,
    };
    // A site can keep a template for one group, by the file's permissions.
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let head = Opened::new(&entry.path()).and_then(|file| file.read(0..DESCRIBED_WITHIN_BYTES)).ok()?;
        Some(describe(source, name.strip_suffix(ENDING)?, &script::clean(&String::from_utf8_lossy(&head))))
    };
    let mut templates: Vec<_> = entries.flatten().filter_map(read).take(MOST_IN_A_FOLDER).collect();
    templates.sort_by_cached_key(|template| template.name.to_lowercase());
    Ok(templates)
}

async fn list_templates(State(worker): Shared, _: ListTemplates) -> Result<TemplateList, Problem> {
    let (own, of_site) = (folder(&worker, Source::Own).await, folder(&worker, Source::Site).await);
    let mut templates =
        blocking(move || Ok([templates_in(&own, Source::Own)?, templates_in(&of_site, Source::Site)?].concat()))
            .await?;
    let usable =
        BUILT_IN.iter().filter(|(.., needs_slurm)| !needs_slurm || worker.scheduler.kind() == SchedulerKind::Slurm);
    templates.extend(usable.map(|(name, script, _)| describe(Source::BuiltIn, name, script)));
    Ok(TemplateList { templates })
}

/// A built-in template cannot know which of a site's partitions has GPUs.
async fn fitted(worker: &Worker, template: &str) -> String {
    let known = script::options(template).ok().zip(worker.facts.any_policy().await.ok());
    let fix = known.and_then(|(options, policy)| check(&options, &policy).problems.into_iter().next()?.fix);
    fix.filter(|fix| fix.remove.is_empty()).map_or_else(|| template.to_owned(), |fix| fix.apply(template))
}

async fn get_template(State(worker): Shared, GetTemplate { source, name }: GetTemplate) -> Result<Script, Problem> {
    if source == Source::BuiltIn {
        let found = BUILT_IN.iter().find(|(own, ..)| *own == name);
        let (_, script, _) =
            found.ok_or_else(|| Problem::new(Code::NotFound, format!("There is no template {name}.")))?;
        return Ok(Script { script: fitted(&worker, script).await, ..Script::default() });
    }
    Ok(Script { workdir: Default::default(), ..jobs::read_script(path(&worker, source, &name).await?).await? })
}

async fn save_template(State(worker): Shared, request: SaveTemplate) -> Result<(), Problem> {
    let name = request.name.trim().to_owned();
    let (folder, path) = (folder(&worker, Source::Own).await, path(&worker, Source::Own, &name).await?);
    if request.script.len() > script::MAX_BYTES {
        return Err(Problem::new(Code::TooLarge, "The script is larger than 4 MB, the most that Slurm takes."));
    }
    blocking(move || {
        match path.symlink_metadata().is_ok() {
            true if !request.replace => {
                return Err(Problem::new(Code::Conflict, format!("You already have a template {name}.")));
            }
            false if folder.read_dir().map_or(0, Iterator::count) >= MOST_IN_A_FOLDER => {
                return Err(Problem::new(
                    Code::LimitReached,
                    format!("You have {MOST_IN_A_FOLDER} templates. Delete one first."),
                ));
            }
            _ => {}
        }
        let written =
            private::folder(&folder).and_then(|()| private::write(&path, script::clean(&request.script).as_bytes()));
        written.map_err(|error| Problem::io(format_args!("save the template {name}"), &error))
    })
    .await
}

async fn delete_template(State(worker): Shared, DeleteTemplate { name }: DeleteTemplate) -> Result<(), Problem> {
    let path = path(&worker, Source::Own, &name).await?;
    blocking(move || {
        fs::remove_file(path).map_err(|error| Problem::io(format_args!("delete the template {name}"), &error))
    })
    .await
}
