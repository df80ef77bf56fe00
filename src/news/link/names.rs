//! Distinguishes similar stories by their named entities, such as earthquakes in Chile and Tokyo.

use super::terms::{StemExtractor, StemHash, get_background_idf};
use crate::text::{
    Analysis, Analyzer, TokenKind,
    extract::{entities, words::ExtractorInput},
};

/// Returns the highest-IDF term of each name in `text`, so "New York" does not match "New Delhi".
/// Handles are excluded because most identify the tweet's source or addressee.
pub fn extract_name_terms(
    extractor: &StemExtractor,
    analyzer: &mut Analyzer,
    text: &str,
) -> Vec<StemHash> {
    let mut analysis = Analysis::default();
    analyzer.analyze_text(text, &mut analysis);
    let words = ExtractorInput::from_analysis(analyzer.models(), text, &analysis);
    entities::find_entities(&words)
        .into_iter()
        .filter(|entity| words.tokens[entity.tokens.start].kind != TokenKind::Mention)
        .filter_map(|entity| {
            let terms = extractor.extract_tweet_terms(&entity.format_name(&words)).into_iter();
            terms.max_by(|&a, &b| get_background_idf(a).total_cmp(&get_background_idf(b)))
        })
        .collect()
}

/// Returns `true` if `names` is not empty and `terms` contains none of them. Searching all terms of
/// the other text tolerates a name that the tagger detects in only one text.
pub fn are_names_absent(names: &[StemHash], terms: &[StemHash]) -> bool {
    !names.is_empty() && !names.iter().any(|name| terms.contains(name))
}
