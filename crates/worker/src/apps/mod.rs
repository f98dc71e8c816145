//! The apps, and what one click on each would get right now.

mod definition;
mod software;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::State};
pub use definition::{App, Preset};
use portico_api::{
    Code, Problem,
    account::{ReadSoftware, SoftwareReport},
    cluster::ClusterSnapshot,
    events::Topic,
    jobs::Job,
    serve::Routes,
    sessions::{ListTiles, Offer, Tile, TileList},
};
use portico_batch::{
    Field, Finding,
    duration::brief,
    pick::{Choice, Occupant, pick},
    policy::Policy,
    words,
};
use portico_host::{Account, Cached, Freshness, News, lock};
pub use software::Provider;
use software::Software;

use crate::{Shared, Worker, facts::FOR_DISPLAY};

const SOFTWARE: Freshness = Freshness::seconds(600, 7 * 86_400);

pub struct Apps {
    all: Arc<[App]>,
    software: Cached<Software>,
    /// Picking tries every account, partition and QoS, so tiles are kept until something that they rest on changes.
    tiles: Mutex<Option<(Situation, Arc<TileList>)>>,
    installing: tokio::sync::Mutex<()>,
}

/// All that a launch depends on.
pub struct Situation {
    policy: Arc<Policy>,
    cluster: Arc<ClusterSnapshot>,
    jobs: Arc<Vec<Job>>,
    software: Arc<Software>,
}

pub struct Plan {
    pub choice: Choice,
    pub provider: Provider,
    /// In the order of loading.
    pub modules: Vec<String>,
    pub offer: Offer,
}

impl Apps {
    pub fn new(account: &Arc<Account>, news: &News) -> anyhow::Result<Self> {
        let all: Arc<[App]> = App::built_in()?.into();
        let (account, apps) = (account.clone(), all.clone());
        let software =
            Cached::new(move || software::survey(account.clone(), apps.clone()), news.announcer(Topic::Tiles));
        Ok(Self { all, software, tiles: Mutex::default(), installing: tokio::sync::Mutex::default() })
    }

    pub fn find(&self, app: &str, preset: &str) -> Result<(&App, &Preset), Problem> {
        let unknown = |what: &str, name: &str, known: Vec<&String>| {
            Problem::new(
                Code::InvalidRequest,
                format!("There is no {what} “{name}”. Portico has {}.", words::list(known)),
            )
        };
        let found = self.all.iter().find(|known| known.id == app);
        let app = found.ok_or_else(|| unknown("app", app, self.all.iter().map(|app| &app.id).collect()))?;
        let found = app.presets.iter().find(|known| known.id == preset);
        Ok((
            app,
            found.ok_or_else(|| unknown("preset", preset, app.presets.iter().map(|preset| &preset.id).collect()))?,
        ))
    }

    pub async fn install(&self, account: &Account, app: &App, log: PathBuf) -> Result<(), Problem> {
        let _turn = self.installing.lock().await;
        software::install(account, app, log).await.inspect(|()| self.look_again())
    }

    /// Forgets where the programs were found.
    pub fn look_again(&self) {
        self.software.invalidate();
    }
}

