//! Completes the reposts that have no text from their stored originals.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    analyze::{TweetBatch, analyze_tweets},
    pending_tweets::PendingTweet,
};
use crate::{
    context::AppContext,
    model::{OriginalTweet, Result, TweetKind},
    store::{Db, StreamRow, TweetLookup},
};

/// Returns the `reposts` whose original is stored, as retweets of it, and counts the others as skipped.
/// `db` must hold the stream's lock, so that the text of a deleted original is not copied.
pub(super) async fn complete_reposts(
    context: &Arc<AppContext>,
    db: &mut Db,
    stream: &StreamRow,
    reposts: Vec<PendingTweet>,
    batches: &mut [TweetBatch],
) -> Result<Vec<PendingTweet>> {
    if reposts.is_empty() {
        return Ok(reposts);
    }
    let keys = reposts.iter().filter_map(|pending| pending.analyzed.tweet.original_key());
    let page =
        db.find_tweets(stream.id, TweetLookup::Keys(keys.map(str::to_owned).collect())).await?;
    let originals = page.decode_rows()?.into_iter().filter(|row| row.kind != TweetKind::Retweet);
    let originals: HashMap<_, _> = originals.map(|row| (row.key, row)).collect();
    let (mut positions, mut retweets) = (Vec::new(), Vec::new());
    for PendingTweet { batch_index, line, analyzed } in reposts {
        let mut retweet = analyzed.tweet;
        let Some(row) = retweet.original_key().and_then(|key| originals.get(key)) else {
            batches[batch_index].report.record_skip(line, "not_a_post");
            continue;
        };
        let original = row.to_tweet();
        retweet.text = format!(
            "RT @{}: {}",
            original.author.get_display_name().unwrap_or_default(),
            original.text
        );
        retweet.links = original.links;
        retweet.original = Some(OriginalTweet { key: Some(original.key), author: original.author });
        positions.push((batch_index, line));
        retweets.push(retweet);
    }
    let context = context.clone();
    let retweets = tokio::task::spawn_blocking(move || analyze_tweets(&context, retweets)).await?;
    let pending_tweets =
        positions.into_iter().zip(retweets).map(|((batch_index, line), analyzed)| PendingTweet {
            batch_index,
            line,
            analyzed: Box::new(analyzed),
        });
    Ok(pending_tweets.collect())
}
