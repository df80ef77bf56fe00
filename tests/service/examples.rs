//! Executes each operation in `/docs` with the values that Swagger UI fills in.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{
    Database, Server, TestResponse, collect_field, on_both_databases, tweets::build_news_day,
};

on_both_databases!(every_example_succeeds_and_changes_no_real_stream);

const DAY: &str = "2024-05-02";

/// Returns the value that Swagger UI shows for `schema`: its example, or else a placeholder.
fn generate_sample(document: &Value, schema: &Value) -> Value {
    let explicit_values =
        [&schema["example"], &schema["examples"][0], &schema["default"], &schema["enum"][0]];
    if let Some(value) = explicit_values.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return generate_sample(document, document.pointer(&reference[1..]).unwrap());
    }
    if let Some(variants) = schema["oneOf"].as_array() {
        let variant = variants.iter().find(|variant| variant["type"] != "null");
        return generate_sample(document, variant.unwrap());
    }
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().unwrap().iter();
            properties.map(|(name, schema)| (name, generate_sample(document, schema))).collect()
        }
        Some("array") => json!([generate_sample(document, &schema["items"])]),
        Some("string") if schema["format"] == "date-time" => json!(jiff::Timestamp::now()),
        Some("string") => json!("string"),
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(0)),
        Some("boolean") => json!(true),
        _ => panic!("no sample for the schema {schema}"),
    }
}

/// Builds the request for an operation. `event` supplies required parameters that have no example.
/// Returns `None` for a `DELETE` with such a parameter, since it cannot be executed by accident.
fn build_request(
    server: &Server,
    document: &Value,
    event: &Value,
    (template, method): (&str, &str),
) -> Option<RequestBuilder> {
    let operation = &document["paths"][template][method];
    let (mut path, mut query) =
        (template.to_owned(), form_urlencoded::Serializer::new(String::new()));
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let (name, schema) = (parameter["name"].as_str().unwrap(), &parameter["schema"]);
        let candidates = [&parameter["example"], &schema["example"], &schema["default"]];
        let value = match (candidates.into_iter().find(|value| !value.is_null()), name) {
            (Some(value), _) => value,
            _ if parameter["required"] != true => continue,
            _ if method == "delete" => return None,
            (_, "id") if template.starts_with("/stories") => &event["story_id"],
            (_, "id") if template.starts_with("/tweets") => &event["headline_tweet_id"],
            (_, "id" | "judge") => &event["id"],
            _ => panic!("{method} {template} has no example for `{name}`"),
        };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if parameter["in"] == "path" {
            path = path.replace(&format!("{{{name}}}"), &text);
        } else {
            query.append_pair(name, &text);
        }
    }
    let method = method.to_uppercase().parse::<Method>().unwrap();
    let request = server.build_request(method, &format!("{path}?{}", query.finish()));
    Some(match operation["requestBody"]["content"].get("application/json") {
        Some(content) => request.json(&match content.get("example") {
            Some(example) => example.clone(),
            None => generate_sample(document, &content["schema"]),
        }),
        None => request,
    })
}

async fn every_example_succeeds_and_changes_no_real_stream(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    server.put("/streams/default", json!({"muted_words": ["giveaway"]})).await.expect_ok();
    let initial_events = server.get_events(DAY).await["events"].take();
    let initial_stream = server.get("/streams/default").await.expect_ok();
    let document = server.get("/openapi.json").await.expect_ok();

    for (path, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            let Some(request) =
                build_request(&server, &document, &initial_events[0], (path, method))
            else {
                continue;
            };
            if method == "get" {
                // The body of `/events/live` is unbounded, so only the status is read.
                assert_eq!(request.send().await.unwrap().status(), 200, "GET {path}");
                continue;
            }
            let response = TestResponse::from_request(request).await;
            assert_eq!(response.status, 200, "{method} {path}: {}", response.text);
            assert!(!response.text.contains("\"string\""), "{method} {path}: {}", response.text);
        }
    }
    assert_eq!(server.get("/streams/default").await.expect_ok(), initial_stream);
    assert_eq!(
        collect_field(&server.get_events(DAY).await["events"], "id"),
        collect_field(&initial_events, "id")
    );
    let example_stream = server.get("/streams/docs-example").await.expect_ok();
    assert_eq!([&example_stream["tweet_count"], &example_stream["article_count"]], [1, 1]);
    assert_eq!(example_stream["retention_days"], Value::Null);

    // The PUT example is harmless for a real stream too.
    let body = generate_sample(&document, &document["components"]["schemas"]["StreamUpdate"]);
    let updated_stream = server.put("/streams/default", body).await.expect_ok();
    for field in ["tweet_count", "retention_days", "muted_words", "muted_authors"] {
        assert_eq!(updated_stream[field], initial_stream[field], "{field}");
    }
}
