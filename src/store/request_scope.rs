//! Task-local description of the request that the current task serves.

use tokio_util::sync::CancellationToken;

tokio::task_local! {
    static CURRENT_SCOPE: RequestScope;
}

/// Selects the connection pool for a future's queries, and signals when its result is not needed.
#[derive(Clone)]
pub struct RequestScope {
    /// If `true`, sessions come from the pool for read requests, and cancellation ends scans.
    pub is_read: bool,
    /// Cancelled when no client waits for the result.
    pub cancellation: CancellationToken,
}

impl RequestScope {
    pub fn for_read(cancellation: CancellationToken) -> Self {
        Self { is_read: true, cancellation }
    }

    /// Runs `future` in this scope. Tasks that it spawns do not inherit the scope.
    pub fn run_future<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        CURRENT_SCOPE.scope(self, future)
    }

    /// Outside a scope, returns a token that is never cancelled.
    pub fn get_cancellation() -> CancellationToken {
        CURRENT_SCOPE.try_with(|scope| scope.cancellation.clone()).unwrap_or_default()
    }

    pub(super) fn is_in_read() -> bool {
        CURRENT_SCOPE.try_with(|scope| scope.is_read).unwrap_or(false)
    }

    pub(super) fn is_in_cancelled_read() -> bool {
        Self::is_in_read() && Self::get_cancellation().is_cancelled()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;
    use jiff::Timestamp;

    use super::*;
    use crate::store::Store;

    async fn open_store(directory: &tempfile::TempDir) -> Store {
        let url = format!("sqlite://{}", directory.path().join("test.db").display());
        Store::open(&url.into()).await.unwrap()
    }

    #[tokio::test]
    async fn read_requests_use_separate_sqlite_pool() {
        let directory = tempfile::tempdir().unwrap();
        let store = open_store(&directory).await;
        let acquire_sessions = async || try_join_all((0..8).map(|_| store.acquire_reader())).await;
        let scope = RequestScope::for_read(CancellationToken::new());
        let read_sessions = scope.run_future(acquire_sessions()).await.unwrap();
        assert_eq!(acquire_sessions().await.unwrap().len(), read_sessions.len());
    }

    #[tokio::test]
    async fn cancellation_aborts_scans_only_in_read_requests() {
        let directory = tempfile::tempdir().unwrap();
        let store = open_store(&directory).await;
        let cancellation = CancellationToken::new();
        cancellation.cancel();
        for (is_read, expected_code) in [(true, Some("cancelled")), (false, None)] {
            let scan = store.fold_tweets(0..1, Timestamp::MIN..Timestamp::MAX, (), |(), _| Ok(()));
            let result =
                RequestScope { is_read, cancellation: cancellation.clone() }.run_future(scan).await;
            assert_eq!(result.err().map(|error| error.code), expected_code);
        }
    }
}
