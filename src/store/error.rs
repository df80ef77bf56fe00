//! Classifies database errors as transient or internal.

use std::fmt::Display;

use crate::model::{Error, ErrorKind};

pub(super) const SQLITE_BUSY: u32 = 5;

pub(super) fn get_sqlite_code(error: &sqlx::Error) -> Option<u32> {
    let error = error.as_database_error()?;
    error.try_downcast_ref::<sqlx::sqlite::SqliteError>()?;
    Some(error.code()?.parse::<u32>().ok()? & 0xff)
}

/// Returns `true` if a retry of the statement may succeed.
fn is_transient(error: &sqlx::Error) -> bool {
    if let Some(code) = get_sqlite_code(error) {
        return is_transient_sqlite_code(code);
    }
    match error {
        // SQLSTATE classes: connection, transaction state, rollback, resources, locks, shutdown, system.
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            ["08", "25", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class))
        }),
        sqlx::Error::Io(_)
        | sqlx::Error::Tls(_)
        | sqlx::Error::Protocol(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed => true,
        _ => false,
    }
}

fn is_transient_sqlite_code(code: u32) -> bool {
    // Busy, locked, no memory, read-only, I/O, full, cannot open, lock protocol.
    matches!(code & 0xff, SQLITE_BUSY..=8 | 10 | 13..=15)
}

fn classify_error(is_retryable: bool, error: impl Display) -> Error {
    if is_retryable {
        let detail = format!("the database is unavailable ({error}); it is safe to try again");
        return Error::new(ErrorKind::Unavailable, "database_unavailable", detail);
    }
    Error::internal(error)
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        classify_error(is_transient(&error), error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let code = error.sqlite_error().map(|error| error.extended_code as u32);
        classify_error(code.is_some_and(is_transient_sqlite_code), error)
    }
}
