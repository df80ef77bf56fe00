//! Tweets and their analyses.

use std::ops::Range;

use jiff::Timestamp;

use super::{
    DayRow, Db,
    sql::{ColumnReader, SqlRow, SqlValue, sql},
};
use crate::model::{Author, LanguageLabel, OriginalTweet, Result, Tweet, TweetKind};

/// A tweet with the output of text analysis.
#[derive(Clone, Debug)]
pub struct AnalyzedTweet {
    pub tweet: Tweet,
    pub analysis: Vec<u8>,
    /// JSON: `[[subject, verb, object], …]`.
    pub frames: Option<String>,
}

/// A stored tweet, borrowed from its page.
#[derive(Clone, Copy, Debug)]
pub struct TweetRow<'a> {
    pub row_id: i64,
    pub key: &'a str,
    pub sent_id: Option<&'a str>,
    pub edit: i64,
    pub created_at: Timestamp,
    pub author: Option<&'a str>,
    pub author_id: Option<&'a str>,
    pub kind: TweetKind,
    pub original_key: Option<&'a str>,
    pub original_author: Option<&'a str>,
    pub original_author_id: Option<&'a str>,
    pub text: &'a str,
    /// Separated by spaces.
    pub links: &'a str,
    pub analysis: &'a [u8],
    pub frames: Option<&'a str>,
}

/// The tweet rows that one query returned.
pub struct TweetPage(Vec<SqlRow>);

/// The column and values by which to look up a stream's tweets.
pub enum TweetLookup {
    Keys(Vec<String>),
    SentIds(Vec<String>),
    RowIds(Vec<i64>),
    AuthorIds(Vec<String>),
    /// Retweets of these accounts.
    OriginalAuthorIds(Vec<String>),
    /// Retweets of these keys. A retweet without an original key is matched by `@` and the original's author.
    Originals(Vec<String>),
}

/// A paginated scan over a range of row ids, in ascending order.
pub struct TweetScan {
    row_ids: Range<i64>,
    filter: TweetFilter,
}

/// Selects the tweets that a scan returns.
pub enum TweetFilter {
    All,
    TimeRange(Range<Timestamp>),
    /// Tweets by these authors, and retweets of those tweets. An author is a lower-case handle or an id.
    Authors(Vec<String>),
}

pub(super) const TWEETS_PER_PAGE: usize = 8192;
const COLUMNS: &str = "place, key, sent_id, edit, created_at, author, author_id, kind, original, \
    original_author, original_author_id, text, links, analysis, frames";
/// The SQL condition for [`TweetFilter::TimeRange`].
pub(super) const TIME_RANGE_CONDITION: &str = "created_at >= $4 AND created_at < $5";
/// Indexed by the value of the `kind` column.
const TWEET_KINDS: [TweetKind; 4] =
    [TweetKind::Post, TweetKind::Reply, TweetKind::Quote, TweetKind::Retweet];

/// Returns the day id, which is the upper 32 bits of `row_id`.
pub fn extract_day_id(row_id: i64) -> i64 {
    row_id >> 32
}

/// Returns the key that represents `author` where a tweet key is expected. No tweet key begins with `@`.
pub fn format_author_key(author: &str) -> String {
    format!("@{}", author.to_lowercase())
}

impl TweetPage {
    pub fn decode_rows(&self) -> Result<Vec<TweetRow<'_>>> {
        self.0.iter().map(|row| read_tweet(&mut row.read_columns())).collect()
    }

    /// Returns the row id of the last tweet, after which the next page begins.
    pub fn get_last_row_id(&self) -> Result<Option<i64>> {
        self.0.last().map(|row| row.read_columns().read_value()).transpose()
    }
}

impl TweetScan {
    pub fn new(row_ids: Range<i64>, filter: TweetFilter) -> Self {
        Self { row_ids, filter }
    }

