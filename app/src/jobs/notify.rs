//! The browser's own notifications when a job starts or ends, from any tab of the portal that is open.

use std::{collections::HashMap, time::Duration};

use icondata_lu::{LuBell, LuBellRing};
use jiff::Timestamp;
use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    events::Topic,
    jobs::{Job, JobId, JobList, ListJobs},
};
use wasm_bindgen::{JsCast, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification, NotificationOptions, NotificationPermission};

use crate::{
    Visit,
    data::Fetched,
    frame::Toasts,
    links,
    ui::{Clock, icon},
};

const MOST_FOLLOWED: usize = 500;
const MOST_AT_ONCE: usize = 5;

#[derive(Clone, Copy)]
pub struct Notifier {
    is_on: RwSignal<bool>,
    storage_key: StoredValue<String>,
}

fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok()?
}

/// Some browsers, and all of them over plain HTTP, have none.
fn is_supported() -> bool {
    window().get("Notification").is_some()
}

impl Notifier {
    pub fn start() -> Self {
        let key = format!("notify{}", Visit::get().user.unwrap_or_default());
        let notifier = Self { is_on: RwSignal::new(false), storage_key: StoredValue::new(key) };
        let restore = move || {
            let is_wanted =
                storage().and_then(|storage| storage.get_item(&notifier.storage_key.read_value()).ok()?).is_some();
            notifier
                .is_on
                .set(is_wanted && is_supported() && Notification::permission() == NotificationPermission::Granted);
        };
        Effect::new(move |_| {
            restore();
            window_event_listener(leptos::ev::storage, move |_| restore())
        });
        let request = ListJobs { group: true, limit: Some(MOST_FOLLOWED), ..ListJobs::default() };
        let jobs = Fetched::<JobList>::new(
            move || notifier.is_on.get().then(|| request.clone()),
            &[Topic::Jobs],
            Duration::ZERO,
        );
        Effect::new(move |before: Option<Option<Seen>>| {
            let (before, is_on) = (before.flatten(), notifier.is_on.get());
            jobs.value().map(|list| Seen::after(before.as_ref(), &list.jobs)).or(before).filter(|_| is_on)
        });
        notifier
    }

    pub fn button(self) -> AnyView {
        let (toasts, clock) = (expect_context::<Toasts>(), Clock::get());
        let keep = move |is_on: bool| {
            let key = self.storage_key.get_value();
            storage().map(|storage| if is_on { storage.set_item(&key, "on") } else { storage.remove_item(&key) });
            self.is_on.set(is_on);
        };
        let toggle = move |_| {
            if self.is_on.get_untracked() {
                return keep(false);
            }
            let asked = is_supported().then(Notification::request_permission).and_then(Result::ok);
            spawn_local(async move {
                let Some(asked) = asked else {
                    return toasts.fail("This browser offers no notifications here.".to_owned());
                };
                if JsFuture::from(asked).await.is_ok_and(|answer| answer.as_string().as_deref() == Some("granted")) {
                    keep(true);
                    toasts.tell(
                        "You will be notified when a job starts or ends, while any tab of the portal is open."
                            .to_owned(),
                    );
                } else {
                    toasts.fail(
                        "The browser blocks notifications from this site. Allow them in its settings.".to_owned(),
                    );
                }
            });
        };
        view! {
            <button class="button" aria-pressed=move || self.is_on.get().to_string() disabled=move || !clock.is_awake() on:click=toggle>
                {move || icon(if self.is_on.get() { LuBellRing } else { LuBell })} "Notify me"
            </button>
        }
        .into_any()
    }
}

struct Seen {
    phases: HashMap<JobId, Phase>,
    newest: Option<Timestamp>,
}

impl Seen {
    /// Notifies of each job that has got further since `before`.
    fn after(before: Option<&Self>, jobs: &[Job]) -> Self {
        // A job that is new to the list may also be an old one, which has moved up into it.
        let was = |job: &Job| {
            before?.phases.get(&job.id).copied().or((job.submitted >= before?.newest).then_some(Phase::Waiting))
        };
        jobs.iter().filter(|job| was(job).is_some_and(|was| was < Phase::of(job))).take(MOST_AT_ONCE).for_each(notify);
        // An array waits again between its tasks, which is no new start.
        let reached =
            |job: &Job| was(job).filter(|_| job.array.is_some()).map_or(Phase::of(job), |was| was.max(Phase::of(job)));
        let phases = jobs.iter().map(|job| (job.id.clone(), reached(job))).collect();
        Self { phases, newest: jobs.iter().filter_map(|job| job.submitted).max() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Waiting,
    Started,
    Over,
}

impl Phase {
    fn of(job: &Job) -> Self {
        match job.state.kind() {
            "waiting" => Self::Waiting,
            "running" => Self::Started,
            _ => Self::Over,
        }
    }
}

fn notify(job: &Job) {
    let news = if job.state.is_final() { job.state.label() } else { "Started".to_owned() };
    let options = NotificationOptions::new();
    // Several tabs then make one notification.
    options.set_tag(&format!("{} {news}", job.id));
    options.set_body(&job.array.as_ref().map(|array| array.counts()).or(job.explanation()).unwrap_or_default());
    let Ok(notification) = Notification::new_with_options(&format!("{news}: {} ({})", job.name, job.id), &options)
    else {
        return;
    };
    let address = links::job(&job.id);
    let open = Closure::once_into_js(move || drop(window().open_with_url(&address)));
    notification.set_onclick(Some(open.unchecked_ref()));
}
