//! One file: its text, or the picture that it is.

use icondata_lu::{LuDownload, LuFile, LuFolder};
use leptos::prelude::*;
use portico_api::{
    Endpoint, UserPath,
    events::Topic,
    files::{Excerpt, Kind, Preview, PreviewFile, ReadFile},
};
use portico_batch::words::bytes;

use super::{crumbs, in_address};
use crate::{
    data::{Live, for_each_value},
    links,
    ui::{self, Clock, Tone, icon},
};

#[component]
pub fn FilePage() -> impl IntoView {
    let address = in_address();
    for_each_value(
        move || Ok(address.get()?.path),
        |path: UserPath| {
            let (heading, download) = (crumbs(path.clone()), ReadFile { path: path.clone() }.url());
            let preview = Live::new(move || PreviewFile { path: path.clone() }, &[Topic::Files]);
            view! {
            <header class="heading">
                {heading}
                <div class="actions"><a class="button" href=download download>{icon(LuDownload)} "Download"</a></div>
            </header>
            <section class="card" aria-label="Contents">
                {preview.show(|preview| (move || contents(preview.get())).into_any())}
            </section>
        }
        .into_any()
        },
    )
}

fn contents(Preview { entry, image, excerpt }: Preview) -> AnyView {
    let shown = match excerpt {
        _ if entry.kind == Kind::Directory => {
            let open = ui::link_button("button", LuFolder, "Open it", links::folder_at(entry.path));
            return ui::empty(LuFolder, "This is a folder.", Some(open));
        }
        _ if image => view! { <img class="picture" src=ReadFile { path: entry.path }.url() alt=entry.name /> }.into_any(),
        Some(Excerpt { text, .. }) if text.is_empty() => ui::empty(LuFile, "This file is empty.", None),
        Some(Excerpt { text, whole }) => view! {
            {(!whole).then(|| ui::notice(Tone::Plain, "This is only the start of the file. Download it for the rest.", None))}
            <pre class="text" tabindex="0"><code>{text}</code></pre>
        }
        .into_any(),
        None if entry.kind != Kind::File => ui::empty(LuFile, "This is not an ordinary file.", None),
        None if !entry.readable => ui::empty(LuFile, "You do not have permission to read this file.", None),
        None => ui::empty(LuFile, "This file is not plain text or a picture. Download it to open it.", None),
    };
    let modified = entry.modified.map(|time| (" · ", Clock::get().moment(time)));
    view! { <p class="detail">{bytes(entry.size)} {modified}</p> {shown} }.into_any()
}
