//! The job form's fields. Each is a view of the script, with its limit or what is free beside it.

use std::sync::Arc;

use jiff::Timestamp;
use leptos::prelude::*;
use portico_api::cluster::Cluster;
use portico_batch::{
    check::{Ceilings, check_script, place_of},
    form::{Picked, Ticked, Typed},
    policy::Policy,
    script,
    words::{self, count, number},
};

use super::draft::Draft;
use crate::ui::{self, Clock};

/// A draft, once this user's limits are known.
#[derive(Clone, Copy)]
pub struct Form {
    pub draft: Draft,
    pub policy: Memo<Arc<Policy>>,
    partitions: Signal<Vec<Cluster>>,
}

impl Form {
    pub fn new(draft: Draft, policy: Memo<Arc<Policy>>, partitions: Signal<Vec<Cluster>>) -> Self {
        let clock = Clock::get();
        let now = move || untrack(|| clock.now().as_second());
        Effect::new(move || {
            draft.of_limits.set(check_script(&script::clean(&draft.script.read()), &policy.read(), now()))
        });
        Self { draft, policy, partitions }
    }

    pub fn typed(self, label: &'static str, kind: Typed) -> AnyView {
        typed(self.draft, label, kind, Some(self.policy), "")
    }

    /// `advice` stands under it while it is empty.
    pub fn advised(self, label: &'static str, kind: Typed, advice: &'static str) -> AnyView {
        typed(self.draft, label, kind, Some(self.policy), advice)
    }

    fn free_here<T>(self, read: impl FnOnce(&Cluster) -> T) -> Option<T> {
        let name = Picked::Partition.value(&self.draft.options.read(), &self.policy.read());
        self.partitions.read().iter().find(|partition| partition.name == name).map(read)
    }

    fn free_gpus(self, model: &str) -> Option<u64> {
        self.free_here(|here| {
            here.gpus.iter().filter(|gpus| model.is_empty() || gpus.model == model).map(|gpus| gpus.free).sum()
        })
    }

    fn hint(self, kind: Picked) -> Option<String> {
        let (options, policy) = (self.draft.options.read(), self.policy.read());
        match kind {
            Picked::Partition => self.free_here(|here| {
                let gpus = (!here.gpus.is_empty()).then(|| count(here.gpus.iter().map(|gpus| gpus.free).sum(), "GPU"));
                format!("{} free", words::list(gpus.into_iter().chain([count(here.cpus.free, "CPU")])))
            }),
            Picked::Qos => Some(format!("Up to {}", Ceilings::at(place_of(&options, &policy)?, None).time?)),
            _ => None,
        }
    }

    /// It is left out where the site has nothing to choose from.
    pub fn picked(self, label: &'static str, kind: Picked) -> AnyView {
        let Self { draft, policy, .. } = self;
        let value = Memo::new(move |_| kind.value(&draft.options.read(), &policy.read()));
        let text = move |choice: &str| match (kind, choice) {
            (Picked::GpuModel, model) => {
                let free =
                    self.free_gpus(model).filter(|_| !model.is_empty()).map(|free| format!(" ({} free)", number(free)));
                (if model.is_empty() { "Any".to_owned() } else { words::gpu_model(model) }) + &free.unwrap_or_default()
            }
            (Picked::Reservation, "") => "None".to_owned(),
            (_, "") => "Default".to_owned(),
            (_, name) => name.to_owned(),
        };
        let choices = Memo::new(move |_| {
            let mut choices = kind.choices(&draft.options.read(), &policy.read());
            if matches!(kind, Picked::GpuModel | Picked::Reservation) {
                choices.insert(0, String::new());
            }
            // The script may name something that is not on offer.
            choices.extend(Some(value.get()).filter(|value| !choices.contains(value)));
            choices.into_iter().map(|choice| (choice.clone(), text(&choice))).collect::<Vec<_>>()
        });
        let is_own_fault = !matches!(kind, Picked::GpuModel | Picked::MemoryPer);
        let marks = (
            Signal::derive(move || self.hint(kind).unwrap_or_default()),
            Signal::derive(move || is_own_fault && draft.is_refused(Some(kind.field()))),
        );
        let choose = move |choice: String| draft.edit(|script| kind.write(script, &choice, &policy.read_untracked()));
        let is_idle = move || kind != Picked::GpuModel && matches!(&choices.read()[..], [(only, _)] if only.is_empty());
        view! { <div hidden=is_idle>{ui::select(label, choices.into(), value.into(), marks, choose)}</div> }.into_any()
    }

    pub fn ticked(self, label: &'static str, kind: Ticked) -> AnyView {
        let (draft, is_on) = (self.draft, move || kind.is_on(&self.draft.options.read()));
        let toggle = move |event| draft.edit(|script| kind.write(script, event_target_checked(&event)));
        view! { <label class="tick"><input type="checkbox" prop:checked=is_on on:change=toggle /> {label}</label> }
            .into_any()
    }

