//! Prometheus metrics. No label holds a user's name, or anything else that a user chose.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header::CONTENT_TYPE};
use portico_api::{Code, Problem};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    auth::{self, Browser},
    front::{Front, Shared},
    origin::Origin,
};

pub const PATH: &str = "/metrics";
const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Histogram,
    actions: Family<Labels<1>, Counter>,
    pub failed_sign_ins: Counter,
    signed_in_users: Gauge,
    active_users: Gauge,
    memory: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("portico");
        macro_rules! registered {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let seconds = Histogram::new(exponential_buckets(0.001, 2.0, 15));
        Self {
            requests: registered!("requests", "Requests, by origin and class of status", Family::default()),
            durations: registered!("request_seconds", "Time to the head of a reply at the portal's origin", seconds),
            actions: registered!("actions", "Entries of the audit trail, by action", Family::default()),
            failed_sign_ins: registered!("failed_sign_ins", "Sign-ins that named nobody", Counter::default()),
            signed_in_users: registered!("signed_in_users", "Accounts with a sign-in", Gauge::default()),
            active_users: registered!("active_users", "Accounts whose worker the front is following", Gauge::default()),
            memory: registered!("front_memory_bytes", "The front's proportional set size", Gauge::default()),
            registry,
        }
    }
}

impl Metrics {
    pub fn answered(&self, at_apps: bool, status: StatusCode, time: Duration) {
        let class = ["1xx", "2xx", "3xx", "4xx"].get(usize::from(status.as_u16() / 100) - 1).unwrap_or(&"5xx");
        self.requests.get_or_create(&[("origin", if at_apps { "apps" } else { "portal" }), ("status", class)]).inc();
        if !at_apps {
            self.durations.observe(time.as_secs_f64());
        }
    }

    pub fn audited(&self, action: &'static str) {
        self.actions.get_or_create(&[("action", action)]).inc();
    }
}

pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(PATH, get(scrape))
}

/// A scraper has no account, so this route stands outside the gate and calls it for everyone else.
async fn scrape(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    mut request: Request,
) -> Result<Response, Problem> {
    if !front.site.as_ref().is_some_and(|site| site.admits_scraper(auth::bearer(request.headers()))) {
        let caller = auth::identify(&front, &origin, &browser, &mut request).await?;
        if front.site.is_some() && !caller.person.is_admin() {
            return Err(Problem::new(Code::Forbidden, "Metrics are for the portal's administrators."));
        }
    }
    let (metrics, holdings) = (&front.metrics, front.credentials.holdings().await?);
    metrics.signed_in_users.set(holdings.iter().filter(|holding| holding.sign_ins > 0).count() as i64);
    metrics.active_users.set(front.people.all().len() as i64);
    metrics.memory.set(portico_host::blocking(|| Ok(portico_host::memory::in_use())).await? as i64);
    let mut text = String::new();
    encode(&mut text, &metrics.registry).map_err(Problem::internal)?;
    Ok(([(CONTENT_TYPE, FORMAT)], text).into_response())
}
