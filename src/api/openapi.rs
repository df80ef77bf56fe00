//! Builds the OpenAPI document and serves Swagger UI.

use std::sync::Arc;

use axum::Router;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{AppState, problem};
use crate::{
    model::{Category, ErrorKind, Method},
    news::Linker,
    store::EventOrder,
};

/// The stream that examples write to, so that executing one leaves real streams unchanged.
const EXAMPLE_STREAM: &str = "docs-example";
/// HTTP method, path, parameter name and the example value that `/docs` prefills. No `DELETE`
/// example matches real data: a hyphen cannot occur in a Twitter handle.
const PARAMETER_EXAMPLES: [(&str, &str, &str, &str); 6] = [
    ("post", "/tweets", "stream", EXAMPLE_STREAM),
    ("post", "/news", "stream", EXAMPLE_STREAM),
    ("put", "/streams/{name}", "name", EXAMPLE_STREAM),
    ("get", "/streams/{name}", "name", "default"),
    ("get", "/elements", "text", "bridge"),
    ("delete", "/tweets", "user", "example-author"),
];

/// The base OpenAPI document, without paths.
#[derive(OpenApi)]
#[openapi(
    info(
        title = "Tidings",
        description = "Reads tweets and says what happened each day, as who did what to whom.\n\n\
            Ids are strings. Times are RFC 3339. Dates are `YYYY-MM-DD` in the stream's zone. Offsets count \
            code points, end exclusive. An unknown query parameter is an error."
    ),
    components(schemas(problem::Problem, Category, Method, EventOrder, Linker))
)]
pub struct BaseApiDoc;

/// Adds the shared error responses and security schemes. An operation requires a read key unless
/// it declares another scope with `security(("key" = ["write"]))`, or none with `security(())`.
pub fn complete_document(openapi: &utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(openapi);
    document["components"]["securitySchemes"] = json!({
        "key": {"type": "http", "scheme": "bearer", "description": "Not needed by the server's own user on loopback, until the first key is created."},
        "read_key": {"type": "apiKey", "in": "query", "name": "key", "description": "A read key only, for feed readers."},
    });
    let problem_content =
        json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
    for (error_kind, _, description) in problem::ERROR_STATUSES {
        document["components"]["responses"][format!("{error_kind:?}")] =
            json!({"description": description, "content": problem_content});
    }
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|item| item.values_mut()) {
        complete_operation(operation);
    }
    add_parameter_examples(&mut document);
    document
}

fn add_parameter_examples(document: &mut Value) {
    for (method, path, name, example) in PARAMETER_EXAMPLES {
        // A worker node serves none of these paths.
        let Some(item) = document["paths"].get_mut(path) else { continue };
        let mut parameters = item[method]["parameters"].as_array_mut().into_iter().flatten();
        if let Some(parameter) = parameters.find(|parameter| parameter["name"] == name) {
            parameter["example"] = example.into();
        }
    }
}

fn complete_operation(operation: &mut Value) {
    if operation.get("security").is_none() {
        operation["security"] = json!([{"key": ["read"]}, {"read_key": []}]);
    }
    let has_body = operation.get("requestBody").is_some();
    for (error_kind, status, _) in problem::ERROR_STATUSES {
        if has_body
            || !matches!(
                error_kind,
                ErrorKind::TooSlow | ErrorKind::TooLarge | ErrorKind::Unsupported
            )
        {
            operation["responses"][status.as_str()] =
                json!({"$ref": format!("#/components/responses/{error_kind:?}")});
        }
    }
    if let Some(Value::Array(parameters)) = operation.get_mut("parameters") {
        for parameter in parameters {
            if let Some(pattern) = parameter["name"].as_str().and_then(get_parameter_pattern) {
                parameter["schema"]["pattern"] = pattern.into();
            }
            forbid_null(&mut parameter["schema"]);
        }
    }
}

/// Removes `null` from `schema`: an optional query parameter can be omitted but cannot be null.
fn forbid_null(schema: &mut Value) {
    if let Some(type_name) = schema["type"].get(0).cloned() {
        schema["type"] = type_name;
    }
    let mut variants = schema["oneOf"].as_array().into_iter().flatten();
    if let Some(variant) = variants.find(|variant| variant["type"] != "null") {
        *schema = variant.clone();
    }
}

/// Returns the regex for `parameter_name` on any route, if its type does not express its format.
fn get_parameter_pattern(parameter_name: &str) -> Option<String> {
    const DATE: &str = "(19[7-9][0-9]|2[0-9]{3})-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
    Some(match parameter_name {
        "date" => format!("^({DATE}|today|yesterday)$"),
        "from" | "to" => format!("^({DATE}|today|yesterday)?$"),
        "baseline" => format!(r"^{DATE}\.\.{DATE}$"),
        "q" | "entity" => r"^[^\x00]*$".to_owned(),
        "id" | "text" | "user" | "columns" | "charset" => r"^[^\x00]+$".to_owned(),
        "judge" => r"^[^\x00-\x1f\x7f-\x9f]+$".to_owned(),
        _ => return None,
    })
}

/// Builds the routes `/openapi.json` and `/docs`. Swagger UI loads no external resources.
pub fn build_docs_routes(document: Value) -> Router<Arc<AppState>> {
    let config = Config::default().validator_url("none");
    SwaggerUi::new("/docs").external_url_unchecked("/openapi.json", document).config(config).into()
}
