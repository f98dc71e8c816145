//! The OpenAPI document and the reference page's digest, both made from the endpoints' tables, types and doc comments.

use std::any::TypeId;

use http::{Method, StatusCode};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    Access, BASE, FEATURES, Problem, Raw, Route,
    reference::{Member, NamedType, Operation, Reference, Shape},
};

const SCHEMAS: &str = "/components/schemas";

pub struct Shapes {
    name: String,
    request: Value,
    /// `None` for bytes or a socket.
    reply: Option<Value>,
}

pub(crate) fn shapes<Request: JsonSchema, Reply: JsonSchema + 'static>(types: &mut SchemaGenerator) -> Shapes {
    let reply = (TypeId::of::<Reply>() != TypeId::of::<Raw>()).then(|| types.subschema_for::<Reply>().into());
    Shapes { name: Request::schema_name().into(), request: Request::json_schema(types).into(), reply }
}

struct Described {
    routes: Vec<(&'static str, &'static Route, Shapes)>,
    problem: Value,
    types: Map<String, Value>,
}

fn describe() -> Described {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = SCHEMAS.into());
    let mut types = settings.into_generator();
    let all = FEATURES.into_iter().flat_map(|(feature, routes)| routes.iter().map(move |route| (feature, route)));
    let public = all.filter(|(_, route)| route.access != Access::Internal);
    let routes = public.map(|(feature, route)| (feature, route, (route.shapes)(&mut types))).collect();
    Described { routes, problem: types.subschema_for::<Problem>().into(), types: types.take_definitions(true) }
}

pub fn document() -> Value {
    let Described { routes, problem, types } = describe();
    let mut paths = json!({});
    for (feature, route, shapes) in routes {
        paths[format!("{BASE}{}", route.path)][route.method.as_str().to_lowercase()] =
            operation(feature, route, shapes);
    }
    let problem =
        json!({"description": "What went wrong", "content": {"application/problem+json": {"schema": problem}}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Portico", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": types,
            "responses": {"Problem": problem},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

fn operation(feature: &str, route: &Route, Shapes { name, request, reply }: Shapes) -> Value {
    let bytes = json!({"application/octet-stream": {}});
    let mut success = json!({"description": route.status.canonical_reason()});
    match reply {
        _ if !has_body(route) => {}
        Some(reply) => success["content"] = json!({"application/json": {"schema": reply}}),
        None => success["content"] = bytes.clone(),
    }
    let mut operation = json!({
        "operationId": name,
        "tags": [feature],
        "summary": about(&request),
        "description": format!("Needs {}.", route.access.needs()),
        "responses": {route.status.as_str(): success, "default": {"$ref": "#/components/responses/Problem"}},
    });
    if route.method == Method::POST {
        operation["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": request}}});
        return operation;
    }
    let parameter = |(name, schema, is_required)| json!({"name": name, "in": if name == "id" { "path" } else { "query" }, "required": is_required, "schema": schema});
    operation["parameters"] = properties(&request).map(parameter).collect();
    if route.method == Method::PUT {
        operation["requestBody"] = json!({"required": true, "content": bytes});
    }
    operation
}

fn has_body(route: &Route) -> bool {
    ![StatusCode::NO_CONTENT, StatusCode::SWITCHING_PROTOCOLS].contains(&route.status) && route.method != Method::PUT
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each with its schema, and whether it is required.
fn properties(object: &Value) -> impl Iterator<Item = (&str, &Value, bool)> {
    let all = object["properties"].as_object().into_iter().flatten();
    all.map(|(name, schema)| (name.as_str(), schema, items(&object["required"]).any(|required| required == name)))
}

pub fn reference() -> Reference {
    let Described { routes, types, .. } = describe();
    let bytes = || Shape { words: "bytes".to_owned(), see: None };
    let operation = |(feature, route, shapes): (&str, &Route, Shapes)| Operation {
        feature: feature.to_owned(),
        method: route.method.to_string(),
        path: route.path.to_owned(),
        about: about(&shapes.request),
        needs: route.access.needs().to_owned(),
        fields: members(&shapes.request),
        status: route.status.as_u16(),
        reply: has_body(route).then(|| shapes.reply.as_ref().map_or_else(bytes, shape)),
    };
    let named = |(name, schema)| NamedType { name, about: about(&schema), members: members(&schema) };
    Reference { operations: routes.into_iter().map(operation).collect(), types: types.into_iter().map(named).collect() }
}

/// An object's fields, an enumeration's values, or those of each alternative.
fn members(schema: &Value) -> Vec<Member> {
    let fields = properties(schema).map(|(name, field, is_required)| Member {
        name: name.to_owned(),
        shape: Some(shape(field)),
        is_optional: !is_required,
        about: about(field),
    });
    let value = |value: &Value, about| Member { name: value.to_string(), shape: None, is_optional: false, about };
    let values = items(&schema["enum"]).map(|listed| value(listed, String::new()));
    let values = values.chain(schema.get("const").map(|only| value(only, about(schema))));
    fields.chain(values).chain(items(&schema["oneOf"]).flat_map(members)).collect()
}

fn shape(schema: &Value) -> Shape {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return Shape { words: name.to_owned(), see: Some(name.to_owned()) };
    }
    // The second alternative is null.
    if let Some(first) = items(&schema["anyOf"]).next() {
        return shape(first);
    }
    let within = |words: &str, inner: &Value| {
        let inner = shape(inner);
        Shape { words: format!("{words} {}", inner.words), ..inner }
    };
    let words = match items(&schema["type"]).next().unwrap_or(&schema["type"]).as_str() {
        Some("array") if schema["items"].is_object() => return within("list of", &schema["items"]),
        Some("object") if schema["additionalProperties"].is_object() => {
            return within("map to", &schema["additionalProperties"]);
        }
        Some("string") if schema["format"] == "date-time" => "time",
        Some(plain) => plain,
        None => "any",
    };
    Shape { words: words.to_owned(), see: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_operation_is_described_and_no_internal_one() {
        let document = document();
        for route in crate::routes() {
            let operation = &document["paths"][format!("{BASE}{}", route.path)][route.method.as_str().to_lowercase()];
            let is_described = operation["summary"].as_str().is_some_and(|summary| !summary.is_empty());
            assert_eq!(is_described, route.access != Access::Internal, "{} {}", route.method, route.path);
        }
        let text = document.to_string();
        for target in text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(document.pointer(target).is_some(), "{target}");
        }
    }

    #[test]
    fn the_reference_puts_types_into_words() {
        let reference = reference();
        let words = |of: &str, field: &str| {
            let members = &reference.types.iter().find(|named| named.name == of).unwrap().members;
            members.iter().find(|member| member.name == field).unwrap().shape.clone().map(|shape| shape.words)
        };
        assert_eq!(words("JobList", "jobs").unwrap(), "list of Job");
        assert_eq!(words("Job", "started").unwrap(), "time");
        assert_eq!(words("Job", "exit").unwrap(), "Exit");
        assert_eq!(words("SessionState", "\"ready\""), None);
    }
}
