//! Assigns tweets to days and allocates their row ids.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};

use super::deletion::remove_tweets;
use crate::{
    model::{DateRange, Result, compute_day_span, to_local_date},
    store::{
        AnalyzedTweet, DayRow, DayWrite, Db, StreamRow, TweetFilter, TweetRow, TweetScan,
        extract_day_id,
    },
};

/// The time for which retention is deferred after each write of a historical archive to a day.
const ARCHIVE_RETENTION_DELAY_MILLIS: i64 = 24 * 3_600_000;

/// Pending inserts, updates and removals of tweets in the days of a locked stream.
pub(super) struct DayAssignment {
    days: BTreeMap<Date, DayRow>,
    #[expect(clippy::vec_box, reason = "they come boxed, and are large to move")]
    tweets: BTreeMap<Date, Vec<Box<AnalyzedTweet>>>,
    /// Tweets that overwrite an existing row, each with its row id, by date.
    updates: BTreeMap<Date, Vec<(i64, Box<AnalyzedTweet>)>>,
    removed_row_ids: Vec<i64>,
}

impl DayAssignment {
    /// Loads the existing days in the date range that `times` spans.
    pub async fn new(db: &mut Db, stream: &StreamRow, times: &[Timestamp]) -> Result<Self> {
        let bounds = times.iter().min().into_iter().chain(times.iter().max());
        let days =
            match DateRange::from_dates(bounds.map(|&time| to_local_date(time, &stream.zone))) {
                Some(date_range) => db.list_days(stream.id, date_range).await?,
                None => Vec::new(),
            };
        Ok(Self {
            days: days.into_iter().map(|day| (day.date, day)).collect(),
            tweets: BTreeMap::new(),
            updates: BTreeMap::new(),
            removed_row_ids: Vec::new(),
        })
    }

    pub fn is_sealed(&self, date: Date) -> bool {
        self.days.get(&date).is_some_and(|day| day.sealed)
    }

    pub fn add_tweet(&mut self, date: Date, tweet: Box<AnalyzedTweet>) {
        self.tweets.entry(date).or_default().push(tweet);
    }

    pub fn remove_row(&mut self, row_id: i64) {
        self.removed_row_ids.push(row_id);
    }

    /// Replaces `row` with `tweet` on `date`. An edit or a new date counts as a removal, because the
    /// day's events must stop quoting the old row. Any other change keeps the row id.
    pub fn replace_row(&mut self, row: &TweetRow<'_>, date: Date, tweet: Box<AnalyzedTweet>) {
        let is_same_day =
            self.days.get(&date).is_some_and(|day| day.id == extract_day_id(row.row_id));
        if is_same_day && tweet.tweet.edit == row.edit {
            self.updates.entry(date).or_default().push((row.row_id, tweet));
        } else {
            self.remove_row(row.row_id);
            self.add_tweet(date, tweet);
        }
    }

    pub async fn store_changes(
        mut self,
        db: &mut Db,
        stream: &StreamRow,
        analysis_version: i64,
    ) -> Result<()> {
        let now = Timestamp::now();
        remove_tweets(db, stream, self.removed_row_ids).await?;
        let mut new_rows = Vec::new();
        let updated_days: Vec<_> =
            self.updates.keys().map(|date| self.days[date].clone()).collect();
        for (date, updates) in self.updates {
            db.delete_tweet_rows(updates.iter().map(|&(row_id, _)| row_id).collect()).await?;
            db.reset_days(stream, DateRange::from_date(date), false).await?;
            new_rows.extend(updates);
        }
        for (date, tweets) in self.tweets {
            let day = match self.days.remove(&date) {
                Some(day) => day,
                None => db.create_day(stream.id, date).await?,
            };
            let times = tweets.iter().map(|analyzed| analyzed.tweet.created_at);
            let latest_time = times.max();
            let kept_until = if is_archived(stream, &day) {
                now.as_millisecond() + ARCHIVE_RETENTION_DELAY_MILLIS
            } else {
                0
            };
            let write = DayWrite {
                added_count: tweets.len(),
                latest_tweet_at: latest_time,
                analysis_version,
                retained_until: kept_until,
            };
            db.append_to_day(stream, &day, write).await?;
            new_rows.extend((day.get_assigned_row_ids().end..).zip(tweets));
        }
        db.insert_tweets(stream.id, new_rows).await?;
        for day in &updated_days {
            db.refresh_latest_time(stream, day).await?;
        }
        Ok(())
    }
}

/// Returns `true` if `day` received its first tweets when it had expired, or was about to. Only then
/// do writes defer retention: late tweets must not extend the retention of a day ingested on time.
fn is_archived(stream: &StreamRow, day: &DayRow) -> bool {
    let is_old = || {
        stream.compute_retention_cutoff().is_some_and(|first_kept_date| day.date <= first_kept_date)
    };
    day.retained_until > 0 || (day.tweet_count == 0 && is_old())
}

/// Moves the tweets of the locked `stream` to their days in its new time zone, except sealed days.
pub async fn reassign_tweet_days(db: &mut Db, stream: &StreamRow) -> Result<()> {
    for day in db.list_days(stream.id, DateRange::ALL).await?.iter().filter(|day| !day.sealed) {
        let span = compute_day_span(day.date, &stream.zone)?;
        for outside_range in [Timestamp::UNIX_EPOCH..span.start, span.end..Timestamp::MAX] {
            let mut scan =
                TweetScan::new(day.get_assigned_row_ids(), TweetFilter::TimeRange(outside_range));
            while let Some(page) = scan.fetch_next_page(db).await? {
                let rows = page.decode_rows()?;
                let times: Vec<_> = rows.iter().map(|row| row.created_at).collect();
                let mut assignment = DayAssignment::new(db, stream, &times).await?;
                for row in rows {
                    let date = to_local_date(row.created_at, &stream.zone);
                    if !assignment.is_sealed(date) {
                        assignment.remove_row(row.row_id);
                        assignment.add_tweet(date, Box::new(row.to_analyzed()));
                    }
                }
                assignment.store_changes(db, stream, day.analysis_version).await?;
            }
        }
        db.refresh_latest_time(stream, day).await?;
    }
    Ok(())
}
