//! Test fixtures and proptest strategies that do not depend on a trained model.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::roles::WordRole;
use super::{Analysis, Tag, chunker, frames, join_words};

/// Parses space-separated `word/TAG` pairs and computes their chunks and frames. Returns the text
/// that the token offsets refer to, and the analysis.
pub fn parse_tagged_words(words: &str) -> (String, Analysis) {
    let (words, tags): (Vec<_>, Vec<_>) =
        words.split(' ').map(|word| word.rsplit_once('/').unwrap()).unzip();
    let mut analysis = Analysis::default();
    let text = join_words(&words, &mut analysis.tokens);
    for (token, tag) in analysis.tokens.iter_mut().zip(tags) {
        token.tag = Tag::from_symbol(tag).unwrap();
    }
    let roles: Vec<WordRole> =
        words.iter().map(|word| WordRole::from_word(&word.to_lowercase())).collect();
    chunker::label_chunks(&mut analysis.tokens, &roles);
    frames::find_frames(&analysis.tokens, &roles, &mut analysis.frames);
    (text, analysis)
}

/// Returns a proptest configuration with a fixed seed, so every run generates the same cases.
pub fn create_seeded_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Generates texts from fragments that trigger tokenizer rules, mixed with arbitrary characters.
#[rustfmt::skip]
pub fn generate_edge_case_text() -> impl Strategy<Value = String> {
    const FRAGMENTS: &[&str] = &[
        " ", " ", " ", "\n", "@", "#", "$", "&", "&amp;", "&#39;", "&#46;", "&#x1F600;", ";", ":",
        ".", "'", "’", "-", "_", "/", ")", "<", "3", "…", "RT", "http://", "t.co/x", "www", ".com",
        "s", "İ", "ß", "𝐀", "ﬁ", "é", "\u{301}", "\u{200d}", "\u{fe0f}", "🇳", "👍", "東", "＠",
        "the ", "police ", "they're ", "said ", "in ", "Paris", "sooo", "goin", "and ",
    ];
    let listed_fragment = prop::sample::select(FRAGMENTS).prop_map(String::from);
    let fragment = prop_oneof![9 => listed_fragment, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(fragment, 0..30).prop_map(|fragments| fragments.concat())
}
