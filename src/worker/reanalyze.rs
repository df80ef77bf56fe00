//! Reanalyzes a day's tweets after the text models have changed.

use std::sync::Arc;

use super::lease::build_lease_lost_error;
use crate::{
    context::AppContext,
    ingest::analyze_tweets,
    model::{DateRange, Result},
    store::{DayRow, StreamRow},
};

const TWEETS_PER_TRANSACTION: usize = 4096;

pub(super) async fn reanalyze_day(
    context: &Arc<AppContext>,
    stream: &StreamRow,
    day: &DayRow,
) -> Result<()> {
    // Scan the day's whole row id range, to include tweets that arrive during the scan.
    let mut remaining_row_ids = day.get_row_id_range();
    loop {
        // Each page is read under the lock, so that a deleted tweet is not written back.
        let mut db = context.store.begin_write().await?;
        let stream =
            db.increment_revision(&stream.name).await?.ok_or_else(build_lease_lost_error)?;
        let page = db.fetch_tweet_page(remaining_row_ids.clone(), TWEETS_PER_TRANSACTION).await?;
        let (page_row_ids, tweets): (Vec<_>, Vec<_>) =
            page.decode_rows()?.iter().map(|row| (row.row_id, row.to_tweet())).unzip();
        remaining_row_ids.start =
            page_row_ids.last().map_or(remaining_row_ids.end, |last_row_id| last_row_id + 1);
        let is_last_page = page_row_ids.len() < TWEETS_PER_TRANSACTION;
        let task_context = context.clone();
        let analyzed =
            tokio::task::spawn_blocking(move || analyze_tweets(&task_context, tweets)).await?;
        db.delete_tweet_rows(page_row_ids.clone()).await?;
        db.insert_tweets(
            stream.id,
            page_row_ids.into_iter().zip(analyzed.into_iter().map(Box::new)).collect(),
        )
        .await?;
        if is_last_page {
            db.set_analysis_version(day.id, context.compute_analysis_version()).await?;
            db.reset_days(&stream, DateRange::from_date(day.date), false).await?;
            return db.commit().await;
        }
        db.commit().await?;
    }
}
