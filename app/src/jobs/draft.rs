//! A job that is being written. The script is the whole of it, apart from its folder.

use leptos::prelude::*;
use portico_batch::{Options, Verdict, form::Typed, script};

use crate::Visit;

const FIRST_SCRIPT: &str =
    "#!/bin/bash -l\n#SBATCH --job-name=my-job\n#SBATCH --time=01:00:00\n\necho \"Hello from $(hostname)\"\n";

#[derive(Clone, Copy)]
pub struct Draft {
    pub script: RwSignal<String>,
    pub folder: RwSignal<String>,
    /// Those of the last script that could be read, so that the form does not empty while a line is half typed.
    pub options: Memo<Options>,
    /// Empty until the user's limits are known.
    pub verdict: RwSignal<Verdict>,
    /// The fields whose text cannot be read, and so is not in the script.
    pub unreadable: RwSignal<Vec<Typed>>,
    pub storage_key: StoredValue<String>,
}

fn storage() -> Option<web_sys::Storage> {
    window().session_storage().ok()?
}

/// Several people may sign in, one after another, in the same tab.
fn storage_key() -> String {
    format!("new-job{}", Visit::get().user.unwrap_or_default())
}

impl Draft {
    /// It is kept with the tab, so it survives a reload or a look at another page.
    pub fn resume() -> Self {
        let (script, folder) = (RwSignal::new(FIRST_SCRIPT.to_owned()), RwSignal::new("~".to_owned()));
        let key = StoredValue::new(storage_key());
        Effect::new(move |before: Option<Option<()>>| {
            let storage = storage()?;
            let kept = || serde_json::from_str::<(String, String)>(&storage.get_item(&key.read_value()).ok()??).ok();
            if let Some(kept) = before.is_none().then(kept).flatten() {
                script.set(kept.0);
                folder.set(kept.1);
            }
            storage.set_item(&key.read_value(), &serde_json::to_string(&(script.get(), folder.get())).ok()?).ok()
        });
        let options = Memo::new(move |before: Option<&Options>| {
            script::options(&script.read()).ok().or(before.cloned()).unwrap_or_default()
        });
        Self {
            storage_key: key,
            script,
            folder,
            options,
            verdict: RwSignal::default(),
            unreadable: RwSignal::default(),
        }
    }

    pub fn discard(key: &str) {
        storage().map(|storage| storage.remove_item(key));
    }

    pub fn edit(self, change: impl FnOnce(&str) -> String) {
        self.script.update(|script| *script = change(script));
    }
}
