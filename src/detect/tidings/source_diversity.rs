//! Measures how many of a candidate's sources use independent wording.

use super::{
    clustering::{EventCandidate, RepresentativeTweet},
    term_extractor::OccurrenceFlag,
};
use crate::{
    detect::{DayCorpus, sources::count_sources},
    model::TweetKind,
};

/// Two texts have the same wording if their common subsequence covers this share of the longer one.
const MIN_SAME_WORDING_SHARE: f32 = 0.75;
/// Number of words that two short, independent reports of one event can share by chance.
const MAX_COINCIDENTAL_WORDS: f32 = 3.0;
/// Weight of an author who appears only in retweets. An author of an original tweet has weight 1.
const RETWEET_AUTHOR_WEIGHT: f32 = 0.4;
/// Maximum number of wordings, most typical first, that a tweet is compared with. A template that
/// many authors vary dominates its cluster's profile, and so is among them.
const MAX_COMPARED_WORDINGS: usize = 16;
/// The minimum number of sources with an independent report.
const MIN_REPORT_SOURCES: usize = 3;
/// A few short reports can fall into two wordings by chance. More than this many are a template.
const MAX_AUTHORS_OF_TWO_WORDINGS: usize = 5;
/// The weight of a source that only repeats others, and the maximum sum of those weights.
const COPIER_WEIGHT: f32 = 0.5;
const MAX_COPIER_WEIGHT_SUM: f32 = 1.0;

/// The source counts of a candidate. An additional copy or retweet lowers none of these values.
pub(super) struct SourceDiversity {
    /// All sources, including those that only repeat others.
    pub source_count: usize,
    /// The sources that have a wording of their own.
    pub independent_count: usize,
    /// The independent sources, plus a bounded weight for the others, discounted for retweets.
    pub effective_count: f32,
    /// The accounts that posted, shared or retweeted a report.
    pub account_count: usize,
}

impl SourceDiversity {
    /// Returns `None` if `candidate` has too few independent reports or wordings to be an event.
    pub fn new(day: &DayCorpus, candidate: &EventCandidate) -> Option<Self> {
        let min_wordings =
            if candidate.authors.len() > MAX_AUTHORS_OF_TWO_WORDINGS { 3 } else { 2 };
        if candidate.representatives.len() < min_wordings {
            return None;
        }
        let get_post = |position: u32| &day.tweets.posts()[position as usize];
        let posts = candidate.members.iter().map(|&member| get_post(member));
        let by_report_authors =
            posts.clone().filter(|post| candidate.authors.binary_search(&post.author).is_ok());
        let report_source_count = count_sources(by_report_authors);
        if report_source_count < MIN_REPORT_SOURCES {
            return None;
        }
        let independent_count = report_source_count.min(candidate.representatives.len());
        let source_count = count_sources(posts.clone()).max(independent_count);
        let account_count = foldhash::HashSet::from_iter(posts.map(|post| post.poster)).len();

        let copier_count = source_count - independent_count;
        let copier_weight = (COPIER_WEIGHT * copier_count as f32).min(MAX_COPIER_WEIGHT_SUM);
        let kinds = candidate
            .representatives
            .iter()
            .map(|representative| get_post(representative.position).kind);
        let retweet_count = kinds.filter(|&kind| kind == TweetKind::Retweet).count();
        let discount = (1.0 - RETWEET_AUTHOR_WEIGHT) * retweet_count as f32
            / candidate.representatives.len() as f32;
        let effective_count = (independent_count as f32 + copier_weight) * (1.0 - discount);
        Some(Self { source_count, independent_count, effective_count, account_count })
    }

    /// Returns the share of the sources that only repeat others.
    pub fn compute_copier_share(&self) -> f32 {
        1.0 - self.independent_count as f32 / self.source_count as f32
    }
}

/// Removes each of `representatives` that varies the wording of an earlier one. Verbatim copies
/// were excluded before clustering; these differ inside the sentence, as filled templates do.
pub(super) fn remove_repeated_wordings(
    day: &DayCorpus,
    representatives: &mut Vec<RepresentativeTweet>,
) {
    let mut wordings: Vec<Vec<u32>> = Vec::new();
    representatives.retain(|representative| {
        // Templates vary their tags and numbers.
        let ignored_flags = [
            OccurrenceFlag::Pair,
            OccurrenceFlag::Hashtag,
            OccurrenceFlag::Mention,
            OccurrenceFlag::Number,
        ];
        let occurrences = day.terms.get_occurrences(representative.text).iter();
        let words = occurrences
            .filter(|occurrence| !ignored_flags.iter().any(|&flag| occurrence.has_flag(flag)));
        let words = Vec::from_iter(
            words.map(|occurrence| occurrence.term_id() as u32).take(u64::BITS as usize),
        );
        let is_new = !wordings.iter().any(|other| is_same_wording(&words, other));
        if is_new && wordings.len() < MAX_COMPARED_WORDINGS {
            wordings.push(words);
        }
        is_new
    });
}

fn is_same_wording(a: &[u32], b: &[u32]) -> bool {
    let max_length = a.len().max(b.len()) as f32;
    let min_common_length =
        (MIN_SAME_WORDING_SHARE * max_length).max(max_length.min(MAX_COINCIDENTAL_WORDS + 1.0));
    a.len().min(b.len()) as f32 >= min_common_length
        && compute_lcs_length(a, b) as f32 >= min_common_length
}

/// Returns the longest common subsequence's length (bit-parallel). `a` has at most 64 items.
fn compute_lcs_length(a: &[u32], b: &[u32]) -> u32 {
    let mut row = u64::MAX;
    for item in b.iter().filter(|item| a.contains(item)) {
        let matches = a.iter().rev().fold(0, |mask, other| mask << 1 | u64::from(other == item));
        row = row.wrapping_add(row & matches) | row & !matches;
    }
    row.count_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn same_wording_allows_substitution_but_not_reordering() {
        assert_eq!(compute_lcs_length(&[1, 2, 3, 2, 4, 1, 2], &[2, 4, 3, 1, 2, 1]), 4);
        assert!(is_same_wording(&[1, 2, 3, 4, 5], &[1, 9, 3, 4, 5]));
        assert!(!is_same_wording(&[1, 2, 3], &[9, 1, 2, 3]));
        assert!(!is_same_wording(&[1, 2, 3, 4], &[3, 4, 1, 2]));
    }
}
