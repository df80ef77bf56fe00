//! `GET /events` in JSON, CSV and Atom, and `GET /timeline`.

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Uri, request::Parts},
    response::Response,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    extract::{
        DateParams, PageParams, QueryParams, RangeParams, StreamParams, WaitParams,
        parse_query_pairs, parse_query_params,
    },
    response_cache::CacheableResponse,
};
use crate::{
    config::check_bounds,
    model::{Category, DateRange, Error, ErrorKind, Method, Result, Status},
    service::{DateRangeParameters, DateSelection, EmptyReason, EventList, EventQuery, renderers},
    store::{EventCriteria, EventOrder},
    worker::ListSpec,
};

const JSON_MEDIA_TYPE: &str = "application/json";
const DEFAULT_LIMIT: usize = 200;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(list_events)).routes(routes!(list_timeline))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MethodParams {
    /// `tidings` is updated continuously; the papers' methods are computed on request and cached.
    method: Option<Method>,
    /// Neighbours per element, for the papers' methods.
    #[param(minimum = 1, maximum = 50)]
    k: Option<usize>,
    /// The newsworthiness threshold τ, for the papers' methods.
    #[param(minimum = 1, maximum = 1000)]
    tau: Option<f64>,
    /// Elements reported per event (k′), for the papers' methods.
    #[param(minimum = 1, maximum = 50)]
    k_prime: Option<usize>,
    /// The number of sub-windows per day for similarity, for the papers' methods.
    #[param(minimum = 1, maximum = 96)]
    sub_windows: Option<usize>,
    /// `FROM..TO`: a fixed date range of up to 366 days, instead of the trailing baseline.
    #[param(value_type = Option<String>)]
    baseline: Option<DateRange>,
}