    /// Returns the next non-empty page. Each page may be read on a different connection.
    pub async fn fetch_next_page(&mut self, db: &mut Db) -> Result<Option<TweetPage>> {
        let page =
            db.fetch_filtered_page(self.row_ids.clone(), TWEETS_PER_PAGE, &self.filter).await?;
        let Some(last_row_id) = page.get_last_row_id()? else { return Ok(None) };
        self.row_ids.start = last_row_id + 1;
        Ok(Some(page))
    }
}

/// Reads the values of a row from left to right.
pub(super) trait TweetColumnReader<'r> {
    fn read_integer(&mut self) -> Result<i64>;
    fn read_text(&mut self) -> Result<Option<&'r str>>;
    fn read_bytes(&mut self) -> Result<&'r [u8]>;
}

impl<'r> TweetColumnReader<'r> for ColumnReader<'r> {
    fn read_integer(&mut self) -> Result<i64> {
        self.read_value()
    }

    fn read_text(&mut self) -> Result<Option<&'r str>> {
        self.read_value()
    }

    fn read_bytes(&mut self) -> Result<&'r [u8]> {
        self.read_value()
    }
}

pub(super) fn read_tweet<'r>(row: &mut impl TweetColumnReader<'r>) -> Result<TweetRow<'r>> {
    Ok(TweetRow {
        row_id: row.read_integer()?,
        key: row.read_text()?.unwrap_or_default(),
        sent_id: row.read_text()?,
        edit: row.read_integer()?,
        created_at: Timestamp::from_millisecond(row.read_integer()?)?,
        author: row.read_text()?,
        author_id: row.read_text()?,
        kind: TWEET_KINDS[row.read_integer()? as usize],
        original_key: row.read_text()?.filter(|original| !original.starts_with('@')),
        original_author: row.read_text()?,
        original_author_id: row.read_text()?,
        text: row.read_text()?.unwrap_or_default(),
        links: row.read_text()?.unwrap_or_default(),
        analysis: row.read_bytes()?,
        frames: row.read_text()?,
    })
}

/// Builds the query for the first `$3` tweets with a row id in `$1..$2` that satisfy `condition`.
pub(super) fn build_page_query(condition: &str) -> String {
    format!(
        "SELECT {COLUMNS} FROM tweet WHERE place >= $1 AND place < $2 AND ({condition}) \
        ORDER BY place LIMIT $3"
    )
}

impl TweetRow<'_> {
    pub fn to_tweet(self) -> Tweet {
        let build_author = |name: Option<&str>, id: Option<&str>| Author {
            name: name.map(str::to_owned),
            id: id.map(str::to_owned),
        };
        let original = OriginalTweet {
            key: self.original_key.map(str::to_owned),
            author: build_author(self.original_author, self.original_author_id),
        };
        Tweet {
            key: self.key.to_owned(),
            sent_id: self.sent_id.map(str::to_owned),
            edit: self.edit,
            edit_history: Vec::new(),
            relayed_at_us: 0,
            created_at: self.created_at,
            author: build_author(self.author, self.author_id),
            text: self.text.to_owned(),
            language: LanguageLabel::Unknown,
            kind: self.kind,
            original: (original != OriginalTweet::default()).then_some(original),
            links: self.links.split_whitespace().map(str::to_owned).collect(),
        }
    }

    pub fn to_analyzed(self) -> AnalyzedTweet {
        let (analysis, frames) = (self.analysis.to_vec(), self.frames.map(str::to_owned));
        AnalyzedTweet { tweet: self.to_tweet(), analysis, frames }
    }
}

impl Db {
    pub async fn find_tweets(&mut self, stream_id: i64, lookup: TweetLookup) -> Result<TweetPage> {
        // The unary plus prevents both query planners from scanning the whole stream by its key index.
        let (stream_expression, column, values): (_, _, SqlValue) = match lookup {
            TweetLookup::Keys(keys) => ("stream_id", "key", keys.into()),
            TweetLookup::SentIds(ids) => ("+stream_id", "sent_id", ids.into()),
            TweetLookup::RowIds(row_ids) => ("+stream_id", "place", row_ids.into()),
            TweetLookup::AuthorIds(ids) => ("+stream_id", "author_id", ids.into()),
            TweetLookup::OriginalAuthorIds(ids) => ("+stream_id", "original_author_id", ids.into()),
            TweetLookup::Originals(originals) => ("+stream_id", "original", originals.into()),
        };
        let text = format!(
            "SELECT {COLUMNS} FROM tweet WHERE {stream_expression} = $1 AND {column} {}",
            self.build_in_clause(2)
        );
        self.fetch_rows(sql!(text, stream_id, values)).await.map(TweetPage)
    }

