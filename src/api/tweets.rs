//! Routes that upload, read and delete tweets.

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    extract::{PathParams, QueryParams, StreamParams, WaitParams},
    upload::{FormatParams, UploadExtractor, UploadResponse},
};
use crate::{
    ingest::PayloadKind,
    model::{Error, ErrorKind, Result},
    service::{DateParameter, DeleteTarget, Deletion, TweetDetail},
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(post_tweets, delete_tweets))
        .routes(routes!(get_tweet, delete_tweet))
}

/// A tweet in the minimal input format.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only documents the input format in OpenAPI")]
struct PlainTweet {
    #[schema(example = "The council closes the harbour bridge")]
    text: String,
    /// A timestamp or a date. If the body is a single object, it defaults to the current time.
    #[schema(example = "2024-05-01T09:30:00Z")]
    created_at: String,
    #[schema(example = "example-1")]
    id: Option<String>,
    #[schema(example = "example-author")]
    user: Option<String>,
    #[schema(example = "en")]
    lang: Option<String>,
}

/// Send tweets
///
/// Accepts a JSON array, `{"tweets": […]}`, one object, JSON Lines, CSV, xlsx or any common export,
/// compressed or not, regardless of `Content-Type`. It responds once the tweets are durable, and
/// is idempotent. An invalid record is reported, and the other records are stored.
#[utoipa::path(
    post, path = "/tweets", tag = "tweets", security(("key" = ["write"])),
    params(StreamParams, FormatParams, WaitParams),
    request_body(content((Vec<PlainTweet> = "application/json"), (String = "application/octet-stream"))),
    responses((status = 200, description = "The outcome of each record", body = UploadResponse)),
)]
async fn post_tweets(
    app: AppStateExtractor,
    upload: UploadExtractor,
) -> Result<Json<UploadResponse>> {
    upload.store_records(&app, PayloadKind::Tweets).await.map(Json)
}

/// Get a tweet
///
/// Includes its frames, its linked articles, and the events extracted from the tweet and the articles.
#[utoipa::path(
    get, path = "/tweets/{id}", tag = "tweets",
    params(("id" = String, Path, description = "Its id, or the id that it was sent with"), StreamParams),
    responses((status = 200, description = "The tweet", body = TweetDetail)),
)]
async fn get_tweet(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
) -> Result<Json<TweetDetail>> {
    app.service.get_tweet(&stream.get_name_or_default()?, &id).await.map(Json)
}

/// Delete a tweet
///
/// Also deletes its retweets. The tweet stays deleted if it is sent again or has not arrived yet. Unless
/// `wait=false`, the response is sent once no event or count contains its text.
#[utoipa::path(
    delete, path = "/tweets/{id}", tag = "tweets", security(("key" = ["admin"])),
    params(("id" = String, Path, description = "Its id, or the id that it was sent with"), StreamParams, WaitParams),
    responses((status = 200, description = "The number of deleted tweets", body = Deletion)),
)]
async fn delete_tweet(
    app: AppStateExtractor,
    PathParams(id): PathParams<String>,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<Deletion>> {
    app.service
        .delete_target(
            &stream.get_name_or_default()?,
            DeleteTarget::Tweet(id),
            wait.to_deadline_with_default(true)?,
        )
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeleteTargetParams {
    /// An author's handle or account id.
    user: Option<String>,
    /// A day: `YYYY-MM-DD`, `today` or `yesterday`.
    #[param(value_type = Option<String>)]
    date: Option<DateParameter>,
}

/// Delete an author's or a day's tweets
///
/// Also deletes their retweets. The tweets can be sent again. Unless `wait=false`, the response is sent
/// once no event or count contains their text.
#[utoipa::path(
    delete, path = "/tweets", tag = "tweets", security(("key" = ["admin"])),
    params(StreamParams, DeleteTargetParams, WaitParams),
    responses((status = 200, description = "The number of deleted tweets", body = Deletion)),
)]
async fn delete_tweets(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(DeleteTargetParams { user, date }): QueryParams<DeleteTargetParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<Deletion>> {
    let target = match (user, date) {
        (Some(user), None) if !user.is_empty() => DeleteTarget::Author(user),
        (None, Some(date)) => DeleteTarget::Day(date),
        _ => {
            return Err(Error::new(
                ErrorKind::Invalid,
                "invalid_parameter",
                "specify exactly one of `user` and `date`",
            ));
        }
    };
    app.service
        .delete_target(&stream.get_name_or_default()?, target, wait.to_deadline_with_default(true)?)
        .await
        .map(Json)
}
