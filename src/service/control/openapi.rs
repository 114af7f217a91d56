//! The OpenAPI document. A route's parameters, body and answer are read from its handler's signature,
//! so a handler that takes or gives an undescribed type does not compile.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Query, rejection::QueryRejection},
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use http::Method;
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Api, Body, Lines, Object, Problem, Streamed,
    auth::{Bearer, Caller, Scope},
};
use crate::{model::schema::forbid_null_where_optional, service::daemon::Daemon};

pub const JSON: &str = "application/json";
pub const JSON_LINES: &str = "application/x-ndjson";
const SCHEMAS: &str = "/components/schemas";

pub struct Route {
    method: Method,
    pub path: &'static str,
    pub handler: MethodRouter<Arc<Daemon>>,
    id: &'static str,
    summary: &'static str,
    note: Option<&'static str>,
    describe: fn(&mut Operation),
}

impl Route {
    pub fn new<H, T: 'static, Arguments>(
        method: Method,
        path: &'static str,
        handler: H,
        id: &'static str,
        summary: &'static str,
    ) -> Self
    where
        H: Handler<T, Arc<Daemon>> + Signature<Arguments>,
    {
        let filter = MethodFilter::try_from(method.clone()).expect("a route has a standard method");
        Self { method, path, handler: on(filter, handler), id, summary, note: None, describe: H::describe }
    }

    /// What a caller should know beyond the summary.
    pub fn note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }
}

/// The description of one route, and the schemas of all routes so far.
pub struct Operation {
    json: Value,
    parameters: Vec<Value>,
    needs_token: bool,
    /// There are two, since a field with a default is optional in a request and certain in an answer.
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Operation {
    pub fn answer<T: JsonSchema>(&mut self, status: &str, description: &str, media_type: &str) {
        let schema = self.answers.subschema_for::<T>();
        self.json["responses"][status] =
            json!({"description": description, "content": {media_type: {"schema": schema}}});
    }

    fn of(&mut self, route: &Route) -> Value {
        self.json = json!({"operationId": route.id, "summary": route.summary});
        if let Some(note) = route.note {
            self.json["description"] = note.into();
        }
        let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path =
            |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        (self.parameters, self.needs_token) = (names.map(in_path).collect(), false);
        (route.describe)(self);
        if !self.parameters.is_empty() {
            self.json["parameters"] = json!(self.parameters);
        }
        if !self.needs_token {
            self.json["security"] = json!([]);
        }
        self.json["responses"]["default"] = json!({"$ref": "#/components/responses/Problem"});
        self.json.take()
    }
}

pub fn document(routes: &[Route]) -> Object {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = SCHEMAS.into());
    let settings = settings
        .with_transform(RecursiveTransform(describe_default))
        .with_transform(RecursiveTransform(drop_unsigned_format));
    let answers =
        settings.clone().for_serialize().with_transform(RecursiveTransform(forbid_null_where_optional));
    let mut operation = Operation {
        json: Value::Null,
        parameters: Vec::new(),
        needs_token: false,
        requests: settings.for_deserialize().into_generator(),
        answers: answers.into_generator(),
    };
    let mut described: Vec<_> = routes.iter().map(|route| operation.of(route)).collect();
    let problem = json!({
        "description": "400 bad input, 401 unknown token, 403 not allowed, 404 not found, 409 wrong state, \
                        5xx the browser, ledger or gate failed.",
        "content": {JSON: {"schema": operation.answers.subschema_for::<Problem>()}},
    });

    // A type that differs between the two directions gets a second name, and so does any that holds it.
    let mut schemas = operation.answers.take_definitions(true);
    let mut requests = operation.requests.take_definitions(true);
    while let Some(name) =
        requests.keys().find(|&name| schemas.get(name).is_some_and(|it| *it != requests[name])).cloned()
    {
        let bodies = described.iter_mut().filter_map(|operation| operation.get_mut("requestBody"));
        bodies.chain(requests.values_mut()).for_each(|schema| refer_to_input(schema, &name));
        let schema = requests.shift_remove(&name).unwrap_or_default();
        requests.insert(name + "Input", schema);
    }
    schemas.extend(requests);
    schemas.sort_keys();

