//! Headings, cards and what goes in them.

use leptos::prelude::*;
use leptos_meta::Title;
use portico_api::{
    Endpoint,
    files::{Log, ReadFile},
};

use super::icon;
use crate::Visit;

/// A page's title, with the link to the page above it. The children are the page's actions.
#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(optional)] under: Option<(&'static str, &'static str)>,
    /// Goes before a title that is only an id.
    #[prop(optional)]
    name: Option<AnyView>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let class = name.is_some().then_some("id");
    view! {
        <Title text=format!("{title} · {}", Visit::get().brand.name) />
        <header class="heading">
            <h1>{under.map(|(label, href)| view! { <a href=href>{label}</a> " / " })} {name} <span class=class>{title}</span></h1>
            {children.map(|children| view! { <div class="actions">{children()}</div> })}
        </header>
    }
    .into_any()
}

#[component]
pub fn Card(
    title: &'static str,
    #[prop(optional)] more: Option<(&'static str, &'static str)>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="card" aria-label=title>
            <header>
                <h2>{title}</h2>
                {more.map(|(label, href)| view! { <a class="more" href=href>{label}</a> })}
            </header>
            {children()}
        </section>
    }
    .into_any()
}

/// A card with one large number.
pub fn figure(label: &'static str, value: String, of: String, bar: AnyView) -> AnyView {
    view! {
        <section class="card figure" aria-label=label>
            <h2 class="detail">{label}</h2>
            <p><strong>{value}</strong> " " <span class="detail">{of}</span></p>
            {bar}
        </section>
    }
    .into_any()
}

pub fn dotted(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(" · ")
}

/// The end of a log. It stays scrolled to the end as it grows, unless the reader has scrolled back.
pub fn log(log: Memo<Log>) -> AnyView {
    let text = move || match &log.read().excerpt {
        Some(excerpt) if !excerpt.text.is_empty() => excerpt.text.clone(),
        _ => "Nothing has been written.".to_owned(),
    };
    let source = Memo::new(move |_| log.with(|log| Some((log.path.clone(), log.excerpt.as_ref()?.whole))));
    let source = move || {
        source.get().map(|(path, whole)| {
            view! {
                <p class="source detail">
                    <span class="wide-only">{(!whole).then_some("This is the end of ")}</span>
                    <a href=ReadFile { path: path.clone() }.url() download aria-label=format!("Download {}", path.name())>
                        <code>{path.name()}</code> {icon(icondata_lu::LuDownload)}
                    </a>
                </p>
            }
        })
    };
    view! { {source} <pre class="text log" role="log" tabindex="0" aria-live="off" aria-label="Log"><code>{text}</code></pre> }
        .into_any()
}
