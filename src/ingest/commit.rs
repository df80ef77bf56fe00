//! Writes batches of tweets and notices in one transaction.

use std::{mem::take, sync::Arc};

use foldhash::HashSet;

use super::{
    analyze::{IncomingNotice, TweetBatch},
    deletion::apply_notices,
    edits::{register_aliases, take_edit_aliases},
    pending_tweets::{PendingTweet, store_pending_tweets},
    reposts::complete_reposts,
};
use crate::{
    context::AppContext,
    model::{DateRange, Result, Tweet, add_days, get_unix_millis},
    store::{Db, StreamRow},
};

/// The time for which workers defer a day while waiting for a bulk upload's next batch.
const BULK_DEFERRAL_MILLIS: i64 = 5000;

/// Consecutive records in which no tweet follows a notice that may refer to it. Storing all of the
/// tweets and then applying all of the notices therefore equals processing the records in order.
#[derive(Default)]
struct CommitSegment {
    pending_tweets: Vec<PendingTweet>,
    /// Each notice with the index of its batch.
    notices: Vec<(usize, IncomingNotice)>,
    notice_ids: HashSet<String>,
}

/// Commits `batches` to one stream and completes their reports. Returns the stream's new revision.
pub(super) async fn commit_batches(
    context: &Arc<AppContext>,
    stream_name: &str,
    batches: &mut [TweetBatch],
) -> Result<i64> {
    let mut db = context.store.begin_write().await?;
    // Only a tweet or a notice creates a stream.
    let is_empty = |batch: &TweetBatch| batch.tweets.is_empty() && batch.notices.is_empty();
    let stream = match batches.iter().all(is_empty) {
        true => db.increment_revision(stream_name).await?,
        false => Some(
            db.increment_revision_or_create_stream(stream_name, context.config.limits.streams)
                .await?,
        ),
    };
    if let Some(stream) = &stream {
        let tweets = batches.iter_mut().flat_map(|batch| &mut batch.tweets);
        let aliases = take_edit_aliases(tweets.map(|incoming| &mut incoming.analyzed.tweet));
        register_aliases(&mut db, stream, context.compute_analysis_version(), aliases).await?;
        for segment in take_segments(batches) {
            store_segment(context, &mut db, stream, segment, batches).await?;
        }
        for batch in &*batches {
            update_deferred_days(&mut db, stream, batch).await?;
        }
    }
    for checkpoint in batches.iter().filter_map(|batch| batch.checkpoint.as_ref()) {
        db.set_source_state(&checkpoint.source, &checkpoint.state).await?;
    }
    db.commit().await?;
    Ok(stream.map_or(0, |stream| stream.revision))
}

impl CommitSegment {
    fn has_notice_for(&self, tweet: &Tweet) -> bool {
        let ids = [Some(tweet.key.as_str()), tweet.sent_id.as_deref(), tweet.original_key()];
        let account_ids = tweet.iter_authors().map(|author| author.id.as_deref());
        !self.notices.is_empty()
            && ids.into_iter().chain(account_ids).flatten().any(|id| self.notice_ids.contains(id))
    }

    fn add_notice(&mut self, batch_index: usize, incoming: IncomingNotice) {
        self.notice_ids.insert(incoming.notice.subject.id().to_owned());
        self.notices.push((batch_index, incoming));
    }
}

/// Moves the tweets and the notices out of `batches`.
fn take_segments(batches: &mut [TweetBatch]) -> Vec<CommitSegment> {
    let (mut segments, mut segment) = (Vec::new(), CommitSegment::default());
    segment.pending_tweets.reserve(batches.iter().map(|batch| batch.tweets.len()).sum());
    for (batch_index, batch) in batches.iter_mut().enumerate() {
        let mut notices = take(&mut batch.notices).into_iter().peekable();
        for (tweet_index, incoming) in take(&mut batch.tweets).into_iter().enumerate() {
            while let Some(notice) =
                notices.next_if(|notice| notice.next_tweet_index <= tweet_index)
            {
                segment.add_notice(batch_index, notice);
            }
            if segment.has_notice_for(&incoming.analyzed.tweet) {
                segments.push(take(&mut segment));
            }
            segment.pending_tweets.push(PendingTweet {
                batch_index,
                line: incoming.line,
                analyzed: incoming.analyzed,
            });
        }
        notices.for_each(|notice| segment.add_notice(batch_index, notice));
    }
    segments.push(segment);
    segments
}

async fn store_segment(
    context: &Arc<AppContext>,
    db: &mut Db,
    stream: &StreamRow,
    segment: CommitSegment,
    batches: &mut [TweetBatch],
) -> Result<()> {
    let CommitSegment { mut pending_tweets, notices, .. } = segment;
    let reposts =
        pending_tweets.extract_if(.., |pending| pending.analyzed.tweet.is_bare_repost()).collect();
    store_pending_tweets(db, stream, context.compute_analysis_version(), pending_tweets, batches)
        .await?;
    let reposts = complete_reposts(context, db, stream, reposts, batches).await?;
    store_pending_tweets(db, stream, context.compute_analysis_version(), reposts, batches).await?;
    if notices.is_empty() {
        return Ok(());
    }
    let notice_refs: Vec<_> = notices.iter().map(|(_, incoming)| &incoming.notice).collect();
    let mut ambiguous = apply_notices(db, stream, &notice_refs).await?.into_iter().peekable();
    for (index, (batch_index, incoming)) in notices.iter().enumerate() {
        let detail = ambiguous.next_if(|(ambiguous_index, _)| *ambiguous_index == index);
        incoming
            .record_outcome(&mut batches[*batch_index].report, detail.map(|(_, detail)| detail));
    }
    Ok(())
}

/// Defers the days whose tweets or baseline a bulk upload may still change, and releases the rest.
async fn update_deferred_days(db: &mut Db, stream: &StreamRow, batch: &TweetBatch) -> Result<()> {
    let written_range = DateRange::from_dates(batch.report.dates.iter().copied());
    let mut released_range = batch.previous_date_range;
    if let Some(mut deferred_range) = written_range.or(released_range).filter(|_| batch.is_bulk) {
        if let Some(previous_range) = &mut released_range {
            deferred_range.to = deferred_range.to.max(previous_range.to);
            previous_range.to = add_days(deferred_range.from, -1);
        }
        db.defer_days(stream.id, deferred_range, get_unix_millis() + BULK_DEFERRAL_MILLIS).await?;
    }
    match released_range {
        Some(released_range) => db.defer_days(stream.id, released_range, 0).await,
        None => Ok(()),
    }
}
