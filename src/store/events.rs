//! Queries that store, look up and search events.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    DEFAULT_LIST_NAME, Db,
    sql::{ColumnReader, Sql, SqlValue, sql},
};
use crate::model::{
    Category, Coverage, DateRange, Event, Report, Result, StorySignature, StoryStatus,
};

/// An event with the data that links it to its tweets and to other events.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredEvent {
    pub event: Event,
    pub signature: StorySignature,
    /// Sorted hashes of its tweets' keys.
    pub tweet_hashes: Vec<u32>,
    /// The row ids of its tweets, oldest first.
    pub row_ids: Vec<i64>,
}

/// The fields of a default list's event that story linking uses.
pub struct StoryLink {
    pub date: Date,
    pub story_id: String,
    pub signature: StorySignature,
}

/// The stream, date and list that contain an event.
pub struct EventLocation {
    pub stream: String,
    pub event_id: String,
    pub date: Date,
    pub list_name: String,
}

/// Selects the events to list.
#[derive(Clone, Debug)]
pub struct EventFilter {
    pub date_range: DateRange,
    pub list_name: String,
    pub criteria: EventCriteria,
    pub excluded_ids: Vec<String>,
}

/// The caller's filter conditions and sort order for the events in a list.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EventCriteria {
    /// If `true`, includes events that are not newsworthy.
    pub all: bool,
    /// Each search word must be a prefix of a word in the event.
    pub search: Option<String>,
    pub category: Option<Category>,
    pub entity: Option<String>,
    pub min_confidence: Option<f64>,
    pub order: EventOrder,
}

/// The order of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventOrder {
    /// The latest day first, and its best event first.
    #[default]
    Rank,
    Score,
    Confidence,
    Authors,
    Tweets,
    /// By the time of the first tweet.
    Newest,
    Oldest,
}

const EVENT_JOINS: &str = "event JOIN list USING (list_id) JOIN day USING (day_id)";
const EVENT_COLUMNS: &str = "event_id, date, story_id, continuing, report, news";

/// Returns the lower-case words of `texts`, each between single spaces. Queries and stored text
/// both use this form.
pub fn normalize_search_words<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut words = String::from(" ");
    for word in texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric())) {
        if !word.is_empty() {
            words.extend(word.chars().flat_map(char::to_lowercase).chain([' ']));
        }
    }
    words
}

/// Returns the value of the column `event.words`: the distinct searchable words of `report`.
fn format_words(report: &Report) -> String {
    let slots = report.frames.iter().flat_map(|frame| frame.frame.iter_slots());
    let elements = report.elements.iter().map(|element| &element.text);
    let other_texts =
        report.headline.iter().chain(elements).chain(&report.entities).chain(&report.hashtags);
    let words = normalize_search_words(slots.chain(other_texts.map(String::as_str)));
    let mut distinct_words: Vec<&str> = words.split_whitespace().collect();
    distinct_words.sort_unstable();
    distinct_words.dedup();
    format!(" {} ", distinct_words.join(" "))
}

/// Returns the value of the column `event.entities`.
fn format_entities(report: &Report) -> String {
    let entities = report.entities.iter().map(|entity| normalize_search_words([entity.as_str()]));
    entities.collect::<Vec<_>>().join("|")
}

fn encode_row_ids(row_ids: &[i64]) -> Vec<u8> {
    row_ids.iter().flat_map(|row_id| row_id.to_le_bytes()).collect()
}

fn read_event(row: &mut ColumnReader<'_>) -> Result<Event> {
    let (id, date, story_id): (_, _, Option<String>) =
        (row.read_value()?, row.read_date()?, row.read_value()?);
    let status = if row.read_value()? { StoryStatus::Continuing } else { StoryStatus::New };
    Ok(Event {
        id,
        date,
        story_status: story_id.as_ref().map(|_| status),
        story_id,
        report: row.read_json()?,
        news: row.read_json::<Option<_>>()?.unwrap_or_default(),
    })
}

pub(super) fn read_array<const N: usize, T>(
    row: &mut ColumnReader<'_>,
    decode_element: fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    Ok(row
        .read_value::<&[u8]>()?
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| decode_element(bytes))
        .collect())
}

pub(super) fn encode_hashes(hashes: &[u32]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect()
}

pub(super) fn read_signature(row: &mut ColumnReader<'_>) -> Result<StorySignature> {
    let terms = read_array(row, u64::from_le_bytes)?.into_iter();
    Ok(StorySignature(
        terms.map(|pair| ((pair >> 32) as u32, f32::from_bits(pair as u32))).collect(),
    ))
}

pub(super) fn encode_signature(StorySignature(terms): &StorySignature) -> Vec<u8> {
    let pairs =
        terms.iter().map(|&(term, weight)| u64::from(term) << 32 | u64::from(weight.to_bits()));
    pairs.flat_map(u64::to_le_bytes).collect()
}

