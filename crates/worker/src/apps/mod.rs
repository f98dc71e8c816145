//! The apps, and what one click on each would get right now.

mod definition;
mod software;

use std::{path::PathBuf, sync::Arc};

use axum::{Router, extract::State};
pub use definition::{App, Preset};
use portico_api::{
    Code, Problem,
    account::{ReadSoftware, SoftwareReport},
    cluster::ClusterSnapshot,
    events::Topic,
    jobs::Job,
    serve::Routes,
    sessions::{Candidate, ListTiles, Offer, Tile, TileList, occupants},
};
use portico_batch::{
    Field, Finding,
    duration::brief,
    pick::{Choice, choices, pick},
    policy::Policy,
    words,
};
use portico_host::{Account, Cached, Freshness, News};
pub use software::Provider;
use software::Software;

use crate::{Shared, Worker, modules::Modules};

const SOFTWARE: Freshness = Freshness::seconds(600, 7 * 86_400);
const MOST_CANDIDATES: usize = 100;

pub struct Apps {
    all: Arc<[App]>,
    software: Cached<Software>,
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
        Ok(Self { all, software, installing: tokio::sync::Mutex::default() })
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

    pub async fn modules(&self) -> Result<Arc<Modules>, Problem> {
        Ok(self.software.get_or_last(SOFTWARE).await?.0.modules.clone())
    }

    /// For what must not wait for the spider.
    pub fn modules_if_known(&self) -> Option<Arc<Modules>> {
        Some(self.software.latest()?.modules.clone())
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

    pub fn plan(&self, account: &Account, app: &App, preset: &Preset) -> Result<Plan, Finding> {
        let choice = pick(preset.size(), &self.policy, &self.cluster.nodes, &occupants(&self.jobs))?;
        self.software.plan(choice, account, app, preset)
    }
}

impl Software {
    fn plan(&self, choice: Choice, account: &Account, app: &App, preset: &Preset) -> Result<Plan, Finding> {
        let found = self.providers.get(&app.id);
        if found.is_none() && app.install.is_none() {
            return Err(Finding::new(
                Field::Script,
                format!("No module and no folder on your PATH has {}.", app.program),
            ));
        }
        let provider = found.cloned().unwrap_or_else(|| software::installed_provider(account, app));
        let chains: Vec<_> = preset.modules.iter().filter_map(|name| self.defaults.get(name)).collect();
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
    Offer {
        resources: resources.into_iter().flatten().collect(),
        place: place.iter().filter_map(|(option, label)| Some(format!("{label} {}", options.get(option)?))).collect(),
        uses_gpus: size.gpus > 0,
        room: Some(choice.room.clone()),
        free_now: choice.free_now,
        holdup: None,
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
    Ok(SoftwareReport { modules: software.modules.count(), apps: apps.collect() })
}

/// It needs no word of what is free, so the front can keep the answer while jobs come and go.
async fn list_tiles(State(worker): Shared, _: ListTiles) -> Result<Arc<TileList>, Problem> {
    let (policy, (software, _)) = tokio::try_join!(worker.facts.policy(), worker.apps.software.get_or_last(SOFTWARE))?;
    let tile = |app: &App, preset: &Preset| {
        let candidate = |choice| {
            let Plan { choice, offer, .. } = software.plan(choice, &worker.account, app, preset)?;
            Ok(Candidate { offer, has_budget: choice.has_budget, slots: choice.slots, preference: choice.preference })
        };
        let all = choices(preset.size(), &policy, &[], &[]);
        let candidates = all.and_then(|all| all.into_iter().take(MOST_CANDIDATES).map(candidate).collect());
        Tile {
            app: app.id.clone(),
            preset: preset.id.clone(),
            title: preset.title.clone(),
            icon: app.icon.clone(),
            offer: None,
            refusal: candidates.as_ref().err().map(|why: &Finding| why.message.clone()),
            candidates: candidates.unwrap_or_default(),
        }
    };
    let tiles = worker.apps.all.iter().flat_map(|app| app.presets.iter().map(|preset| tile(app, preset)));
    Ok(Arc::new(TileList { tiles: tiles.collect() }))
}
