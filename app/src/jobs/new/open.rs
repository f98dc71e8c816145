//! Brings a script into the form: from a file, a command line, a template or an earlier job.

use icondata_lu::{LuCornerLeftUp, LuFile, LuFolder, LuSquareTerminal};
use leptos::{prelude::*, task::spawn_local};
use leptos_router::{NavigateOptions, hooks::use_navigate};
use portico_api::{
    Code, Endpoint, Problem, UserPath,
    files::{Entry, Kind, ListFiles, Listing},
    jobs::{GetJobScript, JobId, OpenScript, Script},
};
use portico_batch::command_line::{CommandLine, Runs};
use serde::Deserialize;

use super::draft::{Draft, Opened};
use crate::{
    data::{self, Fetched, TYPING, call},
    links,
    ui::{self, Tone, icon},
};

const MOST_LISTED: usize = 200;

#[derive(Clone, Default, PartialEq, Deserialize)]
struct Address {
    script: Option<UserPath>,
    job: Option<JobId>,
}

#[derive(Clone, Copy)]
pub struct Opener {
    draft: Draft,
    pub is_browsing: RwSignal<bool>,
    pub shows_templates: RwSignal<bool>,
    failure: RwSignal<Option<Problem>>,
    /// An interactive command line was pasted.
    wants_shell: RwSignal<bool>,
}

impl Opener {
    /// It opens what the address names, and then drops that from the address, so that a reload keeps any edits.
    pub fn new(draft: Draft) -> Self {
        let opener = Self {
            draft,
            is_browsing: RwSignal::default(),
            shows_templates: RwSignal::default(),
            failure: RwSignal::default(),
            wants_shell: RwSignal::default(),
        };
        let (address, navigate) = (data::query::<Address>(), use_navigate());
        Effect::new(move || {
            match address.get() {
                Ok(Address { script: Some(path), .. }) => opener.open(OpenScript { path }, |script| script),
                Ok(Address { job: Some(id), .. }) => opener.open(GetJobScript { id }, |script| script),
                Ok(_) => return,
                Err(problem) => opener.failure.set(Some(problem)),
            }
            navigate(links::NEW_JOB, NavigateOptions { replace: true, ..Default::default() });
        });
        opener
    }

    pub fn open<E: Endpoint<Reply = Script>>(self, request: E, adjust: impl FnOnce(Script) -> Script + 'static) {
        spawn_local(async move {
            let reply = call(request).await;
            if !self.failure.is_disposed() {
                self.take(reply.map(adjust));
            }
        });
    }

    fn take(self, opened: Result<Script, Problem>) {
        self.failure.set(opened.as_ref().err().cloned());
        self.wants_shell.set(false);
        if let Ok(script) = opened {
            self.draft.open(script);
            self.is_browsing.set(false);
            self.shows_templates.set(false);
        }
    }

    /// A relative path is taken to be in the form's folder, where the job then runs, as with sbatch.
    fn in_folder(self, path: &str) -> Result<UserPath, Problem> {
        let path = path.replacen("$HOME/", "~/", 1);
        if path.starts_with(['/', '~']) {
            path.parse()
        } else {
            Ok(self.draft.folder.read_untracked().trim().parse::<UserPath>()?.join(&path))
        }
    }

    pub fn command_line(self, text: &str) {
        let line = match CommandLine::read(text) {
            Ok(line) => line,
            Err(why) => return self.take(Err(Problem::new(Code::InvalidRequest, why))),
        };
        let Runs::Script { path, .. } = &line.runs else {
            self.take(Ok(Script { script: line.to_script(""), ..Script::default() }));
            return self.wants_shell.set(line.runs == Runs::Shell);
        };
        match self.in_folder(path) {
            Ok(path) => self.open(OpenScript { path }, move |file| Script {
                script: line.to_script(&file.script),
                workdir: UserPath::default(),
                notes: file.notes.into_iter().chain(line.caveat(&file.script)).collect(),
            }),
            Err(problem) => self.take(Err(problem)),
        }
    }

    pub fn failure(self) -> AnyView {
        (move || self.failure.read().as_ref().map(ui::failure)).into_any()
    }

