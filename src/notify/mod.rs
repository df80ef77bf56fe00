//! Consumers of the change log: live events and webhooks. See `docs/alerts.md` for operation.

mod change_feed;
mod dispatcher;
mod dry_run;
mod message;
mod novelty;
mod outbox;
mod rules;
mod webhook;

use std::sync::Arc;

pub use change_feed::{ChangeCursor, ChangeFeed};
use dispatcher::WebhookDispatcher;
pub use dry_run::{DryRunOutcome, send_test_alert, simulate_alerts};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::context::AppContext;

/// Sends alerts until `cancel` is cancelled. A stalled endpoint does not block other endpoints.
pub async fn run_alerts(context: Arc<AppContext>, cancel: CancellationToken) {
    let dispatchers = context.config.alerts.watches.iter().map(|(name, watch)| async {
        match WebhookDispatcher::new(&context, name, watch) {
            Ok(dispatcher) => dispatcher.run_dispatch_loop().await,
            Err(error) => tracing::error!(watch = *name, "cannot send alerts: {error:#}"),
        }
    });
    cancel.run_until_cancelled(join_all(dispatchers)).await;
}
