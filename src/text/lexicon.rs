//! Per-word statistics computed from a large unlabelled corpus.

use super::hash_table::{PackedHashTable, hash_key};

/// Maps word hashes to encoded [`WordInfo`] values.
pub(crate) type LexiconTable = PackedHashTable<4, 5>;

/// Quantization steps of the stored frequency per factor of two.
const FREQUENCY_STEPS: f32 = 8.0;

/// The statistics of one word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WordInfo {
    /// The distributional cluster id: a path of [`WordInfo::CLUSTER_BITS`] bits in a binary tree.
    /// Shift it right for a coarser cluster.
    pub cluster: u16,
    /// Occurrences per billion words.
    pub frequency: f32,
    /// Fraction of the occurrences inside sentence-case sentences that start with an upper-case
    /// letter.
    pub capitalized_ratio: f32,
    /// Fraction of the same occurrences that are entirely upper-case.
    pub upper_case_ratio: f32,
}

impl WordInfo {
    /// Number of bits in a cluster id.
    pub const CLUSTER_BITS: u32 = 10;

    /// Encodes the statistics as a quantized [`LexiconTable`] value.
    pub(crate) fn to_bytes(self) -> [u8; 5] {
        let [low, high] = self.cluster.to_le_bytes();
        let frequency = (self.frequency.log2() * FREQUENCY_STEPS).round() as u8;
        let quantize = |ratio: f32| (ratio * 255.0).round() as u8;
        [low, high, frequency, quantize(self.capitalized_ratio), quantize(self.upper_case_ratio)]
    }

    pub(super) fn from_bytes(&[low, high, frequency, capitalized, upper_case]: &[u8; 5]) -> Self {
        Self {
            cluster: u16::from_le_bytes([low, high]),
            frequency: (f32::from(frequency) / FREQUENCY_STEPS).exp2(),
            capitalized_ratio: f32::from(capitalized) / 255.0,
            upper_case_ratio: f32::from(upper_case) / 255.0,
        }
    }
}

/// The statistics of all known words.
pub(crate) struct WordLexicon(pub LexiconTable);

impl WordLexicon {
    /// Returns the statistics of the folded `word`, if it is in the lexicon.
    pub fn get(&self, word: &str) -> Option<WordInfo> {
        self.0.find_entry(hash_key(word)).map(|(_, bytes)| WordInfo::from_bytes(bytes))
    }
}
