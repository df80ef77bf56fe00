//! Implements the sink to which live sources write their records.

use super::Service;
use crate::{
    ingest::Checkpoint,
    intake::ReadOptions,
    model::{Article, InputRecord, Tweet},
    sources::SourceSink,
};

impl SourceSink for Service {
    async fn load_state(&self, source: &str) -> anyhow::Result<Option<String>> {
        Ok(self.context.store.acquire_reader().await?.get_source_state(source).await?)
    }

    async fn load_read_options(&self, stream: &str) -> anyhow::Result<ReadOptions> {
        let mut options = ReadOptions::default();
        if let Some(stream) = self.context.store.acquire_reader().await?.find_stream(stream).await?
        {
            (options.zone, options.first_zone) = (stream.zone, stream.first_zone);
        }
        Ok(options)
    }

    async fn store_tweets(
        &self,
        stream: &str,
        records: Vec<InputRecord<Tweet>>,
        checkpoint: Checkpoint,
    ) -> anyhow::Result<()> {
        self.ingest.store_tweets(stream, records, Some(checkpoint)).await?;
        Ok(())
    }

    async fn store_articles(
        &self,
        stream: &str,
        records: Vec<InputRecord<Article>>,
        checkpoint: Checkpoint,
    ) -> anyhow::Result<()> {
        self.ingest.store_articles(stream, records, Some(checkpoint)).await?;
        Ok(())
    }

    fn report_lag(&self, source: &str, seconds: f64) {
        self.context
            .metrics
            .source_lag
            .get_or_create(&[("source", source.to_owned())])
            .set(seconds);
    }
}
