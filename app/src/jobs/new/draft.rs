//! A job that is being written. The script is the whole of it, apart from its folder.

use leptos::prelude::*;
use portico_api::jobs::Script;
use portico_batch::{Field, Finding, Fix, Options, Verdict, script};
use serde::{Deserialize, Serialize};

use crate::{
    Visit,
    ui::{self, Tone},
};

const FIRST_SCRIPT: &str =
    "#!/bin/bash -l\n#SBATCH --job-name=my-job\n#SBATCH --time=01:00:00\n\necho \"Hello from $(hostname)\"\n";

#[derive(Clone, Copy)]
pub struct Draft {
    pub script: RwSignal<String>,
    pub folder: RwSignal<String>,
    /// Those of the lines that can be read, so that the form does not empty while one is half typed.
    pub options: Memo<Options>,
    pub is_readable: Memo<bool>,
    /// Empty until the user's limits are known.
    pub of_limits: RwSignal<Verdict>,
    /// What the worker said of its folders and modules, and the script that it said that of.
    pub of_surroundings: RwSignal<(Verdict, String)>,
    pub verdict: Memo<Verdict>,
    /// The labels of the fields whose text cannot be read, and so is not in the script.
    pub unreadable: RwSignal<Vec<&'static str>>,
    pub opened: RwSignal<Opened>,
    /// The same job sent again, after a reload too, has the same key and is not queued twice.
    pub key: StoredValue<String>,
}

/// The script that was last opened, as it came.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    pub script: String,
    pub notes: Vec<String>,
    /// The user's own work, whose place it took.
    pub earlier: Option<Kept>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    script: String,
    folder: String,
    key: String,
}

fn new_key() -> String {
    format!("{}-{}", js_sys::Date::now() as u64, (js_sys::Math::random() * 1e15) as u64)
}

fn storage() -> Option<web_sys::Storage> {
    window().session_storage().ok()?
}

/// Several people may sign in, one after another, in the same tab.
pub fn storage_key() -> String {
    format!("new-job{}", Visit::get().user.unwrap_or_default())
}

impl Draft {
    pub fn of(text: String) -> Self {
        let (script, of_limits, of_surroundings) =
            (RwSignal::new(text), RwSignal::<Verdict>::default(), RwSignal::<(Verdict, String)>::default());
        let verdict = Memo::new(move |_| {
            let (mut verdict, (mut more, of_script)) = (of_limits.get(), of_surroundings.get());
            // A fix edits the very bytes that it was made for.
            more.warnings.iter_mut().filter(|_| *script.read() != of_script).for_each(|warning| warning.fix = None);
            verdict.add(more);
            verdict
        });
        Self {
            folder: RwSignal::new("~".to_owned()),
            options: Memo::new(move |_| script::readable_options(&script.read())),
            is_readable: Memo::new(move |_| script::options(&script.read()).is_ok()),
            unreadable: RwSignal::default(),
            opened: RwSignal::default(),
            key: StoredValue::default(),
            script,
            of_limits,
            of_surroundings,
            verdict,
        }
    }

    /// It is kept with the tab, so it survives a reload or a look at another page.
    pub fn resume() -> Self {
        let (draft, name) = (Self::of(FIRST_SCRIPT.to_owned()), storage_key());
        Effect::new(move |before: Option<(String, String)>| {
            let stored = || serde_json::from_str::<(Kept, Opened)>(&storage()?.get_item(&name).ok()??).ok();
            let restored = before.is_none().then(stored).flatten().map(|(kept, opened)| draft.restore(&kept, opened));
            let now = (draft.script.get(), draft.folder.get());
            if restored.is_none() && before.as_ref() != Some(&now) {
                draft.key.set_value(new_key());
            }
            let all = serde_json::to_string(&(draft.kept(), draft.opened.get())).unwrap_or_default();
            storage().map(|storage| storage.set_item(&name, &all));
            now
        });
        draft
    }

    fn kept(self) -> Kept {
        Kept { script: self.script.get_untracked(), folder: self.folder.get_untracked(), key: self.key.get_value() }
    }

    /// Work that was done since changes places with it.
    pub fn bring_back(self, earlier: &Kept) {
        let since = Some(self.kept()).filter(|kept| kept.script != self.opened.read_untracked().script);
        self.restore(earlier, Opened { earlier: since, ..Opened::default() });
    }

    fn restore(self, kept: &Kept, opened: Opened) {
        self.opened.set(opened);
        self.script.set(kept.script.clone());
        self.folder.set(kept.folder.clone());
        self.key.set_value(kept.key.clone());
    }

    pub fn discard(name: &str) {
        storage().map(|storage| storage.remove_item(name));
    }

    pub fn open(self, Script { script, workdir, notes }: Script) {
        let last = self.opened.get_untracked();
        let own_work =
            Some(self.kept()).filter(|kept| ![FIRST_SCRIPT, &script, &last.script].contains(&kept.script.as_str()));
        self.opened.set(Opened { script: script.clone(), notes, earlier: own_work.or(last.earlier) });
        self.script.set(script);
        if !workdir.is_empty() {
            self.folder.set(workdir.spelling());
        }
    }

    pub fn edit(self, change: impl FnOnce(&str) -> String) {
        self.script.update(|script| *script = change(script));
    }

    pub fn is_refused(self, field: Option<Field>) -> bool {
        self.verdict.read().problems.iter().any(|problem| Some(problem.field) == field)
    }

    /// What is wrong or doubtful about these parts of the job, each with its fix.
    pub fn findings(self, fields: &'static [Field]) -> AnyView {
        self.findings_with(|field| fields.contains(&field), |_| true)
    }

    pub fn findings_with(
        self,
        is_about: impl Fn(Field) -> bool + Send + Sync + 'static,
        is_offered: fn(&Fix) -> bool,
    ) -> AnyView {
        let own = Memo::new(move |_| {
            let Verdict { problems, warnings, .. } = self.verdict.get();
            let doubts =
                warnings.into_iter().map(|warning| (if warning.is_note { Tone::Plain } else { Tone::Wait }, warning));
            let all = problems.into_iter().map(|problem| (Tone::Bad, problem)).chain(doubts);
            all.filter(|(_, finding)| is_about(finding.field)).collect::<Vec<_>>()
        });
        let notice = move |(tone, Finding { message, fix, .. })| {
            let fix = fix.filter(|fix| is_offered(fix)).map(|fix| {
                let label = fix.label.clone();
                view! { <button type="button" class="button" on:click=move |_| self.edit(|script| fix.apply(script))>{label}</button> }.into_any()
            });
            ui::notice(tone, message, fix)
        };
        (move || own.get().into_iter().map(notice).collect_view()).into_any()
    }
}
