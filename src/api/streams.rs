//! Routes that list, read, configure and delete streams.

use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    auth::AccessGrant,
    body::JsonBody,
    extract::{PageParams, PathParams, QueryParams, StreamParams, WaitParams},
};
use crate::{
    model::{DateRange, Result, check_name},
    service::{
        Deletion, EmptyReason, MAX_PAGE_SIZE, StreamSummary, StreamUpdate, UpdatePermission,
        WaitTarget,
    },
};

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(list_streams)).routes(routes!(
        get_stream,
        put_stream,
        delete_stream
    ))
}

/// Streams in order of name.
#[derive(Serialize, ToSchema)]
struct StreamList {
    streams: Vec<StreamSummary>,
    next_cursor: Option<String>,
    #[serde(flatten)]
    empty_reason: EmptyReason,
}

/// List streams
///
/// Returns all streams, or only the one named by `stream`.
#[utoipa::path(
    get, path = "/streams", tag = "streams",
    params(StreamParams, PageParams),
    responses((status = 200, description = "A page of streams", body = StreamList)),
)]
async fn list_streams(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(page): QueryParams<PageParams>,
) -> Result<Json<StreamList>> {
    let (streams, next_cursor) =
        app.service.list_streams(stream.get_explicit_name()?, page.to_page(MAX_PAGE_SIZE)?).await?;
    let empty_reason = streams.is_empty().then(|| {
        EmptyReason::new(
            "no_tweets",
            "A stream is created by its first tweet; send some to POST /tweets.",
        )
    });
    Ok(Json(StreamList { streams, next_cursor, empty_reason: empty_reason.unwrap_or_default() }))
}

/// Get a stream
#[utoipa::path(
    get, path = "/streams/{name}", tag = "streams",
    params(("name" = String, Path)),
    responses((status = 200, description = "The stream", body = StreamSummary)),
)]
async fn get_stream(
    app: AppStateExtractor,
    PathParams(name): PathParams<String>,
) -> Result<Json<StreamSummary>> {
    app.service.get_stream_summary(&name).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ConfirmParams {
    /// Applies a change even though retention then drops stored tweets, permanently.
    confirm: Option<bool>,
}

/// Create a stream or change its settings
///
/// Muting and a new zone apply to past days too, except sealed ones, which keep their dates. A
/// change that would make retention drop stored tweets gets 409 `confirmation_required`, with their
/// number, unless `confirm=true`.
#[utoipa::path(
    put, path = "/streams/{name}", tag = "streams", security(("key" = ["admin"])),
    params(("name" = String, Path, pattern = "^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$"), ConfirmParams, WaitParams),
    request_body = StreamUpdate,
    responses((status = 200, description = "The updated stream", body = StreamSummary)),
)]
async fn put_stream(
    app: AppStateExtractor,
    PathParams(name): PathParams<String>,
    Extension(grant): Extension<AccessGrant>,
    QueryParams(ConfirmParams { confirm }): QueryParams<ConfirmParams>,
    QueryParams(wait): QueryParams<WaitParams>,
    JsonBody(update): JsonBody<StreamUpdate>,
) -> Result<Json<StreamSummary>> {
    check_name("name", &name)?;
    let deadline = wait.to_deadline()?;
    let permission = match confirm {
        _ if !grant.allows_irreversible => UpdatePermission::Reversible,
        Some(true) => UpdatePermission::Confirmed,
        Some(false) | None => UpdatePermission::Unconfirmed,
    };
    app.service.update_stream(&name, update, permission).await?;
    app.service.wait_for_stream(&name, DateRange::ALL, WaitTarget::Events, deadline).await?;
    app.service.get_stream_summary(&name).await.map(Json)
}

/// Delete a stream
///
/// Immediately deletes its tweets, events, articles and labels.
#[utoipa::path(
    delete, path = "/streams/{name}", tag = "streams", security(("key" = ["admin"])),
    params(("name" = String, Path), WaitParams),
    responses((status = 200, description = "The stream was deleted", body = Deletion)),
)]
async fn delete_stream(
    app: AppStateExtractor,
    PathParams(name): PathParams<String>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<Deletion>> {
    wait.to_deadline()?;
    app.service.delete_stream(&name).await.map(Json)
}
