//! How things stand: badges, bars, notices, and the loading, empty, failed and stale states.

use icondata_core::Icon;
use icondata_lu::{LuCircleAlert, LuInfo, LuTriangleAlert};
use leptos::prelude::*;
use portico_api::{Problem, cluster::Stale};
use portico_batch::{Supply, words::number};

use super::{Clock, icon};

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Wait,
    Bad,
    Plain,
}

impl Tone {
    fn name(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Wait => "wait",
            Self::Bad => "bad",
            Self::Plain => "plain",
        }
    }
}

pub fn badge(tone: Tone, text: impl Into<String>) -> AnyView {
    view! { <span class="badge" data-tone=tone.name()>{text.into()}</span> }.into_any()
}

/// Only a picture: the figures always stand beside it.
pub fn bar(part: u64, whole: u64) -> AnyView {
    bar_in(Tone::Plain, part, whole)
}

pub fn bar_in(tone: Tone, part: u64, whole: u64) -> AnyView {
    let thousandths = (part.min(whole) as f64 / whole.max(1) as f64 * 1000.0) as u32;
    view! { <div class="bar" data-level=tone.name()><div style=format!("width:{}.{}%", thousandths / 10, thousandths % 10)></div></div> }
        .into_any()
}

pub fn meter(label: String, Supply { free, total }: Supply) -> AnyView {
    view! {
        <div class="meter">
            <span>{label}</span>
            <span class="detail">{format!("{} of {} free", number(free), number(total))}</span>
            {bar(free, total)}
        </div>
    }
    .into_any()
}

/// A sentence, and the next step if there is one.
pub fn notice(tone: Tone, sentence: impl IntoView + 'static, action: Option<AnyView>) -> AnyView {
    notice_around(tone, view! { <p>{sentence}</p> }.into_any(), action)
}

pub fn notice_around(tone: Tone, content: AnyView, action: Option<AnyView>) -> AnyView {
    let (picture, role) = match tone {
        Tone::Bad => (LuCircleAlert, "alert"),
        Tone::Wait => (LuTriangleAlert, "status"),
        Tone::Good | Tone::Plain => (LuInfo, "status"),
    };
    view! { <div class="notice" data-tone=tone.name() role=role>{icon(picture)} {content} {action}</div> }.into_any()
}

pub fn failure(problem: &Problem) -> AnyView {
    notice(Tone::Bad, problem.detail.clone(), None)
}

pub fn stale(stale: Option<Stale>) -> Option<AnyView> {
    let Stale { as_of, because } = stale?;
    Some(notice(Tone::Wait, (because, " This is how things last stood (", Clock::get().moment(as_of), ")."), None))
}

pub fn placeholder() -> AnyView {
    view! { <div class="placeholder" role="status" aria-label="Loading"></div> }.into_any()
}

pub fn empty(picture: Icon, sentence: &'static str, action: Option<AnyView>) -> AnyView {
    view! { <div class="empty">{icon(picture)} <p>{sentence}</p> {action}</div> }.into_any()
}