impl Db {
    /// Returns the events of `list_id`, ordered by rank.
    pub async fn list_stored_events(&mut self, list_id: i64) -> Result<Vec<StoredEvent>> {
        let text = format!(
            "SELECT {EVENT_COLUMNS}, signature, identity, places FROM {EVENT_JOINS} \
             JOIN event_detail USING (event_id) WHERE list_id = $1 ORDER BY rank"
        );
        self.fetch_all(sql!(text, list_id), |row| {
            Ok(StoredEvent {
                event: read_event(row)?,
                signature: read_signature(row)?,
                tweet_hashes: read_array(row, u32::from_le_bytes)?,
                row_ids: read_array(row, i64::from_le_bytes)?,
            })
        })
        .await
    }

    /// Deletes the events with `old_ids` and inserts `new_events` into `list_id`.
    pub async fn replace_events(
        &mut self,
        list_id: i64,
        old_ids: Vec<String>,
        new_events: &[&StoredEvent],
    ) -> Result<()> {
        if !old_ids.is_empty() {
            self.log_sort_keys(list_id, old_ids.clone()).await?;
            self.execute_statement(sql!(
                format!("DELETE FROM event WHERE event_id {}", self.build_in_clause(1)),
                old_ids
            ))
            .await?;
        }
        let (mut event_values, mut detail_values) = (Vec::new(), Vec::new());
        for StoredEvent { event, signature, tweet_hashes, row_ids } in new_events {
            let report = &event.report;
            event_values.extend([
                SqlValue::from(event.id.as_str()),
                list_id.into(),
                report.rank.into(),
                report.score.into(),
                report.confidence.into(),
                report.newsworthy.into(),
                report.category.map(|category| category.to_string()).into(),
                report.author_count.into(),
                report.tweet_count.into(),
                report.first_seen.into(),
                event.story_id.clone().into(),
                (event.story_status == Some(StoryStatus::Continuing)).into(),
                format_words(report).into(),
                format_entities(report).into(),
            ]);
            let has_news = event.news != Coverage::default();
            detail_values.extend([
                SqlValue::from(event.id.as_str()),
                encode_signature(signature).into(),
                serde_json::to_string(report)?.into(),
                has_news.then(|| serde_json::to_string(&event.news)).transpose()?.into(),
                encode_hashes(tweet_hashes).into(),
                encode_row_ids(row_ids).into(),
            ]);
        }
        let columns = "event_id, list_id, rank, score, confidence, newsworthy, category, author_count, \
            tweet_count, first_seen, story_id, continuing, words, entities";
        self.insert_rows("event", columns, event_values).await?;
        self.insert_rows(
            "event_detail",
            "event_id, signature, report, news, identity, places",
            detail_values,
        )
        .await?;
        let update_count = "UPDATE day SET event_count = (SELECT COUNT(*) FROM event WHERE list_id = $1 AND newsworthy) \
            WHERE day_id = (SELECT day_id FROM list WHERE list_id = $1 AND variant = $2)";
        self.execute_statement(sql!(update_count, list_id, DEFAULT_LIST_NAME)).await.map(drop)
    }

    /// Overwrites the fields of a stored event that redaction changes.
    pub async fn update_event(&mut self, stored: &StoredEvent) -> Result<()> {
        let (id, report) = (stored.event.id.as_str(), &stored.event.report);
        self.execute_statement(sql!(
            "UPDATE event SET rank = $2, author_count = $3, tweet_count = $4, words = $5, entities = $6 \
             WHERE event_id = $1",
            id,
            report.rank,
            report.author_count,
            report.tweet_count,
            format_words(report),
            format_entities(report),
        ))
        .await?;
        self.execute_statement(sql!(
            "UPDATE event_detail SET report = $2, news = $3, places = $4 WHERE event_id = $1",
            id,
            serde_json::to_string(report)?,
            serde_json::to_string(&stored.event.news)?,
            encode_row_ids(&stored.row_ids),
        ))
        .await
        .map(drop)
    }

    pub(super) async fn clear_event_text(&mut self, list_id: i64) -> Result<()> {
        self.execute_statement(sql!(
            "UPDATE event SET words = '', entities = '' WHERE list_id = $1",
            list_id
        ))
        .await?;
        let text = "UPDATE event_detail SET report = $2, news = NULL \
            WHERE event_id IN (SELECT event_id FROM event WHERE list_id = $1)";
        self.execute_statement(sql!(text, list_id, serde_json::to_string(&Report::default())?))
            .await
            .map(drop)
    }

    /// Finds the event with `event_id`, or the event that it was merged into.
    pub async fn locate_event(&mut self, event_id: &str) -> Result<Option<EventLocation>> {
        let text = format!(
            "SELECT name, event_id, date, variant FROM {EVENT_JOINS} JOIN stream USING (stream_id) \
             WHERE event_id IN ($1, (SELECT successor_id FROM event_successor WHERE event_id = $1))"
        );
        self.fetch_optional(sql!(text, event_id), |row| {
            Ok(EventLocation {
                stream: row.read_value()?,
                event_id: row.read_value()?,
                date: row.read_date()?,
                list_name: row.read_value()?,
            })
        })
        .await
    }

