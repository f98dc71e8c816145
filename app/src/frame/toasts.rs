//! Messages about something that the user did. A failure stays until it is dismissed.

use std::time::Duration;

use leptos::prelude::*;

use crate::ui::{self, Tone};

const SHOW_NEWS_FOR: Duration = Duration::from_secs(5);
const MAX_SHOWN: usize = 5;

#[derive(Clone, Copy)]
pub struct Toasts(RwSignal<Vec<(Tone, String)>>);

impl Toasts {
    pub(super) fn new() -> Self {
        Self(RwSignal::default())
    }

    pub fn fail(self, sentence: String) {
        self.add(Tone::Bad, sentence);
    }

    pub fn warn(self, sentence: String) {
        self.add(Tone::Wait, sentence);
    }

    pub fn tell(self, sentence: String) {
        self.add(Tone::Good, sentence.clone());
        set_timeout(move || self.dismiss(&sentence), SHOW_NEWS_FOR);
    }

    fn add(self, tone: Tone, sentence: String) {
        self.dismiss(&sentence);
        self.0.write().push((tone, sentence));
    }

    fn dismiss(self, sentence: &str) {
        self.0.write().retain(|(_, shown)| shown != sentence);
    }

    pub(super) fn view(self) -> AnyView {
        let toast = move |(tone, sentence): (Tone, String)| {
            let shown = sentence.clone();
            ui::notice(tone, shown, Some(ui::button("link", "Dismiss", "", move || self.dismiss(&sentence))))
        };
        let oldest = move || self.0.read().iter().take(MAX_SHOWN).cloned().collect::<Vec<_>>();
        view! { <For each=oldest key=|(_, sentence)| sentence.clone() children=toast /> }.into_any()
    }
}
