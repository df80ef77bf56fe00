//! The HTTP API. Handlers convert requests to service calls and contain no business logic.

mod admission;
mod analyze;
mod auth;
mod batch;
mod body;
mod connection;
mod counts;
mod dashboard;
mod event_list;
mod events;
mod extract;
mod guarded_body;
mod health;
mod isolation;
mod labels;
mod loopback;
mod memory;
mod news;
mod openapi;
mod problem;
mod proxy_processes;
mod request_logging;
mod request_validation;
mod response_cache;
mod route_policy;
mod server;
mod socket;
#[cfg_attr(not(target_os = "linux"), path = "socket_owner_unsupported.rs")]
mod socket_owner;
mod sse;
mod streams;
mod tweets;
mod upload;
mod upload_limiter;

use std::sync::Arc;

pub use auth::AccessControl;
use axum::{
    Router,
    http::{HeaderValue, Method, header},
    middleware::{from_fn, from_fn_with_state},
};
pub use server::serve_http;
use tokio_util::task::TaskTracker;
use tower_http::{
    catch_panic::CatchPanicLayer,
    cors::{AllowOrigin, CorsLayer},
    set_header::SetResponseHeaderLayer,
};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::{config::Role, model::Error, service::Service};

/// The state shared by all handlers.
pub struct AppState {
    pub service: Arc<Service>,
    access: AccessControl,
    route_policies: route_policy::RoutePolicies,
    request_limiter: admission::RequestLimiter,
    memory_budget: Arc<memory::MemoryBudget>,
    upload_limiter: upload_limiter::UploadLimiter,
    response_cache: response_cache::ResponseCache,
    /// Tasks that continue after their client disconnects. Shutdown waits for them.
    tasks: TaskTracker,
}

type AppStateExtractor = axum::extract::State<Arc<AppState>>;
type Routes = OpenApiRouter<Arc<AppState>>;

fn build_routes(role: Role) -> Routes {
    let routes = Routes::with_openapi(openapi::BaseApiDoc::openapi()).merge(health::build_routes());
    if role == Role::Worker {
        return routes;
    }
    routes
        .merge(tweets::build_routes())
        .merge(event_list::build_routes())
        .merge(events::build_routes())
        .merge(sse::build_routes())
        .merge(counts::build_routes())
        .merge(analyze::build_routes())
        .merge(news::build_routes())
        .merge(labels::build_routes())
        .merge(streams::build_routes())
}

/// Builds the OpenAPI document for the routes of all roles.
pub fn build_openapi_document() -> serde_json::Value {
    openapi::complete_document(&build_routes(Role::All).into_openapi())
}

/// Builds the router with all middleware, and returns it with the state that its handlers share.
fn build_application(
    service: Arc<Service>,
    access: AccessControl,
) -> anyhow::Result<(Router, Arc<AppState>)> {
    let config = &service.context.config;
    let (mut router, openapi) = build_routes(config.role).split_for_parts();
    let document = openapi::complete_document(&openapi);
    let app = Arc::new(AppState {
        route_policies: route_policy::RoutePolicies::from_document(&document),
        request_limiter: admission::RequestLimiter::new(config.limits.connections)?,
        memory_budget: memory::MemoryBudget::new(config.limits.response_memory_bytes),
        upload_limiter: upload_limiter::UploadLimiter::new(config.limits.concurrent_uploads),
        response_cache: response_cache::ResponseCache::new(),
        tasks: TaskTracker::new(),
        access,
        service: service.clone(),
    });
    router = router
        .route_layer(from_fn_with_state(app.clone(), isolation::isolate_request))
        .route_layer(from_fn_with_state(app.clone(), request_validation::validate_request));
    if config.role != Role::Worker {
        router =
            router.merge(dashboard::build_routes()).merge(openapi::build_docs_routes(document));
    }
    router = router
        .fallback(problem::handle_unknown_route)
        .method_not_allowed_fallback(problem::handle_unsupported_method)
        .layer(CatchPanicLayer::custom(|_| {
            problem::build_error_response(Error::internal("a handler panicked"))
        }))
        .layer(from_fn_with_state(app.clone(), admission::admit_request))
        .layer(SetResponseHeaderLayer::overriding(
            header::X_CONTENT_TYPE_OPTIONS,
            HeaderValue::from_static("nosniff"),
        ));
    if !config.access.allowed_origins.is_empty() {
        router = router.layer(build_cors_layer(&config.access.allowed_origins)?);
    }
    router = router
        .layer(from_fn_with_state(app.clone(), request_logging::log_request))
        .layer(from_fn(sse::convert_transient_error));
    Ok((router.with_state(app.clone()), app))
}

fn build_cors_layer(origins: &[String]) -> anyhow::Result<CorsLayer> {
    let allow_origin = if origins.iter().any(|origin| origin == "*") {
        AllowOrigin::any()
    } else {
        let is_origin = |text: &str| {
            url::Url::parse(text).is_ok_and(|url| url.origin().ascii_serialization() == text)
        };
        if let Some(invalid_origin) = origins.iter().find(|origin| !is_origin(origin)) {
            anyhow::bail!(
                "`access.allowed_origins` contains `{invalid_origin}`: expected https://host or https://host:port"
            );
        }
        AllowOrigin::list(origins.iter().filter_map(|origin| origin.parse().ok()))
    };
    Ok(CorsLayer::new()
        .allow_origin(allow_origin)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers([
            header::AUTHORIZATION,
            header::CONTENT_TYPE,
            header::CONTENT_ENCODING,
            header::IF_NONE_MATCH,
            header::HeaderName::from_static("last-event-id"),
        ])
        .expose_headers([
            header::ETAG,
            header::LINK,
            header::RETRY_AFTER,
            request_logging::REQUEST_ID_HEADER,
        ]))
}
