//! Trains the student network, which is the released model, by distillation from the teachers.
//!
//! The teachers tag each original line. The student's input is often recased or shortened to
//! headline style, with the same target tags.

use fastrand::Rng;

use super::examples::{CaseVariants, TaggerExample, WordTable};
use super::export::TagCounts;
use super::network::{DropoutConfig, NetworkShape, TAG_COUNT, TaggerNetwork, get_column};
use super::teachers::{TeacherEnsemble, select_best_tag};
use crate::datasets::CaseTransform;
use crate::text::tagger::{EMBEDDING_SIZE, HIDDEN_SIZE, WINDOW_RADIUS};
use crate::text::tokenize;

/// The number of texts sampled from the corpus.
const SAMPLE_TEXT_COUNT: f32 = 300_000.0;
const MAX_LINE_TOKENS: usize = 50;
/// The fractions of lines that are converted to headline style and that are recased.
const HEADLINE_PROBABILITY: f32 = 0.25;
const RECASE_PROBABILITY: f32 = 0.3;
/// The numbers of distillation examples and of tagged tweets in a batch.
const DISTILLED_PER_BATCH: usize = 32;
const TWEETS_PER_BATCH: usize = 10;
const DROPOUT_CONFIG: DropoutConfig =
    DropoutConfig { dropout: 0.1, unknown_word_rate: 0.05, identity_dropout_count: 0.3 };
const LEARNING_RATE: f32 = 0.006;

/// A line in its original form, for the teachers, and in its augmented form, for the student.
pub struct DistillationExample {
    original: TaggerExample,
    augmented: TaggerExample,
    /// The indices of the tokens of `original` that remain in `augmented`.
    retained_indices: Vec<usize>,
}

impl DistillationExample {
    /// Samples examples from each source in `corpus` and shuffles them.
    pub fn sample_from_corpus(
        corpus: &[Vec<String>],
        word_table: &mut WordTable,
        rng: &mut Rng,
    ) -> Vec<Self> {
        // Square-root weighting prevents the largest source from dominating the sample.
        let compute_weight = |texts: &Vec<String>| (texts.len() as f32).sqrt();
        let total_weight: f32 = corpus.iter().map(compute_weight).sum();
        let (mut examples, mut tokens) = (Vec::new(), Vec::new());
        for texts in corpus {
            for _ in 0..((SAMPLE_TEXT_COUNT * compute_weight(texts) / total_weight) as usize)
                .min(10 * texts.len())
            {
                for line in texts[rng.usize(..texts.len())].lines() {
                    tokenize(line, &mut tokens);
                    let line =
                        tokens.iter().take(MAX_LINE_TOKENS).map(|token| token.text(line).into());
                    examples.push(Self::new(&line.collect::<Vec<_>>(), word_table, rng));
                }
            }
        }
        examples.retain(|example| !example.retained_indices.is_empty());
        rng.shuffle(&mut examples);
        examples
    }

    fn new(line: &[String], word_table: &mut WordTable, rng: &mut Rng) -> Self {
        const HEADLINE_STOP_WORDS: [&str; 7] = ["the", "a", "an", "is", "are", "was", "were"];
        let mut retained_indices: Vec<usize> = (0..line.len()).collect();
        if rng.f32() < HEADLINE_PROBABILITY {
            retained_indices.retain(|&index| {
                !HEADLINE_STOP_WORDS.contains(&line[index].to_lowercase().as_str())
            });
        }
        let mut augmented: Vec<String> =
            retained_indices.iter().map(|&index| line[index].clone()).collect();
        if retained_indices.first().is_some_and(|&first| first > 0) {
            augmented[0] = CaseTransform::Title.recase_words(&augmented[..1]).concat();
        }
        if rng.f32() < RECASE_PROBABILITY {
            augmented =
                CaseTransform::ALL[rng.usize(..CaseTransform::ALL.len())].recase_words(&augmented);
        }
        Self {
            original: word_table.encode_example(line),
            augmented: word_table.encode_example(&augmented),
            retained_indices,
        }
    }
}

/// Trains the student network. Also returns how often each tag was the target for each word.
pub fn train_student(
    word_table: &WordTable,
    teachers: &TeacherEnsemble,
    examples: &[DistillationExample],
    tweets: &[CaseVariants],
    rng: &mut Rng,
) -> (TaggerNetwork, TagCounts) {
    let mut network = TaggerNetwork::new(
        NetworkShape {
            embedding_size: EMBEDDING_SIZE,
            hidden_size: HIDDEN_SIZE,
            window_radius: WINDOW_RADIUS,
        },
        word_table,
        rng,
    );
    let mut tag_counts = vec![[0; TAG_COUNT]; word_table.entries.len()];
    let step_count = examples.len().div_ceil(DISTILLED_PER_BATCH);
    for (step, examples) in examples.chunks(DISTILLED_PER_BATCH).enumerate() {
        let originals: Vec<TaggerExample> =
            examples.iter().map(|distilled| distilled.original.clone()).collect();
        let probabilities = teachers.predict_probabilities(&originals);
        let (mut batch, mut targets, mut start) = (Vec::new(), Vec::new(), 0);
        for distilled in examples {
            let soft_targets = distilled
                .retained_indices
                .iter()
                .map(|index| get_column(&probabilities, start + index));
            batch.push(TaggerExample {
                tags: soft_targets.clone().map(select_best_tag).collect(),
                ..distilled.augmented.clone()
            });
            targets.extend(soft_targets.flatten());
            start += distilled.original.words.len();
        }
        for _ in 0..TWEETS_PER_BATCH {
            let [tweet, ..] = &tweets[rng.usize(..tweets.len())];
            targets.extend(tweet.encode_one_hot_tags());
            batch.push(tweet.clone());
        }
        let tokens = batch.iter().flat_map(|example| example.words.iter().zip(&example.tags));
        tokens.for_each(|(&word, &tag)| tag_counts[word as usize][tag as usize] += 1);
        network.train_batch(
            word_table,
            &batch,
            &targets,
            DROPOUT_CONFIG,
            LEARNING_RATE * (1.0 - step as f32 / step_count as f32),
            rng,
        );
    }
    (network, tag_counts)
}
