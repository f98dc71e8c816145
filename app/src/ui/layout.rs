//! Headings, cards and what goes in them.

use leptos::prelude::*;
use leptos_meta::Title;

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
            <h1>{under.map(|(label, href)| view! { <a href=href>{label}</a> <span class="slash">" / "</span> })} {name} <span class=class>{title}</span></h1>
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

/// Links to the views of one thing. Each has its label, its address, and whether it is the one shown.
pub fn tabs(label: &'static str, tabs: impl IntoIterator<Item = (&'static str, String, bool)>) -> AnyView {
    let tab = |(label, href, is_shown): (_, _, bool)| view! { <a href=href aria-current=is_shown.then_some("true") data-noscroll>{label}</a> };
    view! { <nav class="tabs" aria-label=label>{tabs.into_iter().map(tab).collect_view()}</nav> }.into_any()
}

/// Its content exists only while it is open.
pub fn modal(title: &'static str, is_open: RwSignal<bool>, content: impl Fn() -> AnyView + Send + 'static) -> AnyView {
    let (element, shown) = (NodeRef::<leptos::html::Dialog>::new(), Memo::new(move |_| is_open.get()));
    Effect::new(move |_| {
        element.get().map(|dialog| if shown.get() { drop(dialog.show_modal()) } else { dialog.close() })
    });
    view! {
        <dialog class="wide" node_ref=element aria-label=move || shown.get().then_some(title) on:close=move |_: web_sys::Event| _ = is_open.try_set(false)>
            <header><h2>{title}</h2> {super::button("link", "Close", "", move || is_open.set(false))}</header>
            {move || shown.get().then(|| untrack(&content))}
        </dialog>
    }
    .into_any()
}
