//! The people who are using the portal now. A personal portal has one, for good.

mod feeds;
mod standing;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::Router;
pub use feeds::SharedFeeds;
use portico_api::{Code, Problem, account::RestartWorker, events::Topic, serve::Routes};
use portico_host::{News, lock};
use portico_launcher::protocol::Admission;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use self::{feeds::Feeds, standing::Standing};
use crate::{
    auth::{Caller, Owner},
    events,
    front::Front,
    worker::Worker,
};

/// So that the script of someone who is refused does not keep the launcher busy.
const RETRY_REFUSAL_AFTER: Duration = Duration::from_secs(2);
/// So that one person cannot take a site's memory or descriptors.
const MOST_REQUESTS_AT_ONCE: usize = 128;
const WAIT_FOR_SLOT: Duration = Duration::from_secs(2);

pub struct Person {
    /// These three are empty in a personal portal.
    name: String,
    uid: u32,
    name_in_queue: String,
    slots: Arc<Semaphore>,
    pub worker: Worker,
    /// To their open tabs.
    pub news: News,
    /// For a change that is checked against a limit.
    pub turn: tokio::sync::Mutex<()>,
    feeds: Feeds,
    standing: Mutex<Standing>,
    last_used: Mutex<Instant>,
    check_now: Notify,
    /// Ends all that the front does for them.
    gone: CancellationToken,
}

/// Held while someone is let in, so that the requests of one page start one worker. It keeps the last refusal.
type Door = Arc<tokio::sync::Mutex<Option<(Instant, Problem)>>>;

#[derive(Default)]
pub struct People {
    present: Mutex<HashMap<String, Arc<Person>>>,
    doors: Mutex<HashMap<String, Door>>,
}

impl People {
    pub fn all(&self) -> Vec<Arc<Person>> {
        lock(&self.present).values().cloned().collect()
    }

    fn find(&self, name: &str) -> Option<Arc<Person>> {
        lock(&self.present).get(name).inspect(|person| person.touch()).cloned()
    }

    pub fn add(&self, worker: Worker, on_site: Option<(&Admission, Arc<SharedFeeds>)>) -> Arc<Person> {
        let (news, (admission, shared)) = (News::default(), on_site.unzip());
        let person = Arc::new(Person {
            name: admission.map(|admission| admission.user.clone()).unwrap_or_default(),
            uid: admission.map_or(0, |admission| admission.uid),
            name_in_queue: admission.map(|admission| admission.name_of_uid.clone()).unwrap_or_default(),
            slots: Semaphore::new(if admission.is_some() { MOST_REQUESTS_AT_ONCE } else { Semaphore::MAX_PERMITS })
                .into(),
            feeds: Feeds::new(&worker, &news, shared),
            last_used: Mutex::new(Instant::now()),
            standing: Mutex::default(),
            turn: Default::default(),
            check_now: Notify::new(),
            gone: CancellationToken::new(),
            worker,
            news,
        });
        lock(&self.present).insert(person.name.clone(), person.clone());
        person.while_present(events::pass_on_workers_news(person.clone()));
        person.while_present(feeds::poll_while_watched(person.clone()));
        person.while_present(feeds::pass_on_shared_news(person.clone()));
        person
    }

    /// Their worker is let go, and leaves in its own time.
    fn remove(&self, person: &Person) {
        lock(&self.present).remove(&person.name);
        person.gone.cancel();
    }

    pub fn announce(&self, topic: Topic, to: impl Fn(&Person) -> bool) {
        lock(&self.present).values().filter(|person| to(person)).for_each(|person| person.news.announce(topic));
    }
}

impl Front {
    /// On a site, someone's first request asks the launcher about them, and starts their worker.
    pub async fn person(self: &Arc<Self>, owner: &Owner) -> Result<Arc<Person>, Problem> {
        let person = match self.people.find(&owner.user) {
            Some(person) => person,
            None => Box::pin(self.let_in(&owner.user)).await?,
        };
        // The name has passed to another account.
        if person.uid != owner.uid {
            return Err(self.not_signed_in());
        }
        person.require_mapped(&owner.identity).map(|()| person)
    }

    async fn let_in(self: &Arc<Self>, name: &str) -> Result<Arc<Person>, Problem> {
        let site = self.site.as_ref().ok_or_else(|| self.not_signed_in())?;
        let door = lock(&self.people.doors).entry(name.to_owned()).or_default().clone();
        let mut refusal = door.lock().await;
        if let Some(person) = self.people.find(name) {
            return Ok(person);
        }
        if let Some((_, problem)) = refusal.as_ref().filter(|(at, _)| at.elapsed() < RETRY_REFUSAL_AFTER) {
            return Err(problem.clone());
        }
        let outcome = standing::admit(self, site, name).await;
        *refusal = outcome.as_ref().err().map(|problem| (Instant::now(), problem.clone()));
        outcome
    }

    /// People sign in again so that a new group applies. The worker also gets a start on their first page.
    pub fn welcome(self: &Arc<Self>, owner: Owner) {
        lock(&self.people.doors).retain(|name, door| *name != owner.user || door.try_lock().is_err());
        match self.people.find(&owner.user) {
            Some(person) => person.has_signed_in_as(&owner.identity),
            None => {
                let front = self.clone();
                tokio::spawn(async move { front.person(&owner).await });
            }
        }
    }
}

impl Person {
    pub fn touch(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub async fn take_slot(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let detail = || format!("You have {MOST_REQUESTS_AT_ONCE} requests under way. Wait for some of them to end.");
        let slot = tokio::time::timeout(WAIT_FOR_SLOT, self.slots.clone().acquire_owned()).await;
        slot.ok().and_then(Result::ok).ok_or_else(|| Problem::new(Code::LimitReached, detail()))
    }

    fn while_present(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.gone.clone().run_until_cancelled_owned(work));
    }

    /// Drops what the feeds know of a topic, and tells the open tabs.
    pub fn changed(&self, topic: Topic) {
        self.feeds.changed(topic);
        self.news.announce(topic);
    }
}

pub fn routes() -> Router<Arc<Front>> {
    feeds::routes().json(restart_worker)
}

async fn restart_worker(caller: Caller, _: RestartWorker) -> Result<(), Problem> {
    caller.person.worker.dismiss().await?;
    caller.person.set_restart_needed(false);
    Ok(())
}
