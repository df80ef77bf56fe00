//! Lists streams and updates their settings.

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{PageRequest, Service, pagination::ListId};
use crate::{
    config::check_bounds,
    ingest::reassign_tweet_days,
    model::{DateRange, Error, ErrorKind, Result, StreamSettings, parse_timezone},
    store::{DayRow, Db, StreamRow},
};

const MAX_MUTED_ENTRIES: usize = 10_000;
const MAX_MUTED_ENTRY_BYTES: usize = 200;

/// A stream's settings, counts and date range.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StreamSummary {
    pub name: String,
    #[serde(flatten)]
    pub settings: StreamSettings,
    /// Stored tweets, apart from those in `expired_tweet_count`.
    pub tweet_count: i64,
    /// Tweets in days older than `retention_days` that the worker has yet to drop.
    pub expired_tweet_count: i64,
    pub article_count: i64,
    #[schema(value_type = Option<String>, format = Date)]
    pub first_date: Option<Date>,
    #[schema(value_type = Option<String>, format = Date)]
    pub last_date: Option<Date>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub latest_tweet_at: Option<Timestamp>,
}

/// The settings to change. Omitted settings are unchanged.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"timezone": "Europe/London"}))]
pub struct StreamUpdate {
    /// An IANA zone. A new one re-dates the stored tweets.
    #[schema(example = "Europe/London")]
    pub timezone: Option<String>,
    pub muted_words: Option<Vec<String>>,
    pub muted_authors: Option<Vec<String>>,
    /// Tweets of days more than this number of days before today are permanently dropped. `null` disables retention.
    /// A value that expires stored tweets needs `confirm=true`.
    #[serde(default, deserialize_with = "deserialize_nullable")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 36500)]
    pub retention_days: Option<Option<u32>>,
}

/// The changes that a [`StreamUpdate`] is permitted to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdatePermission {
    /// It may neither set retention nor re-date stored tweets.
    Reversible,
    /// It may change any setting, provided that no stored tweet expires as a result.
    Unconfirmed,
    /// It may expire stored tweets.
    Confirmed,
}

/// Deserializes `null` as `Some(None)`, to distinguish it from an omitted field.
fn deserialize_nullable<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<u32>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl StreamUpdate {
    fn apply_to_settings(self, settings: &mut StreamSettings) -> Result<()> {
        if let Some(zone) = self.timezone {
            settings.timezone = parse_timezone(&zone)?.iana_name().unwrap_or(&zone).to_owned();
        }
        if let Some(words) = self.muted_words {
            settings.muted_words = validate_muted_list("muted_words", words)?;
        }
        if let Some(authors) = self.muted_authors {
            settings.muted_authors = validate_muted_list("muted_authors", authors)?;
        }
        if let Some(days) = self.retention_days {
            days.map_or(Ok(()), |days| check_bounds("retention_days", days, 1..=36_500))?;
            settings.retention_days = days;
        }
        Ok(())
    }
}

fn validate_muted_list(field_name: &str, entries: Vec<String>) -> Result<Vec<String>> {
    check_bounds(&format!("{field_name} (entries)"), entries.len(), 0..=MAX_MUTED_ENTRIES)?;
    let validated = entries.iter().map(|entry| entry.trim()).map(|entry| {
        check_bounds(
            &format!("{field_name} (bytes in an entry)"),
            entry.len(),
            1..=MAX_MUTED_ENTRY_BYTES,
        )?;
        if entry.contains(char::is_control) {
            return Err(Error::invalid_parameter(
                field_name,
                entry.escape_debug(),
                "it contains a control character",
            ));
        }
        Ok(entry.to_owned())
    });
    validated.collect()
}

/// Counts the tweets in the unsealed `days` that are older than the stream's `retention_days`.
fn count_expired_tweets(stream: &StreamRow, days: &[DayRow]) -> i64 {
    let Some(first_kept_date) = stream.compute_retention_cutoff() else { return 0 };
    let expired_days = days.iter().filter(|day| !day.sealed && day.date < first_kept_date);
    expired_days.map(|day| day.tweet_count).sum()
}

/// Fails if the change from `previous` to `settings` could lose data in a stream with `days`.
fn require_reversible(
    previous: &StreamSettings,
    settings: &StreamSettings,
    days: &[DayRow],
) -> Result<()> {
    if settings.retention_days.is_some() && settings.retention_days != previous.retention_days {
        return Err(Error::unverified_client("setting `retention_days`"));
    }
    if settings.timezone != previous.timezone && !days.is_empty() {
        return Err(Error::unverified_client("changing the `timezone` of stored tweets"));
    }
    Ok(())
}

