//! Uploads, one after another. They belong to the frame, so they go on while the user moves between pages.

use std::collections::VecDeque;

use futures_channel::mpsc;
use futures_util::StreamExt;
use leptos::{ev, prelude::*, task::spawn_local};
use portico_api::{
    Code, Endpoint, Problem, UserPath,
    files::{FindFile, Kind, WriteFile},
};
use portico_batch::words::{bytes, count};
use send_wrapper::SendWrapper;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{File, ProgressEvent, XmlHttpRequest};

use crate::{
    data::call,
    frame::{Dialog, Question, Toasts},
    ui,
};

#[derive(Clone, Copy)]
pub struct Uploads {
    /// The first is under way.
    queue: RwSignal<VecDeque<(UserPath, SendWrapper<File>)>>,
    sent_bytes: RwSignal<u64>,
    request: StoredValue<Option<SendWrapper<XmlHttpRequest>>>,
    dialog: Dialog,
    toasts: Toasts,
}

impl Uploads {
    pub fn new(dialog: Dialog, toasts: Toasts) -> Self {
        let (queue, sent_bytes) = (RwSignal::<VecDeque<_>>::default(), RwSignal::new(0));
        Effect::new(move |_| {
            window_event_listener(ev::beforeunload, move |leaving| {
                if !queue.read_untracked().is_empty() {
                    leaving.prevent_default();
                }
            })
        });
        Self { queue, sent_bytes, request: StoredValue::new(None), dialog, toasts }
    }

    pub fn add(self, folder: &UserPath, files: impl Iterator<Item = File>) {
        let was_idle = self.queue.read_untracked().is_empty();
        self.queue.write().extend(files.map(|file| (folder.join(&file.name()), SendWrapper::new(file))));
        if was_idle {
            spawn_local(self.work_through_queue());
        }
    }

    async fn work_through_queue(self) {
        let mut saved = Vec::new();
        while let Some((path, file)) = self.queue.with_untracked(|queue| queue.front().cloned()) {
            self.sent_bytes.set(0);
            match self.upload(&path, &file).await {
                Ok(is_saved) => saved.extend(is_saved.then(|| path.name())),
                Err(problem) => self.toasts.fail(format!("{} was not uploaded. {problem}", path.name())),
            }
            self.queue.write().pop_front();
        }
        match &saved[..] {
            [] => {}
            [name] => self.toasts.tell(format!("Uploaded {name}.")),
            all => self.toasts.tell(format!("Uploaded {}.", count(all.len() as u64, "file"))),
        }
    }

    /// False if the user thought better of it.
    async fn upload(self, path: &UserPath, file: &File) -> Result<bool, Problem> {
        let existing = call(FindFile { path: path.clone() }).await?.entry;
        if let Some(existing) = &existing {
            if existing.kind != Kind::File {
                return Err(Problem::new(Code::Conflict, "Something that is not a file has its name."));
            }
            let (old, new) = (bytes(existing.size), bytes(file.size() as u64));
            let consequence =
                format!("The folder has a file of that name ({old}). Yours ({new}) would take its place.");
            let question =
                Question { title: format!("Replace {}?", path.name()), consequence, yes: "Replace", no: "Skip" };
            if !self.dialog.ask(question).await {
                return Ok(false);
            }
        }
        let broken = || Problem::new(Code::Unreachable, "The connection broke, or the file could not be read.");
        match self.send(path, file, existing.is_some()).await.map_err(|_| broken())? {
            None => Ok(false),
            Some((0, _)) => Err(broken()),
            Some((200..300, _)) => Ok(true),
            Some((status, body)) => Err(Problem::from_reply(status, body.as_bytes())),
        }
    }

    /// Gives the status and the body, unless it was cancelled. `fetch` cannot report an upload's progress.
    async fn send(self, path: &UserPath, file: &File, replaces: bool) -> Result<Option<(u16, String)>, JsValue> {
        let (request, (sender, mut events)) = (XmlHttpRequest::new()?, mpsc::unbounded());
        let listener = Closure::<dyn Fn(ProgressEvent)>::new(move |event| drop(sender.unbounded_send(event)));
        request.open("PUT", &WriteFile { path: path.clone() }.url())?;
        for (name, value) in replaces.then_some(("if-match", "*")).into_iter().chain(crate::data::page_user()) {
            request.set_request_header(name, value)?;
        }
        request.upload()?.set_onprogress(Some(listener.as_ref().unchecked_ref()));
        request.set_onloadend(Some(listener.as_ref().unchecked_ref()));
        request.send_with_opt_blob(Some(file))?;
        self.request.set_value(Some(SendWrapper::new(request.clone())));
        while let Some(progress) = events.next().await.filter(|event| event.type_() == "progress") {
            self.sent_bytes.set(progress.loaded() as u64);
        }
        request.upload()?.set_onprogress(None);
        let answer = (request.status()?, request.response_text()?.unwrap_or_default());
        Ok(self.request.write_value().take().map(|_| answer))
    }

    fn cancel(self) {
        self.queue.write().truncate(1);
        self.request.write_value().take().map(|request| request.abort());
    }

    pub fn view(self) -> AnyView {
        let current = Memo::new(move |_| {
            let queue = self.queue.read();
            queue.front().map(|(path, file)| (path.name(), file.size() as u64, queue.len() - 1))
        });
        let card = move |(name, size, waiting): (String, u64, usize)| {
            let more = (waiting > 0).then(|| format!("{waiting} more to come"));
            let sent = move || {
                ui::dotted(
                    [format!("{} of {}", bytes(self.sent_bytes.get()), bytes(size))].into_iter().chain(more.clone()),
                )
            };
            view! {
                <div class="card">
                    <header>
                        <span>{format!("Uploading {name}")}</span>
                        <div class="actions">{ui::button("link", if waiting > 0 { "Cancel all" } else { "Cancel" }, "", move || self.cancel())}</div>
                    </header>
                    <div class="meter" aria-live="off">
                        <span class="detail">{sent}</span> {move || ui::bar(self.sent_bytes.get(), size)}
                    </div>
                </div>
            }
        };
        (move || current.get().map(card)).into_any()
    }
}
