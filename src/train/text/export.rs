//! Quantizes a trained network and serializes it in the tagger's file format.

use std::array::from_fn;

use super::examples::WordTable;
use super::network::{TAG_COUNT, TaggerNetwork, get_column};
use crate::text::hash_table::hash_key;
use crate::text::tagger::features::CONTEXT_ROW_COUNT;
use crate::text::tagger::{ALL_TAGS_MASK, EMBEDDING_SIZE, VectorTable, WINDOW_SHIFT};

/// The frequency of each tag, indexed by word id.
pub type TagCounts = Vec<[u32; TAG_COUNT]>;

/// Quantization scales: the integer that represents 1.0 in word vectors and in the other layers.
const VECTOR_SCALE: f32 = 12.0;
const LAYER_SCALE: f32 = 256.0;

/// The minimum number of words that must share a spelling feature for it to be exported.
const MIN_WORDS_PER_FEATURE: u32 = 6;

/// Returns the contents of the tagger's model file.
pub fn serialize_tagger(
    network: &TaggerNetwork,
    word_table: &WordTable,
    tag_counts: &TagCounts,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut write_quantized = |values: &[f32], scale: f32| {
        bytes
            .extend(values.iter().flat_map(|value| ((value * scale).round() as i16).to_le_bytes()));
    };
    let window = &network.window.weights;
    for first_column in (0..window.ncols()).step_by(EMBEDDING_SIZE) {
        let weights = window.columns(first_column, EMBEDDING_SIZE).transpose();
        write_quantized(
            weights.as_slice(),
            LAYER_SCALE / VECTOR_SCALE * (1 << WINDOW_SHIFT) as f32,
        );
    }
    write_quantized(
        network.context.weights.columns(0, CONTEXT_ROW_COUNT).into_owned().as_slice(),
        LAYER_SCALE,
    );
    write_quantized(network.output.weights.transpose().as_slice(), LAYER_SCALE);
    bytes.extend(build_vector_table(network, word_table, tag_counts).as_bytes());
    bytes
}

fn build_vector_table(
    network: &TaggerNetwork,
    word_table: &WordTable,
    tag_counts: &TagCounts,
) -> VectorTable {
    let vectors = network.compute_word_vectors(&word_table.entries);
    let mut feature_word_counts = vec![0; word_table.features.len()];
    feature_word_counts[0] = MIN_WORDS_PER_FEATURE;
    let mut entries = Vec::new();
    for (id, word) in word_table.entries.iter().enumerate() {
        word.spelling_features
            .iter()
            .for_each(|&feature| feature_word_counts[feature as usize] += 1);
        if word.identity_feature.is_some() || !word.dense_features.is_empty() {
            entries.push((
                hash_key(&word.text),
                encode_entry(get_column(&vectors, id), compute_tag_mask(&tag_counts[id])),
            ));
        }
    }
    let frequent_features = word_table
        .features
        .iter()
        .enumerate()
        .filter(|&(id, _)| feature_word_counts[id] >= MIN_WORDS_PER_FEATURE);
    entries.extend(frequent_features.map(|(id, &hash)| {
        (hash, encode_entry(get_column(&network.embeddings.weights, id), ALL_TAGS_MASK))
    }));
    VectorTable::from_entries(entries, 2)
}

fn encode_entry(vector: &[f32], tag_mask: u32) -> [u8; EMBEDDING_SIZE + 4] {
    from_fn(|index| match vector.get(index) {
        Some(value) => (value * VECTOR_SCALE).round() as i8 as u8,
        None => tag_mask.to_le_bytes()[index - EMBEDDING_SIZE],
    })
}

/// Returns the bit mask of tags to score for a word: all tags, unless the word is frequent.
fn compute_tag_mask(tag_counts: &[u32]) -> u32 {
    const MIN_OCCURRENCES_TO_PRUNE: u32 = 150;
    /// A tag with a relative frequency of at most 1 / `NOISE_DIVISOR` is treated as label noise.
    const NOISE_DIVISOR: u32 = 2000;
    let total_count: u32 = tag_counts.iter().sum();
    if total_count < MIN_OCCURRENCES_TO_PRUNE {
        return ALL_TAGS_MASK;
    }
    let allowed_tags =
        tag_counts.iter().enumerate().filter(|&(_, &count)| count > total_count / NOISE_DIVISOR);
    allowed_tags.fold(0, |mask, (tag_index, _)| mask | 1 << tag_index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datasets::labelled::TaggedSentence;
    use crate::text::lexicon::{LexiconTable, WordLexicon};
    use crate::text::speller::Speller;
    use crate::text::tagger::{HIDDEN_SIZE, Tagger, WINDOW_RADIUS};
    use crate::text::{Tag, join_words};
    use crate::train::text::network::{DropoutConfig, NetworkShape};
    use crate::train::text::vectors::{Matrix, WordVectors};

    #[test]
    fn exported_tagger_reproduces_training_tags() {
        let speller = Speller::new(WordLexicon(LexiconTable::from_entries(Vec::new(), 1)));
        let known_words = ["we", "fish", "for"].map(String::from).into();
        let dense_sources = [WordVectors::new(known_words, Matrix::identity(3, 3))];
        let mut word_table = WordTable::new(&dense_sources, &speller);
        let sentence = TaggedSentence {
            words: ["we", "fish", "for", "fish"].map(String::from).into(),
            tags: vec![Tag::Pronoun, Tag::Verb, Tag::Preposition, Tag::Noun],
        };
        let batch = &word_table.encode_tagged_sentence(&sentence, false)[..1];
        let targets: Vec<f32> = batch[0].encode_one_hot_tags().collect();
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut network = TaggerNetwork::new(
            NetworkShape {
                embedding_size: EMBEDDING_SIZE,
                hidden_size: HIDDEN_SIZE,
                window_radius: WINDOW_RADIUS,
            },
            &word_table,
            rng,
        );
        let no_dropout =
            DropoutConfig { dropout: 0.0, unknown_word_rate: 0.0, identity_dropout_count: 0.0 };
        (0..20)
            .for_each(|_| network.train_batch(&word_table, batch, &targets, no_dropout, 0.01, rng));

        let bytes = serialize_tagger(
            &network,
            &word_table,
            &vec![[0; TAG_COUNT]; word_table.entries.len()],
        );
        let tagger = Tagger::from_bytes(bytes.leak()).unwrap();
        let build_profile = |word: &String| {
            tagger.compute_profile(tagger.vectors.find_entry(hash_key(word)).unwrap().1)
        };
        let (profiles, mut tokens) =
            (sentence.words.iter().map(build_profile).collect::<Vec<_>>(), Vec::new());
        join_words(&sentence.words, &mut tokens);
        tagger.tag_line(&mut tokens, &profiles.iter().collect::<Vec<_>>(), &batch[0].case_rows);
        assert_eq!(tokens.iter().map(|token| token.tag).collect::<Vec<_>>(), sentence.tags);
    }
}
