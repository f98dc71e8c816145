//! Whether someone on a site may still use it, and whether their worker is still as a new one would be.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use portico_api::{Code, Problem, account::RetireWorker, events::Topic};
use portico_host::lock;
use portico_launcher::protocol::{Admission, Refusal};
use tokio::time::{Instant, timeout};

use super::Person;
use crate::{
    audit::{Action, Actor},
    auth::{Grant, Kind},
    front::Front,
    site::Site,
    worker::Worker,
};

/// With no request and no open tab.
const FORGET_AFTER: Duration = Duration::from_secs(300);
/// Access ends within five minutes of the last yes, with room for one more question that times out.
const UNCONFIRMED: Duration = Duration::from_secs(230);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(20);
/// A map lists nobody while it is being written, which must not end every worker.
const MAP_REWRITTEN_WITHIN: Duration = Duration::from_secs(2);
/// A user can stop their own worker, which must not stop the checks on them.
const WORKER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Standing {
    is_admin: bool,
    restart_needed: bool,
    /// Identities whose tokens are refused, since they lead to this account no more.
    unmapped: BTreeSet<String>,
}

impl Person {
    pub fn is_admin(&self) -> bool {
        lock(&self.standing).is_admin
    }

    pub fn restart_needed(&self) -> bool {
        lock(&self.standing).restart_needed
    }

    pub(super) fn require_mapped(&self, identity: &str) -> Result<(), Problem> {
        if lock(&self.standing).unmapped.contains(identity) { Err(not_mapped()) } else { Ok(()) }
    }

    pub(super) fn has_signed_in_as(&self, identity: &str) {
        lock(&self.standing).unmapped.remove(identity);
        self.check_now.notify_one();
    }

    fn set_admin(&self, is_admin: bool) {
        if std::mem::replace(&mut lock(&self.standing).is_admin, is_admin) != is_admin {
            self.news.announce(Topic::Site);
        }
    }

    pub(super) fn set_restart_needed(&self, is_needed: bool) {
        if std::mem::replace(&mut lock(&self.standing).restart_needed, is_needed) != is_needed {
            self.news.announce(Topic::Site);
        }
    }
}

pub(super) async fn admit(front: &Arc<Front>, site: &Arc<Site>, name: &str) -> Result<Arc<Person>, Problem> {
    let mapping = Mapping::of(front, site, name).await?;
    mapping.enforce(front, name).await;
    if mapping.leaves_none {
        return Err(not_mapped());
    }
    let admission = match site.launcher.start(name).await {
        Ok(admission) => admission,
        Err(refusal) => {
            if refusal.is_verdict() {
                shut_out(front, name, &refusal).await;
            }
            return Err(site.explain(name, &refusal));
        }
    };
    // A renamed account is somebody else.
    if admission.user != name {
        return Err(front.not_signed_in());
    }
    // Before their first request, which could make an outdated worker busy. The question has a pool of its own.
    let is_outdated =
        !admission.has_new_worker && replace_if_outdated(site, &site.launcher.worker(&admission), &admission).await;
    let is_admin = site.is_admin(&admission).await;
    let person = front.people.add(site.launcher.worker(&admission), Some((&admission, site.feeds.clone())));
    *lock(&person.standing) = Standing { is_admin, restart_needed: is_outdated, unmapped: mapping.unmapped };
    tokio::spawn(keep_checking(front.clone(), site.clone(), person.clone(), admission));
    Ok(person)
}

