//! Ragged arrays: many short lists or strings in one contiguous buffer.

use std::ops::{Index, Range};

/// Variable-length lists, indexed in insertion order.
#[derive(Clone, Debug)]
pub(crate) struct RaggedArray<T> {
    items: Vec<T>,
    end_offsets: Vec<usize>,
}

impl<T> Default for RaggedArray<T> {
    fn default() -> Self {
        Self { items: Vec::new(), end_offsets: Vec::new() }
    }
}

impl<T> RaggedArray<T> {
    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    /// Appends `list` and returns its index.
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) -> usize {
        self.items.extend(list);
        self.end_offsets.push(self.items.len());
        self.end_offsets.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len()).map(|list_index| &self[list_index])
    }
}

impl<T: Copy + Default> RaggedArray<T> {
    /// Groups `(list_index, item)` pairs into `list_count` lists, preserving the order of items.
    pub fn from_indexed_items(
        list_count: usize,
        pairs: impl Iterator<Item = (usize, T)> + Clone,
    ) -> Self {
        let mut ends = vec![0; list_count];
        pairs.clone().for_each(|(list_index, _)| ends[list_index] += 1);
        let mut item_count = 0;
        for end in &mut ends {
            item_count += std::mem::replace(end, item_count);
        }
        let mut items = vec![T::default(); item_count];
        pairs.for_each(|(list_index, item)| {
            items[ends[list_index]] = item;
            ends[list_index] += 1;
        });
        Self { items, end_offsets: ends }
    }
}

impl<T> Index<usize> for RaggedArray<T> {
    type Output = [T];

    fn index(&self, list_index: usize) -> &[T] {
        &self.items[get_item_range(&self.end_offsets, list_index)]
    }
}

impl<T, List: IntoIterator<Item = T>> FromIterator<List> for RaggedArray<T> {
    fn from_iter<Lists: IntoIterator<Item = List>>(lists: Lists) -> Self {
        let mut ragged = Self::default();
        for list in lists {
            ragged.push(list);
        }
        ragged
    }
}

/// Strings in one buffer, indexed in insertion order.
#[derive(Debug, Default)]
pub(crate) struct StringArena {
    text: String,
    end_offsets: Vec<usize>,
}

impl StringArena {
    pub fn push(&mut self, string: &str) -> usize {
        self.text.push_str(string);
        self.end_offsets.push(self.text.len());
        self.end_offsets.len() - 1
    }
}

impl Index<usize> for StringArena {
    type Output = str;

    fn index(&self, string_index: usize) -> &str {
        &self.text[get_item_range(&self.end_offsets, string_index)]
    }
}

fn get_item_range(end_offsets: &[usize], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |previous| end_offsets[previous])..end_offsets[index]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_preserves_order_and_empty_lists() {
        let ragged = RaggedArray::from_indexed_items(4, [(2, 'a'), (0, 'b'), (2, 'c')].into_iter());
        assert_eq!(ragged.iter().collect::<Vec<_>>(), [&['b'][..], &[], &['a', 'c'], &[]]);
    }
}