    /// Returns the tweets that were posted in one of the Unix `seconds`, which must be distinct.
    /// `is_derived_only` excludes the tweets that have a platform id.
    pub async fn find_tweets_by_second(
        &mut self,
        stream_id: i64,
        seconds: Vec<i64>,
        is_derived_only: bool,
    ) -> Result<TweetPage> {
        let seconds_table = match self.is_postgres() {
            true => "SELECT unnest($2) * 1000 AS start_ms",
            false => "SELECT value * 1000 AS start_ms FROM json_each($2)",
        };
        let text = format!(
            "SELECT {COLUMNS} FROM ({seconds_table}) AS seconds CROSS JOIN tweet \
             WHERE created_at BETWEEN start_ms AND start_ms + 999 AND +stream_id = $1 \
             AND (NOT $3 OR substr(key, 1, 1) = '~')"
        );
        self.fetch_rows(sql!(text, stream_id, seconds, is_derived_only)).await.map(TweetPage)
    }

    /// Returns whether the stream has a tweet with a platform id, and whether it has one with a
    /// derived key.
    pub async fn find_key_kinds(&mut self, stream_id: i64) -> Result<(bool, bool)> {
        let text = "SELECT EXISTS (SELECT 1 FROM tweet WHERE stream_id = $1 AND key < '~'), \
            EXISTS (SELECT 1 FROM tweet WHERE stream_id = $1 AND key >= '~')";
        let kinds = self
            .fetch_optional(sql!(text, stream_id), |row| Ok((row.read_value()?, row.read_value()?)))
            .await?;
        Ok(kinds.unwrap_or_default())
    }

    /// Returns those of `row_ids` that exist.
    pub async fn find_existing_row_ids(&mut self, row_ids: Vec<i64>) -> Result<Vec<i64>> {
        let text = format!("SELECT place FROM tweet WHERE place {}", self.build_in_clause(1));
        self.fetch_all(sql!(text, row_ids), |row| row.read_value()).await
    }

    /// Returns the first `limit` tweets in `row_ids`, ordered by row id.
    pub async fn fetch_tweet_page(
        &mut self,
        row_ids: Range<i64>,
        limit: usize,
    ) -> Result<TweetPage> {
        self.fetch_filtered_page(row_ids, limit, &TweetFilter::All).await
    }

    async fn fetch_filtered_page(
        &mut self,
        row_ids: Range<i64>,
        limit: usize,
        filter: &TweetFilter,
    ) -> Result<TweetPage> {
        let Range { start, end } = row_ids;
        let sql = match filter {
            TweetFilter::All => sql!(build_page_query("TRUE"), start, end, limit),
            TweetFilter::TimeRange(time_range) => {
                sql!(
                    build_page_query(TIME_RANGE_CONDITION),
                    start,
                    end,
                    limit,
                    time_range.start,
                    time_range.end
                )
            }
            TweetFilter::Authors(authors) => {
                let columns =
                    ["lower(author)", "author_id", "lower(original_author)", "original_author_id"];
                let condition = columns
                    .map(|column| format!("{column} {}", self.build_in_clause(4)))
                    .join(" OR ");
                sql!(build_page_query(&condition), start, end, limit, authors.clone())
            }
        };
        self.fetch_rows(sql).await.map(TweetPage)
    }

