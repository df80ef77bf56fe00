//! Pagination of lists that have no stable sort key: a page is the first items not yet returned.
//!
//! The cursor identifies the hashes of the returned items. A small set is in the cursor itself. A
//! larger one is in this process's cache, under its size and digest. A process that lacks it can
//! rebuild it if the same items are still at the top of the list.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::pagination::{ListId, PageRequest, build_expired_cursor_error};
use crate::{context::WeightedLruCache, model::Result};

/// Limits a cursor to about 1,650 characters.
const MAX_INLINE_ITEMS: usize = 200;
const CACHE_CAPACITY_BYTES: usize = 32 << 20;
/// The minimum weight of a cached set, which bounds the number of sets.
const MIN_ENTRY_BYTES: usize = 16 << 10;
const INLINE_TAG: u8 = 0;
const CACHED_TAG: u8 = 1;

type ItemHash = [u8; 6];

/// Sorted sets of item hashes, by digest. They contain no text.
pub(super) struct VisitedItemCache(WeightedLruCache<u64, Arc<[ItemHash]>>);

/// The items that the previous pages returned.
pub(super) enum VisitedItems {
    Inline(Arc<[ItemHash]>),
    Cached { item_count: u32, digest: u64 },
}

impl VisitedItems {
    pub fn from_page(page: &PageRequest, list_id: &ListId) -> Result<Self> {
        let visited =
            page.decode_position(list_id, |position| match position.split_first()? {
                (&INLINE_TAG, hashes) => Some(Self::Inline(hashes.as_chunks().0.into())),
                (_, reference) => {
                    let (item_count, digest) = reference.split_first_chunk()?;
                    Some(Self::Cached {
                        item_count: u32::from_le_bytes(*item_count),
                        digest: u64::from_le_bytes(digest.try_into().ok()?),
                    })
                }
            })?;
        Ok(visited.unwrap_or_else(|| Self::Inline(Arc::default())))
    }

    pub fn count_items(&self) -> usize {
        match self {
            Self::Inline(hashes) => hashes.len(),
            Self::Cached { item_count, .. } => *item_count as usize,
        }
    }
}

impl VisitedItemCache {
    pub fn new() -> Self {
        Self(WeightedLruCache::new(CACHE_CAPACITY_BYTES))
    }

    /// Returns this page of `items` and the next cursor. `items` is the current list, or a prefix of
    /// it with more than `page.limit` items beyond the number visited.
    pub fn select_unvisited<T>(
        &self,
        page: &PageRequest,
        list_id: &ListId,
        items: Vec<T>,
        get_identity: impl Fn(&T) -> String,
    ) -> Result<(Vec<T>, Option<String>)> {
        let hash_item = |item: &T| -> ItemHash {
            let [hash @ .., _, _] = xxh3_64(get_identity(item).as_bytes()).to_le_bytes();
            hash
        };
        let visited = match VisitedItems::from_page(page, list_id)? {
            VisitedItems::Inline(hashes) => hashes,
            VisitedItems::Cached { item_count, digest } => {
                let rebuild = || {
                    let top_items = items.iter().take(item_count as usize);
                    Some(sort_hashes(top_items.map(hash_item)))
                        .filter(|hashes| xxh3_64(hashes.as_flattened()) == digest)
                };
                self.0.get(&digest).or_else(rebuild).ok_or_else(build_expired_cursor_error)?
            }
        };
        let is_unvisited = |item: &T| visited.binary_search(&hash_item(item)).is_err();
        let mut items = items.into_iter().filter(is_unvisited).take(page.limit + 1).collect();
        if page.truncate_items(&mut items).is_none() {
            return Ok((items, None));
        }
        let visited = sort_hashes(visited.iter().copied().chain(items.iter().map(hash_item)));
        Ok((items, Some(list_id.encode_position(&self.store_hashes(visited)))))
    }

    /// Returns the cursor position for `hashes`, and caches them if they are too many to inline.
    fn store_hashes(&self, hashes: Arc<[ItemHash]>) -> Vec<u8> {
        let bytes = hashes.as_flattened();
        if hashes.len() <= MAX_INLINE_ITEMS {
            return [&[INLINE_TAG], bytes].concat();
        }
        let (item_count, digest) = (hashes.len() as u32, xxh3_64(bytes));
        self.0.insert(digest, hashes.clone(), bytes.len().max(MIN_ENTRY_BYTES));
        [&[CACHED_TAG][..], &item_count.to_le_bytes(), &digest.to_le_bytes()].concat()
    }
}

fn sort_hashes(hashes: impl Iterator<Item = ItemHash>) -> Arc<[ItemHash]> {
    let mut hashes: Vec<_> = hashes.collect();
    hashes.sort();
    hashes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_page(
        cache: &VisitedItemCache,
        items: &[u32],
        cursor: Option<&str>,
    ) -> Result<(Vec<u32>, Option<String>)> {
        let (page, list_id) = (PageRequest::new(100, cursor)?, ListId::new("numbers", None)?);
        cache.select_unvisited(&page, &list_id, items.to_vec(), u32::to_string)
    }

    #[test]
    fn pagination_returns_each_item_once_while_list_is_shuffled() {
        let (cache, mut random) = (VisitedItemCache::new(), fastrand::Rng::with_seed(1));
        let (mut items, mut returned) = (Vec::from_iter(0..750), Vec::new());
        let mut cursor = None;
        while cursor.is_some() || returned.is_empty() {
            random.shuffle(&mut items);
            let (page, next_cursor) = select_page(&cache, &items, cursor.as_deref()).unwrap();
            returned.extend(page);
            cursor = next_cursor;
            assert!(cursor.as_ref().is_none_or(|cursor| cursor.len() < 1700));
        }
        returned.sort_unstable();
        assert_eq!(returned, Vec::from_iter(0..750));
    }

    #[test]
    fn uncached_set_is_rebuilt_only_from_an_unchanged_prefix() {
        let (mut items, mut cursor) = (Vec::from_iter(0..750), None);
        for _ in 0..4 {
            cursor = select_page(&VisitedItemCache::new(), &items, cursor.as_deref()).unwrap().1;
        }
        let (page, _) = select_page(&VisitedItemCache::new(), &items, cursor.as_deref()).unwrap();
        assert_eq!(page, items[400..500]);
        items.swap(0, 700);
        let error = select_page(&VisitedItemCache::new(), &items, cursor.as_deref()).unwrap_err();
        assert_eq!(error.code, "cursor_expired");
    }
}
