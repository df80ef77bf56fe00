//! Deduplicates and stores articles.

use foldhash::HashSet;

use super::{Checkpoint, Ingest, IngestResult, analyze::extract_item};
use crate::intake::MAX_NAME_BYTES;
use crate::model::{
    Article, DateRange, IngestReport, InputRecord, Result, add_days, canonicalize_url,
    to_local_date,
};

/// The maximum number of days between an article and an event that it can be linked to.
const MAX_LINK_DISTANCE_DAYS: i64 = 5;

impl Ingest {
    /// Stores the articles in `records` and the source's `checkpoint`, if any, in one transaction.
    pub async fn store_articles(
        &self,
        stream: &str,
        records: Vec<InputRecord<Article>>,
        checkpoint: Option<Checkpoint>,
    ) -> Result<IngestResult> {
        let mut report = IngestReport::default();
        let mut articles = Vec::new();
        for record in records {
            let line = record.line;
            let Some(article) = extract_item(record, &mut report, drop) else { continue };
            let url = article.url.as_deref().and_then(canonicalize_url);
            // Percent-encoding can make a URL exceed the Postgres limit on index entries.
            if url.as_ref().is_some_and(|url| url.len() > MAX_NAME_BYTES) {
                report.record_rejection(
                    line,
                    "invalid_url",
                    format!("`url` is longer than {MAX_NAME_BYTES} bytes once it is escaped"),
                );
            } else {
                articles.push((article, url));
            }
        }
        let mut db = self.context.store.begin_write().await?;
        let mut revision = 0;
        if !articles.is_empty() {
            let stream = db
                .increment_revision_or_create_stream(stream, self.context.config.limits.streams)
                .await?;
            let ids = articles.iter().map(|(article, _)| article.id.clone()).collect();
            let urls = articles.iter().filter_map(|(_, url)| url.clone()).collect();
            let (mut ids, mut urls): (HashSet<_>, HashSet<_>) =
                db.find_existing_articles(stream.id, ids, urls).await?.into_iter().unzip();
            let (mut new_articles, mut has_undated_article) = (Vec::new(), false);
            for (article, url) in articles {
                if ids.contains(&article.id) || (url.is_some() && urls.contains(&url)) {
                    report.duplicates += 1;
                    continue;
                }
                report.accepted += 1;
                report.dates.extend(article.time.map(|time| to_local_date(time, &stream.zone)));
                has_undated_article |= article.time.is_none();
                ids.insert(article.id.clone());
                urls.insert(url);
                new_articles.push(article);
            }
            db.insert_articles(&stream, &new_articles).await?;
            let affected_dates = report.dates.iter().flat_map(|&date| {
                [-MAX_LINK_DISTANCE_DAYS, MAX_LINK_DISTANCE_DAYS]
                    .map(|day_offset| add_days(date, day_offset))
            });
            let date_range = if has_undated_article {
                Some(DateRange::ALL)
            } else {
                DateRange::from_dates(affected_dates)
            };
            if let Some(date_range) = date_range {
                db.mark_news_stale(&stream, date_range).await?;
            }
            revision = stream.revision;
        }
        if let Some(checkpoint) = checkpoint {
            db.set_source_state(&checkpoint.source, &checkpoint.state).await?;
        }
        db.commit().await?;
        self.context.metrics.count_ingest("article", &report);
        Ok(IngestResult { report, revision })
    }
}
