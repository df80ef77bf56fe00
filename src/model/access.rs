//! Access key scopes and authentication errors.

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind};

/// Instructions for creating an admin key, included in messages about missing keys.
pub const CREATE_KEY_HINT: &str =
    "run `tidings keys create NAME --scope admin` on the server's database";

impl Error {
    /// Creates the 401 error for a request without a key. `reason` states why a key is required.
    pub fn missing_key(reason: &str) -> Self {
        let detail = format!(
            "{reason}. Send a key as `Authorization: Bearer KEY`; to get one, {CREATE_KEY_HINT}"
        );
        Self::new(ErrorKind::Unauthenticated, "missing_key", detail)
    }

    /// Creates the 401 error for an irreversible `operation` by a keyless client that may be a proxy.
    pub fn unverified_client(operation: &str) -> Self {
        Self::missing_key(&format!(
            "{operation} is irreversible, and the client cannot be verified to run as the server's user"
        ))
    }
}

/// The permissions of an access key. Each scope includes the preceding ones.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Read events and tweets, analyse and enrich texts.
    Read,
    /// Also send tweets, articles and labels.
    Write,
    /// Also change streams and delete.
    Admin,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}