    /// Returns the existing events among `ids`, in the order of `ids`.
    pub async fn find_events(&mut self, ids: &[String]) -> Result<Vec<Event>> {
        let text = format!(
            "SELECT {EVENT_COLUMNS} FROM {EVENT_JOINS} JOIN event_detail USING (event_id) WHERE event_id {}",
            self.build_in_clause(1)
        );
        let mut events = self.fetch_all(sql!(text, ids.to_vec()), read_event).await?;
        events.sort_by_cached_key(|event| ids.iter().position(|id| *id == event.id));
        Ok(events)
    }

    /// Returns the events of a day's default list, in no particular order.
    pub async fn list_default_events(&mut self, day_id: i64) -> Result<Vec<Event>> {
        let text = format!(
            "SELECT {EVENT_COLUMNS} FROM {EVENT_JOINS} JOIN event_detail USING (event_id) \
             WHERE day_id = $1 AND variant = $2"
        );
        self.fetch_all(sql!(text, day_id, DEFAULT_LIST_NAME), read_event).await
    }

    pub async fn get_event_row_ids(&mut self, event_id: &str) -> Result<Vec<i64>> {
        let sql = sql!("SELECT places FROM event_detail WHERE event_id = $1", event_id);
        Ok(self
            .fetch_optional(sql, |row| read_array(row, i64::from_le_bytes))
            .await?
            .unwrap_or_default())
    }

    /// Returns the creation time, key and row id of the tweets in `row_ids` that sort after
    /// `last_key`, in that order.
    pub async fn list_tweet_sort_keys(
        &mut self,
        row_ids: Vec<i64>,
        last_key: Option<(i64, String)>,
    ) -> Result<Vec<(i64, String, i64)>> {
        let (last_time, last_key) = last_key.unwrap_or((i64::MIN, String::new()));
        let text = format!(
            "SELECT created_at, key, place FROM tweet WHERE place {} AND (created_at, key) > ($2, $3) \
             ORDER BY created_at, key",
            self.build_in_clause(1)
        );
        let sql = sql!(text, row_ids, last_time, last_key);
        self.fetch_all(sql, |row| Ok((row.read_value()?, row.read_value()?, row.read_value()?)))
            .await
    }

    pub async fn count_events(&mut self, stream_id: i64, filter: &EventFilter) -> Result<i64> {
        self.fetch_integer(self.build_event_query("COUNT(*)", "", stream_id, filter)).await
    }

    /// Returns the ids of a story's events in the default lists, oldest first.
    pub async fn list_story_event_ids(&mut self, story_id: &str) -> Result<Vec<String>> {
        let text = format!(
            "SELECT event_id FROM {EVENT_JOINS} WHERE story_id = $1 AND variant = $2 ORDER BY date, rank"
        );
        self.fetch_all(sql!(text, story_id, DEFAULT_LIST_NAME), |row| row.read_value()).await
    }

    /// Returns the newsworthy events of the default lists in `date_range`, which later events may continue.
    pub async fn list_story_links(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Vec<StoryLink>> {
        let text = format!(
            "SELECT date, story_id, signature FROM {EVENT_JOINS} JOIN event_detail USING (event_id) \
             WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND variant = $4 AND newsworthy \
             ORDER BY date, rank"
        );
        self.fetch_all(
            sql!(text, stream_id, date_range.from, date_range.to, DEFAULT_LIST_NAME),
            |row| {
                Ok(StoryLink {
                    date: row.read_date()?,
                    story_id: row.read_value()?,
                    signature: read_signature(row)?,
                })
            },
        )
        .await
    }

    /// Search terms contain only letters and digits, so they cannot be `LIKE` wildcards.
    pub(super) fn build_event_query(
        &self,
        select: &str,
        join: &str,
        stream_id: i64,
        filter: &EventFilter,
    ) -> Sql {
        let text = format!(
            "SELECT {select} FROM {EVENT_JOINS} {join} \
             WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND variant = $4 AND inputs <> 0"
        );
        let mut sql = sql!(
            text,
            stream_id,
            filter.date_range.from,
            filter.date_range.to,
            filter.list_name.as_str()
        );
        let mut conditions: Vec<(&str, SqlValue)> = Vec::new();
        conditions.extend((!filter.criteria.all).then(|| ("newsworthy =", true.into())));
        conditions.extend(
            filter.criteria.category.map(|category| ("category =", category.to_string().into())),
        );
        conditions.extend(
            filter
                .criteria
                .min_confidence
                .map(|min_confidence| ("confidence >=", min_confidence.into())),
        );
        if let Some(entity) = &filter.criteria.entity {
            conditions.push((
                "entities LIKE",
                format!("%{}%", normalize_search_words([entity.as_str()])).into(),
            ));
        }
        for word in normalize_search_words(filter.criteria.search.as_deref()).split_whitespace() {
            conditions.push(("words LIKE", format!("% {word}%").into()));
        }
        for (condition, value) in conditions {
            let placeholder = sql.bind_value(value);
            sql.push_str(&format!(" AND {condition} {placeholder}"));
        }
        if !filter.excluded_ids.is_empty() {
            sql.bind_value(filter.excluded_ids.clone());
            sql.push_str(&format!(
                " AND NOT (event_id {})",
                self.build_in_clause(sql.values.len())
            ));
        }
        sql
    }
}
