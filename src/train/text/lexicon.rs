//! Counts words, and computes word vectors and clusters from their co-occurrence statistics.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use nalgebra::DVector;

use super::vectors::{Matrix, WordVectors, project_onto_principal_axes};
use crate::text::hash_table::hash_key;
use crate::text::lexicon::LexiconTable;
use crate::text::tagger::features::{SentenceCaseStyle, TokenCase, compute_word_key};
use crate::text::{TokenKind, WordInfo, fold_text, tokenize};

/// Words with fewer occurrences are excluded from the vocabulary.
const MIN_OCCURRENCES: u32 = 3;

/// The number of most frequent words that serve as left and right context features.
const CONTEXT_WORD_COUNT: usize = 600;

const DIMENSIONS: usize = 96;

/// The words of a corpus, in descending order of frequency.
pub struct CorpusVocabulary {
    pub vectors: WordVectors,
    infos: Vec<WordInfo>,
}

#[derive(Clone, Copy, Default)]
struct OccurrenceCounts {
    total: u32,
    /// Non-initial occurrences in normally cased sentences, where capitalization is informative.
    case_informative: u32,
    capitalized: u32,
    upper_case: u32,
}

impl CorpusVocabulary {
    pub fn from_texts<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (words, occurrences, sequence) = count_words(texts);
        let mut retained_ids: Vec<usize> =
            (0..words.len()).filter(|&id| occurrences[id].total >= MIN_OCCURRENCES).collect();
        ensure!(
            retained_ids.len() > 1,
            "the untagged text has fewer than 2 frequent English words"
        );
        retained_ids.sort_by_key(|&id| (std::cmp::Reverse(occurrences[id].total), &words[id]));
        let mut ranks = vec![usize::MAX; words.len()];
        retained_ids.iter().zip(0..).for_each(|(&id, rank)| ranks[id] = rank);
        let token_count = sequence.len() as f32;
        let sequence = sequence.iter().map(|&id| ranks[id as usize]);
        let matrix = project_onto_principal_axes(
            build_context_vectors(sequence, retained_ids.len()),
            DIMENSIONS,
        );

        let mut clusters = vec![0; retained_ids.len()];
        bisect_clusters(
            &matrix,
            (0..retained_ids.len()).collect(),
            WordInfo::CLUSTER_BITS,
            &mut clusters,
        );
        let build_info = |(&id, cluster): (&usize, u16)| {
            let OccurrenceCounts {
                total: word_count,
                case_informative: informative_count,
                capitalized,
                upper_case,
            } = occurrences[id];
            WordInfo {
                cluster,
                frequency: word_count as f32 / token_count * 1e9,
                capitalized_ratio: (capitalized as f32 + 0.25) / (informative_count as f32 + 0.5),
                upper_case_ratio: upper_case as f32 / (informative_count as f32 + 0.5),
            }
        };
        let infos = retained_ids.iter().zip(clusters).map(build_info).collect();
        let words = retained_ids.iter().map(|&id| words[id].clone()).collect();
        Ok(Self { vectors: WordVectors::new(words, matrix), infos })
    }

    /// Returns a vector of frequency and capitalization features for each word.
    pub fn build_statistics_vectors(&self) -> WordVectors {
        let values = self.infos.iter().flat_map(|info| {
            [
                0.5,
                info.frequency.ln() / 10.0 - 0.5,
                info.capitalized_ratio * 2.0 - 1.0,
                info.upper_case_ratio,
            ]
        });
        WordVectors::new(
            self.vectors.words.clone(),
            Matrix::from_iterator(4, self.infos.len(), values),
        )
    }

    pub fn build_lexicon_table(&self) -> LexiconTable {
        let words = self.vectors.words.iter().zip(&self.infos);
        let entries = words.map(|(word, info)| (hash_key(word), info.to_bytes()));
        LexiconTable::from_entries(entries.collect(), 3)
    }
}