/// Fails if more of the stream's tweets are expired than the `previous_count` before a change.
async fn require_no_new_expiry(db: &mut Db, stream: &StreamRow, previous_count: i64) -> Result<()> {
    let days = db.list_days(stream.id, DateRange::ALL).await?;
    let dropped_count = count_expired_tweets(stream, &days) - previous_count;
    let Some(first_kept_date) = stream.compute_retention_cutoff().filter(|_| dropped_count > 0)
    else {
        return Ok(());
    };
    let detail = format!(
        "this change would permanently drop {dropped_count} stored tweets, since `retention_days` \
         would keep only days from {first_kept_date} in {}. Nothing was changed; to apply it, \
         send it to PUT /streams/{}?confirm=true",
        stream.settings.timezone, stream.name
    );
    Err(Error::new(ErrorKind::Conflict, "confirmation_required", detail))
}

async fn summarize_stream(db: &mut Db, stream: StreamRow) -> Result<StreamSummary> {
    let mut days = db.list_days(stream.id, DateRange::ALL).await?;
    days.retain(|day| day.tweet_count > 0);
    let stored_count: i64 = days.iter().filter(|day| !day.sealed).map(|day| day.tweet_count).sum();
    let expired_tweet_count = count_expired_tweets(&stream, &days);
    Ok(StreamSummary {
        name: stream.name,
        settings: stream.settings,
        tweet_count: stored_count - expired_tweet_count,
        expired_tweet_count,
        article_count: stream.article_count,
        first_date: days.first().map(|day| day.date),
        last_date: days.last().map(|day| day.date),
        latest_tweet_at: days.iter().filter_map(|day| day.latest_tweet_at).max(),
    })
}

impl Service {
    /// Returns the stream `name`, or an empty placeholder if it does not exist.
    pub async fn get_stream_or_default(&self, name: &str) -> Result<StreamRow> {
        let stream = self.context.store.acquire_reader().await?.find_stream(name).await?;
        Ok(stream.unwrap_or_else(|| StreamRow::new_placeholder(name)))
    }

    pub async fn require_stream(&self, name: &str) -> Result<StreamRow> {
        self.context
            .store
            .acquire_reader()
            .await?
            .find_stream(name)
            .await?
            .ok_or_else(|| Error::stream_not_found(name))
    }

    pub async fn get_stream_summary(&self, name: &str) -> Result<StreamSummary> {
        let stream = self.require_stream(name).await?;
        summarize_stream(&mut self.context.store.acquire_reader().await?, stream).await
    }

    pub async fn list_streams(
        &self,
        name_filter: Option<&str>,
        page: PageRequest,
    ) -> Result<(Vec<StreamSummary>, Option<String>)> {
        let mut db = self.context.store.acquire_reader().await?;
        let streams = db.list_streams().await?.into_iter();
        let streams = streams.filter(|stream| name_filter.is_none_or(|name| name == stream.name));
        let list_id = ListId::new("streams", None)?;
        let (streams, next_cursor) =
            page.select_by_key(&list_id, streams, |stream| stream.name.clone())?;
        let mut summaries = Vec::new();
        for stream in streams {
            summaries.push(summarize_stream(&mut db, stream).await?);
        }
        Ok((summaries, next_cursor))
    }

    /// Creates a stream or changes its settings.
    pub async fn update_stream(
        &self,
        name: &str,
        update: StreamUpdate,
        permission: UpdatePermission,
    ) -> Result<()> {
        let mut db = self.context.store.begin_write().await?;
        let mut stream = db
            .increment_revision_or_create_stream(name, self.context.config.limits.streams)
            .await?;
        let previous_settings = stream.settings.clone();
        let days = db.list_days(stream.id, DateRange::ALL).await?;
        let expired_count = count_expired_tweets(&stream, &days);
        update.apply_to_settings(&mut stream.settings)?;
        if permission == UpdatePermission::Reversible {
            require_reversible(&previous_settings, &stream.settings, &days)?;
        }
        db.set_stream_settings(stream.id, &stream.settings).await?;
        if stream.settings.timezone != previous_settings.timezone {
            db.record_first_zone(stream.id, &previous_settings.timezone).await?;
            stream.zone = parse_timezone(&stream.settings.timezone)?;
            reassign_tweet_days(&mut db, &stream).await?;
        }
        // Counted after re-dating, in the transaction that an error rolls back.
        if permission != UpdatePermission::Confirmed {
            require_no_new_expiry(&mut db, &stream, expired_count).await?;
        }
        // Every setting except `retention_days` affects the events.
        let unchanged =
            StreamSettings { retention_days: stream.settings.retention_days, ..previous_settings };
        if stream.settings != unchanged {
            db.reset_days(&stream, DateRange::ALL, false).await?;
        }
        db.commit().await
    }

    /// Marks the unsealed days in `date_range` for reanalysis and recomputation. Returns their count.
    pub async fn recompute_days(&self, name: &str, date_range: DateRange) -> Result<u64> {
        let (mut db, stream) = self.context.store.begin_revision(name).await?;
        let day_count = db.reset_days(&stream, date_range, true).await?;
        db.commit().await.map(|()| day_count)
    }
}
