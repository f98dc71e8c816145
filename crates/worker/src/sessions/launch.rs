//! From a click to a queued job.

use std::{
    collections::HashSet,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::extract::State;
use http::HeaderMap;
use jiff::Timestamp;
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    events::Topic,
    sessions::{Launch, Launched, SessionId, split_url_template},
};
use portico_batch::{Field, Finding, Options, script};
use portico_host::{Freshness, OWN_PROGRAM, blocking, host_name, private, random_hex};
use portico_scheduler::Submission;

use super::{
    folder::{self, Access, End, Folder, Queued, Record},
    session::Session,
    standing::{Launching, Standing},
};
use crate::{
    Shared, Worker,
    apps::{App, Plan, Situation},
    relay::{self, Keys},
};

const BEFORE_LAUNCH: Freshness = Freshness::seconds(3, 3);
const MAX_MODULES: usize = 100;
/// A copy of Portico this young may belong to a launch that is not on record yet.
const KEEP_NEW_COPIES_SECONDS: u64 = 86_400;

/// A task of its own, so that a dropped connection cannot leave a job without its session.
pub async fn launch((State(worker), headers): (Shared, HeaderMap), request: Launch) -> Result<Launched, Problem> {
    tokio::spawn(start(worker, request, super::url_template(&headers).unwrap_or_default().to_owned()))
        .await
        .map_err(Problem::internal)?
}

async fn start(worker: Arc<Worker>, request: Launch, url_template: String) -> Result<Launched, Problem> {
    let (app, preset) = worker.apps.find(&request.app, &request.preset)?;
    let situation = Situation::read(&worker, BEFORE_LAUNCH).await?;
    let mut plan = situation.plan(&worker.account, app, preset).map_err(|why| Problem::refused(vec![why]))?;
    if plan.offer.needs_install && !request.install {
        let message = format!(
            "{} was not found. Launch with \"install\": true to install it in a private environment.",
            app.name
        );
        return Err(Problem::refused(vec![Finding::new(Field::Script, message)]));
    }
    plan.modules.extend(module_names(&request.values.modules)?);

    let session = create(&worker, app, &plan, &url_template).await?;
    let id = session.id.clone();
    if plan.offer.needs_install {
        tokio::spawn(install_then_submit(worker, session, request, plan.choice.options));
    } else if let Err(problem) = submit(&worker, &session, &plan.choice.options).await {
        super::discard(&worker, &session).await.ok();
        return Err(problem);
    }
    Ok(Launched { id })
}

/// People also type several names in one entry.
fn module_names(entries: &[String]) -> Result<Vec<String>, Problem> {
    let names: Vec<_> = entries.iter().flat_map(|entry| entry.split_whitespace()).map(str::to_owned).collect();
    match names.iter().find(|name| name.starts_with('-') || name.contains('\0')) {
        Some(name) => Err(Problem::new(Code::InvalidRequest, format!("“{name}” is not the name of a module."))),
        None if names.len() > MAX_MODULES => {
            Err(Problem::new(Code::InvalidRequest, format!("Name at most {MAX_MODULES} modules.")))
        }
        None => Ok(names),
    }
}

