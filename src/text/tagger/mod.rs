//! The part-of-speech tagger: a neural network with one hidden layer over a window of five words,
//! evaluated left to right in integer arithmetic.
//!
//! A word's contribution to the hidden layer at each window position is computed once, as its
//! [`WordProfile`]. Tagging a token then takes nine vector additions, plus one dot product for each
//! possible tag of the word.

pub(crate) mod features;

use std::array::from_fn;

use self::features::{
    CONTEXT_ROW_COUNT, UNKNOWN_WORD_FEATURE, compute_history_rows, hash_spelling_features,
};
use super::hash_table::PackedHashTable;
use super::{Tag, Token};

/// Number of dimensions of a word embedding.
pub(crate) const EMBEDDING_SIZE: usize = 32;
/// Number of units in the hidden layer.
pub(crate) const HIDDEN_SIZE: usize = 64;
/// Number of context words on each side of the token being tagged.
pub(crate) const WINDOW_RADIUS: usize = 2;
const WINDOW_SIZE: usize = 2 * WINDOW_RADIUS + 1;

/// Right shift, in bits, from a window weight times an embedding to the hidden layer's scale.
pub(crate) const WINDOW_SHIFT: u32 = 8;

/// Tag bitmask with every tag set.
pub(crate) const ALL_TAGS_MASK: u32 = (1 << Tag::ALL.len()) - 1;

/// Maps words and spelling features to an `i8` embedding and a `u32` bitmask of possible tags.
pub(crate) type VectorTable = PackedHashTable<4, { EMBEDDING_SIZE + 4 }>;

/// The tagger's weights. The model file contains the window, context and output weights as
/// little-endian `i16`, followed by the vector table.
pub(crate) struct Tagger {
    window: Vec<[i16; EMBEDDING_SIZE]>,
    context: Vec<[i16; HIDDEN_SIZE]>,
    output: Vec<[i16; HIDDEN_SIZE]>,
    /// Embeddings of words and spelling features.
    pub vectors: VectorTable,
}

/// The precomputed tagger input for one word.
pub(crate) struct WordProfile {
    contributions: Box<HiddenContributions>,
    possible_tags: u32,
}

/// A word's contribution to the hidden layer at each window position. Loading these from memory
/// dominates the cost of tagging, so they are aligned to cache lines.
#[repr(align(64))]
struct HiddenContributions([[i16; HIDDEN_SIZE]; WINDOW_SIZE]);

const ZERO_CONTRIBUTIONS: HiddenContributions =
    HiddenContributions([[0; HIDDEN_SIZE]; WINDOW_SIZE]);

impl Tagger {
    /// Parses a model file. Returns `None` if `bytes` is malformed.
    pub fn from_bytes(mut bytes: &'static [u8]) -> Option<Self> {
        Some(Self {
            window: take_rows(&mut bytes, WINDOW_SIZE * HIDDEN_SIZE)?,
            context: take_rows(&mut bytes, CONTEXT_ROW_COUNT)?,
            output: take_rows(&mut bytes, Tag::ALL.len())?,
            vectors: PackedHashTable::from_bytes(bytes)?,
        })
    }

    /// Computes a word's profile from its `entry` in the vector table.
    pub fn compute_profile(&self, entry: &[u8; EMBEDDING_SIZE + 4]) -> WordProfile {
        let possible_tags = u32::from_le_bytes(from_fn(|index| entry[EMBEDDING_SIZE + index]));
        self.project_embedding(&from_fn(|index| i16::from(entry[index] as i8)), possible_tags)
    }

    /// Estimates the profile of an out-of-vocabulary `word` from its spelling features.
    pub fn estimate_profile(&self, word: &str) -> WordProfile {
        let mut vector = [0; EMBEDDING_SIZE];
        let features = hash_spelling_features(word).into_iter().chain([UNKNOWN_WORD_FEATURE]);
        for (_, entry) in features.filter_map(|feature| self.vectors.find_entry(feature)) {
            vector.iter_mut().zip(entry).for_each(|(sum, &value)| *sum += i16::from(value as i8));
        }
        self.project_embedding(&vector, ALL_TAGS_MASK)
    }

