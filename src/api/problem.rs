//! Converts errors to RFC 9457 problem documents.

use axum::{
    Json,
    http::{HeaderValue, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::model::{Error, ErrorKind, IngestReport};

pub const MEDIA_TYPE: &str = "application/problem+json";

/// The HTTP status and description of each `ErrorKind`, for responses and the OpenAPI document.
pub const ERROR_STATUSES: [(ErrorKind, StatusCode, &str); 12] = [
    (ErrorKind::Invalid, StatusCode::BAD_REQUEST, "A parameter or the body is not valid"),
    (
        ErrorKind::Unauthenticated,
        StatusCode::UNAUTHORIZED,
        "A key is needed, or the key is not known",
    ),
    (
        ErrorKind::Forbidden,
        StatusCode::FORBIDDEN,
        "The key's scope, or the request's origin, does not allow this",
    ),
    (ErrorKind::NotFound, StatusCode::NOT_FOUND, "The resource does not exist"),
    (
        ErrorKind::MethodNotAllowed,
        StatusCode::METHOD_NOT_ALLOWED,
        "The path does not support this method",
    ),
    (ErrorKind::TooSlow, StatusCode::REQUEST_TIMEOUT, "Reading the body timed out"),
    (ErrorKind::Conflict, StatusCode::CONFLICT, "The request conflicts with stored data"),
    (ErrorKind::TooLarge, StatusCode::PAYLOAD_TOO_LARGE, "The body exceeds a limit"),
    (
        ErrorKind::Unsupported,
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        "The body's format or encoding cannot be read",
    ),
    (ErrorKind::TooMany, StatusCode::TOO_MANY_REQUESTS, "Too many requests; see `Retry-After`"),
    (ErrorKind::Internal, StatusCode::INTERNAL_SERVER_ERROR, "An internal server error"),
    (
        ErrorKind::Unavailable,
        StatusCode::SERVICE_UNAVAILABLE,
        "Try again unchanged; see `Retry-After`",
    ),
];

/// An error response. For an upload, it also contains the counts of records stored before the error.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`; `code` identifies the error.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// A stable name, such as `invalid_parameter`.
    code: &'static str,
    /// Names the field and the value.
    detail: String,
    #[serde(flatten)]
    #[schema(ignore)]
    progress: Option<Box<IngestReport>>,
}

impl From<Error> for Problem {
    fn from(Error { kind: error_kind, code, mut detail, progress }: Error) -> Self {
        let status = ERROR_STATUSES
            .iter()
            .find(|row| row.0 == error_kind)
            .map_or(StatusCode::INTERNAL_SERVER_ERROR, |row| row.1);
        match error_kind {
            ErrorKind::Internal => {
                tracing::error!(cause = detail, "a request failed");
                detail =
                    "the server failed; its log has the cause under this request's id".to_owned();
            }
            ErrorKind::Unavailable => {
                tracing::warn!(cause = detail, "a request was rejected with 503")
            }
            _ => {}
        }
        let title = status.canonical_reason().unwrap_or_default();
        Self { r#type: "about:blank", title, status: status.as_u16(), code, detail, progress }
    }
}

pub fn build_error_response(error: Error) -> Response {
    let extra_header = match error.kind {
        ErrorKind::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
        ErrorKind::TooMany => Some((header::RETRY_AFTER, "1")),
        ErrorKind::Unavailable => Some((header::RETRY_AFTER, "2")),
        _ => None,
    };
    let problem = Problem::from(error);
    let status = StatusCode::from_u16(problem.status).unwrap_or_default();
    let mut response = (status, Json(problem)).into_response();
    for (name, value) in extra_header.into_iter().chain([(header::CONTENT_TYPE, MEDIA_TYPE)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        build_error_response(self)
    }
}

pub async fn handle_unknown_route(uri: Uri) -> Error {
    Error::not_found(
        "route_not_found",
        format!("there is no route `{}`; /docs lists them", uri.path()),
    )
}

pub async fn handle_unsupported_method(method: Method, uri: Uri) -> Error {
    Error::new(
        ErrorKind::MethodNotAllowed,
        "method_not_allowed",
        format!("`{}` does not support {method}", uri.path()),
    )
}
