//! Whether someone on a site may still use it, and whether their worker is still as a new one would be.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use portico_api::{Problem, account::RetireWorker, events::Topic};
use portico_host::lock;
use portico_launcher::protocol::{Admission, Refusal};
use tokio::time::{Instant, timeout};

use super::Person;
use crate::{
    audit::{Action, Actor},
    auth::Kind,
    front::Front,
    site::Site,
    worker::Worker,
};

/// With no request and no open tab.
const FORGET_AFTER: Duration = Duration::from_secs(300);
/// Access ends within five minutes of the last yes, with room for one more question that times out.
const UNCONFIRMED: Duration = Duration::from_secs(230);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(20);
/// A user can stop their own worker, which must not stop the checks on them.
const WORKER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Standing {
    is_admin: bool,
    restart_needed: bool,
}

impl Person {
    pub fn is_admin(&self) -> bool {
        lock(&self.standing).is_admin
    }

    pub fn restart_needed(&self) -> bool {
        lock(&self.standing).restart_needed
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
    if !is_still_mapped(front, site, name).await? {
        return Err(front.not_signed_in());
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
    *lock(&person.standing) = Standing { is_admin, restart_needed: is_outdated };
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
        if is_still_mapped(&front, &site, name).await == Ok(false) {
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

/// Tokens are refused but kept, since a directory that is in trouble may deny everyone for a moment. Where nothing is
/// known, sign-ins are kept too.
async fn shut_out(front: &Front, user: &str, why: &Refusal) {
    let ended = front.credentials.revoke_of(user, |grant| grant.kind == Kind::SignIn && why.is_verdict()).await;
    front.credentials.cut_off(|grant| grant.owner.user == user);
    if ended != Ok(0) {
        let actor = Actor { user, address: None, token: None };
        front.audit_as(actor, Action::EndSignIns, format!("The account may no longer sign in: {why}")).await;
    }
}

/// Ends the sign-ins and tokens of identities that no longer lead to this account. False if that leaves none.
async fn is_still_mapped(front: &Front, site: &Site, user: &str) -> Result<bool, Problem> {
    let grants = front.credentials.of_user(user).await?;
    let identities: BTreeSet<_> = grants.iter().map(|grant| &grant.owner.identity).collect();
    let mut unmapped = 0;
    for identity in &identities {
        if site.no_longer_maps(identity, user).await {
            unmapped += 1;
            front.credentials.revoke_of(user, |grant| grant.owner.identity == **identity).await?;
            let actor = Actor { user, address: None, token: None };
            front.audit_as(actor, Action::EndSignIns, format!("{identity} no longer maps to this account")).await;
        }
    }
    Ok(unmapped == 0 || unmapped < identities.len())
}