impl Situation {
    pub async fn read(worker: &Worker, freshness: Freshness) -> Result<Self, Problem> {
        let (policy, cluster, jobs, (software, _)) = tokio::try_join!(
            worker.facts.policy(),
            worker.facts.cluster.get(freshness),
            worker.facts.my_jobs.get(freshness),
            worker.apps.software.get_or_last(SOFTWARE),
        )?;
        Ok(Self { policy, cluster, jobs, software })
    }

    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.policy, &other.policy)
            && Arc::ptr_eq(&self.cluster, &other.cluster)
            && Arc::ptr_eq(&self.jobs, &other.jobs)
            && Arc::ptr_eq(&self.software, &other.software)
    }

    pub fn plan(&self, account: &Account, app: &App, preset: &Preset) -> Result<Plan, Finding> {
        let active = self.jobs.iter().filter(|job| !job.state.is_final() && !job.is_stuck());
        let occupants: Vec<_> =
            active.map(|job| Occupant { account: job.account.as_deref(), qos: job.qos.as_deref() }).collect();
        let choice = pick(preset.size(), &self.policy, &self.cluster.nodes, &occupants)?;

        let found = self.software.providers.get(&app.id);
        if found.is_none() && app.install.is_none() {
            return Err(Finding::new(
                Field::Script,
                format!("No module and no folder on your PATH has {}.", app.program),
            ));
        }
        let provider = found.cloned().unwrap_or_else(|| software::installed_provider(account, app));
        let chains: Vec<_> = preset.modules.iter().filter_map(|name| self.software.defaults.get(name)).collect();
        let mut modules = provider.modules.clone();
        for module in chains.iter().copied().flatten() {
            if !modules.contains(module) {
                modules.push(module.clone());
            }
        }
        let mut offer = offer(&choice, found.is_none());
        offer.resources.extend(chains.iter().filter_map(|chain| chain.last().cloned()));
        Ok(Plan { choice, provider, modules, offer })
    }
}

/// Shows only what the scheduler is really asked for: a single machine hands out no CPUs or memory.
fn offer(choice: &Choice, needs_install: bool) -> Offer {
    let Choice { size, options, .. } = choice;
    let resources = [
        (size.gpus > 0).then(|| words::gpus(size.gpus, &choice.gpu_model)),
        options.get("cpus-per-task").map(|_| words::count(size.cpus, "CPU")),
        options.get("mem").map(|_| size.memory.to_string()),
        size.time.seconds().map(brief),
    ];
    let place = [("partition", "Partition"), ("account", "account"), ("qos", "QoS")];
    let holdup = match (choice.has_budget, choice.has_slot) {
        (false, _) => Some("Your budget does not cover all of it."),
        (_, false) => Some("It waits until one of your other jobs ends."),
        _ => None,
    };
    Offer {
        resources: resources.into_iter().flatten().collect(),
        place: place.iter().filter_map(|(option, label)| Some(format!("{label} {}", options.get(option)?))).collect(),
        uses_gpus: size.gpus > 0,
        room: Some(choice.room.clone()),
        free_now: choice.free_now,
        holdup: holdup.map(str::to_owned),
        preemptable: choice.preemptable,
        needs_install,
    }
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(list_tiles).json(read_software)
}

async fn read_software(State(worker): Shared, _: ReadSoftware) -> Result<SoftwareReport, Problem> {
    let software = worker.apps.software.get(Freshness::seconds(1, 1)).await?;
    let place = |provider: &Provider| match &provider.folder {
        Some(folder) => folder.display().to_string(),
        None => format!("the module {}", provider.modules.join(", then ")),
    };
    let apps = worker.apps.all.iter().map(|app| (app.name.clone(), software.providers.get(&app.id).map(place)));
    Ok(SoftwareReport { modules: software.module_count, apps: apps.collect() })
}

async fn list_tiles(State(worker): Shared, _: ListTiles) -> Result<Arc<TileList>, Problem> {
    let situation = Situation::read(&worker, FOR_DISPLAY).await?;
    let mut kept = lock(&worker.apps.tiles);
    if let Some((_, tiles)) = kept.as_ref().filter(|(then, _)| then.is_same(&situation)) {
        return Ok(tiles.clone());
    }
    let tile = |app: &App, preset: &Preset| {
        let plan = situation.plan(&worker.account, app, preset);
        Tile {
            app: app.id.clone(),
            preset: preset.id.clone(),
            title: preset.title.clone(),
            icon: app.icon.clone(),
            refusal: plan.as_ref().err().map(|why| why.message.clone()),
            offer: plan.ok().map(|plan| plan.offer),
        }
    };
    let tiles = worker.apps.all.iter().flat_map(|app| app.presets.iter().map(|preset| tile(app, preset)));
    let tiles = Arc::new(TileList { tiles: tiles.collect() });
    *kept = Some((situation, tiles.clone()));
    Ok(tiles)
}
