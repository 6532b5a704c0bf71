//! Builds the router and the OpenAPI document together, so that neither can leave the other behind.

use std::any::type_name_of_val;

use axum::extract::FromRequest;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on, post};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepgate_core::RunSummary;
use stepgate_core::journal::EventView;

use crate::Role;
use crate::body::{JsonBody, Params, PathParams};
use crate::problem::{Problem, Result};
use crate::scoped::ScopedStore;
use crate::settings::Shared;
use crate::webhook::{self, Notice};

/// No parameters.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// A path with no parameters of ours. A router that it is nested in may have its own.
#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Root {}

/// What a handler takes beside its path. This also settles its method.
pub(super) trait Input: FromRequest<Shared, Rejection = Problem> + Send + 'static {
    const METHOD: (&str, MethodFilter);

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator);
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Params<T> {
    const METHOD: (&str, MethodFilter) = ("get", MethodFilter::GET);

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        add_parameters::<T>(operation, "query", schemas);
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for JsonBody<T> {
    const METHOD: (&str, MethodFilter) = ("post", MethodFilter::POST);

    fn describe(operation: &mut Value, schemas: &mut SchemaGenerator) {
        let required = T::json_schema(schemas).get("required").is_some();
        operation["requestBody"] = json!({"required": required, "content": content::<T>(schemas)});
    }
}

/// What a handler answers with.
pub(super) trait Output: IntoResponse + 'static {
    fn responses(schemas: &mut SchemaGenerator) -> Value;
}

impl<T: Serialize + JsonSchema + 'static> Output for Json<T> {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        json!({"200": {"description": "Done", "content": content::<T>(schemas)}})
    }
}

pub(super) struct Created(pub(super) RunSummary);

impl IntoResponse for Created {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl Output for Created {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        json!({"201": {"description": "Queued", "content": content::<RunSummary>(schemas)}})
    }
}

pub(super) struct Events(pub(super) Response);

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for Events {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        let data = json!({"type": "string", "contentSchema": schemas.subschema_for::<EventView>()});
        json!({
            "200": {
                "description": "Server-sent events, each with one event as its data. After any end, \
                                ask again with the last id as `Last-Event-ID`.",
                "content": {"text/event-stream": {"schema": data}},
            },
            "204": {"description": "The run has ended, and there is nothing more"},
        })
    }
}

pub(super) struct Table {
    router: Router<Shared>,
    schemas: SchemaGenerator,
    paths: Value,
    webhooks: Value,
}

impl Table {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            schemas: settings.into_generator(),
            paths: json!({}),
            webhooks: json!({}),
        }
    }

    /// Adds a route, whose operation is named after its handler. `role` is only documentation: [`ScopedStore`]
    /// enforces it.
    pub(super) fn route<P, I, O, F, Fut>(
        mut self,
        path: &str,
        role: Role,
        handler: F,
        summary: &str,
    ) -> Self
    where
        P: DeserializeOwned + JsonSchema + Send + 'static,
        I: Input,
        O: Output,
        F: Fn(ScopedStore, P, I) -> Fut + Copy + Send + Sync + 'static,
        Fut: Future<Output = Result<O>> + Send + 'static,
    {
        let name = type_name_of_val(&handler)
            .rsplit("::")
            .next()
            .unwrap_or(path);
        let mut operation = self.operation::<P, I, O>(name, summary);
        operation["security"] = json!([{"token": [role]}]);
        let (method, filter) = I::METHOD;
        self.paths[path][method] = operation;
        let handler = move |scoped: ScopedStore, PathParams(place): PathParams<P>, input: I| {
            handler(scoped, place, input)
        };
        self.router = self.router.route(path, on(filter, handler));
        self
    }

    /// The signed decisions that come in, and the notices that go out.
    pub(super) fn webhooks(mut self) -> Self {
        const PATH: &str = "/webhooks/{operator}";
        let mut operation = self
            .operation::<webhook::AtSigner, JsonBody<webhook::Message>, Json<RunSummary>>(
                "receive_webhook",
                "Decide by a message that is signed as Standard Webhooks are",
            );
        operation["security"] = json!([{"signature": []}]);
        add_parameters::<webhook::Stamp>(&mut operation, "header", &mut self.schemas);
        self.paths[PATH]["post"] = operation;
        self.router = self.router.route(PATH, post(webhook::receive));
        self.webhooks["notice"]["post"] = json!({
            "summary": "A run waits, has paused or has ended, or an approval was decided",
            "requestBody": {"required": true, "content": content::<Notice>(&mut self.schemas)},
            "responses": {"2XX": {"description": "Accepted. After anything else it is sent again"}},
        });
        self
    }

    fn operation<P: JsonSchema, I: Input, O: Output>(
        &mut self,
        name: &str,
        summary: &str,
    ) -> Value {
        let schemas = &mut self.schemas;
        let mut operation = json!({
            "operationId": name,
            "summary": summary,
            "parameters": [],
            "responses": O::responses(schemas),
        });
        operation["responses"]["default"] = json!({
            "description": "Not done. A decision gets 404 if there is no such approval, 409 if it is \
                            already decided, 410 if it has expired, and 412 if it has changed.",
            "content": content::<Problem>(schemas),
        });
        add_parameters::<P>(&mut operation, "path", schemas);
        I::describe(&mut operation, schemas);
        operation
    }

    pub(super) fn document(&self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Stepgate", "version": env!("CARGO_PKG_VERSION")},
            // Relative to the document, which is right wherever the server is mounted.
            "servers": [{"url": "."}],
            "paths": self.paths,
            "webhooks": self.webhooks,
            "components": {
                "schemas": self.schemas.definitions(),
                "securitySchemes": {
                    "token": {"type": "http", "scheme": "bearer"},
                    "signature": {"type": "apiKey", "in": "header", "name": "webhook-signature"},
                },
            },
        })
    }

    pub(super) fn into_router(self) -> Router<Shared> {
        self.router
    }
}

fn content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({"application/json": {"schema": schemas.subschema_for::<T>()}})
}

/// Each field of `T` is one parameter.
pub(super) fn add_parameters<T: JsonSchema>(
    operation: &mut Value,
    place: &str,
    schemas: &mut SchemaGenerator,
) {
    let whole = T::json_schema(schemas).to_value();
    let required = whole["required"].as_array();
    let is_required = |name: &str| required.is_some_and(|all| all.contains(&name.into()));
    let fields = whole["properties"].as_object().into_iter().flatten();
    let parameters = fields.map(|(name, schema)| {
        json!({"name": name, "in": place, "required": is_required(name), "schema": schema})
    });
    if let Some(all) = operation["parameters"].as_array_mut() {
        all.extend(parameters);
    }
}
