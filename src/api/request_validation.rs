//! Validates a request before its handler runs: its scope and the names of its query parameters.

use axum::{
    extract::{MatchedPath, Request},
    http::{Method, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{AppState, AppStateExtractor, extract::parse_query_pairs, problem};
use crate::model::{Error, ErrorKind, Result};

pub async fn validate_request(app: AppStateExtractor, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match check_route_policy(&app, &mut parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(error) => error.into_response(),
    }
}

async fn check_route_policy(app: &AppState, request: &mut Parts) -> Result<()> {
    let matched_path = request.extensions.get::<MatchedPath>().cloned();
    let path = matched_path.as_ref().map_or("", MatchedPath::as_str);
    let Some(policy) = app.route_policies.get_policy(path, &request.method) else {
        return Err(problem::handle_unsupported_method(
            request.method.clone(),
            request.uri.clone(),
        )
        .await);
    };
    if let Some(scope) = policy.scope {
        let grant = app.access.authorize_request(&app.service, request, scope).await?;
        if request.method == Method::DELETE && !grant.allows_irreversible {
            return Err(Error::unverified_client("DELETE"));
        }
        request.extensions.insert(grant);
    }
    if request.uri.path().contains("%00") {
        return Err(Error::new(
            ErrorKind::Invalid,
            "invalid_parameter",
            "the path contains a NUL character",
        ));
    }
    for (name, value) in parse_query_pairs(&request.uri).filter(|(name, _)| name != "key") {
        if !policy.parameters.iter().any(|supported| *supported == name) {
            let supported = if policy.parameters.is_empty() {
                "none".to_owned()
            } else {
                policy.parameters.join(", ")
            };
            let detail = format!(
                "`{name}` is not a parameter of {} {path}, which takes: {supported}",
                request.method
            );
            return Err(Error::new(ErrorKind::Invalid, "unknown_parameter", detail));
        }
        if value.contains('\0') {
            return Err(Error::invalid_parameter(
                &name,
                value.escape_debug(),
                "it contains a NUL character",
            ));
        }
    }
    Ok(())
}
