//! Term rates on an ordinary day, used as the baseline until a stream has history.

use std::sync::LazyLock;

use crate::text::hash_table::PackedHashTable;

pub(super) const FILE: &[u8] = include_bytes!("../../../models/background.bin");

/// The rate of a term that is not in the table.
const UNKNOWN_RATE: f32 = 2e-6;
/// Quantization steps per halving of the stored rate.
const STEPS_PER_HALVING: f32 = 8.0;

type RateTable = PackedHashTable<3, 1>;

/// Returns the background rate of the term with `key`, in authors per tweet.
pub(super) fn get_rate(key: u64) -> f32 {
    static TABLE: LazyLock<RateTable> = LazyLock::new(|| {
        PackedHashTable::from_bytes(FILE).expect("the embedded background rates are well formed")
    });
    TABLE
        .find_entry(key)
        .map_or(UNKNOWN_RATE, |(_, &[stored])| (-f32::from(stored) / STEPS_PER_HALVING).exp2())
}

/// Encodes `rates`, pairs of term key and rate, as a model file.
pub(crate) fn encode_rates(rates: impl Iterator<Item = (u64, f32)>) -> Vec<u8> {
    let entries =
        rates.map(|(key, rate)| (key, [(-rate.log2() * STEPS_PER_HALVING).round() as u8]));
    RateTable::from_entries(entries.collect(), 4).as_bytes().to_vec()
}
