//! Builds the word embeddings from the input embeddings of a BERT-style sentence encoder: one
//! vector for each stem, reduced to its principal components. The encoder itself is never run.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use nalgebra::{DMatrix, DVector};
use serde::Deserialize;

use crate::{
    datasets::read_text,
    news::link::{
        embeddings::{EMBEDDING_DIMENSIONS, QUANTIZATION_SCALE},
        terms::{StemExtractor, StemHash, UNKNOWN_TERM_IDF, get_background_idf},
    },
    text::Models,
};

#[derive(Deserialize)]
struct SafetensorsHeader {
    #[serde(rename = "embeddings.word_embeddings.weight")]
    words: TensorMetadata,
}

#[derive(Deserialize)]
struct TensorMetadata {
    shape: [usize; 2],
    data_offsets: [usize; 2],
}

/// Builds the embeddings file from `model.safetensors` and `vocab.txt` in `model_directory`.
pub fn build_word_embeddings(model_directory: &Path) -> Result<Vec<u8>> {
    let path = model_directory.join("model.safetensors");
    let embeddings =
        read_embeddings(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let extractor = StemExtractor::new(Models::embedded());
    let mut stems = BTreeMap::<StemHash, DVector<f32>>::new();
    for (word, embedding) in
        read_text(&model_directory.join("vocab.txt"))?.lines().zip(embeddings.column_iter())
    {
        let is_word = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase());
        if let Some(&term) = extractor
            .extract_tweet_terms(word)
            .first()
            .filter(|&&term| is_word && get_background_idf(term) < UNKNOWN_TERM_IDF)
        {
            *stems.entry(term).or_insert_with(|| DVector::zeros(embedding.len())) +=
                embedding.normalize();
        }
    }
    ensure!(!stems.is_empty(), "vocab.txt contains no known English word");
    let mut vectors =
        DMatrix::from_columns(&stems.values().map(DVector::normalize).collect::<Vec<_>>());
    let mean = vectors.column_mean();
    vectors.column_iter_mut().for_each(|mut vector| vector -= &mean);
    let principal_axes =
        (&vectors * vectors.transpose()).svd(true, false).u.context("no principal components")?;
    let reduced = principal_axes.columns(0, EMBEDDING_DIMENSIONS).transpose() * vectors;
    let records = stems.keys().zip(reduced.column_iter()).flat_map(|(term, vector)| {
        let bytes =
            vector.normalize().map(|value| (value * QUANTIZATION_SCALE).round() as i8 as u8);
        [&term.to_le_bytes(), bytes.as_slice()].concat()
    });
    Ok(records.collect())
}

/// Reads the word embeddings of the safetensors file at `path`, one per column.
fn read_embeddings(path: &Path) -> Result<DMatrix<f32>> {
    let file_bytes = std::fs::read(path)?;
    let parts = file_bytes.split_first_chunk().and_then(|(header_length, rest)| {
        rest.split_at_checked(u64::from_le_bytes(*header_length) as usize)
    });
    let (header, data) = parts.context("not a safetensors file: invalid header length")?;
    let TensorMetadata { shape: [word_count, dimension_count], data_offsets: [start, end] } =
        serde_json::from_slice::<SafetensorsHeader>(header)?.words;
    let (float_chunks, _) = data.get(start..end).unwrap_or_default().as_chunks();
    ensure!(
        dimension_count >= EMBEDDING_DIMENSIONS
            && word_count.checked_mul(dimension_count) == Some(float_chunks.len()),
        "word embeddings must be rows of {EMBEDDING_DIMENSIONS} or more 32-bit floats; shape is [{word_count}, {dimension_count}]"
    );
    Ok(DMatrix::from_iterator(
        dimension_count,
        word_count,
        float_chunks.iter().copied().map(f32::from_le_bytes),
    ))
}
