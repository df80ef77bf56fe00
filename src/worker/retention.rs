//! Deletes an expired day's tweets, retaining its events and the counts that baselines need.

use jiff::Timestamp;

use super::{Worker, lease::DayLease};
use crate::{
    ingest::SealedIndexBuilder,
    model::{BurstUnit, DateRange, Result},
    store::{DEFAULT_LIST_NAME, DayRow, StreamRow},
};

const MAX_DELETED_TWEETS_PER_TRANSACTION: i64 = 20_000;

impl Worker {
    pub(super) async fn seal_day(
        &self,
        lease: &DayLease,
        stream: &StreamRow,
        mut day: DayRow,
    ) -> Result<()> {
        let store = &self.context.store;
        // FrED's counts are computed on demand, which is impossible after the tweets are deleted.
        self.counts_cache
            .load_or_compute_counts(
                &self.context,
                stream,
                std::slice::from_ref(&day),
                BurstUnit::Element,
            )
            .await?;
        let index = if day.sealed { None } else { Some(self.build_sealed_index(&day).await?) };
        let (mut db, locked_stream) = lease.begin_release(store).await?;
        if let Some(index) = index {
            let is_retention_unchanged =
                locked_stream.settings.retention_days == stream.settings.retention_days;
            if !(is_retention_unchanged && db.seal_day(&day).await?) {
                return db.commit().await;
            }
            let element_runs = index.store_index(&mut db, stream.id).await?;
            db.replace_count_tables(day.id, day.tabulated_revision, element_runs, &[]).await?;
            db.invalidate_on_demand_lists(stream.id, DateRange::from_date(day.date)).await?;
            db.delete_removed_events(day.id).await?;
        }
        while db.delete_sealed_day_tweets(&mut day, MAX_DELETED_TWEETS_PER_TRANSACTION).await? {
            db.commit().await?;
            db = store.begin_write().await?;
        }
        db.commit().await
    }

    /// The result is valid only if the revision of `day` is unchanged when the day is sealed.
    async fn build_sealed_index(&self, day: &DayRow) -> Result<SealedIndexBuilder> {
        let store = &self.context.store;
        let mut db = store.begin_snapshot().await?;
        let (events, bursts) = match db.find_list(day.id, DEFAULT_LIST_NAME).await? {
            Some(list) => (db.list_stored_events(list.id).await?, db.get_bursts(list.id).await?),
            None => Default::default(),
        };
        let element_runs = db.list_element_runs(day.id).await?;
        drop(db);
        let index = SealedIndexBuilder::new(day.date, &events, &bursts, element_runs)?;
        let all_times = Timestamp::UNIX_EPOCH..Timestamp::MAX;
        store
            .fold_tweets(
                day.get_assigned_row_ids(),
                all_times,
                index,
                SealedIndexBuilder::add_tweet,
            )
            .await
    }
}
