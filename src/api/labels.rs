//! Routes for judges' labels and the FrED paper's evaluation metrics.

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    body::JsonBody,
    extract::{PathParams, QueryParams, RangeParams, StreamParams},
};
use crate::{
    model::Result,
    service::labels::{Evaluation, EventLabels},
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_labels))
        .routes(routes!(put_label, delete_label))
        .routes(routes!(get_evaluation))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct LabelPath {
    id: String,
    /// The judge's name.
    #[param(min_length = 1, max_length = 64)]
    judge: String,
}

/// A judge's label for an event.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LabelRequest {
    /// Whether the event is real news.
    real: bool,
}

/// List an event's labels
///
/// Labels follow merges, and remain readable after their event is removed from its list.
#[utoipa::path(
    get, path = "/events/{id}/labels", tag = "evaluation",
    params(("id" = String, Path), StreamParams),
    responses((status = 200, description = "One label for each judge", body = EventLabels)),
)]
async fn list_labels(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
) -> Result<Json<EventLabels>> {
    app.service.get_event_labels(&id, stream.get_explicit_name()?).await.map(Json)
}

/// Label an event
///
/// Records whether the event is real news, replacing this judge's previous label.
#[utoipa::path(
    put, path = "/events/{id}/labels/{judge}", tag = "evaluation", security(("key" = ["write"])),
    params(LabelPath, StreamParams),
    request_body = LabelRequest,
    responses((status = 200, description = "The event's updated labels", body = EventLabels)),
)]
async fn put_label(
    app: AppStateExtractor,
    PathParams(LabelPath { id, judge }): PathParams<LabelPath>,
    QueryParams(stream): QueryParams<StreamParams>,
    JsonBody(LabelRequest { real }): JsonBody<LabelRequest>,
) -> Result<Json<EventLabels>> {
    app.service.set_label(&id, stream.get_explicit_name()?, &judge, Some(real)).await.map(Json)
}

/// Delete a label
#[utoipa::path(
    delete, path = "/events/{id}/labels/{judge}", tag = "evaluation", security(("key" = ["write"])),
    params(LabelPath, StreamParams),
    responses((status = 200, description = "The labels that remain", body = EventLabels)),
)]
async fn delete_label(
    app: AppStateExtractor,
    PathParams(LabelPath { id, judge }): PathParams<LabelPath>,
    QueryParams(stream): QueryParams<StreamParams>,
) -> Result<Json<EventLabels>> {
    app.service.set_label(&id, stream.get_explicit_name()?, &judge, None).await.map(Json)
}

/// Evaluate the methods
///
/// The FrED paper's columns for each method that has labels: events, agreed events, precision and
/// Cohen's kappa. Without dates, all labels count.
#[utoipa::path(
    get, path = "/evaluation", tag = "evaluation",
    params(StreamParams, RangeParams),
    responses((status = 200, description = "A row for each method and set of settings", body = Evaluation)),
)]
async fn get_evaluation(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(range): QueryParams<RangeParams>,
) -> Result<Json<Evaluation>> {
    app.service
        .evaluate_labels(&stream.get_name_or_default()?, range.to_day_range())
        .await
        .map(Json)
}