    /// What came of the last opening.
    pub fn notices(self) -> AnyView {
        let draft = self.draft;
        let opened = move || {
            let Opened { earlier, notes, .. } = draft.opened.get();
            let undo = earlier.map(|kept| {
                let back = ui::button("link", "Bring it back", "", move || {
                    draft.bring_back(&kept);
                    self.wants_shell.set(false);
                });
                ui::notice(Tone::Plain, "This has taken the place of your other draft.", Some(back))
            });
            (notes.into_iter().map(|note| ui::notice(Tone::Plain, note, None)).collect_view(), undo)
        };
        let shell = || {
            let sentence = "That line asks for an interactive shell, which a batch job is not. Run it in the terminal, or add commands below to run them with its resources.";
            ui::notice(
                Tone::Wait,
                sentence,
                Some(ui::link_button("button", LuSquareTerminal, "Terminal", links::TERMINAL)),
            )
        };
        let is_in_dialog = Memo::new(move |_| self.is_browsing.get() || self.shows_templates.get());
        Effect::new(move |_| is_in_dialog.get().then(|| self.failure.set(None)));
        (move || (!is_in_dialog.get()).then(|| self.failure()), move || self.wants_shell.get().then(shell), opened)
            .into_any()
    }

    pub fn browser(self) -> AnyView {
        let (typed, line) = (
            RwSignal::new(format!("{}/", self.draft.folder.read_untracked().trim().trim_end_matches('/'))),
            RwSignal::new(String::new()),
        );
        // What follows the last slash narrows the list.
        let parts = Memo::new(move |_| {
            typed.with(|typed| {
                typed
                    .trim()
                    .rsplit_once('/')
                    .map(|(folder, name)| (format!("{folder}/"), name.to_owned()))
                    .unwrap_or((String::new(), typed.trim().to_owned()))
            })
        });
        let folder = Memo::new(move |_| self.in_folder(&parts.read().0).ok());
        let listing = Fetched::new(
            move || Some(ListFiles { path: folder.get()?, limit: Some(10 * MOST_LISTED), ..ListFiles::default() }),
            &[],
            TYPING / 4,
        );
        let open_typed = move |event: leptos::ev::SubmitEvent| {
            event.prevent_default();
            match self.in_folder(typed.get().trim()) {
                Ok(path) => self.open(OpenScript { path }, |script| script),
                Err(problem) => self.take(Err(problem)),
            }
        };
        let enter = move |path: &UserPath| typed.set(path.join("").spelling());
        let entries = move |Listing { path, entries, .. }| {
            let entry = move |Entry { name, path, kind, .. }| {
                let is_folder = kind == Kind::Directory;
                let choose = move |_| {
                    if is_folder { enter(&path) } else { self.open(OpenScript { path: path.clone() }, |script| script) }
                };
                view! { <li><button on:click=choose>{icon(if is_folder { LuFolder } else { LuFile })} {name}</button></li> }
            };
            let up = path.parent().map(|parent| view! { <li><button on:click=move |_| enter(&parent)>{icon(LuCornerLeftUp)} "Up one folder"</button></li> });
            let matching = move || {
                let start = parts.read().1.to_lowercase();
                entries
                    .iter()
                    .filter(|entry| entry.name.to_lowercase().starts_with(&start))
                    .take(MOST_LISTED)
                    .cloned()
                    .map(entry)
                    .collect_view()
            };
            view! { <ul class="choices files" aria-label="Files">{up} {matching}</ul> }.into_any()
        };
        view! {
            <form class="beside" on:submit=open_typed>
                {ui::text_field("File", typed, String::new, || false, move |text| typed.set(text))} <button class="button">"Open"</button>
            </form>
            {listing.show(entries)}
            <div class="beside">
                <div class="field">
                    <label for="command-line">"Or paste an sbatch or srun command line"</label>
                    <textarea id="command-line" class="text" rows="2" spellcheck="false" on:input=move |event| line.set(event_target_value(&event))></textarea>
                </div>
                {ui::button("button", "Use it", "", move || self.command_line(&line.get_untracked()))}
            </div>
            {self.failure()}
        }
        .into_any()
    }
}
