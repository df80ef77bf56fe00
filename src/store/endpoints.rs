//! The state of each webhook endpoint, shared by all watch lists and nodes that send to it.

use super::{Db, sql::sql};
use crate::model::Result;

/// The default is the state of an endpoint without a row.
#[derive(Clone, Debug, Default)]
pub struct EndpointState {
    /// When its lease and its throttle have both expired, in Unix milliseconds.
    pub available_at_ms: i64,
    /// The number of consecutive responses that throttled it.
    pub throttle_count: i64,
    pub disabled_reason: Option<String>,
}

impl Db {
    pub async fn get_endpoint_state(&mut self, url_hash: &str) -> Result<EndpointState> {
        let text = "SELECT leased_until, throttled_until, throttle_count, disabled_reason \
            FROM webhook_endpoint WHERE url_hash = $1";
        let state = self.fetch_optional(sql!(text, url_hash), |row| {
            Ok(EndpointState {
                available_at_ms: i64::max(row.read_value()?, row.read_value()?),
                throttle_count: row.read_value()?,
                disabled_reason: row.read_value()?,
            })
        });
        Ok(state.await?.unwrap_or_default())
    }

    /// Leases the endpoint for one attempt. Returns `false` if it is disabled, or is leased or
    /// throttled at `now_ms`.
    pub async fn lease_endpoint(
        &mut self,
        url_hash: &str,
        now_ms: i64,
        expires_at_ms: i64,
    ) -> Result<bool> {
        let text = "INSERT INTO webhook_endpoint (url_hash, leased_until) VALUES ($1, $3) \
            ON CONFLICT (url_hash) DO UPDATE SET leased_until = $3 \
            WHERE webhook_endpoint.leased_until <= $2 AND webhook_endpoint.throttled_until <= $2 \
            AND webhook_endpoint.disabled_reason IS NULL";
        Ok(self.execute_statement(sql!(text, url_hash, now_ms, expires_at_ms)).await? == 1)
    }

    /// Releases the lease that expires at `expires_at_ms`, unless another has replaced it.
    pub async fn release_endpoint(&mut self, url_hash: &str, expires_at_ms: i64) -> Result<()> {
        let text = "UPDATE webhook_endpoint SET leased_until = 0 WHERE url_hash = $1 AND leased_until = $2";
        self.execute_statement(sql!(text, url_hash, expires_at_ms)).await.map(drop)
    }

    pub async fn throttle_endpoint(&mut self, url_hash: &str, until_ms: i64) -> Result<()> {
        let text = "UPDATE webhook_endpoint SET throttled_until = $2, throttle_count = throttle_count + 1 \
            WHERE url_hash = $1 AND throttled_until < $2";
        self.execute_statement(sql!(text, url_hash, until_ms)).await.map(drop)
    }

    pub async fn reset_throttle_count(&mut self, url_hash: &str) -> Result<()> {
        let text = "UPDATE webhook_endpoint SET throttle_count = 0 WHERE url_hash = $1";
        self.execute_statement(sql!(text, url_hash)).await.map(drop)
    }

    pub async fn disable_endpoint(&mut self, url_hash: &str, reason: &str) -> Result<()> {
        let text = "UPDATE webhook_endpoint SET disabled_reason = $2 WHERE url_hash = $1";
        self.execute_statement(sql!(text, url_hash, reason)).await.map(drop)
    }

    /// Returns `false` if the endpoint was not disabled.
    pub async fn enable_endpoint(&mut self, url_hash: &str) -> Result<bool> {
        let text = "UPDATE webhook_endpoint SET disabled_reason = NULL \
            WHERE url_hash = $1 AND disabled_reason IS NOT NULL";
        Ok(self.execute_statement(sql!(text, url_hash)).await? == 1)
    }
}
