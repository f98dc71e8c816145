//! What a page knows from its first byte: whose portal this is, and who is looking.

use icondata_lu::LuLandmark;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{InProcess, ui};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    pub brand: Brand,
    /// `None` in a personal portal.
    pub user: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Brand {
    pub name: String,
    /// Its address.
    pub logo: Option<String>,
}

impl Visit {
    pub(super) fn start() -> Self {
        SharedValue::new(|| use_context::<InProcess>().map(|server| server.visit).unwrap_or_default()).into_inner()
    }

    pub fn get() -> Self {
        expect_context()
    }
}

impl Default for Brand {
    fn default() -> Self {
        Self { name: "Portico".to_owned(), logo: None }
    }
}

impl Brand {
    pub fn view(self) -> AnyView {
        let picture = self
            .logo
            .map_or_else(|| ui::icon(LuLandmark).into_any(), |logo| view! { <img src=logo alt="" /> }.into_any());
        view! { {picture} <span>{self.name}</span> }.into_any()
    }
}
