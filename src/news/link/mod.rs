//! Ranks news articles by their relevance to a tweet.

mod als;
mod article_index;
pub(crate) mod embeddings;
mod graph;
mod index;
mod latent;
mod names;
pub(crate) mod reranker;
pub(crate) mod terms;

use std::fmt;

pub use article_index::ArticleIndex;
pub(super) use article_index::MIN_LINK_SCORE;
use jiff::Timestamp;
pub use latent::{InvalidLatentModel, LatentModel};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A way to rank articles for a tweet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Linker {
    /// The cosine of latent vectors.
    Wtmf,
    /// The same, with vectors drawn together by hashtag, entity and time links, as in the paper.
    WtmfG,
    /// Word matching.
    Bm25,
    /// A trained mix of word and phrase matching, time and WTMF-G.
    #[default]
    Hybrid,
}

impl Linker {
    /// All linkers.
    pub const ALL: [Self; 4] = [Self::Wtmf, Self::WtmfG, Self::Bm25, Self::Hybrid];
}

impl fmt::Display for Linker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The fields of a tweet that linking uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkQuery<'a> {
    /// The text of the tweet.
    pub text: &'a str,
    /// The creation time of the tweet, if known.
    pub created_at: Option<Timestamp>,
    /// Expanded URLs. URLs that occur in `text` need not be listed.
    pub links: &'a [&'a str],
}

/// Options for [`ArticleIndex::link_tweet`].
#[derive(Clone, Copy, Debug)]
pub struct LinkOptions {
    /// The ranking method.
    pub linker: Linker,
    /// Maximum number of articles to return.
    pub limit: usize,
    /// Minimum score for linking the top article; 0 always links it. If `None`, the hybrid score
    /// and the names in both texts decide, regardless of `linker`.
    pub min_score: Option<f32>,
}

impl Default for LinkOptions {
    fn default() -> Self {
        Self { linker: Linker::default(), limit: 10, min_score: None }
    }
}

/// The ranked candidate articles for a tweet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkResult {
    /// Indices into the [`ArticleIndex`], each with a score from 0 to 1, in descending score order.
    pub articles: Vec<(usize, f32)>,
    /// `true` if the top article is accepted as the link, so its events can be merged.
    pub linked: bool,
}

impl LinkResult {
    /// Returns the index of the top article if `linked` is `true`.
    pub fn get_linked_index(&self) -> Option<usize> {
        self.articles.first().filter(|_| self.linked).map(|&(index, _)| index)
    }
}

/// Returns the `limit` highest positive scores in descending order, with ties in index order.
fn select_top_scores(
    scored: impl Iterator<Item = (usize, f32)>,
    limit: usize,
) -> Vec<(usize, f32)> {
    let compare = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let mut top_scores = vec![];
    let mut min_score = f32::MIN_POSITIVE;
    for item in scored {
        if item.1 >= min_score {
            top_scores.push(item);
            if top_scores.len() / 2 > limit {
                min_score = top_scores.select_nth_unstable_by(limit, compare).1.1;
                top_scores.truncate(limit);
            }
        }
    }
    top_scores.sort_unstable_by(compare);
    top_scores.truncate(limit);
    top_scores
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn top_scores_match_full_sort(scores in prop::collection::vec(-2..6_i8, 0..60), limit in 0..9_usize) {
            let scored = scores.iter().map(|&score| f32::from(score)).enumerate();
            let mut expected: Vec<_> = scored.clone().filter(|&(_, score)| score > 0.0).collect();
            expected.sort_by(|a, b| b.1.total_cmp(&a.1));
            expected.truncate(limit);
            prop_assert_eq!(super::select_top_scores(scored, limit), expected);
        }
    }
}
