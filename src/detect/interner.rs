//! Interns 64-bit keys as dense integer ids.

use std::{
    hash::{BuildHasher, RandomState},
    hint::black_box,
};

/// Hashes a word, phrase or text to a key that is stable across runs and machines.
pub(crate) fn hash_text(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// Hashes the ordered pair of keys `first` and `second`.
pub(crate) fn hash_key_pair(first: u64, second: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&(u128::from(first) << 64 | u128::from(second)).to_le_bytes())
}

/// Assigns sequential ids to keys in insertion order.
///
/// A large day has millions of keys, so cache misses dominate the cost of a lookup. This table
/// needs one memory access, where a general-purpose map needs two or three, and that access can be
/// [prefetched](Self::prefetch_slots).
#[derive(Debug)]
pub(crate) struct KeyInterner {
    keys: Vec<u64>,
    /// An open-addressing table with linear probing. Its length is a power of two.
    slots: Vec<InternerSlot>,
    /// Randomized to prevent hash flooding.
    multiplier: u64,
}

#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct InternerSlot {
    key: u64,
    id: u32,
}

const SMALL_TABLE_SLOT_LIMIT: usize = 1 << 18;
const EMPTY_SLOT: InternerSlot = InternerSlot { key: 0, id: u32::MAX };

impl Default for KeyInterner {
    fn default() -> Self {
        Self {
            keys: Vec::new(),
            slots: vec![EMPTY_SLOT; 16],
            multiplier: RandomState::new().hash_one(0) | 1,
        }
    }
}

impl KeyInterner {
    /// Returns the id of `key`, and `true` if `key` was newly inserted.
    #[inline]
    pub fn intern(&mut self, key: u64) -> (u32, bool) {
        let slot_index = self.find_slot(key);
        if self.slots[slot_index].id != EMPTY_SLOT.id {
            return (self.slots[slot_index].id, false);
        }
        let id = self.keys.len() as u32;
        self.slots[slot_index] = InternerSlot { key, id };
        self.keys.push(key);
        if 3 * self.keys.len() > 2 * self.slots.len() {
            // A small table uses a larger growth factor, which avoids most of the rehashing.
            self.resize_table(
                self.slots.len() * if self.slots.len() < SMALL_TABLE_SLOT_LIMIT { 4 } else { 2 },
            );
        }
        (id, true)
    }

    /// Loads the initial probe slots of `keys` into the CPU cache in one batch.
    pub fn prefetch_slots(&self, keys: &[u64]) {
        black_box(keys.iter().fold(0, |combined_ids, &key| {
            combined_ids | self.slots[self.compute_probe_start(key)].id
        }));
    }

    /// Returns all keys, indexed by id.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    #[inline]
    fn compute_probe_start(&self, key: u64) -> usize {
        let mixed = (key ^ key >> 32).wrapping_mul(self.multiplier);
        (mixed >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    /// Returns the index of the slot that contains `key`, or of the empty slot to insert it into.
    #[inline]
    fn find_slot(&self, key: u64) -> usize {
        let mut slot_index = self.compute_probe_start(key);
        while self.slots[slot_index].key != key && self.slots[slot_index].id != EMPTY_SLOT.id {
            slot_index = (slot_index + 1) & (self.slots.len() - 1);
        }
        slot_index
    }

    fn resize_table(&mut self, slot_count: usize) {
        for slot in std::mem::replace(&mut self.slots, vec![EMPTY_SLOT; slot_count]) {
            if slot.id != EMPTY_SLOT.id {
                let slot_index = self.find_slot(slot.key);
                self.slots[slot_index] = slot;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
                fn interned_ids_match_insertion_order(keys in collection::vec(0..90u64, 0..200)) {
            let (mut interner, mut expected_keys) = (KeyInterner::default(), Vec::new());
            for key in keys {
                let existing_index = expected_keys.iter().position(|&other| other == key);
                prop_assert_eq!(interner.intern(key), (existing_index.unwrap_or(expected_keys.len()) as u32, existing_index.is_none()));
                expected_keys.extend(existing_index.is_none().then_some(key));
            }
            prop_assert_eq!(interner.keys(), expected_keys);
        }
    }
}