impl MethodParams {
    pub fn to_list_spec(&self) -> ListSpec {
        let Self { method, k, tau, k_prime, sub_windows, baseline } = *self;
        ListSpec {
            method: method.unwrap_or_default(),
            k,
            tau,
            k_prime,
            sub_windows,
            baseline,
            window_hours: None,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FilterParams {
    /// Words or word prefixes that the event must contain. Without dates, all days are searched.
    q: Option<String>,
    category: Option<Category>,
    /// A name among the event's entities. Without dates, all days are searched.
    entity: Option<String>,
    #[param(minimum = 0, maximum = 1)]
    min_confidence: Option<f64>,
    /// Disables the newsworthiness threshold.
    all: Option<bool>,
    sort: Option<EventOrder>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ViewParams {
    /// `1h` to `24h`: lists breaking events in the stream's latest hours, instead of a date's events.
    #[param(pattern = "^([1-9]|1[0-9]|2[0-4])h$")]
    window: Option<String>,
    /// The next page of `csv` and `atom` is in the `Link` header.
    #[param(inline)]
    format: Option<EventListFormat>,
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum EventListFormat {
    #[default]
    Json,
    Csv,
    Atom,
}

/// Extracts the query parameters shared by `/events` and `/timeline`.
struct EventQueryExtractor(EventQuery);

impl<S: Sync> FromRequestParts<S> for EventQueryExtractor {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let uri = &request.uri;
        let DateParams { date } = parse_query_params(uri)?;
        let range = parse_query_params::<RangeParams>(uri)?.to_day_range();
        let FilterParams { q, category, entity, min_confidence, all, sort } =
            parse_query_params(uri)?;
        min_confidence
            .map_or(Ok(()), |confidence| check_bounds("min_confidence", confidence, 0.0..=1.0))?;
        let date_filter = match (date, range) {
            (None, DateRangeParameters { from: None, to: None })
                if q.is_some() || entity.is_some() =>
            {
                DateSelection::Range(range)
            }
            (date, DateRangeParameters { from: None, to: None }) => DateSelection::Day(date),
            (None, range) => DateSelection::Range(range),
            (Some(_), _) => {
                return Err(build_conflict_error("specify either `date`, or `from` and `to`"));
            }
        };
        let (all, order) = (all.unwrap_or_default(), sort.unwrap_or_default());
        Ok(Self(EventQuery {
            stream: parse_query_params::<StreamParams>(uri)?.get_name_or_default()?,
            dates: date_filter,
            spec: parse_query_params::<MethodParams>(uri)?.to_list_spec(),
            criteria: EventCriteria { all, search: q, category, entity, min_confidence, order },
            page: parse_query_params::<PageParams>(uri)?.to_page(DEFAULT_LIMIT)?,
            deadline: parse_query_params::<WaitParams>(uri)?.to_deadline()?,
        }))
    }
}

fn build_conflict_error(detail: &str) -> Error {
    Error::new(ErrorKind::Invalid, "conflicting_parameters", detail)
}

/// List events
///
/// The events of a day, a range of days or the latest hours, highest ranked first. An empty list includes a reason.
#[utoipa::path(
    get, path = "/events", tag = "events",
    params(StreamParams, DateParams, RangeParams, ViewParams, FilterParams, MethodParams, PageParams, WaitParams),
    responses(
        (status = 200, description = "A page of events; `limit` defaults to 200", headers(("ETag" = String)), content(
            (EventList = "application/json"), (String = "text/csv"), (String = "application/atom+xml"))),
        (status = 304, description = "The page's `ETag` matches `If-None-Match`"),
    ),
)]
async fn list_events(
    app: AppStateExtractor,
    uri: Uri,
    headers: HeaderMap,
    EventQueryExtractor(mut query): EventQueryExtractor,
    QueryParams(view): QueryParams<ViewParams>,
) -> Result<Response> {
    if let Some(window) = &view.window {
        query.spec.window_hours = Some(parse_window_hours(window)?);
        if !matches!(
            query.dates,
            DateSelection::Day(None)
                | DateSelection::Range(DateRangeParameters { from: None, to: None })
        ) {
            return Err(build_conflict_error(
                "`window` ends at the latest tweet, so it takes no `date`, `from` or `to`",
            ));
        }
        query.dates = DateSelection::Day(None);
    }
    let should_wait = !query.deadline.is_none();
    let compute_response = async {
        let list = app.service.list_events(query).await?;
        let next_page_url =
            list.next_cursor.as_deref().map(|cursor| build_next_page_url(&uri, cursor));
        Ok(match view.format.unwrap_or_default() {
            EventListFormat::Json => {
                CacheableResponse::new(JSON_MEDIA_TYPE, serde_json::to_vec(&list)?, next_page_url)
            }
            EventListFormat::Csv => {
                let events = list.events.iter().map(|event| (list.method, event));
                CacheableResponse::new(
                    "text/csv; charset=utf-8",
                    renderers::render_events_csv(events),
                    next_page_url,
                )
            }
            EventListFormat::Atom => CacheableResponse::new(
                "application/atom+xml; charset=utf-8",
                renderers::render_atom(&list),
                next_page_url,
            ),
        })
    };
    let response = if should_wait {
        compute_response.await?
    } else {
        app.response_cache
            .get_or_compute(&app.service.context.store, uri.to_string(), compute_response)
            .await?
    };
    Ok(response.into_conditional_response(&headers))
}

fn parse_window_hours(window: &str) -> Result<u32> {
    match window.strip_suffix('h').map(str::parse) {
        Some(Ok(hours @ 1..=24)) => Ok(hours),
        _ => Err(Error::invalid_parameter("window", window, "expected `1h` to `24h`")),
    }
}

/// Builds the relative URL of the page at `cursor`. It omits `key`, so that the key does not leak.
fn build_next_page_url(uri: &Uri, cursor: &str) -> String {
    let retained_pairs =
        parse_query_pairs(uri).filter(|(name, _)| name != "cursor" && name != "key");
    form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
        .extend_pairs(retained_pairs)
        .append_pair("cursor", cursor)
        .finish()
}

/// Hourly tweet counts for each event.
#[derive(Serialize, ToSchema)]
struct Timeline {
    status: Status,
    rows: Vec<renderers::TimelineRow>,
    next_cursor: Option<String>,
    #[serde(flatten)]
    empty_reason: EmptyReason,
}

/// Get hourly time series of events
///
/// The events that `/events` would list, as one flat row for each event and hour. `limit` counts events.
#[utoipa::path(
    get, path = "/timeline", tag = "events",
    params(StreamParams, DateParams, RangeParams, FilterParams, MethodParams, PageParams, WaitParams),
    responses(
        (status = 200, description = "Rows in order of time", body = Timeline),
        (status = 304, description = "The page's `ETag` matches `If-None-Match`"),
    ),
)]
async fn list_timeline(
    app: AppStateExtractor,
    headers: HeaderMap,
    EventQueryExtractor(query): EventQueryExtractor,
) -> Result<Response> {
    let list = app.service.list_events(query).await?;
    let rows = renderers::build_timeline_rows(&list)?;
    let timeline = Timeline {
        status: list.status,
        rows,
        next_cursor: list.next_cursor,
        empty_reason: list.empty_reason,
    };
    Ok(CacheableResponse::new(JSON_MEDIA_TYPE, serde_json::to_vec(&timeline)?, None)
        .into_conditional_response(&headers))
}
