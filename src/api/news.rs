//! `POST /news` and `POST /enrich`.

use std::sync::Arc;

use axum::{Extension, Json, response::Response};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    batch::{RequestBatch, check_texts},
    body::JsonBody,
    extract::{QueryParams, StreamParams, WaitParams},
    memory::MemoryReservation,
    upload::{FormatParams, UploadExtractor, UploadResponse},
};
use crate::{
    config::check_bounds,
    ingest::PayloadKind,
    intake::{ReadOptions, parse_time},
    model::{Article, Error, ErrorKind, Result},
    news::{LinkOptions, LinkQuery, Linker},
    service::Enriched,
};

const MAX_ARTICLES_PER_TWEET: usize = 200;
/// Maximum article count over all tweets of a request, which bounds the response size.
const MAX_ARTICLES_PER_RESPONSE: usize = 1_000_000;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(post_news)).routes(routes!(enrich_tweets))
}

/// Send articles
///
/// Accepts the formats of `/tweets`, and RSS, Atom, JSON Feed and NewsAPI responses. An article whose id
/// or canonical URL is already stored is a duplicate. New articles are linked to the events of nearby days.
#[utoipa::path(
    post, path = "/news", tag = "news", security(("key" = ["write"])),
    params(StreamParams, FormatParams, WaitParams),
    request_body(content((Vec<Article> = "application/json"), (String = "application/octet-stream"))),
    responses((status = 200, description = "The outcome of each record", body = UploadResponse)),
)]
async fn post_news(
    app: AppStateExtractor,
    upload: UploadExtractor,
) -> Result<Json<UploadResponse>> {
    upload.store_records(&app, PayloadKind::Articles).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LinkParams {
    /// `wtmf` and `wtmf-g` wait for the stream's model unless `wait=false`.
    linker: Option<Linker>,
    /// The maximum number of articles to return for each tweet.
    #[param(default = 10, minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The minimum score at which the best article is merged. 0 always merges it, as in the paper.
    #[param(minimum = 0, maximum = 1)]
    min_score: Option<f32>,
}

/// Tweets to enrich.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EnrichRequest {
    #[schema(max_items = 20000, example = json!([{"text": "Police arrested two men at the harbour"}]))]
    tweets: Vec<TweetToEnrich>,
}

/// A tweet. Other fields are ignored.
#[derive(Deserialize, ToSchema)]
struct TweetToEnrich {
    text: String,
    /// The reference time for relative dates such as "tomorrow".
    #[schema(value_type = Option<String>, format = DateTime)]
    created_at: Option<JsonScalar>,
    /// An article to use instead of searching for one.
    article: Option<InlineArticle>,
}

/// The article that a tweet is known to be about.
#[derive(Deserialize, ToSchema)]
struct InlineArticle {
    #[schema(value_type = Option<String>)]
    id: Option<JsonScalar>,
    title: String,
    summary: Option<String>,
    body: Option<String>,
    url: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    time: Option<JsonScalar>,
}

/// One result for each tweet, in order.
#[derive(Serialize, ToSchema)]
struct EnrichResponse {
    results: Vec<Enriched>,
}

/// Enrich tweets with news
///
/// Links each tweet to the stream's articles, extracts events from both sides and merges them. Stores nothing.
#[utoipa::path(
    post, path = "/enrich", tag = "news",
    params(StreamParams, LinkParams, WaitParams),
    request_body = EnrichRequest,
    responses((status = 200, description = "Articles and events", body = EnrichResponse)),
)]
async fn enrich_tweets(
    app: AppStateExtractor,
    Extension(memory): Extension<Arc<MemoryReservation>>,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(link_params): QueryParams<LinkParams>,
    QueryParams(wait): QueryParams<WaitParams>,
    JsonBody(EnrichRequest { mut tweets }): JsonBody<EnrichRequest>,
) -> Result<Response> {
    check_texts("tweets", tweets.iter().map(|tweet| tweet.text.as_str()))?;
    let (linker, limit) = (link_params.linker.unwrap_or_default(), link_params.limit.unwrap_or(10));
    check_bounds(
        "limit",
        limit,
        1..=MAX_ARTICLES_PER_TWEET.min(MAX_ARTICLES_PER_RESPONSE / tweets.len().max(1)),
    )?;
    link_params
        .min_score
        .map_or(Ok(()), |min_score| check_bounds("min_score", min_score, 0.0..=1.0))?;
    let options = LinkOptions { linker, limit, min_score: link_params.min_score };
    let deadline = wait.to_deadline_with_default(matches!(linker, Linker::Wtmf | Linker::WtmfG))?;
    tweets.shrink_to_fit();
    memory.add_bytes(size_of_val(tweets.as_slice()))?;
    let stream = stream.get_name_or_default()?;
    app.service.wait_for_model(&stream, deadline).await?;
    // The permit is acquired first, because a `StreamEnricher` holds a lock that the worker needs.
    let batch = RequestBatch::acquire_permit(tweets, memory).await?;
    let enricher = app.service.load_enricher(&stream).await?;
    let read_options = ReadOptions { zone: enricher.zone.clone(), ..ReadOptions::default() };
    let enrich_tweet = move |index, tweet: &TweetToEnrich| {
        let created_at =
            parse_time_field(tweet.created_at.as_ref(), &read_options, index, "created_at")?;
        let article = match &tweet.article {
            Some(InlineArticle { id, title, summary, body, url, time }) => Some(Article {
                id: id.as_ref().map(|id| id.0.clone()).unwrap_or_default(),
                title: title.clone(),
                summary: summary.clone(),
                body: body.clone(),
                url: url.clone(),
                time: parse_time_field(time.as_ref(), &read_options, index, "article.time")?,
            }),
            None => None,
        };
        let query = LinkQuery { text: &tweet.text, created_at, links: &[] };
        Ok(enricher.enrich_tweet(&query, article.as_ref(), &options))
    };
    batch.build_response(enrich_tweet).await
}

/// Parses the timestamp `input`. `index` (of the tweet) and `field` identify it in the error.
fn parse_time_field(
    input: Option<&JsonScalar>,
    options: &ReadOptions,
    index: usize,
    field: &str,
) -> Result<Option<Timestamp>> {
    input.map(|input| parse_time(&input.0, options)).transpose().map_err(|error| {
        Error::new(ErrorKind::Invalid, error.code, format!("`tweets[{index}].{field}`: {error}"))
    })
}

/// An id or a time, sent as a string or a number. A queued `Value` could be many times larger.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct JsonScalar(String);

impl From<Value> for JsonScalar {
    fn from(value: Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}
