//! Computes the similarity of units over sub-windows of a day (equations 5 and 6).
//!
//! A unit is one sparse vector with a block for each sub-window. The block is the TF-IDF vector of
//! the unit's tweets in it, scaled to norm w. The dot product of two units is then the sum of
//! w₁ · w₂ · cosine over the sub-windows.

use super::{corpus::FilteredCorpus, units::UnitIndex};
use crate::{
    detect::{
        interner::KeyInterner,
        ragged::RaggedArray,
        similarity::{self, Edge, SparseAccumulator},
    },
    text::TokenKind,
};

/// Returns the positive similarities between units. `postings` lists each unit's post indices.
pub(super) fn compute_similarities(
    corpus: &FilteredCorpus,
    postings: &RaggedArray<u32>,
    sub_window_count: usize,
) -> Vec<Edge> {
    let (day, words) = (corpus.day, extract_words(corpus));
    let (posts, tweet_count) = (day.tweets.posts(), corpus.len());
    let idf =
        |document_frequency: u32| (tweet_count as f64 / f64::from(document_frequency)).ln() as f32;
    let idf = Vec::from_iter(words.count_tweets_per_unit(day).into_iter().map(idf));
    let (start_ms, end_ms) = (day.span.start.as_millisecond(), day.span.end.as_millisecond());
    let window = |post_index: &u32| {
        let elapsed = i128::from(posts[*post_index as usize].created_at_ms - start_ms);
        (elapsed * sub_window_count as i128 / i128::from(end_ms - start_ms).max(1)) as u64
    };

    let mut sums = SparseAccumulator::new(idf.len());
    let mut dimensions = KeyInterner::default();
    let vector = |post_indices: &[u32]| {
        let mut vector = Vec::new();
        for window_posts in post_indices.chunk_by(|a, b| window(a) == window(b)) {
            let word_ids = window_posts
                .iter()
                .flat_map(|&post_index| words.get_unit_ids(&posts[post_index as usize]));
            for &word in word_ids.filter(|&&word| idf[word as usize] > 0.0) {
                sums.add_scaled(&[(word, idf[word as usize])], 1.0);
            }
            let (block_start, window) = (vector.len(), window(&window_posts[0]));
            let dimension = |word| dimensions.intern(window << 32 | u64::from(word)).0;
            let (words, weights): (Vec<_>, Vec<_>) = sums.drain().unzip();
            vector.extend(words.into_iter().map(dimension).zip(weights));
            similarity::scale_to_norm(
                window_posts.len() as f32 / post_indices.len() as f32,
                &mut vector[block_start..],
            );
        }
        vector
    };
    similarity::build_similarity_graph(&postings.iter().map(vector).collect(), usize::MAX, 0.0)
}

/// Returns the bag of words of each tweet in `corpus`.
pub(super) fn extract_words(corpus: &FilteredCorpus) -> UnitIndex {
    let mut word = String::new();
    UnitIndex::from_corpus(corpus, |text, analysis, emit| {
        for token in &analysis.tokens {
            if matches!(token.kind, TokenKind::Word | TokenKind::Number | TokenKind::Hashtag) {
                word.clear();
                corpus.day.models.normalize_token(text, token, &mut word);
                emit(word.trim_start_matches('#'));
            }
        }
    })
}
