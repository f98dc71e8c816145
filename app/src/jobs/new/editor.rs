//! The script, in a plain text area with a coloured copy of it behind.

use leptos::prelude::*;
use portico_batch::{
    Field, Finding,
    command_line::CommandLine,
    script::paint::{Ink, runs},
};

use super::{draft::Draft, open::Opener};
use crate::ui::{self, Tone};

pub fn painted(script: &str, problems: &[Finding], warnings: &[Finding]) -> AnyView {
    let run = |(ink, text): (Ink, &str)| {
        let name = match ink {
            Ink::Plain => "plain",
            Ink::Comment => "comment",
            Ink::Marker => "marker",
            Ink::Wrong => "wrong",
            Ink::Doubtful => "doubtful",
        };
        view! { <span data-ink=name>{text.to_owned()}</span> }
    };
    runs(script, problems, warnings).into_iter().map(run).collect_view().into_any()
}

pub fn editor(draft: Draft, opener: Opener) -> AnyView {
    let copy =
        move || draft.verdict.with(|verdict| painted(&draft.script.read(), &verdict.problems, &verdict.warnings));
    let is_command_line =
        Memo::new(move |_| draft.script.with(|text| !text.starts_with('#') && CommandLine::read(text).is_ok()));
    let offer = move || {
        let convert =
            ui::button("button", "Make it a job", "", move || opener.command_line(&draft.script.get_untracked()));
        ui::notice(Tone::Plain, "This is a command line. Portico can turn it into a script.", Some(convert))
    };
    view! {
        <div class="card">
            <header>
                <h2><label for="script">"Script"</label></h2>
                <span class="detail actions">"Edit here or in the form: they stay in step"</span>
            </header>
            <div class="editor">
                <div>
                    <pre class="text" aria-hidden="true">{copy}</pre>
                    <textarea
                        id="script"
                        class="text"
                        spellcheck="false"
                        autocapitalize="off"
                        prop:value=draft.script
                        on:input=move |event| draft.script.set(event_target_value(&event))
                    >
                        {draft.script.get_untracked()}
                    </textarea>
                </div>
            </div>
            {move || if is_command_line.get() { offer() } else { draft.findings(&[Field::Script]) }}
        </div>
    }
    .into_any()
}
