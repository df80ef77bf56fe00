//! The WTMF and WTMF-G spaces of one stream: training, folding in, and storage.

use std::sync::Arc;

use foldhash::HashMap;
use nalgebra::DVector;
use rayon::prelude::*;

use super::{
    LinkQuery,
    als::{DIMENSIONS, FactorizationProblem, LatentMatrix, SparseRow, WhitenedBasis},
    graph::{self, NEIGHBOR_COUNT, TextNode},
    terms::{StemExtractor, StemHash, count_terms},
};
use crate::{
    model::Article,
    text::{
        Analysis, Analyzer, Models, TokenKind,
        extract::{entities, words::ExtractorInput},
    },
};

const ITERATION_COUNT: usize = 20;
/// λ, the regularization weight from Guo et al. (2013).
const REGULARIZATION: f32 = 20.0;
/// With fewer texts than this, the published λ would shrink all vectors to zero, and most words
/// occur only once. λ is then scaled down and those words stay in the vocabulary.
const SMALL_CORPUS_TEXT_COUNT: usize = 5000;
const MAX_VOCABULARY_WORDS: usize = 30_000;
const MAX_TOPICS: usize = 3000;
/// Maximum number of hashtags and entities per tweet that create links.
const MAX_TOPICS_PER_TWEET: usize = 4;
const FORMAT_VERSION: u32 = 1;

/// Selects a factorization: `Plain` is WTMF and `Graph` is WTMF-G.
#[derive(Clone, Copy, Debug)]
pub enum LatentSpace {
    Plain,
    Graph,
}

/// Word vectors trained on a stream's tweets and articles. Contains hashes and numbers, no text.
pub struct LatentModel {
    /// The serialized model, returned by [`Self::to_bytes`].
    bytes: Vec<u8>,
    /// Each word's column and inverse document frequency.
    words: HashMap<StemHash, (u32, f32)>,
    bases: [WhitenedBasis; 2],
    /// The mean direction of the tweets with each hashtag or entity.
    topics: HashMap<StemHash, DVector<f32>>,
}

/// The stored bytes are not a latent model in the current format. The model must be retrained.
#[derive(Debug, thiserror::Error)]
#[error("the stored linking model is corrupt or has an unsupported format version")]
pub struct InvalidLatentModel;

impl LatentModel {
    /// Trains WTMF, then WTMF-G from its result, on all cores. The result is deterministic for the
    /// same `tweets` and `articles` in the same order.
    pub fn train_on_texts(models: Arc<Models>, tweets: &[LinkQuery], articles: &[Article]) -> Self {
        let (texts, nodes) = build_corpus(&models, tweets, articles);
        let vocabulary = build_vocabulary(&texts);
        let words = map_terms_to_columns(&vocabulary);
        let regularization = REGULARIZATION
            * (texts.len().clamp(1, SMALL_CORPUS_TEXT_COUNT) as f32
                / SMALL_CORPUS_TEXT_COUNT as f32)
                .sqrt();
        let rows = texts.iter().map(|terms| build_tf_idf_row(&words, terms)).collect();
        let problem = FactorizationProblem::new(rows, vocabulary.len(), regularization);

        let mut wtmf_factors = problem.initialize_factors();
        (0..ITERATION_COUNT).for_each(|_| problem.run_iteration(&mut wtmf_factors, &[]));
        let links = graph::build_links(&nodes, &normalize_columns(&wtmf_factors.texts));
        let mut wtmf_g_factors = wtmf_factors.clone();
        (0..ITERATION_COUNT).for_each(|_| problem.run_iteration(&mut wtmf_g_factors, &links));
        tracing::debug!(
            objective = problem.compute_objective(&wtmf_g_factors, &links),
            "trained WTMF-G"
        );

        let topics = compute_topic_vectors(&nodes, &normalize_columns(&wtmf_g_factors.texts));
        let header = [
            FORMAT_VERSION,
            regularization.to_bits(),
            vocabulary.len() as u32,
            topics.len() as u32,
        ];
        let integers = (header.into_iter())
            .chain(vocabulary.iter().flat_map(|&(term, idf)| [term, idf.to_bits()]))
            .chain(topics.iter().map(|&(topic, _)| topic));
        let mut bytes: Vec<u8> = integers.flat_map(u32::to_le_bytes).collect();
        let floats = wtmf_factors
            .words
            .iter()
            .chain(&wtmf_g_factors.words)
            .chain(topics.iter().flat_map(|(_, mean)| mean));
        // The upper 16 bits of each float (bfloat16) are precise enough for cosine similarity.
        bytes.extend(floats.flat_map(|value| ((value.to_bits() >> 16) as u16).to_le_bytes()));
        Self::from_bytes(&bytes).expect("newly encoded latent model must decode")
    }

