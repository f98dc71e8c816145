//! Serves endpoints with axum, for the front and the worker alike.

use axum::{
    Json, RequestPartsExt, Router,
    body::to_bytes,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    handler::Handler,
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use http::{Method, StatusCode, header::CONTENT_TYPE, request::Parts};
use serde::Serialize;

use crate::{BASE, Code, Endpoint, Problem, Raw, Route, encode};

/// Room for the largest script, however its JSON escapes it.
pub const MAX_BODY_BYTES: usize = 3 * portico_batch::script::MAX_BYTES;

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Document {
            status: u16,
            title: Option<&'static str>,
            #[serde(flatten)]
            problem: Problem,
        }
        let status = self.code.status();
        let document = Document { status: status.as_u16(), title: status.canonical_reason(), problem: self };
        (status, [(CONTENT_TYPE, "application/problem+json")], Json(document)).into_response()
    }
}

pub fn too_large() -> Problem {
    Problem::new(Code::TooLarge, "The request was cut off, or is larger than 12 MB.")
}

fn invalid(error: impl std::fmt::Display) -> Problem {
    Problem::new(Code::InvalidRequest, format!("The request cannot be read: {error}"))
}

/// A request that is wholly in the URL, so that the body is left for the handler.
pub struct InUrl<E>(pub E);

impl<E: Endpoint, S: Send + Sync> FromRequestParts<S> for InUrl<E> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let from_path = parts.extract::<RawPathParams>().await.map_err(invalid)?;
        let fields = from_path.iter().map(|(name, value)| format!("{name}={}&", encode(value)));
        let query = fields.collect::<String>() + parts.uri.query().unwrap_or_default();
        serde_urlencoded::from_str(&query).map(Self).map_err(invalid)
    }
}

struct Call<E>(E);

impl<E: Endpoint, S: Send + Sync> FromRequest<S> for Call<E> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        if E::ROUTE.method != Method::POST {
            return InUrl::from_request_parts(&mut parts, state).await.map(|InUrl(request)| Self(request));
        }
        let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| too_large())?;
        serde_json::from_slice(if body.is_empty() { b"{}" } else { &body }).map(Self).map_err(invalid)
    }
}

pub trait Routes<S>: Sized {
    fn at<H: Handler<T, S>, T: 'static>(self, route: &Route, handler: H) -> Self;

    /// Serves an endpoint whose reply is JSON. The handler's first argument is any extractor.
    fn json<E, Context, Answer>(self, handler: impl Fn(Context, E) -> Answer + Clone + Send + Sync + 'static) -> Self
    where
        S: Send + Sync + 'static,
        E: Endpoint<Reply: Serialize>,
        Context: FromRequestParts<S> + Send + 'static,
        Answer: Future<Output = Result<E::Reply, Problem>> + Send + 'static,
    {
        self.at(&E::ROUTE, move |context: Context, Call(request): Call<E>| async move {
            let reply = handler(context, request).await?;
            Ok::<_, Problem>(match E::ROUTE.status {
                StatusCode::NO_CONTENT => StatusCode::NO_CONTENT.into_response(),
                status => (status, Json(reply)).into_response(),
            })
        })
    }

    /// Serves an endpoint that makes its own response.
    fn raw<E: Endpoint<Reply = Raw>, T: 'static>(self, handler: impl Handler<T, S>) -> Self {
        self.at(&E::ROUTE, handler)
    }
}

impl<S: Clone + Send + Sync + 'static> Routes<S> for Router<S> {
    fn at<H: Handler<T, S>, T: 'static>(self, route: &Route, handler: H) -> Self {
        let method = MethodFilter::try_from(route.method.clone()).expect("endpoints use standard methods");
        self.route(&format!("{BASE}{}", route.path), on(method, handler))
    }
}

/// The fallback of an API router.
pub async fn no_such_route(method: Method, uri: http::Uri) -> Problem {
    Problem::new(Code::NotFound, format!("The API has no {method} {}.", uri.path()))
}
