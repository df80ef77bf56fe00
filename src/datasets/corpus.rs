//! Reads unlabelled text, which provides word statistics and widens the tagger's coverage.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use serde::Deserialize;

use super::{labelled::read_labelled_sentences, read_records};
use crate::text::hash_table::hash_key;
use crate::text::{TokenKind, tokenize};

/// A file of texts, specified as `PATH`, or as `PATH@DATE` to select texts dated before `DATE`.
#[derive(Clone, Debug)]
pub struct TextSource {
    path: PathBuf,
    cutoff_date: Option<String>,
}

impl FromStr for TextSource {
    type Err = jiff::Error;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        let Some((path, date)) = argument.rsplit_once('@') else {
            return Ok(Self { path: argument.into(), cutoff_date: None });
        };
        Ok(Self {
            path: path.into(),
            cutoff_date: Some(date.parse::<jiff::civil::Date>()?.to_string()),
        })
    }
}

#[derive(Deserialize)]
struct TextRecord {
    text: String,
    #[serde(default, alias = "created_at")]
    date: String,
}

impl TextSource {
    /// Reads the texts of a JSON Lines file, or of a file with one word and its label per line.
    fn read_texts(&self) -> Result<Vec<String>> {
        if !self.path.to_string_lossy().contains(".jsonl") {
            let join_sentence = |(words, _): (Vec<String>, _)| {
                words.join(" ").replace("@ ", "@").replace("# ", "#")
            };
            return Ok(read_labelled_sentences(&self.path)?
                .into_iter()
                .map(join_sentence)
                .collect());
        }
        let mut records: Vec<TextRecord> = read_records(&self.path)?;
        if let Some(cutoff_date) = &self.cutoff_date {
            records.retain(|record| record.date < *cutoff_date);
        }
        Ok(records.into_iter().map(|record| record.text).collect())
    }
}

/// Reads the English texts of each source. Texts with the same first `DEDUP_PREFIX_WORDS` words are
/// deduplicated, so that templated customer-support replies do not skew the statistics.
pub fn read_corpus(sources: &[TextSource]) -> Result<Vec<Vec<String>>> {
    const DEDUP_PREFIX_WORDS: usize = 8;
    let (mut seen_prefixes, mut tokens) = (HashSet::new(), Vec::new());
    let mut is_unique_english = |text: &String| {
        tokenize(text, &mut tokens);
        let words = tokens.iter().filter(|token| token.kind == TokenKind::Word);
        let words: Vec<&str> = words.map(|token| token.text(text)).collect();
        seen_prefixes.insert(hash_key(&words[..words.len().min(DEDUP_PREFIX_WORDS)].join(" ")))
            && whichlang::detect_language(&words.join(" ")) == whichlang::Lang::Eng
    };
    let read_source = |source: &TextSource| {
        Ok(source.read_texts()?.into_iter().filter(&mut is_unique_english).collect())
    };
    sources.iter().map(read_source).collect()
}
