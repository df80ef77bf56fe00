//! Per-day unit frequencies and their binary encoding.

/// The format version, which is the first byte of the encoding.
const FORMAT_VERSION: u8 = 1;

/// One day's frequencies, by unit key. The encoding is independent of tweet order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DayUnitCounts {
    tweet_count: u64,
    /// Sorted in ascending order; parallel to `counts`.
    keys: Vec<u64>,
    counts: Vec<u32>,
}

impl DayUnitCounts {
    /// `entries` are distinct keys with their counts among `tweet_count` tweets.
    pub(crate) fn new(tweet_count: usize, entries: impl Iterator<Item = (u64, u32)>) -> Self {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        let (keys, counts) = entries.into_iter().unzip();
        Self { tweet_count: tweet_count as u64, keys, counts }
    }

    /// Returns the number of tweets that were counted.
    pub fn tweet_count(&self) -> u64 {
        self.tweet_count
    }

    pub(crate) fn iter_entries(&self) -> impl Iterator<Item = (u64, u32)> {
        self.keys.iter().copied().zip(self.counts.iter().copied())
    }

    pub(crate) fn get_count(&self, key: u64) -> u32 {
        self.keys.binary_search(&key).map_or(0, |index| self.counts[index])
    }

    /// Returns the count of each of `keys`, which must be in ascending order.
    pub(crate) fn lookup_sorted_keys(&self, keys: &[u64]) -> impl Iterator<Item = u32> {
        /// The number of keys compared per step, which avoids a branch prediction for each key.
        const STRIDE: usize = 8;
        let mut index = 0;
        keys.iter().map(move |key| {
            while self.keys.get(index + STRIDE).is_some_and(|lookahead_key| lookahead_key < key) {
                index += STRIDE;
            }
            index += self.keys[index..]
                .iter()
                .take(STRIDE + 1)
                .filter(|&stored_key| stored_key < key)
                .count();
            if self.keys.get(index) == Some(key) { self.counts[index] } else { 0 }
        })
    }

    /// Encodes the format version, the tweet count, all keys and then all counts, little-endian.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(9 + 12 * self.keys.len());
        bytes.push(FORMAT_VERSION);
        bytes.extend(self.tweet_count.to_le_bytes());
        bytes.extend(self.keys.iter().flat_map(|key| key.to_le_bytes()));
        bytes.extend(self.counts.iter().flat_map(|count| count.to_le_bytes()));
        bytes
    }

    /// Returns `None` if `bytes` is not valid output of [`encode`](Self::encode).
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (tweet_count_bytes, entries) =
            bytes.strip_prefix(&[FORMAT_VERSION])?.split_first_chunk()?;
        let (keys, counts) = entries.split_at(entries.len() / 12 * 8);
        let decoded = Self {
            tweet_count: u64::from_le_bytes(*tweet_count_bytes),
            keys: keys.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect(),
            counts: counts.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
        };
        (entries.len().is_multiple_of(12) && decoded.keys.is_sorted()).then_some(decoded)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
                fn counts_round_trip_and_lookups_match_btree_map(
            entries in collection::btree_map(0..200u64, 1..9u32, 0..120),
            query_keys in collection::btree_set(0..200u64, 0..40),
        ) {
            let counts = DayUnitCounts::new(9, entries.clone().into_iter().rev());
            let decoded = DayUnitCounts::decode(&counts.encode()).unwrap();
            prop_assert_eq!(&decoded, &counts);
            let query_keys = Vec::from_iter(query_keys);
            let expected = query_keys.iter().map(|key| entries.get(key).copied().unwrap_or(0));
            prop_assert!(decoded.lookup_sorted_keys(&query_keys).eq(expected));
        }
    }

    #[test]
    fn truncated_encoding_is_rejected() {
        let bytes = DayUnitCounts::new(3, [(5, 1), (2, 2)].into_iter()).encode();
        assert_eq!(DayUnitCounts::decode(&bytes[..bytes.len() - 1]), None);
        assert_eq!(DayUnitCounts::decode(&[]), None);
    }
}
