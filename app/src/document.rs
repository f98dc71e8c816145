//! Whole HTML documents: the one around the application, and a notice that stands alone.

use leptos::{nonce::use_nonce, prelude::*};
use leptos_meta::MetaTags;

use crate::{App, Brand};

const NOTICE_STYLE: &str = concat!(include_str!("../../style/tokens.css"), include_str!("../../style/standalone.css"));

pub fn document(assets: &'static str) -> impl IntoView {
    let start = format!("import start, {{ hydrate }} from '{assets}/portico.js'; await start(); hydrate();");
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                // A translated page no longer matches what the wasm expects to find.
                <meta name="google" content="notranslate" />
                <link rel="icon" href=format!("{assets}/favicon.svg") />
                <link rel="stylesheet" href=format!("{assets}/portico.css") />
                <script type="module" nonce=use_nonce() inner_html=start></script>
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

pub struct Link {
    label: String,
    url: String,
}

impl Link {
    pub fn new(label: impl Into<String>, url: impl Into<String>) -> Self {
        Self { label: label.into(), url: url.into() }
    }
}

pub fn notice(brand: Brand, title: &str, text: &str, links: Vec<Link>) -> String {
    let page = view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>{title.to_owned()}</title>
                <link rel="icon" href="data:," />
                <style inner_html=NOTICE_STYLE></style>
            </head>
            <body>
                <main>
                    <p class="brand">{brand.view()}</p>
                    <h1>{title.to_owned()}</h1>
                    <p>{text.to_owned()}</p>
                    {links.into_iter().map(|link| view! { <a href=link.url>{link.label}</a> }).collect_view()}
                </main>
            </body>
        </html>
    };
    page.to_html()
}
