//! Analyzes a single text: tokens, tags, noun phrases and frames. See `docs/text.md`.
//!
//! ```
//! use tidings::text::{Analysis, Analyzer, Models};
//!
//! let (models, text) = (Models::embedded(), "The senate approved the budget");
//! let mut analysis = Analysis::default();
//! Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
//! assert_eq!(models.build_frame(text, &analysis, &analysis.frames[0]).verb, "approved");
//! ```

mod analysis;
mod analyzer;
pub(crate) mod anchors;
pub(crate) mod chunker;
mod codec;
pub mod extract;
pub(crate) mod fold;
pub(crate) mod frames;
pub(crate) mod hash_table;
mod hashtag;
mod language;
pub(crate) mod lexicon;
mod matcher;
mod models;
mod normalization;
pub(crate) mod roles;
pub mod segment;
pub(crate) mod speller;
pub(crate) mod tagger;
#[cfg(test)]
pub(crate) mod testing;
mod tokenizer;
mod word_lookup;

pub use analysis::*;
pub use analyzer::Analyzer;
pub use fold::fold_text;
pub use lexicon::WordInfo;
pub use matcher::PhraseMatcher;
pub use models::{ModelLoadError, Models};
pub use roles::{is_pronoun, is_stop_word};
pub use tokenizer::{join_words, tokenize};