async fn create(worker: &Arc<Worker>, app: &App, plan: &Plan, url_template: &str) -> Result<Arc<Session>, Problem> {
    let id: SessionId = random_hex::<5>().try_into()?;
    let (_, base_path) = split_url_template(url_template, &id);
    let secret = random_hex::<24>();
    let access = Access {
        keys: Keys::generate().map_err(Problem::internal)?,
        authorization: app.access.authorization.replace("{secret}", &secret),
        probe: format!("{base_path}{}", app.access.probe.trim_start_matches('/')),
        ports: worker.settings.node_ports,
        on_loopback: worker.scheduler.kind() == SchedulerKind::Local,
        secret,
    };
    let script = app.script(&plan.provider, plan.modules.clone(), &base_path).map_err(Problem::internal)?;
    let mut record = Record {
        version: 1,
        app: app.id.clone(),
        name: app.name.clone(),
        created: Timestamp::now(),
        launched_from: host_name(),
        relay: PathBuf::new(),
        resources: plan.offer.resources.clone(),
        time_limit: plan.choice.size.time.seconds(),
        base_path,
    };
    super::scan(worker).await?;
    let running = worker.sessions.all().into_iter().filter(|session| !session.is_concluded());
    let in_use = running.map(|session| session.record.relay.clone()).collect();
    let (folder, base) =
        (Folder(super::parent_folder(worker).await?.join(id.as_str())), worker.scheduler.folder().await?.to_owned());

    let of_site = worker.settings.node_binary.clone().map(PathBuf::from);
    let _no_scan = worker.sessions.scanned.lock().await;
    let (folder, record) = blocking(move || {
        let mut write = || {
            private::folder(&base)?;
            record.relay = of_site.clone().map_or_else(|| shared_copy(&base.join("bin"), &in_use), Ok)?;
            private::folder(&folder.0)?;
            private::write(&folder.0.join(folder::SCRIPT), script.as_bytes())?;
            folder.write(&access)?;
            folder.write(&record)
        };
        write().map_err(|error| {
            fs::remove_dir_all(&folder.0).ok();
            Problem::io(format_args!("write the session's files in {}", base.display()), &error)
        })?;
        Ok((folder, record))
    })
    .await?;
    let launching = Some(if plan.offer.needs_install { Launching::Installing } else { Launching::Submitting });
    let session = super::adopt(
        worker,
        Session::new(id, folder, record, Standing { launching, ..Standing::default() }, &worker.news),
    );
    worker.news.announce(Topic::Sessions);
    Ok(session)
}

/// This program, where compute nodes can run it and no upgrade can replace it. Copies that nothing uses are removed.
fn shared_copy(folder: &Path, in_use: &HashSet<PathBuf>) -> io::Result<PathBuf> {
    let path = folder.join(format!("portico-{}", portico_host::build_id()?));
    if path.exists() {
        return Ok(path);
    }
    private::folder(folder)?;
    for old in fs::read_dir(folder)?.flatten().filter(|old| !in_use.contains(&old.path())) {
        if old.metadata()?.modified()?.elapsed().is_ok_and(|age| age.as_secs() > KEEP_NEW_COPIES_SECONDS) {
            fs::remove_file(old.path()).ok();
        }
    }
    let mut copy = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile_in(folder)?;
    io::copy(&mut File::open(OWN_PROGRAM)?, copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    // Closed first: a file that is open for writing cannot be run.
    copy.into_temp_path().persist(&path)?;
    Ok(path)
}

async fn install_then_submit(worker: Arc<Worker>, session: Arc<Session>, request: Launch, options: Options) {
    let steps = async {
        let (app, _) = worker.apps.find(&request.app, &request.preset)?;
        let install = worker.apps.install(&worker.account, app, session.folder.0.join(folder::LOG));
        session.over.run_until_cancelled(install).await.transpose()?;
        worker.news.announce(Topic::Tiles);
        submit(&worker, &session, &options).await
    };
    if let Err(problem) = steps.await {
        session.conclude(End::failure(problem.detail)).await;
    }
}

async fn submit(worker: &Worker, session: &Session, options: &Options) -> Result<(), Problem> {
    let _turn = session.turn.lock().await;
    if session.is_concluded() {
        return Ok(());
    }
    let script = job_script(session, options).map_err(Problem::internal)?;
    let outcome = worker
        .scheduler
        .submit(Submission {
            script,
            workdir: session.folder.0.clone(),
            takes_user_defaults: false,
            tag: session.tag(),
        })
        .await;
    worker.facts.jobs_changed();
    let queued = match outcome {
        Ok(submitted) => Some(Queued { job: submitted.id }),
        // The watcher looks for the job by its tag.
        Err(problem) if problem.code == Code::OutcomeUnknown => None,
        Err(problem) => return Err(problem),
    };
    session.update(|standing| (standing.progress.queued, standing.launching) = (queued.clone(), None));
    if let Some(queued) = queued {
        session.note(queued).await;
    }
    Ok(())
}

/// A requeued session would start again with nobody waiting for it.
fn job_script(session: &Session, options: &Options) -> Result<String, shlex::QuoteError> {
    let (program, folder) = (session.record.relay.to_string_lossy(), session.folder.0.to_string_lossy());
    let body =
        format!("#!/bin/sh\n#SBATCH --no-requeue\n{}\n", shlex::try_join(["exec", &program, relay::COMMAND, &folder])?);
    let options = options.with([
        ("job-name", session.record.name.as_str()),
        ("comment", &session.tag()),
        ("output", folder::LOG),
    ]);
    Ok(script::set_all(&body, options.iter()))
}
