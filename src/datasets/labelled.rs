//! Reads corpora that have one word and its label on each line.

use std::path::Path;

use anyhow::{Context, Result};

use super::read_text;
use crate::text::Tag;

/// Splits `text`, which has one token per line, into sentences at blank lines.
pub fn split_sentences(text: &str) -> Vec<Vec<&str>> {
    let lines: Vec<&str> = text.lines().collect();
    let blocks = lines.split(|line| line.trim().is_empty());
    blocks.filter(|block| !block.is_empty()).map(<[_]>::to_vec).collect()
}

/// Reads the words and labels of each sentence. Each line has a word, whitespace and a label.
pub fn read_labelled_sentences(path: &Path) -> Result<Vec<(Vec<String>, Vec<String>)>> {
    let parse_line = |line: &&str| {
        let (word, label) = line.trim_end().rsplit_once([' ', '\t']).with_context(|| {
            format!("{} has a line that is not a word and a label: {line}", path.display())
        })?;
        Ok((word.to_owned(), label.to_owned()))
    };
    split_sentences(&read_text(path)?)
        .iter()
        .map(|lines| lines.iter().map(parse_line).collect())
        .collect()
}

/// Returns `true` if `word` is a clitic that some corpora split off but our tokenizer does not.
pub fn is_clitic(word: &str) -> bool {
    ["'s", "'m", "'re", "'ve", "'ll", "'d", "n't"]
        .iter()
        .any(|clitic| word.eq_ignore_ascii_case(clitic))
}

/// A sentence or a tweet with its ARK tags.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaggedSentence {
    /// The tokens, in order.
    pub words: Vec<String>,
    /// The tag of each token in `words`.
    pub tags: Vec<Tag>,
}

/// Reads a file of the ARK tweet corpus.
pub fn read_ark_corpus(path: &Path) -> Result<Vec<TaggedSentence>> {
    let parse_tag = |symbol: &String| {
        Tag::from_symbol(symbol)
            .with_context(|| format!("{symbol} in {} is not an ARK tag", path.display()))
    };
    let parse_sentence = |(words, symbols): (_, Vec<String>)| {
        Ok(TaggedSentence { words, tags: symbols.iter().map(parse_tag).collect::<Result<_>>()? })
    };
    read_labelled_sentences(path)?.into_iter().map(parse_sentence).collect()
}
