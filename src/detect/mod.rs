//! Detects the events of a day. `docs/detection.md` describes the default method.
//!
//! Every method counts units, finds those that burst against a baseline, links what is similar,
//! clusters, ranks and summarizes. This module contains those shared stages; `tidings` and
//! `papers` compose them.

mod authors;
mod baseline;
mod cluster;
mod counts;
mod day_corpus;
pub mod event_matching;
mod event_summary;
mod in_memory_stream;
mod interner;
mod papers;
mod ragged;
mod similarity;
mod sources;
pub mod stories;
pub(crate) mod tidings;
mod tweets;

pub use baseline::{BASELINE_DAYS, Baseline, compute_expected_and_z};
pub use counts::DayUnitCounts;
pub use day_corpus::DayCorpus;
pub use event_summary::{DetectedEvent, Detection};
pub use in_memory_stream::InMemoryStream;
pub(crate) use interner::{KeyInterner, hash_text};
pub use papers::is_element;
pub(crate) use ragged::StringArena;
pub use tidings::TermKey;
pub use tweets::DayTweet;

/// Increment this when a code change alters any counts or events.
const DETECTION_VERSION: u64 = 2;

/// Returns the name and content hash of each of the default method's models.
pub fn get_model_hashes() -> Vec<(&'static str, u64)> {
    static HASHES: std::sync::LazyLock<[(&str, u64); 3]> = std::sync::LazyLock::new(|| {
        tidings::MODEL_FILES.map(|(name, bytes)| (name, xxhash_rust::xxh3::xxh3_64(bytes)))
    });
    HASHES.to_vec()
}

/// Returns a hash of `DETECTION_VERSION` and the content hashes of the detection models.
pub fn compute_version() -> u64 {
    let hashes = get_model_hashes().into_iter().map(|(_, hash)| hash);
    hashes.fold(DETECTION_VERSION, interner::hash_key_pair)
}
