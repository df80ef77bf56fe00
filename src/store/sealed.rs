//! The hashed index of the deleted tweet rows that sealed days depend on.

use std::ops::Range;

use jiff::Timestamp;

use super::{
    Db,
    sql::{ColumnReader, SqlValue, sql},
};
use crate::model::Result;

/// A row of `sealed_tweet`. The migration describes the columns.
#[derive(Clone, Copy, Debug)]
pub struct SealedTweet {
    pub row_id: i64,
    pub created_at: Timestamp,
    pub key_hash: i64,
    pub copy_hash: Option<i64>,
    pub author_hash: i64,
}

/// A row of `sealed_reference`. The migration describes the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SealedReference {
    pub hash: i64,
    pub row_id: i64,
    pub alias: Option<i64>,
}

const TWEET_COLUMNS: &str = "place, created_at, key_hash, copy_hash, author_hash";
const REFERENCE_COLUMNS: &str = "hash, place, alias";

fn read_sealed_tweet(row: &mut ColumnReader<'_>) -> Result<SealedTweet> {
    Ok(SealedTweet {
        row_id: row.read_value()?,
        created_at: row.read_timestamp()?,
        key_hash: row.read_value()?,
        copy_hash: row.read_value()?,
        author_hash: row.read_value()?,
    })
}

fn read_reference(row: &mut ColumnReader<'_>) -> Result<SealedReference> {
    Ok(SealedReference {
        hash: row.read_value()?,
        row_id: row.read_value()?,
        alias: row.read_value()?,
    })
}

impl Db {
    /// Stores a day's index. No two `references` may have the same `hash` and `row_id`.
    pub async fn insert_sealed_index(
        &mut self,
        stream_id: i64,
        tweets: &[SealedTweet],
        references: &[SealedReference],
    ) -> Result<()> {
        let values = tweets.iter().flat_map(|tweet| {
            [
                SqlValue::from(stream_id),
                tweet.row_id.into(),
                tweet.created_at.into(),
                tweet.key_hash.into(),
                tweet.copy_hash.into(),
                tweet.author_hash.into(),
            ]
        });
        self.insert_rows("sealed_tweet", &format!("stream_id, {TWEET_COLUMNS}"), values.collect())
            .await?;
        let values = references.iter().flat_map(|&SealedReference { hash, row_id, alias }| {
            [stream_id.into(), hash.into(), row_id.into(), alias.into()]
        });
        let columns = format!("stream_id, {REFERENCE_COLUMNS}");
        self.insert_rows("sealed_reference", &columns, values.collect()).await
    }

    /// Returns the references with one of `hashes`.
    pub async fn find_sealed_references(
        &mut self,
        stream_id: i64,
        hashes: Vec<i64>,
    ) -> Result<Vec<SealedReference>> {
        let text = format!(
            "SELECT {REFERENCE_COLUMNS} FROM sealed_reference WHERE stream_id = $1 AND hash {}",
            self.build_in_clause(2)
        );
        self.fetch_all(sql!(text, stream_id, hashes), read_reference).await
    }

    /// Returns the indexed tweets among `row_ids`.
    pub async fn find_sealed_tweets(&mut self, row_ids: Vec<i64>) -> Result<Vec<SealedTweet>> {
        if row_ids.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!(
            "SELECT {TWEET_COLUMNS} FROM sealed_tweet WHERE place {}",
            self.build_in_clause(1)
        );
        self.fetch_all(sql!(text, row_ids), read_sealed_tweet).await
    }

    /// Returns the row ids of the indexed tweets in the range `row_ids`.
    pub async fn list_sealed_row_ids(&mut self, row_ids: Range<i64>) -> Result<Vec<i64>> {
        let text = "SELECT place FROM sealed_tweet WHERE place >= $1 AND place < $2";
        self.fetch_all(sql!(text, row_ids.start, row_ids.end), |row| row.read_value()).await
    }

    /// Deletes the index rows of `row_ids` and returns them.
    pub async fn delete_sealed_index(
        &mut self,
        row_ids: Vec<i64>,
    ) -> Result<(Vec<SealedTweet>, Vec<SealedReference>)> {
        let condition = self.build_in_clause(1);
        let text =
            format!("DELETE FROM sealed_tweet WHERE place {condition} RETURNING {TWEET_COLUMNS}");
        let tweets = self.fetch_all(sql!(text, row_ids.clone()), read_sealed_tweet).await?;
        let text = format!(
            "DELETE FROM sealed_reference WHERE place {condition} RETURNING {REFERENCE_COLUMNS}"
        );
        Ok((tweets, self.fetch_all(sql!(text, row_ids), read_reference).await?))
    }

    /// For the days that 0.1.0 sealed: deletes the `quote` rows of the tweets that have one of
    /// `sources`, and returns the day id and the key of each tweet.
    pub async fn delete_quotes(
        &mut self,
        stream_id: i64,
        sources: Vec<String>,
    ) -> Result<Vec<(i64, String)>> {
        let text = format!(
            "SELECT DISTINCT day_id, event_id, key FROM quote JOIN event USING (event_id) \
             JOIN list USING (list_id) JOIN day USING (day_id) WHERE +stream_id = $1 AND source {}",
            self.build_in_clause(2)
        );
        let read_quote = |row: &mut ColumnReader<'_>| {
            Ok((row.read_value()?, row.read_value()?, row.read_value()?))
        };
        let quotes: Vec<(i64, String, String)> =
            self.fetch_all(sql!(text, stream_id, sources), read_quote).await?;
        for (_, event_id, key) in &quotes {
            let text = "DELETE FROM quote WHERE event_id = $1 AND key = $2";
            self.execute_statement(sql!(text, event_id.as_str(), key.as_str())).await?;
        }
        Ok(quotes.into_iter().map(|(day_id, _, key)| (day_id, key)).collect())
    }
}
