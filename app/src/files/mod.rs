//! The user's files: browsing, viewing and uploading.

mod folder;
mod uploads;
mod viewer;

use icondata_lu::LuHardDrive;
use leptos::prelude::*;
use leptos_meta::Title;
use portico_api::{Problem, UserPath, files::ListFiles};

pub use self::{folder::FolderPage, uploads::Uploads, viewer::FilePage};
use crate::{data, frame::Overview, links, ui::icon};

/// What the page's address asks for. With no path, that is the home folder.
fn in_address() -> Memo<Result<ListFiles, Problem>> {
    let query = data::query::<ListFiles>();
    let or_home = |path: UserPath| if path.is_empty() { UserPath::home() } else { path };
    Memo::new(move |_| query.get().map(|wanted| ListFiles { path: or_home(wanted.path), limit: None, ..wanted }))
}

/// A heading in which each folder on the way is a link. It stands even when the path cannot be read.
fn crumbs(path: UserPath) -> AnyView {
    let title = format!("{} · Files · {}", path.name(), crate::Visit::get().brand.name);
    let trail = Overview::get().me.show_if_known(move |me| {
        let home = me.read_untracked().home.clone();
        let is_home = |path: &UserPath| *path == home || *path == UserPath::home();
        let steps: Vec<_> =
            std::iter::successors(Some(path.clone()), |path| path.parent().filter(|_| !is_home(path))).collect();
        let step = |(depth, path): (usize, UserPath)| {
            let label = match path.parent() {
                _ if is_home(&path) => "Home".into_any(),
                None => view! { {icon(LuHardDrive)} <span class="unseen">"Root"</span> }.into_any(),
                Some(_) => path.name().into_any(),
            };
            if depth == 0 { label } else { view! { <a href=links::folder_at(path)>{label}</a> " / " }.into_any() }
        };
        steps.into_iter().enumerate().rev().map(step).collect_view().into_any()
    });
    view! { <Title text=title /> <h1>{trail}</h1> }.into_any()
}
