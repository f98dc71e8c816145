//! Calls an endpoint: by `fetch` in the browser, and in the same process while the server renders.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use js_sys::Uint8Array;
use portico_api::{Code, Endpoint, Problem, account::PAGE_USER_HEADER, encode, read_reply};
use send_wrapper::SendWrapper;
use serde::de::DeserializeOwned;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Headers, RequestInit, Response};

/// Set only in the browser, where a process is one page.
static PAGE_USER: OnceLock<String> = OnceLock::new();

pub fn act_only_for(user: &str) {
    if cfg!(feature = "hydrate") {
        PAGE_USER.get_or_init(|| encode(user));
    }
}

/// A header for every request.
pub fn page_user<'a>() -> Option<(&'a str, &'a str)> {
    PAGE_USER.get().map(|user| (PAGE_USER_HEADER, user.as_str()))
}

/// A status and a body.
type Exchange = Result<(u16, Vec<u8>), Problem>;

/// The server's way to GET a URL of the API. `None` means that the answer is too slow to hold up the page for.
pub type GetUrl = Arc<dyn Fn(String) -> BoxFuture<'static, Option<Exchange>> + Send + Sync>;

/// What the server lends a page while it renders.
#[derive(Clone)]
pub struct InProcess {
    pub get: GetUrl,
    /// That of the news, before anything was fetched.
    pub edition: u32,
    pub visit: crate::Visit,
}

pub(super) async fn first_answer<T: DeserializeOwned>(
    server: Option<InProcess>,
    url: String,
) -> Option<Result<T, Problem>> {
    let exchange = match server {
        Some(server) => (server.get)(url).await?,
        None => SendWrapper::new(fetch("GET", &url, None, None)).await,
    };
    Some(exchange.and_then(|(status, body)| read_reply(status, &body)))
}

pub async fn call<E: Endpoint<Reply: DeserializeOwned>>(request: E) -> Result<E::Reply, Problem> {
    call_with_header(request, None).await
}

pub async fn call_with_header<E: Endpoint<Reply: DeserializeOwned>>(
    request: E,
    header: Option<(&str, &str)>,
) -> Result<E::Reply, Problem> {
    let (status, body) = fetch(E::ROUTE.method.as_str(), &request.url(), request.body(), header).await?;
    read_reply(status, &body)
}

async fn fetch(method: &str, url: &str, body: Option<String>, header: Option<(&str, &str)>) -> Exchange {
    let exchange = async {
        let (options, headers) = (RequestInit::new(), Headers::new()?);
        options.set_method(method);
        if let Some(body) = body {
            options.set_body(&body.into());
            headers.set("content-type", "application/json")?;
        }
        header.into_iter().chain(page_user()).try_for_each(|(name, value)| headers.set(name, value))?;
        options.set_headers(&headers);
        let response = JsFuture::from(leptos::prelude::window().fetch_with_str_and_init(url, &options)).await?;
        let response: Response = response.unchecked_into();
        let bytes = JsFuture::from(response.array_buffer()?).await?;
        Ok::<_, JsValue>((response.status(), Uint8Array::new(&bytes).to_vec()))
    };
    exchange.await.map_err(|_| Problem::new(Code::Unreachable, "Portico could not be reached."))
}
