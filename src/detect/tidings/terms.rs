//! The terms of a day's texts and the author count of each term.

use super::{
    copies::{PackedWord, Reports},
    cues::CueSet,
    term_extractor::{TermExtractor, TermOccurrence},
    words::{self, SpellingCache},
};
use crate::{
    detect::{
        DayUnitCounts,
        ragged::RaggedArray,
        tweets::{CompactTweet, DayTweetTable},
    },
    text::{Analysis, Models, is_stop_word},
};

/// At this volume a day's counts keep only terms with two or more authors; at four times it, three.
const LARGE_DAY_TWEETS: usize = 250_000;
/// Fixed-point scale for the volume: the number of units in one tweet.
const VOLUME_SCALE: usize = 64;

/// The terms of every text of a day. Each text is processed once, when first needed.
#[derive(Default)]
pub(crate) struct DayTerms {
    extractor: TermExtractor,
    occurrences: RaggedArray<TermOccurrence>,
    words: RaggedArray<PackedWord>,
    cue_sets: Vec<CueSet>,
    pub(super) reports: Reports,
    /// For each term id, the number of authors who used the term in an independent report.
    author_counts: Vec<u32>,
    volume: usize,
    is_fresh: bool,
}

impl DayTerms {
    /// Invalidates the counts, so that the next `refresh_counts` recomputes them.
    pub fn mark_stale(&mut self) {
        self.is_fresh = false;
    }

    /// Extracts the terms of new texts and recomputes reports and author counts, if they are stale.
    pub fn refresh_counts(&mut self, tweets: &DayTweetTable, models: &Models) {
        if std::mem::replace(&mut self.is_fresh, true) {
            return;
        }
        let mut analysis = Analysis::default();
        SpellingCache::with_pooled_cache(models, |cache| {
            for text_id in self.occurrences.len() as u32..tweets.text_id_bound() as u32 {
                tweets.decode_analysis(text_id, &mut analysis);
                let (occurrences, cues) = self.extractor.extract_terms_and_cues(
                    models,
                    cache,
                    tweets.get_text(text_id),
                    &analysis,
                );
                self.occurrences.push(occurrences.iter().copied());
                self.words.push(self.extractor.get_packed_words().iter().copied());
                self.cue_sets.push(cues);
            }
        });
        self.reports = Reports::from_tweets(tweets, self);
        self.count_authors(tweets);
    }

    fn count_authors(&mut self, tweets: &DayTweetTable) {
        let reports = self.reports.positions.iter().map(|&index| &tweets.posts()[index as usize]);
        let texts_by_author = reports.map(|post| (post.author as usize, post.text_id));
        let texts_by_author =
            RaggedArray::from_indexed_items(tweets.author_id_bound(), texts_by_author);
        // For each term, its author count and the 1-based id of the last author counted.
        let mut counters = vec![(0, 0); self.keys().len()];
        let mut scaled_volume = 0;
        for (author, text_ids) in (1u32..).zip(texts_by_author.iter()) {
            for occurrences in text_ids.iter().map(|&text_id| &self.occurrences[text_id as usize]) {
                let mut new_term_count = 0;
                for occurrence in occurrences {
                    let (count, last_author) = &mut counters[occurrence.term_id()];
                    let is_new = std::mem::replace(last_author, author) != author;
                    *count += u32::from(is_new);
                    new_term_count += usize::from(is_new);
                }
                scaled_volume += VOLUME_SCALE * new_term_count / occurrences.len().max(1);
            }
        }
        self.author_counts = counters.into_iter().map(|(count, _)| count).collect();
        self.volume = scaled_volume.div_ceil(VOLUME_SCALE);
    }

    /// Returns `true` if the default method counts `post`.
    pub fn is_eligible(&self, post: &CompactTweet) -> bool {
        self.get_cues(post.text_id).is_eligible()
    }

    /// Returns the day's size in tweets. Each tweet is weighted by the share of its terms that its
    /// author had not used yet, so copies and one account's repeats do not lower the term rates.
    pub fn volume(&self) -> usize {
        self.volume
    }

    /// Returns the minimum author count of a term that is included in the day's counts.
    pub fn get_min_author_count(&self) -> u32 {
        compute_min_author_count(self.volume)
    }

    /// Returns the author counts of the terms that reach the minimum author count.
    pub fn build_counts(&self) -> DayUnitCounts {
        let entries = self.keys().iter().copied().zip(self.author_counts.iter().copied());
        let min_author_count = self.get_min_author_count();
        DayUnitCounts::new(
            self.volume,
            entries.filter(|&(_, author_count)| author_count >= min_author_count),
        )
    }

    /// Returns all term keys, indexed by term id.
    pub fn keys(&self) -> &[u64] {
        self.extractor.keys()
    }

    /// Returns the author count of each term, indexed by term id.
    pub fn author_counts(&self) -> &[u32] {
        &self.author_counts
    }

    /// Returns the term occurrences of the text `text_id`, in order.
    pub fn get_occurrences(&self, text_id: u32) -> &[TermOccurrence] {
        &self.occurrences[text_id as usize]
    }

    pub(super) fn get_words(&self, text_id: u32) -> &[PackedWord] {
        &self.words[text_id as usize]
    }

    /// Returns the cues of the text `text_id`.
    pub fn get_cues(&self, text_id: u32) -> CueSet {
        self.cue_sets[text_id as usize]
    }
}

fn compute_min_author_count(volume: usize) -> u32 {
    1 + (volume / LARGE_DAY_TWEETS).isqrt() as u32
}

/// Identifies a term in the default method's [`Counts`].
#[derive(Clone, Copy)]
pub struct TermKey(u64);

impl TermKey {
    /// Parses a term as bursts list it: one lower-case content word, or two. Returns `None` for any
    /// other `text`.
    pub fn parse(models: &Models, text: &str) -> Option<Self> {
        // A stop word is a term only as an acronym.
        let get_key = |word: &str| words::analyze_word(models, word, is_stop_word(word)).term_key();
        match text.split(' ').collect::<Vec<_>>()[..] {
            [word] => get_key(word).map(Self),
            [first, second] => {
                Some(Self(words::compute_pair_key(get_key(first)?, get_key(second)?)))
            }
            _ => None,
        }
    }

    /// Returns the term's author count, or `None` if `counts` may omit the term as too rare.
    pub fn get_count(self, counts: &DayUnitCounts) -> Option<u32> {
        let is_complete = compute_min_author_count(counts.tweet_count() as usize) == 1;
        Some(counts.get_count(self.0)).filter(|&count| count > 0 || is_complete)
    }
}
