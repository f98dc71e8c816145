//! A site's administration: who is there, and what was done.

mod audit;
mod users;

pub use audit::AuditPage;
use leptos::prelude::*;
use leptos_router::components::Form;
pub use users::UsersPage;

/// It puts its fields into the page's address, so a search can be linked to.
fn search(page: &'static str, user: Signal<String>, more: Option<AnyView>) -> AnyView {
    view! {
        <Form method="GET" action=page noscroll=true attr:class="search" attr:role="search">
            <div class="field">
                <label for="user">"User"</label>
                <input id="user" name="user" value=user.get_untracked() prop:value=user autocomplete="off" autocapitalize="off" />
            </div>
            {more}
            <button class="button" name="offset" value="0">"Search"</button>
        </Form>
    }
    .into_any()
}
