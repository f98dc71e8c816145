//! A folder's contents. Its order and page are in the address.

use icondata_core::Icon;
use icondata_lu as lu;
use leptos::{ev::Event, prelude::*};
use portico_api::{
    Endpoint, UserPath,
    events::Topic,
    files::{Entry, Kind, ListFiles, Listing, ReadFile, Sort},
};
use portico_batch::words::{bytes, count};

use super::{Uploads, crumbs, in_address};
use crate::{
    data::{Live, for_each_value, rows},
    links,
    ui::{self, Clock, icon},
};

#[component]
pub fn FolderPage() -> impl IntoView {
    let address = in_address();
    for_each_value(
        move || Ok(address.get()?.path),
        move |path: UserPath| {
            let folder = path.clone();
            let wanted = Memo::new(move |_| ListFiles { path: folder.clone(), ..address.get().unwrap_or_default() });
            let listing = Live::new(move || wanted.get(), &[Topic::Files]);
            view! {
            <header class="heading">{crumbs(path.clone())} <div class="actions">{upload_button(path)}</div></header>
            <section class="card" aria-label="Contents">{listing.show(move |listing| contents(listing, wanted))}</section>
        }
        .into_any()
        },
    )
}

fn upload_button(folder: UserPath) -> AnyView {
    let (uploads, clock) = (expect_context::<Uploads>(), Clock::get());
    let upload = move |event: Event| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        let files =
            input.files().into_iter().flat_map(|list| (0..list.length()).filter_map(move |index| list.get(index)));
        uploads.add(&folder, files);
        // Or choosing the same file again would not count as a change.
        input.set_value("");
    };
    view! {
        <label class="button primary">
            {icon(lu::LuUpload)} "Upload"
            <input class="unseen" type="file" multiple disabled=move || !clock.is_awake() on:change=upload />
        </label>
    }
    .into_any()
}

fn contents(listing: Memo<Listing>, wanted: Memo<ListFiles>) -> AnyView {
    let from_start = move || ListFiles { offset: 0, ..wanted.get() };
    let column = move |sort, label, class| {
        let (arrow, order) =
            if sort == Sort::Name { (lu::LuArrowUp, "ascending") } else { (lu::LuArrowDown, "descending") };
        let is_sorted = move || wanted.read().sort == sort;
        view! {
            <th class=class aria-sort=move || is_sorted().then_some(order)>
                <a href=move || links::folder(&ListFiles { sort, ..from_start() })>
                    {label} {move || is_sorted().then(|| icon(arrow))}
                </a>
            </th>
        }
    };
    let up = move || {
        let parent = links::folder(&ListFiles { path: listing.read().path.parent()?, ..from_start() });
        Some(ui::link_button("button", lu::LuCornerLeftUp, "Up", parent))
    };
    let hidden = move || {
        let hidden = !wanted.read().hidden;
        let (picture, label) = if hidden { (lu::LuEye, "Show hidden") } else { (lu::LuEyeOff, "Hide hidden") };
        ui::link_button("button", picture, label, links::folder(&ListFiles { hidden, ..from_start() }))
    };
    let entries = rows(
        move || listing.read().entries.clone(),
        |entry| &entry.path,
        move |entry| (move || row(entry.get(), from_start())).into_any(),
    );
    view! {
        <header>
            {up}
            <span class="detail">{move || count(listing.read().total as u64, "item")}</span>
            <div class="actions">{hidden}</div>
        </header>
        <table class="files" hidden=move || listing.read().total == 0>
            <thead>
                <tr>
                    {column(Sort::Name, "Name", "grow")}
                    {column(Sort::Size, "Size", "number")}
                    {column(Sort::Modified, "Modified", "wide-only")}
                    <th><span class="unseen">"Actions"</span></th>
                </tr>
            </thead>
            <tbody>{entries}</tbody>
        </table>
        {move || (listing.read().total == 0).then(|| ui::empty(lu::LuFolderOpen, "There is nothing to show in this folder.", None))}
        {move || ui::pager(wanted.read().offset, listing.read().total, |offset| links::folder(&ListFiles { offset, ..wanted.get() }))}
    }
    .into_any()
}

fn row(entry: Entry, view: ListFiles) -> AnyView {
    let (href, note) = match entry.kind {
        Kind::BrokenLink => (None, Some("broken link")),
        Kind::Special => (None, Some("not an ordinary file")),
        _ if !entry.readable => (None, Some("no permission")),
        Kind::Directory => (Some(links::folder(&ListFiles { path: entry.path.clone(), ..view })), None),
        Kind::File => (Some(links::file(&entry.path)), None),
    };
    let download = (entry.kind == Kind::File && entry.readable).then(|| {
        let (href, label) = (ReadFile { path: entry.path.clone() }.url(), format!("Download {}", entry.name));
        view! { <a class="row-action" href=href download aria-label=label title="Download">{icon(lu::LuDownload)}</a> }
    });
    view! {
        <tr>
            <th scope="row">
                <a class="name" href=href>{icon(picture(&entry))} <span>{entry.name.clone()}</span></a>
                {note.or(entry.link.then_some("link")).map(|note| view! { " " <span class="detail">{note}</span> })}
            </th>
            <td class="number muted">{(entry.kind == Kind::File).then(|| bytes(entry.size))}</td>
            <td class="wide-only muted moment">{entry.modified.map(|time| Clock::get().moment(time))}</td>
            <td class="number">{download}</td>
        </tr>
    }
    .into_any()
}

fn picture(entry: &Entry) -> Icon {
    match (entry.kind, entry.name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase().as_str()) {
        (Kind::Directory, _) => lu::LuFolder,
        (Kind::BrokenLink, _) => lu::LuUnlink,
        (Kind::Special, _) => lu::LuFileQuestion,
        (_, "ipynb") => lu::LuNotebookPen,
        (_, "csv" | "tsv" | "parquet") => lu::LuFileSpreadsheet,
        (_, "gz" | "tar" | "tgz" | "xz" | "zip" | "zst") => lu::LuFileArchive,
        (_, "gif" | "jpeg" | "jpg" | "png" | "svg" | "webp") => lu::LuFileImage,
        (_, "sbatch" | "sh" | "slurm") => lu::LuFileTerminal,
        (_, "c" | "cpp" | "cu" | "f90" | "jl" | "py" | "r" | "rs") => lu::LuFileCode,
        (_, "err" | "log" | "md" | "out" | "txt") => lu::LuFileText,
        _ => lu::LuFile,
    }
}
