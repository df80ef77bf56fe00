//! Evaluates noun phrase chunking against a corpus that follows the CoNLL-2000 conventions.
//!
//! That corpus splits "it's" and "Ann's" into two tokens. They are merged for the tagger, and our
//! chunks are then aligned to the corpus tokens: the subject of a contraction is a noun phrase, and
//! a possessive suffix starts the phrase of the possessed noun.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use crate::datasets::labelled::{is_clitic, read_labelled_sentences};
use crate::eval::precision_recall::PrecisionRecall;
use crate::text::{Analysis, Analyzer, ChunkLabel, Models, Tag, Token};

/// Reports exact-match precision and recall of noun phrases, chunked from predicted tags.
pub fn evaluate_chunks(path: &Path) -> Result<Vec<String>> {
    let (mut analyzer, mut analysis) = (Analyzer::new(Models::embedded()), Analysis::default());
    let mut metrics = PrecisionRecall::default();
    for (words, labels) in read_labelled_sentences(path)? {
        let groups: Vec<&[String]> = words.chunk_by(|_, next| is_clitic(next)).collect();
        analyzer.analyze_words(
            &groups.iter().map(|group| group.concat()).collect::<Vec<_>>(),
            &mut analysis,
        );
        let predicted = collect_phrase_ranges(align_chunks(&analysis.tokens, &groups));
        let expected =
            collect_phrase_ranges(labels.iter().map(|label| match label.to_lowercase().as_str() {
                "b-np" => ChunkLabel::Begin,
                "i-np" => ChunkLabel::Inside,
                _ => ChunkLabel::Outside,
            }));
        let to_bounds = |phrase: Range<usize>| (phrase.start, phrase.end);
        metrics
            .add_items(predicted.into_iter().map(to_bounds), expected.into_iter().map(to_bounds));
    }
    Ok(vec![format!(
        "{} noun phrases: {}",
        metrics.expected_count,
        metrics.format_metrics().join(", ")
    )])
}

/// Returns a chunk label for each corpus token. `groups[i]` lists the corpus tokens of `tokens[i]`.
fn align_chunks(tokens: &[Token], groups: &[&[String]]) -> Vec<ChunkLabel> {
    let mut chunks = Vec::new();
    for (token, group) in tokens.iter().zip(groups) {
        let (first, rest) = match token.tag {
            tag if tag.is_contraction() => (ChunkLabel::Begin, ChunkLabel::Outside),
            Tag::PossessiveNoun | Tag::PossessiveProperNoun => (token.chunk, ChunkLabel::Begin),
            _ if token.chunk == ChunkLabel::Outside => (ChunkLabel::Outside, ChunkLabel::Outside),
            _ => (token.chunk, ChunkLabel::Inside),
        };
        chunks.push(first);
        chunks.extend(group[1..].iter().map(|_| rest));
    }
    chunks
}

fn collect_phrase_ranges(chunks: impl IntoIterator<Item = ChunkLabel>) -> Vec<Range<usize>> {
    let mut phrases: Vec<Range<usize>> = Vec::new();
    for (index, chunk) in chunks.into_iter().enumerate() {
        match (chunk, phrases.last_mut()) {
            (ChunkLabel::Outside, _) => {}
            (ChunkLabel::Inside, Some(last)) if last.end == index => last.end += 1,
            _ => phrases.push(index..index + 1),
        }
    }
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::testing::parse_tagged_words;

    #[test]
    fn chunks_are_aligned_to_split_clitics() {
        let (_, analysis) = parse_tagged_words("it's/L Ann's/Z old/A car/N");
        let words = ["it", "'s", "Ann", "'s", "old", "car"].map(String::from);
        let groups: Vec<_> = words.chunk_by(|_, next| is_clitic(next)).collect();
        assert_eq!(
            collect_phrase_ranges(align_chunks(&analysis.tokens, &groups)),
            [0..1, 2..3, 3..6]
        );
    }
}
