//! Trains each term's news weight and category weights from dated news summaries.

use foldhash::HashMap;
use jiff::civil::Date;
use serde::Deserialize;

use crate::{
    detect::tidings::{
        term_extractor::{OccurrenceFlag, TermExtractor},
        term_weights::{self, CATEGORIES, TermWeights},
        words::is_pair,
    },
    model::Category,
    text::{Analysis, Analyzer, Models},
};

/// Minimum number of summaries that must contain a term for it to be included in the model.
const MIN_DOCUMENT_FREQUENCY: u32 = 4;
const EPOCH_COUNT: usize = 8;
const LEARNING_RATE: f32 = 0.08;
/// Added to both rates of a term before their ratio is taken, to shrink rare terms' weights.
const RATE_SMOOTHING: f32 = 2e-5;
/// One of every `HOLDOUT_INTERVAL` labelled summaries is held out to measure category accuracy.
const HOLDOUT_INTERVAL: usize = 20;

/// One item of Wikipedia's Current events portal.
#[derive(Deserialize)]
pub(super) struct NewsSummary {
    pub date: Date,
    heading: String,
    text: String,
}

impl NewsSummary {
    fn parse_category(&self) -> Option<Category> {
        let prefixes = [
            ("armed", Category::Conflict),
            ("disaster", Category::Disaster),
            ("politics", Category::Politics),
            ("international relations", Category::Politics),
            ("law", Category::Law),
            ("business", Category::Business),
            ("science", Category::Science),
            ("health", Category::Health),
            ("arts", Category::Culture),
            ("sport", Category::Sport),
        ];
        let heading = self.heading.to_lowercase();
        prefixes.into_iter().find(|(prefix, _)| heading.starts_with(prefix)).map(|entry| entry.1)
    }

    /// Returns `text` without its trailing parenthesized source names.
    fn strip_sources(&self) -> &str {
        let mut text = self.text.trim_end();
        while let Some((before, _)) = text.strip_suffix(')').and_then(|text| text.rsplit_once('('))
        {
            text = before.trim_end_matches([' ', ',']);
        }
        text
    }
}

/// Returns the encoded `topics.bin`. `tweet_rates` maps each term key to its rate in tweets.
pub(super) fn train_topic_model(
    summaries: &[NewsSummary],
    tweet_rates: &HashMap<u64, f32>,
) -> Vec<u8> {
    let models = Models::embedded();
    let (mut analyzer, mut analysis) = (Analyzer::new(models.clone()), Analysis::default());
    let mut extractor = TermExtractor::default();
    let summary_terms = Vec::from_iter(summaries.iter().map(|summary| {
        analyzer.analyze_text(summary.strip_sources(), &mut analysis);
        let occurrences = extractor.extract_terms(&models, summary.strip_sources(), &analysis);
        Vec::from_iter(
            occurrences
                .iter()
                .filter(|occurrence| {
                    !occurrence.has_flag(OccurrenceFlag::Repeat)
                        && !occurrence.has_flag(OccurrenceFlag::Pair)
                })
                .map(|occurrence| occurrence.term_id()),
        )
    }));
    let keys = extractor.keys();
    let mut document_frequencies = vec![0; keys.len()];
    summary_terms.iter().flatten().for_each(|&term| document_frequencies[term] += 1);

    let labelled = summaries.iter().zip(&summary_terms).filter_map(|(summary, terms)| {
        let category =
            CATEGORIES.iter().position(|&category| Some(category) == summary.parse_category())?;
        Some((
            category,
            Vec::from_iter(
                terms
                    .iter()
                    .copied()
                    .filter(|&term| document_frequencies[term] >= MIN_DOCUMENT_FREQUENCY),
            ),
        ))
    });
    let (mut held_out, mut training) = (Vec::new(), Vec::new());
    for (index, example) in labelled.enumerate() {
        if index % HOLDOUT_INTERVAL == 0 {
            held_out.push(example);
        } else {
            training.push(example);
        }
    }
    let mut model = fit_category_weights(training, keys.len());
    let is_correct = |(category, terms): &&CategoryExample| {
        term_weights::find_best_category(&compute_category_scores(&model, terms)) == *category
    };
    let accuracy = held_out.iter().filter(is_correct).count() as f64 / held_out.len().max(1) as f64;
    println!("category accuracy {accuracy:.3} on {} held-out summaries", held_out.len());

    for (term, topic) in model.iter_mut().enumerate() {
        let news_rate = document_frequencies[term] as f32 / summary_terms.len() as f32;
        let tweet_rate = tweet_rates.get(&keys[term]).copied().unwrap_or(0.0);
        topic.news_log_ratio = ((news_rate + RATE_SMOOTHING) / (tweet_rate + RATE_SMOOTHING)).ln();
    }
    let retained_terms = (0..keys.len()).filter(|&term| {
        document_frequencies[term] >= MIN_DOCUMENT_FREQUENCY && !is_pair(keys[term])
    });
    term_weights::encode_model(retained_terms.map(|term| (keys[term], model[term])))
}

/// The index of a summary's category in `CATEGORIES`, and the indexes of its terms.
type CategoryExample = (usize, Vec<usize>);

fn compute_category_scores(model: &[TermWeights], terms: &[usize]) -> [f32; CATEGORIES.len()] {
    term_weights::compute_category_scores(terms.iter().map(|&term| model[term]))
}

/// Fits a softmax regression by stochastic gradient descent. Categories are sampled equally often,
/// since the portal's category distribution differs from that of tweets.
fn fit_category_weights(examples: Vec<CategoryExample>, term_count: usize) -> Vec<TermWeights> {
    let mut by_category = vec![Vec::new(); CATEGORIES.len()];
    let step_count = EPOCH_COUNT * examples.len();
    examples.into_iter().for_each(|example| by_category[example.0].push(example));
    by_category.retain(|examples| !examples.is_empty());
    let mut model = vec![TermWeights::default(); term_count];
    let mut rng = fastrand::Rng::with_seed(1);
    for (step, examples) in (0..step_count).zip(by_category.iter().cycle()) {
        let (category, terms) = &examples[rng.u32(..examples.len() as u32) as usize];
        // Drops each term with probability 0.5, because tweets are shorter than summaries.
        let terms = Vec::from_iter(terms.iter().copied().filter(|_| rng.bool()));
        let scores = compute_category_scores(&model, &terms);
        let max_score = scores[term_weights::find_best_category(&scores)];
        let exp_scores = scores.map(|score| (score - max_score).exp());
        let learning_rate = LEARNING_RATE * (1.0 - step as f32 / step_count as f32);
        for (index, exp_score) in exp_scores.iter().enumerate() {
            let error = f32::from(index == *category) - exp_score / exp_scores.iter().sum::<f32>();
            terms
                .iter()
                .for_each(|&term| model[term].category_weights[index] += learning_rate * error);
        }
    }
    model
}
