//! Counts strings, most of which occur only once.

use crate::detect::{KeyInterner, StringArena, hash_text};

/// The number of tweets that contain each string.
pub(super) struct StringCounter {
    /// A string is stored once this many tweets contain it. Until then only its hash is stored.
    min_count: u32,
    interner: KeyInterner,
    /// Indexed by interned id.
    entries: Vec<StringCountEntry>,
    stored_strings: StringArena,
    stored_ids: Vec<u32>,
    tweet_count: u32,
    /// A scratch buffer for the hashes of the current tweet's strings.
    keys: Vec<u64>,
}

#[derive(Default)]
struct StringCountEntry {
    count: u32,
    /// The 1-based number of the last tweet that incremented `count`.
    last_tweet_number: u32,
}

impl StringCounter {
    /// Creates a counter that reports the strings contained in at least `min_count` tweets.
    pub fn new(min_count: u32) -> Self {
        let (interner, entries, stored_strings, stored_ids, keys) = Default::default();
        Self { min_count, interner, entries, stored_strings, stored_ids, tweet_count: 0, keys }
    }

    /// Counts each distinct string in `texts`, which belong to one tweet, once.
    pub fn add_tweet<'a>(&mut self, texts: impl Iterator<Item = &'a str> + Clone) {
        self.tweet_count += 1;
        self.keys.clear();
        self.keys.extend(texts.clone().map(hash_text));
        self.interner.prefetch_slots(&self.keys);
        for (text, &key) in texts.zip(&self.keys) {
            let (id, is_new) = self.interner.intern(key);
            self.entries.extend(is_new.then(StringCountEntry::default));
            let entry = &mut self.entries[id as usize];
            if std::mem::replace(&mut entry.last_tweet_number, self.tweet_count) != self.tweet_count
            {
                entry.count += 1;
                if entry.count == self.min_count {
                    self.stored_strings.push(text);
                    self.stored_ids.push(id);
                }
            }
        }
    }

    pub fn iter_counts(&self) -> impl Iterator<Item = (&str, u32)> {
        let indexed_ids = self.stored_ids.iter().enumerate();
        indexed_ids
            .map(|(index, &id)| (&self.stored_strings[index], self.entries[id as usize].count))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::StringCounter;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn counts_match_reference_map(
            tweets in prop::collection::vec(prop::collection::vec("[abé]{0,3}", 0..4), 0..40),
            min_count in 1..3u32,
        ) {
            let (mut counter, mut expected) = (StringCounter::new(min_count), BTreeMap::new());
            for texts in &tweets {
                counter.add_tweet(texts.iter().map(String::as_str));
                for text in BTreeSet::from_iter(texts) {
                    *expected.entry(text.as_str()).or_insert(0) += 1;
                }
            }
            expected.retain(|_, count| *count >= min_count);
            prop_assert_eq!(BTreeMap::from_iter(counter.iter_counts()), expected);
        }
    }
}
