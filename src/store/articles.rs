//! Articles, and the latent model that links tweets to them.

use super::{Db, StreamRow, sql::sql};
use crate::model::{Article, Result, canonicalize_url, get_unix_millis};

impl Db {
    /// Returns the id and canonical URL of each article that matches one of `ids` or `urls`.
    pub async fn find_existing_articles(
        &mut self,
        stream_id: i64,
        ids: Vec<String>,
        urls: Vec<String>,
    ) -> Result<Vec<(String, Option<String>)>> {
        let text = format!(
            "SELECT id, url FROM article WHERE stream_id = $1 AND id {} \
             UNION SELECT id, url FROM article WHERE stream_id = $1 AND url {}",
            self.build_in_clause(2),
            self.build_in_clause(3)
        );
        self.fetch_all(sql!(text, stream_id, ids, urls), |row| {
            Ok((row.read_value()?, row.read_value()?))
        })
        .await
    }

    /// Appends articles to a locked stream.
    pub async fn insert_articles(
        &mut self,
        stream: &StreamRow,
        articles: &[Article],
    ) -> Result<()> {
        let mut values = Vec::new();
        for (ordinal, article) in (stream.article_count..).zip(articles) {
            let url = article.url.as_deref().and_then(canonicalize_url);
            let json = serde_json::to_string(article)?;
            values.extend([
                stream.id.into(),
                ordinal.into(),
                article.id.as_str().into(),
                url.into(),
                json.into(),
            ]);
        }
        self.insert_rows("article", "stream_id, ordinal, id, url, article", values).await?;
        let text = "UPDATE stream SET article_count = article_count + $2 WHERE stream_id = $1";
        self.execute_statement(sql!(text, stream.id, articles.len())).await.map(drop)
    }

    /// Returns up to `limit` articles in insertion order, starting at `start_ordinal`.
    pub async fn list_articles(
        &mut self,
        stream_id: i64,
        start_ordinal: i64,
        limit: usize,
    ) -> Result<Vec<Article>> {
        let text = "SELECT article FROM article WHERE stream_id = $1 AND ordinal >= $2 ORDER BY ordinal LIMIT $3";
        self.fetch_all(sql!(text, stream_id, start_ordinal, limit), |row| row.read_json()).await
    }

    pub async fn get_latent_model(&mut self, stream_id: i64) -> Result<Option<Vec<u8>>> {
        self.fetch_optional(
            sql!("SELECT model FROM latent_model WHERE stream_id = $1", stream_id),
            |row| row.read_value(),
        )
        .await
    }

    /// Leases the training of the model of `stream` until `expires_at_ms`. Returns `false` if another
    /// worker has the lease, or has trained the model since `stream` was read.
    pub async fn acquire_training_lease(
        &mut self,
        stream: &StreamRow,
        expires_at_ms: i64,
    ) -> Result<bool> {
        let text = "UPDATE stream SET training_until = $2 \
            WHERE stream_id = $1 AND training_until < $3 AND trained_at = $4";
        Ok(self
            .execute_statement(sql!(
                text,
                stream.id,
                expires_at_ms,
                get_unix_millis(),
                stream.trained_at
            ))
            .await?
            == 1)
    }

    pub async fn upsert_latent_model(
        &mut self,
        stream_id: i64,
        trained_size: i64,
        model: Vec<u8>,
    ) -> Result<()> {
        let text = "INSERT INTO latent_model (stream_id, model) VALUES ($1, $2) \
            ON CONFLICT (stream_id) DO UPDATE SET model = excluded.model";
        self.execute_statement(sql!(text, stream_id, model)).await?;
        let text = "UPDATE stream SET trained_size = $2, trained_at = $3, training_until = 0 WHERE stream_id = $1";
        self.execute_statement(sql!(text, stream_id, trained_size, get_unix_millis()))
            .await
            .map(drop)
    }
}
