//! The tweet extractor, after TwiCal (Ritter et al. 2012): named entities, event phrases and dates.
//!
//! ```
//! use tidings::text::{Analysis, Analyzer, Models, extract::extract_mentions};
//!
//! let (models, text) = (Models::embedded(), "Crowds protest in Belfast");
//! let mut analysis = Analysis::default();
//! Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
//! assert_eq!(extract_mentions(&models, text, &analysis).entities[0].tokens, 3..4);
//! ```

mod dates;
pub(crate) mod entities;
pub(crate) mod phrases;
pub(crate) mod weights;
pub(crate) mod words;

use std::ops::Range;

pub use dates::{DateMention, extract_dates, is_calendar_word};
pub use entities::{Entity, EntityKind};
use words::ExtractorInput;

use super::{Analysis, Models};

/// The named entities and event phrases of a text, in text order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extraction {
    /// The named entities.
    pub entities: Vec<Entity>,
    /// The verbs, nouns and adjectives that name events, as ranges of token indices. None overlaps
    /// an entity.
    pub phrases: Vec<Range<usize>>,
}

/// Extracts the entities and event phrases of `text`, given its `analysis`.
pub fn extract_mentions(models: &Models, text: &str, analysis: &Analysis) -> Extraction {
    let words = ExtractorInput::from_analysis(models, text, analysis);
    let entities = entities::find_entities(&words);
    Extraction { phrases: phrases::find_event_phrases(&words, &entities, 0.0), entities }
}

/// Returns the name and content hash of each model that [`extract_mentions`] uses.
pub fn compute_model_hashes() -> Vec<(&'static str, u64)> {
    let hash = xxhash_rust::xxh3::xxh3_64;
    vec![("entities", hash(entities::MODEL.0)), ("event-phrases", hash(phrases::MODEL.0))]
}
