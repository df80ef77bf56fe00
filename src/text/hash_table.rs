//! A read-only hash table that is queried directly in a model file's bytes, with no
//! deserialization.
//!
//! Keys are not stored. A key's hash selects a bucket, and `CHECK` further bytes of the hash
//! distinguish the bucket's entries. The file contains the bucket count, the index of each bucket's
//! first entry, the entry count, and then the entries: `CHECK` check bytes and `VALUE` value bytes
//! each. Integers are little-endian `u32`.

use std::borrow::Cow;

/// Hashes `key`. The result is platform-independent.
#[inline]
pub(crate) fn hash_key(key: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key.as_bytes())
}

/// A read-only hash table with `CHECK` check bytes and `VALUE` value bytes per entry.
pub(crate) struct PackedHashTable<const CHECK: usize, const VALUE: usize> {
    bytes: Cow<'static, [u8]>,
    bucket_count: usize,
}

impl<const CHECK: usize, const VALUE: usize> PackedHashTable<CHECK, VALUE> {
    /// Builds a table from `(key hash, value)` pairs, averaging `entries_per_bucket` per bucket.
    pub fn from_entries(mut entries: Vec<(u64, [u8; VALUE])>, entries_per_bucket: usize) -> Self {
        let bucket_count = entries.len() / entries_per_bucket + 1;
        // The sort is stable, so earlier entries come first in their bucket and are found faster.
        entries.sort_by_key(|&(hash, _)| compute_bucket_index(hash, bucket_count));
        let mut bytes = (bucket_count as u32).to_le_bytes().to_vec();
        for bucket in 0..=bucket_count {
            let first_index = entries
                .partition_point(|&(hash, _)| compute_bucket_index(hash, bucket_count) < bucket);
            bytes.extend((first_index as u32).to_le_bytes());
        }
        for (hash, value) in entries {
            bytes.extend(&hash.to_le_bytes()[..CHECK]);
            bytes.extend(value);
        }
        Self { bytes: bytes.into(), bucket_count }
    }

    /// Wraps `bytes` as a table. Returns `None` if their length does not match the header.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Option<Self> {
        let bytes = bytes.into();
        let bucket_count = u32::from_le_bytes(*bytes.first_chunk()?) as usize;
        let table = Self { bytes, bucket_count };
        let entry_byte_count = table.bytes.len().checked_sub(table.compute_entries_offset())?;
        (bucket_count > 0 && entry_byte_count == table.len() * (CHECK + VALUE)).then_some(table)
    }

    /// Returns the serialized table.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the number of entries.
    pub fn len(&self) -> usize {
        self.read_bucket_start(self.bucket_count)
    }

    /// Returns the index and value of the entry whose key has `hash`.
    #[inline]
    pub fn find_entry(&self, hash: u64) -> Option<(usize, &[u8; VALUE])> {
        let bucket = compute_bucket_index(hash, self.bucket_count);
        let (start, end) = (self.read_bucket_start(bucket), self.read_bucket_start(bucket + 1));
        let entry_size = CHECK + VALUE;
        let entries = self.bytes[self.compute_entries_offset()..]
            .get(start * entry_size..end * entry_size)?;
        let check_bytes = &hash.to_le_bytes()[..CHECK];
        let (index, entry) = (start..)
            .zip(entries.chunks_exact(entry_size))
            .find(|(_, entry)| &entry[..CHECK] == check_bytes)?;
        Some((index, entry.last_chunk()?))
    }

    #[inline]
    fn read_bucket_start(&self, bucket: usize) -> usize {
        u32::from_le_bytes(self.bytes.as_chunks().0[bucket + 1]) as usize
    }

    fn compute_entries_offset(&self) -> usize {
        (self.bucket_count + 2) * 4
    }
}

#[inline]
fn compute_bucket_index(hash: u64, bucket_count: usize) -> usize {
    (((hash >> 32) * bucket_count as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_finds_only_stored_keys() {
        let key = |number: u16| hash_key(&number.to_string());
        let original_table = PackedHashTable::<4, 2>::from_entries(
            (0..500)
                .map(|stored_number| (key(stored_number), stored_number.to_le_bytes()))
                .collect(),
            3,
        );
        let table =
            PackedHashTable::<4, 2>::from_bytes(original_table.as_bytes().to_vec()).unwrap();
        for number in 0..1000 {
            let value = table.find_entry(key(number)).map(|(_, value)| u16::from_le_bytes(*value));
            assert_eq!(value, (number < 500).then_some(number));
        }
    }

    #[test]
    fn rejects_truncated_file() {
        let table = PackedHashTable::<2, 1>::from_entries(vec![(1, [1]), (u64::MAX, [2])], 1);
        for length in 0..table.as_bytes().len() {
            assert!(
                PackedHashTable::<2, 1>::from_bytes(table.as_bytes()[..length].to_vec()).is_none()
            );
        }
    }
}
