//! End-to-end tests of segmentation and fluency scoring.

use super::*;
use crate::text::{Analysis, Analyzer};

/// The example tweets of the FrED paper.
pub const TABLE_2: [&str; 4] = [
    "Justin bieber smokes weed?! Omg shocking",
    "what price for phil taylor to announce his retirement tonight",
    "demba ba look's class for chelsea exactly the kind of player we could do with at newcastle",
    "wake up arsenal and take a risk i believe that anyone at the club really believes that \
     individual games i",
];

pub(super) fn normalize_words(text: &str) -> NormalizedWords {
    let (models, mut analysis) = (Models::embedded(), Analysis::default());
    Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
    let mut words = NormalizedWords::default();
    words.load_analysis(&models, text, &analysis);
    words
}

/// Counts the phrases of `day_texts` and formats the segments of the first text.
fn format_segments(day_texts: &[&str]) -> String {
    let (models, mut counter) = (Models::embedded(), PhraseCounter::default());
    day_texts.iter().for_each(|text| counter.add_text(&normalize_words(text)));
    Vec::from_iter(counter.into_segmenter(&models).split_segments(&normalize_words(day_texts[0])))
        .join("; ")
}

/// `docs/papers.md` explains where these differ from the paper's.
#[test]
fn segments_fred_table_2_examples() {
    let expected = [
        "justin bieber; smokes; weed; oh my god; shocking",
        "price; phil taylor; announce; retirement; tonight",
        "demba; ba; look's; class; chelsea; exactly; kind; player; newcastle",
        "wake; arsenal; take; risk; believe; club; really; believes; individual; games",
    ];
    assert_eq!(TABLE_2.map(|text| format_segments(&[text])), expected);
}

#[test]
fn unknown_name_becomes_one_segment_after_three_occurrences() {
    let day_texts = ["Orvan Teslik resigns", "We asked Orvan Teslik", "Who is Orvan Teslik?"];
    assert_eq!(format_segments(&day_texts[..2]), "orvan; teslik; resigns");
    assert_eq!(format_segments(&day_texts), "orvan teslik; resigns");
}

#[test]
fn only_anchor_phrases_contain_stop_words() {
    assert_eq!(format_segments(&["At the Bank of England"]), "bank of england");
    assert_eq!(format_segments(&["thanks for reaching"]), "thanks; reaching");
}

#[test]
fn segments_do_not_contain_or_span_non_word_tokens() {
    assert_eq!(format_segments(&["new york"]), "new york");
    for separator in [",", "#news", "@desk", "https://example.org/a", "🙂"] {
        assert_eq!(format_segments(&[&format!("new {separator} york")]), "new; york");
    }
    assert_eq!(format_segments(&[""]), "");
}

#[test]
fn english_is_more_fluent_than_its_shuffled_words_or_noise() {
    let texts = [
        "The president signed the bill into law on Monday",
        "on the the law signed Monday into president bill",
        "zxqv hhmmf wqop",
        "🙂 https://example.org/a",
    ];
    let fluencies =
        texts.map(|text| LanguageModel::embedded().compute_fluency(&normalize_words(text)));
    assert!(fluencies.is_sorted_by(|a, b| a > b), "{fluencies:?}");
}