/// Returns the distinct words, their occurrence counts and the corpus as a word index sequence.
fn count_words<'a>(
    texts: impl Iterator<Item = &'a str>,
) -> (Vec<String>, Vec<OccurrenceCounts>, Vec<u32>) {
    const END_OF_TEXT: u32 = 0;
    let (mut words, mut occurrences) =
        (vec![String::from("<end>")], vec![OccurrenceCounts::default()]);
    let mut ids = HashMap::<u64, u32, foldhash::fast::RandomState>::default();
    let (mut sequence, mut tokens, mut folded) = (Vec::new(), Vec::new(), String::new());
    for text in texts {
        tokenize(text, &mut tokens);
        for sentence in tokens.chunk_by(|_, next| !next.starts_sentence) {
            let cases: Vec<TokenCase> = sentence
                .iter()
                .map(|token| TokenCase::from_token(token.text(text), token.kind))
                .collect();
            let is_ordinary =
                SentenceCaseStyle::from_sentence(sentence, &cases) == SentenceCaseStyle::Ordinary;
            let mut follows_word = false;
            for (token, case) in
                sentence.iter().zip(cases).filter(|(token, _)| token.kind != TokenKind::Truncated)
            {
                folded.clear();
                fold_text(token.text(text), &mut folded);
                let word = compute_word_key(&folded, token.kind);
                let id = *ids.entry(hash_key(&word)).or_insert_with(|| {
                    words.push(word.into_owned());
                    occurrences.push(OccurrenceCounts::default());
                    occurrences.len() as u32 - 1
                });
                sequence.push(id);
                let occurrences = &mut occurrences[id as usize];
                occurrences.total += 1;
                if is_ordinary && follows_word {
                    occurrences.case_informative += 1;
                    occurrences.capitalized += u32::from(matches!(
                        case,
                        TokenCase::Capitalized | TokenCase::Initial | TokenCase::Upper
                    ));
                    occurrences.upper_case +=
                        u32::from(matches!(case, TokenCase::Initial | TokenCase::Upper));
                }
                follows_word = token.kind == TokenKind::Word || token.text(text) == ",";
            }
        }
        sequence.push(END_OF_TEXT);
        occurrences[END_OF_TEXT as usize].total += 1;
    }
    (words, occurrences, sequence)
}

/// Returns, for each word, the square roots of the relative frequencies of its left and right
/// context words. The most frequent context words are down-weighted.
fn build_context_vectors(ranks: impl Iterator<Item = usize> + Clone, word_count: usize) -> Matrix {
    let mut context_vectors = Matrix::zeros(2 * CONTEXT_WORD_COUNT, word_count);
    for (left, right) in ranks.clone().zip(ranks.skip(1)) {
        if left < CONTEXT_WORD_COUNT && right < word_count {
            context_vectors[(left, right)] += 1.0;
        }
        if right < CONTEXT_WORD_COUNT && left < word_count {
            context_vectors[(CONTEXT_WORD_COUNT + right, left)] += 1.0;
        }
    }
    let weights = context_vectors.column_sum().map(|total| (total + 1.0).powf(-0.15));
    for mut vector in context_vectors.column_iter_mut() {
        vector.zip_apply(&weights, |count, weight| *count = count.sqrt() * weight);
        vector.try_normalize_mut(1e-9);
    }
    context_vectors
}

/// Recursively bisects `words` with 2-means, `depth` levels deep. Each level sets one cluster bit.
fn bisect_clusters(vectors: &Matrix, words: Vec<usize>, depth: u32, clusters: &mut [u16]) {
    if depth == 0 || words.len() < 2 {
        return;
    }
    // A word's index is its rank. Frequent words have higher weights and get separate clusters.
    let compute_centroid = |words: &[usize]| {
        let mut sum = DVector::zeros(vectors.nrows());
        for &word in words {
            sum.axpy((word as f32 + 100.0).powf(-0.75), &vectors.column(word), 1.0);
        }
        sum.try_normalize(1e-9).unwrap_or(sum)
    };
    let mut direction = vectors.column(words[0]) - vectors.column(words[1]);
    let mut halves = (Vec::new(), Vec::new());
    for _ in 0..10 {
        halves = words.iter().partition(|&&word| vectors.column(word).dot(&direction) > 0.0);
        direction = compute_centroid(&halves.0) - compute_centroid(&halves.1);
    }
    halves.1.iter().for_each(|&word| clusters[word] |= 1 << (depth - 1));
    bisect_clusters(vectors, halves.0, depth - 1, clusters);
    bisect_clusters(vectors, halves.1, depth - 1, clusters);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_counted_inside_ordinary_sentences_only() {
        let texts = ["We flew to Oslo today", "Boats Sold Out In Town", "They sold their boats"];
        let (words, occurrences, _) = count_words(texts.into_iter());
        let get_counts = |word: &str| {
            let occurrences =
                occurrences[words.iter().position(|candidate| candidate == word).unwrap()];
            (occurrences.total, occurrences.case_informative, occurrences.capitalized)
        };
        assert_eq!(
            [get_counts("oslo"), get_counts("sold"), get_counts("we")],
            [(1, 1, 1), (2, 1, 0), (1, 0, 0)]
        );
    }

    #[test]
    fn similar_vectors_share_cluster() {
        let vectors = Matrix::from_vec(2, 4, vec![1.0, 0.0, 0.0, 1.0, 0.1, 0.9, 0.9, 0.1]);
        let mut clusters = [0; 4];
        bisect_clusters(&vectors, (0..4).collect(), 1, &mut clusters);
        assert_eq!(clusters, [0, 1, 1, 0]);
    }
}
