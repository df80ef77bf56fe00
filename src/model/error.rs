//! The error type shared by the store, the service, the HTTP API and the CLI.

use std::fmt::Display;

use super::IngestReport;

/// A result whose error type defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error with a stable code and a message that is safe to return to the caller.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    /// The error class, which determines the HTTP status.
    pub kind: ErrorKind,
    /// A stable, machine-readable error code.
    pub code: &'static str,
    /// A message that names the field, the value and, if there is one, the fix.
    pub detail: String,
    /// For a failed upload, the report of the records processed before the failure.
    pub progress: Option<Box<IngestReport>>,
}

/// The classes of error, each of which has its own HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A parameter or the request body is invalid.
    Invalid,
    /// The access key is missing or invalid.
    Unauthenticated,
    /// The caller lacks permission for the request.
    Forbidden,
    /// The resource does not exist.
    NotFound,
    /// The route does not support the HTTP method.
    MethodNotAllowed,
    /// Reading the request body timed out.
    TooSlow,
    /// The request conflicts with the stored state.
    Conflict,
    /// The input exceeds a size limit.
    TooLarge,
    /// The input format or encoding is not supported.
    Unsupported,
    /// The caller exceeded a request limit.
    TooMany,
    /// An internal server error. The detail is logged and not returned to the client.
    Internal,
    /// A transient failure. The request can be retried unchanged.
    Unavailable,
}

impl Error {
    /// Creates an error without upload progress.
    pub fn new(kind: ErrorKind, code: &'static str, detail: impl Into<String>) -> Self {
        Self { kind, code, detail: detail.into(), progress: None }
    }

    /// Creates an `invalid_parameter` error for the parameter `name` and its rejected `value`.
    pub fn invalid_parameter(name: &str, value: impl Display, reason: impl Display) -> Self {
        Self::new(
            ErrorKind::Invalid,
            "invalid_parameter",
            format!("`{name}` is `{value}`: {reason}"),
        )
    }

    /// Creates an error of kind `NotFound`.
    pub fn not_found(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, code, detail)
    }

    /// Creates the `stream_not_found` error for the stream `name`.
    pub fn stream_not_found(name: &str) -> Self {
        Self::not_found("stream_not_found", format!("there is no stream `{name}`"))
    }

    /// Creates the error that aborts a task after all of its clients have disconnected.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Unavailable, "cancelled", "the client disconnected")
    }

    /// Creates an `internal_error` with `cause` as its detail.
    pub fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, "internal_error", cause.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format_args!("stored JSON is not valid: {error}"))
    }
}

impl From<jiff::Error> for Error {
    fn from(error: jiff::Error) -> Self {
        Self::internal(error)
    }
}