async fn keep_checking(front: Arc<Front>, site: Arc<Site>, person: Arc<Person>, mut admission: Admission) {
    let (name, mut confirmed) = (&person.name, Instant::now());
    let refusal = loop {
        let due = Duration::from_secs(admission.recheck_seconds);
        let pause = if confirmed.elapsed() > due { due.min(ASK_AGAIN_AFTER) } else { due };
        timeout(pause, person.check_now.notified()).await.ok();
        if lock(&person.last_used).elapsed() > FORGET_AFTER && !person.news.has_listeners() {
            break None;
        }
        if !is_still_mapped(&front, &site, &person).await.unwrap_or(true) {
            // The launcher knows nothing of the map, so it will not end this worker.
            timeout(WORKER_PATIENCE, person.worker.dismiss()).await.ok();
            break None;
        }
        match site.launcher.check(name).await {
            Ok(now) if now.uid == person.uid => (admission, confirmed) = (now, Instant::now()),
            Err(refusal) if !refusal.is_verdict() && confirmed.elapsed() < UNCONFIRMED => continue,
            refused => break Some(refused.err().unwrap_or(Refusal::NoAccount)),
        }
        person.set_admin(site.is_admin(&admission).await);
        person.set_restart_needed(replace_if_outdated(&site, &person.worker, &admission).await);
    };
    front.people.remove(&person);
    if let Some(refusal) = refusal {
        shut_out(&front, name, &refusal).await;
    }
}

/// True if it is out of date, and too busy to go.
async fn replace_if_outdated(site: &Site, worker: &Worker, admission: &Admission) -> bool {
    let request = RetireWorker { unless_build: site.launcher.stamp(admission), force: false };
    timeout(WORKER_PATIENCE, worker.call(request))
        .await
        .is_ok_and(|answer| answer.is_ok_and(|answer| answer.is_outdated))
}

async fn shut_out(front: &Front, user: &str, why: &Refusal) {
    end_access(front, user, |_| true, why.is_verdict().then(|| format!("The account may no longer sign in: {why}")))
        .await;
}

/// Closes the sockets of the `chosen` grants. With a reason, their sign-ins end too. Tokens are kept, since a slip in a
/// map or a directory in trouble may deny everyone for a while.
async fn end_access(front: &Front, user: &str, chosen: impl Fn(&Grant) -> bool, reason: Option<String>) {
    if let Some(reason) = reason
        && front.credentials.revoke_of(user, |grant| grant.kind == Kind::SignIn && chosen(grant)).await != Ok(0)
    {
        front.audit_as(Actor { user, address: None, token: None }, Action::EndSignIns, reason).await;
    }
    front.credentials.cut_off(|grant| grant.owner.user == user && chosen(grant));
}

fn not_mapped() -> Problem {
    Problem::new(Code::Forbidden, "The name that this was signed in under no longer leads to the account.")
}

/// What the site's map now says of the identities behind an account's sign-ins and tokens.
struct Mapping {
    unmapped: BTreeSet<String>,
    leaves_none: bool,
}

impl Mapping {
    async fn of(front: &Front, site: &Site, user: &str) -> Result<Self, Problem> {
        let grants = front.credentials.of_user(user).await?;
        let (all, mut unmapped) =
            (BTreeSet::from_iter(grants.iter().map(|grant| &grant.owner.identity)), BTreeSet::new());
        for identity in &all {
            if site.maps_elsewhere(identity, user).await {
                unmapped.insert(identity.to_string());
            }
        }
        Ok(Self { leaves_none: !unmapped.is_empty() && unmapped.len() == all.len(), unmapped })
    }

    async fn enforce(&self, front: &Front, user: &str) {
        for identity in &self.unmapped {
            let why = format!("{identity} no longer maps to this account");
            end_access(front, user, |grant| grant.owner.identity == *identity, Some(why)).await;
        }
    }
}

async fn is_still_mapped(front: &Front, site: &Site, person: &Person) -> Result<bool, Problem> {
    let mut mapping = Mapping::of(front, site, &person.name).await?;
    if mapping.leaves_none {
        tokio::time::sleep(MAP_REWRITTEN_WITHIN).await;
        mapping = Mapping::of(front, site, &person.name).await?;
    }
    lock(&person.standing).unmapped.clone_from(&mapping.unmapped);
    mapping.enforce(front, &person.name).await;
    Ok(!mapping.leaves_none)
}