    /// Returns the serialized model, at most 13 MB.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.bytes.clone()
    }

    /// Parses the output of [`Self::to_bytes`]. Fails if the format version or length is invalid.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InvalidLatentModel> {
        let read_u32 = |index: usize| {
            let chunk = bytes.as_chunks::<4>().0.get(index).ok_or(InvalidLatentModel)?;
            Ok(u32::from_le_bytes(*chunk))
        };
        let (word_count, topic_count) = (read_u32(2)? as usize, read_u32(3)? as usize);
        if read_u32(0)? != FORMAT_VERSION
            || word_count > MAX_VOCABULARY_WORDS
            || topic_count > MAX_TOPICS
        {
            return Err(InvalidLatentModel);
        }
        let topics_start = 4 + 2 * word_count;
        let floats = bytes.get(4 * (topics_start + topic_count)..).ok_or(InvalidLatentModel)?;
        if floats.len() != 2 * DIMENSIONS * (2 * word_count + topic_count) {
            return Err(InvalidLatentModel);
        }
        let bfloat16_chunks = floats.as_chunks::<2>().0.iter();
        let mut floats = bfloat16_chunks
            .map(|&float_bytes| f32::from_bits(u32::from(u16::from_le_bytes(float_bytes)) << 16));
        let mut read_vectors = |vector_count| {
            LatentMatrix::from_iterator(
                DIMENSIONS,
                vector_count,
                floats.by_ref().take(DIMENSIONS * vector_count),
            )
        };

        let vocabulary = (0..word_count)
            .map(|word_index| {
                Ok((read_u32(4 + 2 * word_index)?, f32::from_bits(read_u32(5 + 2 * word_index)?)))
            })
            .collect::<Result<Vec<_>, _>>()?;
        let regularization = f32::from_bits(read_u32(1)?);
        let bases = [(); 2].map(|()| WhitenedBasis::new(&read_vectors(word_count), regularization));
        let topics = (read_vectors(topic_count).column_iter().enumerate())
            .map(|(index, mean)| Ok((read_u32(topics_start + index)?, mean.into_owned())))
            .collect::<Result<_, _>>()?;
        Ok(Self { bytes: bytes.to_vec(), words: map_terms_to_columns(&vocabulary), bases, topics })
    }

    /// Returns the unit vector of a new text with `terms`. In WTMF-G, its neighbors are the
    /// training tweets that share one of its `topics`.
    pub(super) fn fold_in_text(
        &self,
        space: LatentSpace,
        terms: &[StemHash],
        topics: &[StemHash],
    ) -> Option<DVector<f32>> {
        let means = topics.iter().filter_map(|topic| self.topics.get(topic));
        let neighbors: Vec<_> = means.map(|mean| mean.column(0)).collect();
        self.bases[space as usize].fold_in_text(&build_tf_idf_row(&self.words, terms), &neighbors)
    }
}

/// Returns a tweet's hashtags and named entities. `#AaronSwartz` and "Aaron Swartz" are one topic.
pub(super) fn extract_topics(
    extractor: &StemExtractor,
    analyzer: &mut Analyzer,
    text: &str,
) -> Vec<StemHash> {
    let mut analysis = Analysis::default();
    analyzer.analyze_text(text, &mut analysis);
    let words = ExtractorInput::from_analysis(analyzer.models(), text, &analysis);
    let hashtags = analysis.tokens.iter().filter(|token| token.kind == TokenKind::Hashtag);
    let names = entities::find_entities(&words)
        .into_iter()
        .map(|entity| &text[words.get_byte_range(entity.tokens)]);
    let mut topics = vec![];
    for topic_text in hashtags.map(|token| token.text(text)).chain(names) {
        let topic = extractor
            .extract_tweet_terms(topic_text)
            .into_iter()
            .reduce(|topic, term| topic.rotate_left(7) ^ term);
        if topics.len() < MAX_TOPICS_PER_TWEET {
            topics.extend(topic.filter(|topic| !topics.contains(topic)));
        }
    }
    topics
}

