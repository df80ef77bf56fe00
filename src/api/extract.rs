//! Extractors for path and query parameters, and the parameter groups that several routes share.
//! Errors name the parameter and its value.

use std::time::Duration;

use axum::{
    extract::{FromRequestParts, Path},
    http::{Uri, request::Parts},
};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::IntoParams;

use crate::{
    config::{check_bounds, default_stream},
    model::{Error, ErrorKind, Result, check_name},
    service::{DateParameter, DateRangeParameters, PageRequest, WaitDeadline},
};

/// Filters for which an empty value, as sent by a form or a dashboard, means no filter.
const OPTIONAL_FILTERS: [&str; 7] =
    ["q", "category", "entity", "min_confidence", "from", "to", "cursor"];

pub fn parse_query_pairs(uri: &Uri) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

/// Extracts one group of query parameters. `validate_request` has already rejected unknown ones.
pub struct QueryParams<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        parse_query_params(&request.uri).map(Self)
    }
}

pub fn parse_query_params<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    let query = remove_empty_filters(uri);
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| build_parameter_error(uri, &error))
}

fn remove_empty_filters(uri: &Uri) -> String {
    let retained_pairs = parse_query_pairs(uri)
        .filter(|(name, value)| !(value.is_empty() && OPTIONAL_FILTERS.contains(&name.as_ref())));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(retained_pairs).finish()
}

fn build_parameter_error(
    uri: &Uri,
    error: &serde_path_to_error::Error<serde_urlencoded::de::Error>,
) -> Error {
    let (name, reason) = (error.path().to_string(), error.inner().to_string());
    match parse_query_pairs(uri).find(|(parameter_name, _)| *parameter_name == name) {
        Some((_, value)) => Error::invalid_parameter(&name, value, reason),
        None => Error::new(
            ErrorKind::Invalid,
            "invalid_parameter",
            reason.replace("field", "parameter"),
        ),
    }
}

/// Extracts a route's path parameters.
pub struct PathParams<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for PathParams<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(request, state).await;
        path.map(|Path(path)| Self(path))
            .map_err(|error| Error::new(ErrorKind::Invalid, "invalid_parameter", error.body_text()))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StreamParams {
    /// The stream's name.
    #[param(default = "default", pattern = "^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$")]
    stream: Option<String>,
}

impl StreamParams {
    pub fn get_name_or_default(&self) -> Result<String> {
        Ok(self.get_explicit_name()?.map_or_else(default_stream, str::to_owned))
    }

    pub fn get_explicit_name(&self) -> Result<Option<&str>> {
        self.stream.as_deref().map(|name| check_name("stream", name).map(|()| name)).transpose()
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WaitParams {
    /// Delays the response until the affected days include everything accepted before the request.
    wait: Option<bool>,
    /// The maximum wait in seconds, after which `status` is `pending`.
    #[param(default = 300, minimum = 0, maximum = 86400)]
    timeout: Option<f64>,
}

impl WaitParams {
    pub fn to_deadline(&self) -> Result<WaitDeadline> {
        self.to_deadline_with_default(false)
    }

    /// Returns the wait deadline, using `default_wait` if the request omits `wait`.
    pub fn to_deadline_with_default(&self, default_wait: bool) -> Result<WaitDeadline> {
        let timeout_seconds = self.timeout.unwrap_or(300.0);
        check_bounds("timeout", timeout_seconds, 0.0..=86_400.0)?;
        Ok(if self.wait.unwrap_or(default_wait) {
            WaitDeadline::from_timeout(Duration::from_secs_f64(timeout_seconds))
        } else {
            WaitDeadline::NONE
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The maximum number of items on a page.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`. The other parameters that select or sort must be the same.
    cursor: Option<String>,
}

impl PageParams {
    pub fn to_page(&self, default_limit: usize) -> Result<PageRequest> {
        PageRequest::new(self.limit.unwrap_or(default_limit), self.cursor.as_deref())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DateParams {
    /// `YYYY-MM-DD`, `today` or `yesterday`. Defaults to the latest day that has tweets.
    #[param(value_type = Option<String>, example = "yesterday")]
    pub date: Option<DateParameter>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RangeParams {
    /// The first day of a range: `YYYY-MM-DD`, `today` or `yesterday`.
    #[param(value_type = Option<String>)]
    from: Option<DateParameter>,
    /// The last day of a range, which is included.
    #[param(value_type = Option<String>)]
    to: Option<DateParameter>,
}

impl RangeParams {
    pub fn to_day_range(&self) -> DateRangeParameters {
        DateRangeParameters { from: self.from, to: self.to }
    }
}