    /// It is written as seconds since 1970, which mean the same whatever the cluster's time zone is.
    pub fn start_time(self) -> AnyView {
        let (draft, clock) = (self.draft, Clock::get());
        let written = Memo::new(move |_| draft.options.read().get("begin").map(str::to_owned));
        let moment = move || Timestamp::from_second(written.get()?.strip_prefix("uts")?.parse().ok()?).ok();
        let hint = move || match written.get().filter(|_| moment().is_none()) {
            Some(other) => format!("The script says {other}, by the cluster's clock"),
            None => "In your own time zone".to_owned(),
        };
        let choose = move |event| {
            let value = Clock::from_field(&event_target_value(&event)).map(|at| format!("uts{}", at.as_second()));
            draft.edit(|script| script::set(script, "begin", value.as_deref()));
        };
        // A date that is half typed reads as none, and must not be wiped for that.
        let input = NodeRef::<leptos::html::Input>::new();
        Effect::new(move |_| {
            let (input, moment) = (input.get()?, moment());
            (Clock::from_field(&input.value()) != moment)
                .then(|| input.set_value(&moment.map(|at| clock.to_field(at)).unwrap_or_default()))
        });
        view! {
            <div class="field">
                <label for="begin">"Start no sooner than"</label>
                <input id="begin" type="datetime-local" node_ref=input aria-describedby="begin-hint" on:change=choose />
                <span id="begin-hint" class="detail">{hint}</span>
            </div>
        }
        .into_any()
    }
}

pub fn typed(
    draft: Draft,
    label: &'static str,
    kind: Typed,
    policy: Option<Memo<Arc<Policy>>>,
    advice: &'static str,
) -> AnyView {
    let in_script = Memo::new(move |_| kind.show(&draft.script.read(), &draft.options.read()));
    let (text, slip) = (RwSignal::new(in_script.get_untracked()), RwSignal::new(None::<String>));
    let set_slip = move |why: Option<String>| {
        draft.unreadable.update(|fields| {
            fields.retain(|field| *field != label);
            fields.extend(why.is_some().then_some(label));
        });
        slip.set(why);
    };
    // Each keystroke edits the script as it was before the first, so a half-typed value leaves nothing behind.
    let (before_typing, own_work) = (StoredValue::new(String::new()), StoredValue::new(None));
    let is_own_work = move || own_work.read_value().as_ref() == Some(&*draft.script.read_untracked());
    Effect::new(move || {
        draft.opened.track();
        let shown = in_script.get();
        if !is_own_work()
            && kind.reading(&draft.script.read_untracked(), &text.read_untracked()).as_ref() != Some(&shown)
        {
            own_work.set_value(None);
            text.set(shown);
            set_slip(None);
        }
    });
    let on_input = move |typed: String| {
        if !is_own_work() {
            before_typing.set_value(draft.script.get_untracked());
        }
        let written = kind.write(&before_typing.read_value(), &typed);
        text.set(typed);
        set_slip(written.clone().err());
        draft.script.set(written.unwrap_or_else(|_| before_typing.get_value()));
        own_work.set_value(Some(draft.script.get_untracked()));
    };
    // A change elsewhere may make sense of it, as an array does of its throttle.
    Effect::new(move |opened_as: Option<String>| {
        let (script, opened) = (draft.script.get(), draft.opened.read().script.clone());
        let is_waiting = slip.read_untracked().is_some() && opened_as.as_ref() == Some(&opened);
        if is_waiting && kind.write(&script, &text.read_untracked()).is_ok() {
            on_input(text.get_untracked());
        }
        opened
    });
    let hint = move || {
        // The options come first: Leptos misses a memo's change if it is read after an unchanged one that depends on it.
        let limit = policy.and_then(|policy| kind.hint(&draft.options.read(), &policy.read()));
        let reading = Some(in_script.get()).filter(|reading| !reading.is_empty() && reading != text.read().trim());
        let advice = (!advice.is_empty() && text.read().is_empty()).then(|| advice.to_owned());
        slip.get().unwrap_or_else(|| reading.into_iter().chain(limit.or(advice)).collect::<Vec<_>>().join("\n"))
    };
    // Several fields can share a finding, and an empty one is seldom its cause.
    let is_shared =
        matches!(kind, Typed::Cpus | Typed::Tasks | Typed::TasksPerNode | Typed::WantedNodes | Typed::ExcludedNodes);
    let is_invalid =
        move || slip.read().is_some() || draft.is_refused(kind.field()) && !(is_shared && text.read().is_empty());
    ui::text_field(label, text, hint, is_invalid, on_input)
}