    /// Returns the stored tweets with `keys`, which must be in ascending order.
    pub async fn find_tweets_by_sorted_keys(
        &mut self,
        stream_id: i64,
        keys: &[&str],
    ) -> Result<TweetPage> {
        const RANGE_QUERY_THRESHOLD: usize = 256;
        let mut keys = keys.to_vec();
        // Ids usually arrive in order, and then one range query shows that almost all of them are new.
        if let [first, .., last] = keys[..]
            && keys.len() > RANGE_QUERY_THRESHOLD
        {
            let text = "SELECT key FROM tweet WHERE stream_id = $1 AND key BETWEEN $2 AND $3 ORDER BY key LIMIT $4";
            let range_query = sql!(text, stream_id, first, last, RANGE_QUERY_THRESHOLD);
            let stored_keys: Vec<String> =
                self.fetch_all(range_query, |row| row.read_value()).await?;
            if stored_keys.len() < RANGE_QUERY_THRESHOLD {
                keys.retain(|&key| {
                    stored_keys.binary_search_by(|stored_key| stored_key.as_str().cmp(key)).is_ok()
                });
            }
        }
        let keys = keys.into_iter().map(str::to_owned).collect();
        self.find_tweets(stream_id, TweetLookup::Keys(keys)).await
    }

    /// Inserts `tweets`, each paired with its row id.
    pub async fn insert_tweets(
        &mut self,
        stream_id: i64,
        tweets: Vec<(i64, Box<AnalyzedTweet>)>,
    ) -> Result<()> {
        let mut values = Vec::with_capacity(tweets.len() * 16);
        for (row_id, analyzed) in tweets {
            let AnalyzedTweet { tweet, analysis, frames } = *analyzed;
            let OriginalTweet { key, author } = tweet.original.unwrap_or_default();
            let original = key.or_else(|| author.name.as_deref().map(format_author_key));
            values.extend([
                SqlValue::from(stream_id),
                row_id.into(),
                tweet.key.into(),
                tweet.sent_id.into(),
                tweet.edit.into(),
                tweet.created_at.into(),
                tweet.author.name.into(),
                tweet.author.id.into(),
                TWEET_KINDS.iter().position(|&kind| kind == tweet.kind).unwrap_or_default().into(),
                original.into(),
                author.name.into(),
                author.id.into(),
                tweet.text.into(),
                (!tweet.links.is_empty()).then(|| tweet.links.join(" ")).into(),
                analysis.into(),
                frames.into(),
            ]);
        }
        self.insert_rows("tweet", &format!("stream_id, {COLUMNS}"), values).await
    }

    /// Deletes tweet rows, but no derived data. Returns the row id, key and creation time of each.
    pub async fn delete_tweet_rows(
        &mut self,
        row_ids: Vec<i64>,
    ) -> Result<Vec<(i64, String, Timestamp)>> {
        if row_ids.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!(
            "DELETE FROM tweet WHERE place {} RETURNING place, key, created_at",
            self.build_in_clause(1)
        );
        self.fetch_all(sql!(text, row_ids), |row| {
            Ok((row.read_value()?, row.read_value()?, row.read_timestamp()?))
        })
        .await
    }

    /// Deletes the last `row_count` row ids of a sealed `day`. Returns `true` if more remain.
    pub async fn delete_sealed_day_tweets(
        &mut self,
        day: &mut DayRow,
        row_count: i64,
    ) -> Result<bool> {
        let (previous_ordinal, end_row_id) = (day.next_ordinal, day.get_assigned_row_ids().end);
        day.next_ordinal = (previous_ordinal - row_count).max(0);
        // Deleting the day unseals it, and it may have received new tweets since it was read.
        let text =
            "UPDATE day SET next_ordinal = $2 WHERE day_id = $1 AND sealed AND next_ordinal = $3";
        if self.execute_statement(sql!(text, day.id, day.next_ordinal, previous_ordinal)).await?
            == 0
        {
            return Ok(false);
        }
        self.execute_statement(sql!(
            "DELETE FROM tweet WHERE place >= $1 AND place < $2",
            day.get_assigned_row_ids().end,
            end_row_id
        ))
        .await?;
        Ok(day.next_ordinal > 0)
    }
}
