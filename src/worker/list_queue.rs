//! Runs on-demand list computations one at a time, as each may load a whole day into memory.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use jiff::civil::Date;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    context::lock_ignoring_poison,
    model::{Error, ErrorKind, Result},
    store::RequestScope,
};

const MAX_QUEUED_LISTS: usize = 128;

/// Stream name, date and list name.
type ListKey = (String, Date, String);

struct QueuedListJob {
    result: Shared<BoxFuture<'static, Result<()>>>,
    cancellation: CancellationToken,
    /// The number of connected callers, including those that timed out and responded `pending`.
    caller_count: usize,
}

pub(super) struct ListQueue {
    jobs: Mutex<HashMap<ListKey, QueuedListJob>>,
    permit: Semaphore,
}

/// Cancels the job when dropped, if its client was the last and has disconnected.
struct JobCallerGuard<'a> {
    queue: &'a ListQueue,
    key: ListKey,
    job_cancellation: CancellationToken,
    disconnect: CancellationToken,
}

impl ListQueue {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { jobs: Mutex::default(), permit: Semaphore::new(1) })
    }

    /// Waits for the job of `key`, which runs `computation` unless it already exists.
    /// Returns `true` if this call created the job.
    pub async fn run_or_join(
        self: &Arc<Self>,
        key: ListKey,
        computation: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<bool> {
        let (result, job_cancellation, is_new) = {
            let mut jobs = lock_ignoring_poison(&self.jobs);
            let is_new = !jobs.contains_key(&key);
            if is_new && jobs.len() >= MAX_QUEUED_LISTS {
                let detail = format!("{MAX_QUEUED_LISTS} lists are already waiting to be computed");
                return Err(Error::new(ErrorKind::TooMany, "too_many_computations", detail));
            }
            let spawn_job = || self.clone().spawn_job(key.clone(), computation.boxed());
            let job = jobs.entry(key.clone()).or_insert_with(spawn_job);
            job.caller_count += 1;
            (job.result.clone(), job.cancellation.clone(), is_new)
        };
        let disconnect = RequestScope::get_cancellation();
        let _caller = JobCallerGuard { queue: self, key, job_cancellation, disconnect };
        result.await.map(|()| is_new)
    }

    fn spawn_job(
        self: Arc<Self>,
        key: ListKey,
        computation: BoxFuture<'static, Result<()>>,
    ) -> QueuedListJob {
        let cancellation = CancellationToken::new();
        let token = cancellation.clone();
        let task = tokio::spawn(async move {
            let permit = token.run_until_cancelled(self.permit.acquire()).await;
            let _permit = permit.ok_or_else(Error::cancelled)?;
            // A cancelled computation fails in its next scan. Dropping it instead would release the
            // permit while its blocking task still runs. A separate task contains a panic.
            let result =
                tokio::spawn(RequestScope::for_read(token.clone()).run_future(computation)).await;
            let mut jobs = lock_ignoring_poison(&self.jobs);
            // Cancellation has removed the job already, and `key` may now belong to a new one.
            if !token.is_cancelled() {
                jobs.remove(&key);
            }
            result?
        });
        QueuedListJob {
            result: async { task.await? }.boxed().shared(),
            cancellation,
            caller_count: 0,
        }
    }
}

impl Drop for JobCallerGuard<'_> {
    fn drop(&mut self) {
        let mut jobs = lock_ignoring_poison(&self.queue.jobs);
        if self.disconnect.is_cancelled()
            && let Some(job) = jobs.get_mut(&self.key)
            && job.cancellation == self.job_cancellation
        {
            job.caller_count -= 1;
            if job.caller_count == 0 {
                job.cancellation.cancel();
                jobs.remove(&self.key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts waiting for the job `name`, which appends `name` to `log` when it runs.
    fn start_caller(
        queue: &Arc<ListQueue>,
        log: &Arc<Mutex<Vec<&'static str>>>,
        name: &'static str,
    ) -> (BoxFuture<'static, Result<bool>>, CancellationToken) {
        let (queue, log, disconnect) = (queue.clone(), log.clone(), CancellationToken::new());
        let computation = async move {
            lock_ignoring_poison(&log).push(name);
            Ok(())
        };
        let key = (String::new(), Date::MIN, name.to_owned());
        let wait = async move { queue.run_or_join(key, computation).await };
        let mut caller = RequestScope::for_read(disconnect.clone()).run_future(wait).boxed();
        assert!((&mut caller).now_or_never().is_none());
        (caller, disconnect)
    }

    #[tokio::test]
    async fn job_is_cancelled_only_when_all_its_clients_disconnect() {
        let (queue, log) = (ListQueue::new(), Arc::default());
        let permit = queue.permit.acquire().await;
        let (shared_caller, _) = start_caller(&queue, &log, "shared");
        drop(start_caller(&queue, &log, "timed out"));
        for name in ["shared", "timed out", "abandoned", "requested again"] {
            let (caller, disconnect) = start_caller(&queue, &log, name);
            disconnect.cancel();
            drop(caller);
        }
        let (last_caller, _) = start_caller(&queue, &log, "requested again");
        drop(permit);
        assert!(shared_caller.await.unwrap() && last_caller.await.unwrap());
        assert_eq!(*lock_ignoring_poison(&log), ["shared", "timed out", "requested again"]);
        assert!(lock_ignoring_poison(&queue.jobs).is_empty());
    }
}