/// Returns the terms and the graph node of each of `tweets`, followed by those of `articles`.
fn build_corpus(
    models: &Arc<Models>,
    tweets: &[LinkQuery],
    articles: &[Article],
) -> (Vec<Vec<StemHash>>, Vec<TextNode>) {
    let extractor = StemExtractor::new(models.clone());
    let tweets = tweets.par_iter().map_init(
        || Analyzer::new(models.clone()),
        |analyzer, tweet| {
            let topics = extract_topics(&extractor, analyzer, tweet.text);
            (
                extractor.extract_tweet_terms(tweet.text),
                TextNode { is_article: false, time: tweet.created_at, topics },
            )
        },
    );
    let articles = articles.par_iter().map(|article| {
        let node = TextNode { is_article: true, time: article.time, topics: vec![] };
        (extractor.extract_article_terms(article).get_latent_input_terms().to_vec(), node)
    });
    tweets.chain(articles).unzip()
}

/// Returns the most frequent terms of `texts`, each with its inverse document frequency.
fn build_vocabulary(texts: &[Vec<StemHash>]) -> Vec<(StemHash, f32)> {
    let mut document_frequencies = HashMap::<StemHash, u32>::default();
    for (term, _) in texts.iter().flat_map(|terms| count_terms(terms)) {
        *document_frequencies.entry(term).or_default() += 1;
    }
    let min_frequency = if texts.len() < SMALL_CORPUS_TEXT_COUNT { 1 } else { 2 };
    let mut frequent_terms: Vec<_> =
        document_frequencies.into_iter().filter(|&(_, count)| count >= min_frequency).collect();
    frequent_terms.sort_unstable_by_key(|&(term, count)| (std::cmp::Reverse(count), term));
    frequent_terms.truncate(MAX_VOCABULARY_WORDS);
    let idf = |count| ((texts.len() + 1) as f32 / count as f32).ln();
    frequent_terms.into_iter().map(|(term, count)| (term, idf(count))).collect()
}

fn map_terms_to_columns(vocabulary: &[(StemHash, f32)]) -> HashMap<StemHash, (u32, f32)> {
    vocabulary.iter().zip(0..).map(|(&(term, idf), column)| (term, (column, idf))).collect()
}

fn build_tf_idf_row(words: &HashMap<StemHash, (u32, f32)>, terms: &[StemHash]) -> SparseRow {
    let build_cell =
        |(term, count)| words.get(&term).map(|&(column, idf)| (column, idf * count as f32));
    count_terms(terms).into_iter().filter_map(build_cell).collect()
}

fn normalize_columns(vectors: &LatentMatrix) -> LatentMatrix {
    let mut unit_vectors = vectors.clone();
    for mut column in unit_vectors.column_iter_mut() {
        column.try_normalize_mut(f32::MIN_POSITIVE);
    }
    unit_vectors
}

/// Returns the most frequent topics, each with the normalized mean vector of its latest tweets.
fn compute_topic_vectors(
    nodes: &[TextNode],
    unit_vectors: &LatentMatrix,
) -> Vec<(StemHash, DVector<f32>)> {
    let mut groups: Vec<_> = graph::group_by_topic(nodes).into_iter().collect();
    groups.sort_by_key(|(_, tweets)| std::cmp::Reverse(tweets.len()));
    let means = groups.into_iter().take(MAX_TOPICS).filter_map(|(topic, tweets)| {
        let latest = unit_vectors.select_columns(tweets.iter().rev().take(NEIGHBOR_COUNT));
        Some((topic, latest.column_sum().try_normalize(f32::MIN_POSITIVE)?))
    });
    means.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn model_is_deterministic_round_trips_and_relates_words_with_shared_hashtag() {
        let texts = ["quake #Izmir", "tremor #Izmir", "striker scores #Derby", "goal #Derby"];
        let tweets = texts.map(|text| LinkQuery { text, ..LinkQuery::default() });
        let bytes = LatentModel::train_on_texts(Models::embedded(), &tweets, &[]).to_bytes();
        assert!(bytes == LatentModel::train_on_texts(Models::embedded(), &tweets, &[]).to_bytes());

        let (model, extractor) =
            (LatentModel::from_bytes(&bytes).unwrap(), StemExtractor::new(Models::embedded()));
        let cosine = |space, other_word| {
            let vector = |text| {
                model.fold_in_text(space, &extractor.extract_tweet_terms(text), &[]).unwrap()
            };
            vector("quake").dot(&vector(other_word))
        };
        for space in [LatentSpace::Plain, LatentSpace::Graph] {
            assert!(cosine(space, "tremor") > cosine(space, "goal") + 0.5, "{space:?}");
        }
        for length in [0, 9, 40, bytes.len() - 1] {
            assert!(LatentModel::from_bytes(&bytes[..length]).is_err());
        }
    }
}
