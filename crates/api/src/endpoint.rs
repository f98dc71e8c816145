//! What makes a type an operation of the API.

use http::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Problem, events::Topic};

pub const BASE: &str = "/api/v1";

/// What a caller must be trusted with. It is declared, never inferred from the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Jobs, cluster load and listings.
    Read,
    /// File contents, terminals, apps and every change.
    Full,
    /// No token will do.
    SignIn,
    /// As [`Self::Full`], and of someone in the site's `admin_group`.
    Admin,
    /// Between the front and a worker only.
    Internal,
}

impl Access {
    pub fn needs(self) -> &'static str {
        match self {
            Self::Read => "any token",
            Self::Full => "a full token",
            Self::SignIn => "a browser's sign-in",
            Self::Admin => "an administrator's full token",
            Self::Internal => "the front",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Front,
    Worker,
}

#[derive(Debug)]
pub struct Route {
    pub method: Method,
    /// Under [`BASE`]. `{id}` stands for the request's `id` field.
    pub path: &'static str,
    pub access: Access,
    pub server: Server,
    pub status: StatusCode,
    /// What a success makes out of date.
    pub changes: &'static [Topic],
    #[cfg(feature = "serve")]
    pub shapes: fn(&mut schemars::SchemaGenerator) -> crate::openapi::Shapes,
}

/// The reply of an endpoint that answers with bytes or a socket, not JSON.
#[derive(JsonSchema)]
pub enum Raw {}

// Stands for a `Timestamp` in schemas, since schemars does not know this release of jiff.
#[derive(JsonSchema)]
#[schemars(inline, extend("format" = "date-time"))]
pub(crate) struct Moment(#[allow(dead_code)] String);

/// A request. Its fields travel as a JSON body in a POST, and in the query otherwise.
pub trait Endpoint: Serialize + DeserializeOwned + Send + Sync + 'static {
    const ROUTE: Route;
    type Reply: Send + 'static;

    fn url(&self) -> String {
        url(&Self::ROUTE, serde_json::to_value(self).unwrap_or_default())
    }

    fn body(&self) -> Option<String> {
        (Self::ROUTE.method == Method::POST).then(|| serde_json::to_string(self).ok()).flatten()
    }
}

/// Reads the answer to an endpoint whose reply is JSON, or nothing.
pub fn read_reply<T: DeserializeOwned>(status: u16, body: &[u8]) -> Result<T, Problem> {
    match status {
        200..300 => serde_json::from_slice(if body.is_empty() { b"null" } else { body }).map_err(Problem::internal),
        _ => Err(Problem::from_reply(status, body)),
    }
}

/// Percent-encodes a value for a path segment or a query.
pub fn encode(value: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');
    utf8_percent_encode(value, UNSAFE).to_string()
}

fn url(route: &Route, request: Value) -> String {
    let mut url = format!("{BASE}{}", route.path);
    let mut query = Vec::new();
    for (name, value) in request.as_object().into_iter().flatten() {
        let value = match value {
            Value::Null => continue,
            Value::String(text) => encode(text),
            other => other.to_string(),
        };
        if name == "id" {
            url = url.replace("{id}", &value);
        } else if route.method != Method::POST {
            query.push(format!("{name}={value}"));
        }
    }
    if query.is_empty() { url } else { format!("{url}?{}", query.join("&")) }
}

/// Implements [`Endpoint`] for a feature's requests, and lists them in its `ROUTES`.
macro_rules! endpoints {
    ($($request:ty => $reply:ty: $method:ident $path:literal, $status:ident, $access:ident, $server:ident
        $(, changes [$($topic:ident),+])?;)+) => {
        $(impl $crate::Endpoint for $request {
            const ROUTE: $crate::Route = $crate::Route {
                method: http::Method::$method,
                path: $path,
                access: $crate::Access::$access,
                server: $crate::Server::$server,
                status: http::StatusCode::$status,
                changes: &[$($($crate::events::Topic::$topic),+)?],
                #[cfg(feature = "serve")]
                shapes: $crate::openapi::shapes::<$request, $reply>,
            };
            type Reply = $reply;
        })+

        pub(crate) const ROUTES: &[$crate::Route] = &[$(<$request as $crate::Endpoint>::ROUTE),+];
    };
}
pub(crate) use endpoints;

/// Defines an id: a string that passed `$is_valid`, whether it came from a URL, from JSON or from code.
macro_rules! checked_id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(schemars::JsonSchema)]
        #[schemars(inline)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Problem;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                if $is_valid(text.as_str()) {
                    return Ok(Self(text));
                }
                Err($crate::Problem::new($crate::Code::InvalidRequest, format!("“{text}” is not {}.", $what)))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Problem;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(&self.0)
            }
        }
    };
}
pub(crate) use checked_id;

/// The form of the ids that Portico makes itself. They are safe in a host name and as a file name.
pub(crate) fn is_short_hex(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{files::ReadFile, jobs::GetJob};

    #[test]
    fn values_stay_data_in_a_url() {
        let file = ReadFile { path: "/a b/#?%20+&.txt".parse().unwrap() };
        assert_eq!(file.url(), "/api/v1/files/content?path=/a%20b/%23%3F%2520%2B%26.txt");
        assert_eq!(GetJob { id: "100+1".parse().unwrap() }.url(), "/api/v1/jobs/100%2B1");
    }

    #[test]
    fn no_route_is_listed_twice() {
        let routes: Vec<_> = crate::routes().map(|route| (route.path, route.method.as_str())).collect();
        assert_eq!(routes.iter().collect::<std::collections::BTreeSet<_>>().len(), routes.len());
    }
}
