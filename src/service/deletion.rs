//! Deletes a tweet, an author's tweets, a day or a stream on request.

use serde::Serialize;
use utoipa::ToSchema;

use super::{DateParameter, Service, WaitDeadline, WaitTarget};
use crate::{
    config::check_bounds,
    ingest::{delete_author, delete_day, delete_tweet},
    intake::MAX_NAME_BYTES,
    model::{DateRange, Result, Status},
};

/// The data to delete from a stream.
#[derive(Clone, Debug)]
pub enum DeleteTarget {
    Tweet(String),
    Author(String),
    Day(DateParameter),
}

/// The outcome of a deletion.
#[derive(Debug, Serialize, ToSchema)]
pub struct Deletion {
    /// Tweets removed, with the retweets that copied them.
    pub deleted: usize,
    /// `pending` until the events and counts of their days have been computed again.
    pub status: Status,
}

impl Service {
    pub async fn delete_target(
        &self,
        stream_name: &str,
        target: DeleteTarget,
        deadline: WaitDeadline,
    ) -> Result<Deletion> {
        let (store, stream) = (&self.context.store, self.require_stream(stream_name).await?);
        let deleted_count = match target {
            DeleteTarget::Tweet(id) => {
                check_bounds("id (bytes)", id.len(), 1..=MAX_NAME_BYTES)?;
                delete_tweet(store, stream_name, &id).await?
            }
            DeleteTarget::Author(user) => delete_author(store, &stream, &user).await?,
            DeleteTarget::Day(day) => delete_day(store, &stream, day.resolve_date(&stream)).await?,
        };
        let status =
            self.wait_for_stream(stream_name, DateRange::ALL, WaitTarget::Tables, deadline).await?;
        if !deadline.is_none() {
            store.truncate_wal().await;
        }
        Ok(Deletion { deleted: deleted_count, status })
    }

    pub async fn delete_stream(&self, name: &str) -> Result<Deletion> {
        let (mut db, stream) = self.context.store.begin_revision(name).await?;
        let deleted_count = db.delete_stream(stream.id).await? as usize;
        db.commit().await?;
        self.context.store.truncate_wal().await;
        Ok(Deletion { deleted: deleted_count, status: Status::Fresh })
    }
}
