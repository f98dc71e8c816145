//! The one dialog, which asks before anything is lost.

use futures_channel::oneshot;
use leptos::{ev::MouseEvent, html, prelude::*, task::spawn_local};
use portico_api::Endpoint;
use serde::de::DeserializeOwned;

use super::Toasts;
use crate::data::call;

#[derive(Clone, Default)]
pub struct Question {
    /// It names the target.
    pub title: String,
    pub consequence: String,
    pub yes: &'static str,
    pub no: &'static str,
}

#[derive(Clone, Copy)]
pub struct Dialog {
    element: NodeRef<html::Dialog>,
    question: RwSignal<Question>,
    answer: StoredValue<Option<oneshot::Sender<bool>>>,
}

impl Dialog {
    pub(super) fn new() -> Self {
        Self { element: NodeRef::new(), question: RwSignal::default(), answer: StoredValue::new(None) }
    }

    /// A question that is still open counts as answered with no.
    pub async fn ask(self, question: Question) -> bool {
        let (answer, answered) = oneshot::channel();
        self.question.set(question);
        self.answer.set_value(Some(answer));
        self.element.get_untracked().map(|element| element.show_modal());
        answered.await.unwrap_or(false)
    }

    /// What a button does that ends something: it asks, makes the request, and reports a failure.
    pub fn before<E>(question: Question, request: E) -> impl Fn() + Send + 'static
    where
        E: Endpoint<Reply: DeserializeOwned> + Clone,
    {
        let (dialog, toasts) = (expect_context::<Self>(), expect_context::<Toasts>());
        move || {
            let (question, request) = (question.clone(), request.clone());
            spawn_local(async move {
                if dialog.ask(question).await
                    && let Err(problem) = call(request).await
                {
                    toasts.fail(problem.detail);
                }
            });
        }
    }

    fn answer(self, yes: bool) {
        self.answer.write_value().take().map(|answer| answer.send(yes));
        if let Some(element) = self.element.get_untracked() {
            element.close();
        }
    }

    pub(super) fn view(self) -> AnyView {
        let question = self.question;
        // The second half of a double click was not meant for a question that has only just appeared.
        let agree = move |click: MouseEvent| {
            if click.detail() <= 1 {
                self.answer(true);
            }
        };
        view! {
            <dialog node_ref=self.element aria-labelledby="question" on:cancel=move |_: web_sys::Event| self.answer(false)>
                <h2 id="question">{move || question.read().title.clone()}</h2>
                <p>{move || question.read().consequence.clone()}</p>
                <div class="actions">
                    <button class="button" on:click=move |_| self.answer(false)>{move || question.read().no}</button>
                    <button class="button danger" on:click=agree>
                        {move || question.read().yes}
                    </button>
                </div>
            </dialog>
        }
        .into_any()
    }
}
