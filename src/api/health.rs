//! Routes for liveness, readiness and metrics.

use axum::{Json, http::header, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{AppStateExtractor, Routes};
use crate::model::Result;

const OPEN_METRICS_MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_liveness))
        .routes(routes!(get_readiness))
        .routes(routes!(get_metrics))
}

/// The result of a successful health check.
#[derive(Serialize, ToSchema)]
struct Health {
    /// `ok`.
    status: &'static str,
    release: &'static str,
}

const HEALTHY: Json<Health> = Json(Health { status: "ok", release: env!("CARGO_PKG_VERSION") });

/// Check that the process is up
#[utoipa::path(
    get, path = "/healthz", tag = "operation", security(()),
    responses((status = 200, description = "The process is running", body = Health)),
)]
async fn get_liveness() -> Json<Health> {
    HEALTHY
}

/// Check that the database is reachable
#[utoipa::path(
    get, path = "/readyz", tag = "operation", security(()),
    responses((status = 200, description = "The database is reachable", body = Health)),
)]
async fn get_readiness(app: AppStateExtractor) -> Result<Json<Health>> {
    app.service.context.store.acquire_reader().await?.list_keys().await.map(|_| HEALTHY)
}

/// Get metrics for Prometheus
#[utoipa::path(
    get, path = "/metrics", tag = "operation",
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")),
)]
async fn get_metrics(app: AppStateExtractor) -> impl IntoResponse {
    // Process metrics are most useful during a database outage, so this error is only logged.
    if let Err(error) = app.service.measure_lag().await {
        tracing::warn!(%error, "the worker's lag cannot be measured");
    }
    (
        [(header::CONTENT_TYPE, OPEN_METRICS_MEDIA_TYPE)],
        app.service.context.metrics.render_openmetrics(),
    )
}
