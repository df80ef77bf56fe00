//! Merges two versions of one tweet.

use std::cmp::max;

use crate::{
    model::{Author, OriginalTweet, Tweet},
    store::AnalyzedTweet,
};

/// The change that merging another version made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MergeOutcome {
    Unchanged,
    /// The version added metadata for the same text, such as the author's id.
    MetadataChanged,
    /// The version is a later edit or has a more complete text.
    TextChanged,
}

/// Merges `other` into `current`. Each field takes a maximum, so the result is order-independent.
/// The exception is a time that the stream's new zone has corrected.
pub(super) fn merge_versions(
    current: &mut AnalyzedTweet,
    mut other: AnalyzedTweet,
) -> MergeOutcome {
    other.tweet.language = current.tweet.language;
    let previous = current.tweet.clone();
    if other.tweet.key.starts_with('~')
        && other.tweet.created_at.as_second() != previous.created_at.as_second()
    {
        // A derived key depends on the time as written, so only the time zone interpretation changed.
        current.tweet.created_at = other.tweet.created_at;
    }
    let is_more_complete =
        compute_version_rank(&other.tweet) > compute_version_rank(&current.tweet);
    if (compute_version_rank(&other.tweet), &other.tweet.text)
        > (compute_version_rank(&current.tweet), &current.tweet.text)
    {
        std::mem::swap(current, &mut other);
    }
    let (tweet, other) = (&mut current.tweet, other.tweet);
    if tweet.edit == other.edit {
        tweet.created_at = max(tweet.created_at, other.created_at);
        tweet.sent_id = max(tweet.sent_id.take(), other.sent_id);
        if (other.links.len(), &other.links) > (tweet.links.len(), &tweet.links) {
            tweet.links = other.links;
        }
    }
    tweet.kind = max(tweet.kind, other.kind);
    merge_author(&mut tweet.author, other.author);
    if let Some(OriginalTweet { key, author }) = other.original {
        let original = tweet.original.get_or_insert_default();
        original.key = max(original.key.take(), key);
        merge_author(&mut original.author, author);
    }
    match (is_more_complete, *tweet == previous) {
        (true, _) => MergeOutcome::TextChanged,
        (false, false) => MergeOutcome::MetadataChanged,
        (false, true) => MergeOutcome::Unchanged,
    }
}

/// Returns a key that orders versions by edit, then by being untruncated, then by text length.
fn compute_version_rank(tweet: &Tweet) -> (i64, bool, usize) {
    let mut words = tweet.text.split_whitespace().rev();
    let ends_with_ellipsis =
        words.find(|word| !word.starts_with("http")).is_some_and(|word| word.ends_with('…'));
    // Only a text near the old limit of 140 characters can have been truncated.
    let is_complete = !ends_with_ellipsis || !(100..=160).contains(&tweet.text.chars().count());
    (tweet.edit, is_complete, tweet.text.len())
}

fn merge_author(current: &mut Author, other: Author) {
    current.name = max(current.name.take(), other.name);
    current.id = max(current.id.take(), other.id);
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn build_version(
        edit: i64,
        text: &str,
        name: Option<String>,
        id: Option<String>,
    ) -> AnalyzedTweet {
        let tweet =
            Tweet { edit, text: text.into(), author: Author { name, id }, ..Tweet::default() };
        AnalyzedTweet { tweet, analysis: text.into(), frames: None }
    }

    fn merge_all_versions(
        versions: impl Iterator<Item = AnalyzedTweet>,
    ) -> Option<(Tweet, Vec<u8>)> {
        let current = versions.reduce(|mut current, other| {
            merge_versions(&mut current, other);
            current
        });
        current.map(|current| (current.tweet, current.analysis))
    }

    #[test]
    fn complete_text_replaces_longer_truncated_text() {
        let complete_text = "word ".repeat(26);
        let mut current = build_version(
            0,
            &format!("{}… https://t.co/abcdefghij", &complete_text[..114]),
            None,
            None,
        );
        assert_eq!(
            merge_versions(&mut current, build_version(0, &complete_text, None, None)),
            MergeOutcome::TextChanged
        );
        assert_eq!(current.tweet.text, complete_text);
        assert_eq!(
            merge_versions(&mut current, build_version(1, "short edit", None, None)),
            MergeOutcome::TextChanged
        );
        assert_eq!(
            merge_versions(&mut current, build_version(0, &complete_text, None, Some("7".into()))),
            MergeOutcome::MetadataChanged
        );
        assert_eq!(current.tweet.text, "short edit");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn merge_is_order_independent(
            parts in prop::collection::vec((0..2i64, "[ab]{1,3}", prop::option::of("[xy]"), prop::option::of("[12]")), 1..5)
        ) {
            let versions = parts.into_iter().map(|(edit, text, name, id)| build_version(edit, &text, name, id));
            prop_assert_eq!(merge_all_versions(versions.clone()), merge_all_versions(versions.rev()));
        }
    }
}
