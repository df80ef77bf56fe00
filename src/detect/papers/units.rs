//! Indexes the units that occur in each tweet of a day.

use super::corpus::FilteredCorpus;
use crate::{
    detect::{
        DayCorpus, DayUnitCounts,
        interner::{KeyInterner, hash_text},
        ragged::{RaggedArray, StringArena},
        tweets::CompactTweet,
    },
    text::Analysis,
};

/// The units of a day. Ids follow first occurrence and are independent of arrival order.
#[derive(Default)]
pub(super) struct UnitIndex {
    ids: KeyInterner,
    texts: StringArena,
    lists: RaggedArray<u32>,
    /// For each text id, its index in `lists`.
    list_index_by_text: Vec<Option<u32>>,
}

impl UnitIndex {
    /// Calls `extract` once for each distinct text of `corpus`, with a callback that records a unit.
    pub fn from_corpus(
        corpus: &FilteredCorpus,
        mut extract: impl FnMut(&str, &Analysis, &mut dyn FnMut(&str)),
    ) -> Self {
        let list_index_by_text = vec![None; corpus.day.tweets.text_id_bound()];
        let (mut units, mut unit_ids) =
            (Self { list_index_by_text, ..Self::default() }, Vec::new());
        corpus.for_each_text(|text_id, text, analysis| {
            extract(text, analysis, &mut |unit| {
                let (id, is_new) = units.ids.intern(hash_text(unit));
                if is_new {
                    units.texts.push(unit);
                }
                unit_ids.push(id);
            });
            unit_ids.sort_unstable();
            units.list_index_by_text[text_id] = Some(units.lists.push(unit_ids.drain(..)) as u32);
        });
        units
    }

    /// Returns the keys of all units, indexed by unit id.
    pub fn keys(&self) -> &[u64] {
        self.ids.keys()
    }

    pub fn get_key(&self, unit_id: u32) -> u64 {
        self.keys()[unit_id as usize]
    }

    pub fn get_text(&self, unit_id: u32) -> &str {
        &self.texts[unit_id as usize]
    }

    /// Returns the sorted unit ids of `post`, with duplicates. Empty if `post` is outside the corpus.
    pub fn get_unit_ids(&self, post: &CompactTweet) -> &[u32] {
        self.list_index_by_text[post.text_id as usize]
            .map_or(&[], |list_index| &self.lists[list_index as usize])
    }

    fn iter_distinct_ids(&self, post: &CompactTweet) -> impl Iterator<Item = usize> + Clone {
        self.get_unit_ids(post).chunk_by(u32::eq).map(|run| run[0] as usize)
    }

    /// Returns, for each unit, the number of tweets that contain it.
    pub fn count_tweets_per_unit(&self, day: &DayCorpus) -> Vec<u32> {
        let mut frequencies = vec![0; self.keys().len()];
        let unit_ids = day.tweets.posts().iter().flat_map(|post| self.iter_distinct_ids(post));
        unit_ids.for_each(|unit_id| frequencies[unit_id] += 1);
        frequencies
    }

    /// Returns, for each unit, the number of distinct users who posted it, including by retweet.
    pub fn count_users_per_unit(&self, day: &DayCorpus) -> Vec<u32> {
        let mut posts = Vec::from_iter(day.tweets.posts());
        posts.sort_unstable_by_key(|post| post.poster);
        let mut user_counts = vec![(0, None); self.keys().len()];
        for post in posts {
            for unit_id in self.iter_distinct_ids(post) {
                let (count, last_poster) = &mut user_counts[unit_id];
                *count += u32::from(last_poster.replace(post.poster) != Some(post.poster));
            }
        }
        user_counts.into_iter().map(|(count, _)| count).collect()
    }

    pub fn to_counts(&self, corpus: &FilteredCorpus) -> DayUnitCounts {
        DayUnitCounts::new(
            corpus.len(),
            self.keys().iter().copied().zip(self.count_tweets_per_unit(corpus.day)),
        )
    }

    /// Returns, for each of `unit_ids`, the ascending post indices of the tweets that contain it.
    pub fn build_postings(
        &self,
        day: &DayCorpus,
        unit_ids: impl ExactSizeIterator<Item = u32>,
    ) -> RaggedArray<u32> {
        let (mut list_indices, list_count) = (vec![None; self.keys().len()], unit_ids.len());
        (0u32..)
            .zip(unit_ids)
            .for_each(|(list_index, unit_id)| list_indices[unit_id as usize] = Some(list_index));
        let list_indices = &list_indices;
        let pairs = (0..).zip(day.tweets.posts()).flat_map(|(post_index, post)| {
            self.iter_distinct_ids(post)
                .filter_map(move |unit_id| Some((list_indices[unit_id]? as usize, post_index)))
        });
        RaggedArray::from_indexed_items(list_count, pairs)
    }
}
