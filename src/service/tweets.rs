//! Looks up stored tweets and converts them to their API representation.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{FrameView, Service, analyze::AnnotatedText};
use crate::{
    model::{Error, ErrorKind, Result, TweetKind},
    store::{StreamRow, TweetLookup, TweetRow},
    text::{Analysis, Models},
};

/// A stored tweet.
#[derive(Debug, Serialize, ToSchema)]
pub struct TweetView {
    /// The platform's id or, if the record had no reliable id, a derived one that begins with `~`.
    pub id: String,
    /// The id that the record carried, where it is not `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// The author's handle, or else the account's id.
    pub user: Option<String>,
    pub user_id: Option<String>,
    pub text: String,
    pub kind: TweetKind,
    /// The id of the tweet that a retweet repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retweet_of: Option<String>,
    /// Expanded links, where the format gave them.
    pub links: Vec<String>,
    pub frames: Vec<FrameView>,
}

impl TweetView {
    pub(super) fn new(models: &Models, row: &TweetRow<'_>) -> Self {
        let mut analysis = Analysis::default();
        analysis.decode_from(row.analysis);
        let tweet = row.to_tweet();
        Self {
            id: tweet.key,
            sent_id: tweet.sent_id,
            created_at: tweet.created_at,
            user: tweet.author.get_display_name().map(str::to_owned),
            user_id: tweet.author.id,
            text: tweet.text,
            kind: tweet.kind,
            retweet_of: tweet.original.and_then(|original| original.key),
            links: tweet.links,
            frames: AnnotatedText::new(row.text, &analysis).build_frame_views(models),
        }
    }
}

impl Service {
    /// Finds a tweet by the id of any of its versions, or else by the id that it was sent with.
    pub(super) async fn find_tweet(
        &self,
        stream: &StreamRow,
        id: &str,
    ) -> Result<Option<TweetView>> {
        let mut db = self.context.store.acquire_reader().await?;
        let versions = db.find_versions(stream.id, vec![id.to_owned()]).await?;
        let id = versions.first().map_or(id, |(_, key)| key);
        for build_match in [TweetLookup::Keys, TweetLookup::SentIds] {
            match db
                .find_tweets(stream.id, build_match(vec![id.to_owned()]))
                .await?
                .decode_rows()?
                .as_slice()
            {
                [] => {}
                [row] => return Ok(Some(TweetView::new(&self.context.models, row))),
                rows => {
                    let keys =
                        rows.iter().take(10).map(|row| row.key).collect::<Vec<_>>().join(", ");
                    let detail = format!(
                        "{} tweets were sent with the id `{id}`; name one by its own id: {keys}",
                        rows.len()
                    );
                    return Err(Error::new(ErrorKind::Conflict, "ambiguous_id", detail));
                }
            }
        }
        Ok(None)
    }
}
