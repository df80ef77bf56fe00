//! Routes for days, bursts, frames and element time series.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    event_list::MethodParams,
    extract::{DateParams, PageParams, QueryParams, RangeParams, StreamParams, WaitParams},
};
use crate::{
    model::{Method, Result},
    service::{
        BurstList, DayList, ElementQuery, ElementSeries, FrameList, MAX_PAGE_SIZE, TextMatch,
    },
};

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(list_days))
        .routes(routes!(list_bursts))
        .routes(routes!(list_frames))
        .routes(routes!(get_element_series))
}

/// List days
#[utoipa::path(
    get, path = "/days", tag = "counts",
    params(StreamParams, RangeParams, PageParams, WaitParams),
    responses((status = 200, description = "A page of days; `limit` defaults to 1,000", body = DayList)),
)]
async fn list_days(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(range): QueryParams<RangeParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<DayList>> {
    app.service
        .list_days(
            &stream.get_name_or_default()?,
            range.to_day_range(),
            page.to_page(MAX_PAGE_SIZE)?,
            wait.to_deadline()?,
        )
        .await
        .map(Json)
}

/// List a day's bursty elements
#[utoipa::path(
    get, path = "/bursts", tag = "counts",
    params(StreamParams, DateParams, MethodParams, PageParams, WaitParams),
    responses((status = 200, description = "A page of elements; `limit` defaults to 100", body = BurstList)),
)]
async fn list_bursts(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(day): QueryParams<DateParams>,
    QueryParams(method): QueryParams<MethodParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<BurstList>> {
    app.service
        .list_bursts(
            &stream.get_name_or_default()?,
            day.date,
            method.to_list_spec(),
            page.to_page(100)?,
            wait.to_deadline()?,
        )
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FrameParams {
    /// Text that the subject, the verb or the object must contain.
    q: Option<String>,
}

/// Count a day's frames
#[utoipa::path(
    get, path = "/frames", tag = "counts",
    params(StreamParams, DateParams, FrameParams, PageParams, WaitParams),
    responses((status = 200, description = "A page of frames; `limit` defaults to 100", body = FrameList)),
)]
async fn list_frames(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(day): QueryParams<DateParams>,
    QueryParams(FrameParams { q }): QueryParams<FrameParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<FrameList>> {
    let search_text = q.unwrap_or_default();
    app.service
        .list_frames(
            &stream.get_name_or_default()?,
            day.date,
            &search_text,
            page.to_page(100)?,
            wait.to_deadline()?,
        )
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ElementParams {
    /// A word or a phrase. Case is ignored, except in an acronym that spells a stop word, such as `US`.
    #[param(min_length = 1, max_length = 1000)]
    text: String,
    /// `tidings` counts the authors who use it. `fred` counts the tweets that have it as a frame's
    /// whole subject, verb or object.
    #[param(value_type = Option<String>, pattern = "^(tidings|fred)$")]
    method: Option<Method>,
    /// With `tidings`: `phrase`, the default, counts the accounts that posted exactly these words.
    /// `term` gives detection's count of one word or two in any inflection, as in `/bursts`.
    #[serde(rename = "match")]
    #[param(inline)]
    text_match: Option<TextMatch>,
}

/// Get an element's daily time series
#[utoipa::path(
    get, path = "/elements", tag = "counts",
    params(StreamParams, ElementParams, RangeParams, PageParams, WaitParams),
    responses((status = 200, description = "A flat row for each day that has tweets", body = ElementSeries)),
)]
async fn get_element_series(
    app: AppStateExtractor,
    QueryParams(stream): QueryParams<StreamParams>,
    QueryParams(ElementParams { text, method, text_match }): QueryParams<ElementParams>,
    QueryParams(range): QueryParams<RangeParams>,
    QueryParams(page): QueryParams<PageParams>,
    QueryParams(wait): QueryParams<WaitParams>,
) -> Result<Json<ElementSeries>> {
    let query = ElementQuery { text, method: method.unwrap_or_default(), text_match };
    let (page, deadline) = (page.to_page(MAX_PAGE_SIZE)?, wait.to_deadline()?);
    app.service
        .get_element_series(
            &stream.get_name_or_default()?,
            query,
            range.to_day_range(),
            page,
            deadline,
        )
        .await
        .map(Json)
}
