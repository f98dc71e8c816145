//! One session, as this worker knows it.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use futures_util::FutureExt;
use http::{Request, Response};
use portico_api::{
    Code, Problem,
    events::Topic,
    sessions::{self as api, SessionId, SessionState},
};
use portico_host::{News, blocking, lock};
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;

use super::{
    folder::{Access, End, Fact, Folder, Record},
    standing::{Launching, Standing},
    tunnel::Tunnel,
};
use crate::Worker;

pub struct Session {
    pub id: SessionId,
    pub folder: Folder,
    pub record: Record,
    /// Held while the job is submitted or cancelled, so that a stop cannot slip in between.
    pub turn: tokio::sync::Mutex<()>,
    /// Fires at the last word. It ends the watcher, an installation and every socket to the app.
    pub over: CancellationToken,
    /// Notified when the state changes.
    pub moved: Notify,
    standing: Mutex<Standing>,
    tunnel: OnceCell<Tunnel>,
    news: News,
}

impl Session {
    pub fn new(id: SessionId, folder: Folder, record: Record, standing: Standing, news: &News) -> Self {
        let over = CancellationToken::new();
        if standing.progress.end.is_some() {
            over.cancel();
        }
        let (turn, moved, tunnel) = Default::default();
        Self { id, folder, record, turn, over, moved, standing: Mutex::new(standing), tunnel, news: news.clone() }
    }

    /// The job's comment, by which it is found if sbatch's answer is lost.
    pub fn tag(&self) -> String {
        format!("{}{}", portico_api::sessions::JOB_TAG, self.id)
    }

    pub fn standing(&self) -> MutexGuard<'_, Standing> {
        lock(&self.standing)
    }

    pub fn is_concluded(&self) -> bool {
        self.over.is_cancelled()
    }

    pub fn view(&self, url_template: Option<&str>) -> api::Session {
        let standing = self.standing();
        let (state, reason) = standing.state(&self.record);
        let started = standing.progress.started.as_ref();
        let url = url_template.filter(|_| state == SessionState::Ready).map(|template| self.url(template));
        let elsewhere = || "It was launched at another portal, whose addresses differ. Open it there.".to_owned();
        api::Session {
            id: self.id.clone(),
            app: self.record.app.clone(),
            name: self.record.name.clone(),
            state,
            job_id: standing.progress.queued.as_ref().map(|queued| queued.job.clone()),
            reason: matches!(url, Some(None)).then(elsewhere).or(reason),
            url: url.flatten(),
            installing: standing.launching == Some(Launching::Installing),
            resources: self.record.resources.clone(),
            node: started.map(|started| started.node.clone()),
            created: self.record.created,
            started: standing.job().and_then(|job| job.started).or(started.map(|started| started.at)),
            // An administrator may have changed it.
            time_limit: standing.job().map_or(self.record.time_limit, |job| job.time_limit),
        }
    }

    /// An app is told its path as it starts. It cannot be shown at a portal that keeps apps under another.
    fn url(&self, template: &str) -> Option<String> {
        let (origin, wanted) = api::split_url_template(template, &self.id);
        self.record.base_path.starts_with(&wanted).then(|| format!("{origin}{}", self.record.base_path))
    }

    /// Changes what is known, and announces it if it shows.
    pub fn update(&self, change: impl FnOnce(&mut Standing)) {
        let before = self.view(None);
        change(&mut self.standing());
        let after = self.view(None);
        if after != before {
            self.news.announce(Topic::Sessions);
        }
        if (after.state, after.job_id) != (before.state, before.job_id) {
            self.news.announce(Topic::Jobs);
            self.moved.notify_one();
        }
    }

    /// A full disk must not stop a session from working, or from being stopped.
    pub async fn note(&self, fact: impl Fact + Send + 'static) {
        let folder = self.folder.clone();
        if let Err(problem) = blocking(move || folder.write(&fact).map_err(Problem::internal)).await {
            tracing::warn!("session {}: {problem}", self.id);
        }
    }

    pub async fn conclude(&self, end: End) {
        if self.standing().progress.end.is_some() {
            return;
        }
        self.update(|standing| (standing.progress.end, standing.launching) = (Some(end.clone()), None));
        self.note(end).await;
        // Without this file, a relay that starts late leaves at once.
        let folder = self.folder.clone();
        blocking(move || folder.remove::<Access>().map_err(Problem::internal)).await.ok();
        self.over.cancel();
    }

    pub async fn cancel(&self, worker: &Worker, end: End) -> Result<(), Problem> {
        let _turn = self.turn.lock().await;
        let queued = self.standing().progress.queued.clone();
        if let Some(queued) = queued {
            worker.scheduler.act(portico_api::jobs::Action::Cancel, &[queued.job]).await?;
            worker.facts.jobs_changed();
        }
        self.conclude(end).await;
        Ok(())
    }

    pub async fn tunnel(&self) -> Result<&Tunnel, Problem> {
        let open = || async {
            let address = self.standing().progress.address.clone();
            let address = address
                .ok_or_else(|| Problem::new(Code::Unreachable, format!("{} is not ready yet.", self.record.name)))?;
            let folder = self.folder.clone();
            let access = blocking(move || {
                folder.read::<Access>().map_err(|error| Problem::io("read the session's keys", &error))
            });
            Tunnel::new(address, access.await?).map_err(Problem::internal)
        };
        self.tunnel.get_or_try_init(open).await
    }

    pub async fn forward(&self, request: Request<Body>, busy: Arc<()>) -> Result<Response<Body>, Problem> {
        let name = &self.record.name;
        if self.is_concluded() {
            return Err(Problem::new(Code::Unreachable, format!("This session of {name} is over.")));
        }
        let until = self.over.clone().cancelled_owned().map(move |()| drop(busy));
        let answer = self.tunnel().await?.forward(request, until).await;
        answer.map_err(|error| Problem::new(Code::Unreachable, format!("{name} is not answering: {error}.")))
    }
}
