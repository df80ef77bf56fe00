//! Each route's query parameters and scope, derived from the OpenAPI document to stay consistent.

use axum::http::Method;
use foldhash::HashMap;
use serde_json::{Value, json};

use crate::model::Scope;

/// The query parameters that one operation accepts, and the scope that it requires.
pub struct RoutePolicy {
    pub parameters: Vec<String>,
    /// `None` if the operation requires no authorization.
    pub scope: Option<Scope>,
}

impl RoutePolicy {
    fn from_operation(operation: &Value) -> Self {
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let names = parameters
            .filter(|parameter| parameter["in"] == "query")
            .filter_map(|parameter| parameter["name"].as_str());
        let security = &operation["security"][0];
        let scope = serde_json::from_value(security["key"][0].clone()).unwrap_or(Scope::Admin);
        Self {
            parameters: names.map(str::to_owned).collect(),
            scope: (*security != json!({})).then_some(scope),
        }
    }
}

/// Route policies indexed by path, then by HTTP method.
pub struct RoutePolicies(HashMap<String, HashMap<String, RoutePolicy>>);

impl RoutePolicies {
    pub fn from_document(document: &Value) -> Self {
        let mut policies = Self(HashMap::default());
        for (path, path_item) in document["paths"].as_object().into_iter().flatten() {
            let methods = policies.0.entry(path.clone()).or_default();
            for (method, operation) in path_item.as_object().into_iter().flatten() {
                methods.insert(method.to_uppercase(), RoutePolicy::from_operation(operation));
            }
        }
        policies
    }

    pub fn get_policy(&self, path: &str, method: &Method) -> Option<&RoutePolicy> {
        self.0.get(path)?.get(if method == Method::HEAD { "GET" } else { method.as_str() })
    }
}
