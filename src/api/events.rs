//! Routes for a single event, its tweets and its story.

use axum::Json;
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    extract::{PageParams, PathParams, QueryParams, StreamParams, WaitParams},
};
use crate::{
    model::Result,
    service::{EventDetail, EventTweets, Story},
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(get_event))
        .routes(routes!(list_event_tweets))
        .routes(routes!(get_story))
}

/// Get an event
///
/// The id of a merged event resolves to its successor. Ids are unique across streams.
#[utoipa::path(
    get, path = "/events/{id}", tag = "events",
    params(("id" = String, Path), StreamParams, WaitParams),
    responses((status = 200, description = "The event", body = EventDetail)),
)]
async fn get_event(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<EventDetail>> {
    app.service.get_event(&id, stream.get_explicit_name()?, wait.to_deadline()?).await.map(Json)
}

/// List an event's tweets
#[utoipa::path(
    get, path = "/events/{id}/tweets", tag = "events",
    params(("id" = String, Path), StreamParams, PageParams, WaitParams),
    responses((status = 200, description = "A page of tweets; `limit` defaults to 100", body = EventTweets)),
)]
async fn list_event_tweets(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<EventTweets>> {
    app.service
        .list_event_tweets(
            &id,
            stream.get_explicit_name()?,
            page.to_page(100)?,
            wait.to_deadline()?,
        )
        .await
        .map(Json)
}

/// Get a story
#[utoipa::path(
    get, path = "/stories/{id}", tag = "events",
    params(("id" = String, Path), StreamParams, PageParams, WaitParams),
    responses((status = 200, description = "The story's events; `limit` defaults to 200", body = Story)),
)]
async fn get_story(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<Story>> {
    app.service
        .get_story(&id, stream.get_explicit_name()?, page.to_page(200)?, wait.to_deadline()?)
        .await
        .map(Json)
}