    fn project_embedding(&self, vector: &[i16; EMBEDDING_SIZE], possible_tags: u32) -> WordProfile {
        let mut contributions = Box::new(ZERO_CONTRIBUTIONS);
        for (contribution, weights) in
            contributions.0.as_flattened_mut().iter_mut().zip(&self.window)
        {
            *contribution = ((compute_dot_product(vector, weights) + (1 << (WINDOW_SHIFT - 1)))
                >> WINDOW_SHIFT) as i16;
        }
        WordProfile { contributions, possible_tags }
    }

    /// Tags the tokens of `line`, given their `profiles` and [case
    /// rows](features::compute_case_rows).
    pub fn tag_line(&self, line: &mut [Token], profiles: &[&WordProfile], case_rows: &[[u16; 2]]) {
        let is_ambiguous = |index: &usize| !profiles[*index].possible_tags.is_power_of_two();
        // Summing all windows before any tag is chosen lets the memory loads overlap.
        let mut windows = Vec::with_capacity(line.len());
        windows.extend((0..line.len()).filter(is_ambiguous).map(|index| {
            sum_vectors::<WINDOW_SIZE>(from_fn(|position| {
                let profile = profiles.get((index + position).wrapping_sub(WINDOW_RADIUS));
                &profile.map_or(&ZERO_CONTRIBUTIONS, |profile| &profile.contributions).0[position]
            }))
        }));
        let (mut windows, mut history) = (windows.iter(), [None; 2]);
        for (index, token) in line.iter_mut().enumerate() {
            let possible_tags = profiles[index].possible_tags;
            token.tag = if is_ambiguous(&index)
                && let Some(window) = windows.next()
            {
                let ([neighbor_row, style_row], [previous_tag_row, second_previous_tag_row]) =
                    (case_rows[index], compute_history_rows(history));
                let row = |row: u16| &self.context[usize::from(row)];
                let mut hidden = sum_vectors([
                    window,
                    row(neighbor_row),
                    row(style_row),
                    row(previous_tag_row),
                    row(second_previous_tag_row),
                ]);
                hidden.iter_mut().for_each(|unit| *unit = (*unit).max(0));
                self.select_best_tag(&hidden, possible_tags)
            } else {
                Tag::ALL[possible_tags.trailing_zeros() as usize]
            };
            history = [Some(token.tag), history[0]];
        }
    }

    fn select_best_tag(&self, hidden: &[i16; HIDDEN_SIZE], mut possible_tags: u32) -> Tag {
        let mut best = (i32::MIN, 0);
        while possible_tags != 0 {
            let tag = possible_tags.trailing_zeros() as usize;
            let score = compute_dot_product(hidden, &self.output[tag]);
            best = if score > best.0 { (score, tag) } else { best };
            possible_tags &= possible_tags - 1;
        }
        Tag::ALL[best.1]
    }
}

#[inline(never)]
fn sum_vectors<const N: usize>(vectors: [&[i16; HIDDEN_SIZE]; N]) -> [i16; HIDDEN_SIZE] {
    let mut sums = [0i16; HIDDEN_SIZE];
    for (unit, sum) in sums.iter_mut().enumerate() {
        *sum = vectors.iter().fold(0, |sum, vector| sum.wrapping_add(vector[unit]));
    }
    sums
}

// If inlined into a loop, this is vectorized across calls instead, which is several times slower.
#[inline(never)]
fn compute_dot_product<const N: usize>(left: &[i16; N], right: &[i16; N]) -> i32 {
    // Four sums of adjacent product pairs compile to one SIMD instruction.
    let mut sums = [0i32; 4];
    for (left, right) in left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0) {
        let products: [i32; 8] = from_fn(|index| i32::from(left[index]) * i32::from(right[index]));
        sums = from_fn(|index| {
            sums[index].wrapping_add(products[2 * index].wrapping_add(products[2 * index + 1]))
        });
    }
    sums.into_iter().fold(0, i32::wrapping_add)
}

fn take_rows<const N: usize>(bytes: &mut &[u8], row_count: usize) -> Option<Vec<[i16; N]>> {
    let (values, _) = bytes.split_off(..row_count * N * 2)?.as_chunks();
    Some(values.as_chunks::<N>().0.iter().map(|row| row.map(i16::from_le_bytes)).collect())
}