    let mut paths = json!({});
    for (route, operation) in routes.iter().zip(described) {
        paths[route.path][route.method.as_str().to_lowercase()] = operation;
    }
    let info = json!({
        "title": "writegate control API",
        "version": "1",
        "description": "Loopback only. A Host that is not loopback, or an Origin other than the API's own, \
                        gets 403. An empty body stands for {}.",
    });
    let bearer = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "The token of an approver, an agent or one session.",
    });
    let components =
        json!({"securitySchemes": {"bearer": bearer}, "responses": {"Problem": problem}, "schemas": schemas});
    Object::from_iter([
        ("openapi".into(), json!("3.1.0")),
        ("info".into(), info),
        ("security".into(), json!([{"bearer": []}])),
        ("paths".into(), paths),
        ("components".into(), components),
    ])
}

/// Generators take a property with a `default` for a required one, so the description says it instead.
/// An empty default goes without saying.
fn describe_default(schema: &mut Schema) {
    let Some(default) = schema.remove("default") else { return };
    if default.as_str().is_some_and(|text| !text.is_empty()) || default.as_u64() > Some(0) || default == true
    {
        let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{before} Default: `{default}`.");
        schema.insert("description".into(), description.trim_start().into());
    }
}

/// OpenAPI has no such formats, and `minimum` says the same.
fn drop_unsigned_format(schema: &mut Schema) {
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        schema.remove("format");
    }
}

fn refer_to_input(schema: &mut Value, name: &str) {
    match schema {
        Value::String(to) if *to == format!("#{SCHEMAS}/{name}") => to.push_str("Input"),
        Value::Array(items) => items.iter_mut().for_each(|item| refer_to_input(item, name)),
        Value::Object(members) => members.values_mut().for_each(|member| refer_to_input(member, name)),
        _ => {}
    }
}

/// Something that a handler takes or gives.
pub trait Described {
    fn describe(operation: &mut Operation);
}

/// A handler whose arguments and answer are all [`Described`].
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident),*)),+) => {$(
        impl<F, R, $($argument: Described),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                <R::Output as Described>::describe(operation);
            }
        }
    )+};
}

signatures!((), (A), (A, B), (A, B, C), (A, B, C, D), (A, B, C, D, E));

impl Described for Api {
    fn describe(_: &mut Operation) {}
}

/// The route's path has its name.
impl Described for Path<String> {
    fn describe(_: &mut Operation) {}
}

impl Described for Bearer {
    fn describe(operation: &mut Operation) {
        operation.needs_token = true;
    }
}

impl Described for Caller {
    fn describe(operation: &mut Operation) {
        Bearer::describe(operation);
    }
}

impl Described for Scope {
    fn describe(operation: &mut Operation) {
        Bearer::describe(operation);
    }
}

impl<T: JsonSchema> Described for Result<Query<T>, QueryRejection> {
    fn describe(operation: &mut Operation) {
        let mut query = T::json_schema(&mut operation.requests);
        forbid_null_where_optional(&mut query);
        let query = query.to_value();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let mut schema = schema.as_object().cloned().unwrap_or_default();
            operation.parameters.push(json!({
                "name": name,
                "in": "query",
                "required": query["required"].as_array().is_some_and(|all| all.contains(&json!(name))),
                "description": schema.shift_remove("description").unwrap_or_else(|| "".into()),
                "schema": schema,
            }));
        }
    }
}

impl<T: JsonSchema + DeserializeOwned> Described for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.json["requestBody"] = json!({
            "required": Self::parse(b"").is_err(),
            "content": {JSON: {"schema": operation.requests.subschema_for::<T>()}},
        });
    }
}

/// Any route may answer with a problem, so the document says that of each.
impl<T: Described> Described for Result<T, Problem> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.answer::<T>("200", "Done", JSON);
    }
}

impl<T: JsonSchema> Described for Streamed<T> {
    fn describe(operation: &mut Operation) {
        Json::<T>::describe(operation);
    }
}

impl<T: JsonSchema> Described for Lines<T> {
    fn describe(operation: &mut Operation) {
        let description = "A stream of JSON values, one on each line. The schema is that of one line. Blank lines are to be skipped.";
        operation.answer::<T>("200", description, JSON_LINES);
    }
}
