//! The systems of the FrED paper (Qin, Zhang, Zhang and Zheng 2018), as it describes them.
//!
//! They differ in their units and in how they select the bursty ones. `docs/papers.md` has the details.

mod bursts;
mod corpus;
mod frames;
mod newsworthiness;
mod units;
mod windows;

pub use frames::is_element;

use self::{
    bursts::{BurstRanking, SelectedBurst},
    corpus::FilteredCorpus,
    frames::FrameExtractionMethod,
    units::UnitIndex,
};
use super::{
    Baseline, DayCorpus, DayUnitCounts, DetectedEvent, Detection, cluster,
    event_summary::{self, DecodedTweet, MAX_EVENTS},
    interner::hash_text,
    stories,
};
use crate::{
    config::PaperSettings,
    model::{BurstUnit, Method},
    text::segment::{NormalizedWords, PhraseCounter},
};

/// The maximum number of an event's tweets that are sampled for its examples, hashtags and links.
const MAX_SAMPLE_TWEETS: usize = 30;

/// Returns the corpus to extract `unit` from, and the frame extractor if `unit` is a frame element.
fn select_unit_source(
    day: &DayCorpus,
    unit: BurstUnit,
) -> (FilteredCorpus<'_>, Option<FrameExtractionMethod>) {
    match unit {
        BurstUnit::Term | BurstUnit::Element => {
            (FilteredCorpus::from_all_tweets(day), Some(FrameExtractionMethod::Verbs))
        }
        BurstUnit::EventElement => {
            (FilteredCorpus::from_all_tweets(day), Some(FrameExtractionMethod::EventPhrases))
        }
        BurstUnit::FluentElement => {
            (FilteredCorpus::from_fluent_tweets(day), Some(FrameExtractionMethod::Verbs))
        }
        BurstUnit::Segment => (FilteredCorpus::from_all_tweets(day), None),
    }
}

fn extract_units(corpus: &FilteredCorpus, extractor: Option<FrameExtractionMethod>) -> UnitIndex {
    extractor
        .map_or_else(|| extract_segments(corpus), |extractor| extractor.extract_elements(corpus))
}

fn extract_segments(corpus: &FilteredCorpus) -> UnitIndex {
    let models = &corpus.day.models;
    let (mut words, mut phrases) = (NormalizedWords::default(), PhraseCounter::default());
    corpus.for_each_text(|_, text, analysis| {
        words.load_analysis(models, text, analysis);
        phrases.add_text(&words);
    });
    let segmenter = phrases.into_segmenter(models);
    UnitIndex::from_corpus(corpus, |text, analysis, emit| {
        words.load_analysis(models, text, analysis);
        segmenter.split_segments(&words).for_each(emit);
    })
}

pub(super) fn count_units(day: &DayCorpus, unit: BurstUnit) -> DayUnitCounts {
    let (corpus, extractor) = select_unit_source(day, unit);
    extract_units(&corpus, extractor).to_counts(&corpus)
}

impl DayCorpus {
    /// Returns the data for the paper's Table 3: the tweet count, and the keys of the distinct
    /// words, segments, frames and frame elements.
    pub fn count_distinct_units(&mut self) -> (usize, [Vec<u64>; 4]) {
        self.prepare_for_unit(BurstUnit::Element);
        let corpus = FilteredCorpus::from_all_tweets(self);
        let (mut frames, mut slots) = (Vec::new(), Default::default());
        corpus.for_each_text(|_, text, analysis| {
            let record_frame = |slots: &[String; 3]| frames.push(hash_text(&slots.join("\n")));
            FrameExtractionMethod::Verbs.for_each_frame(
                &self.models,
                text,
                analysis,
                &mut slots,
                record_frame,
            );
        });
        frames.sort_unstable();
        frames.dedup();
        let collect_keys = |units: UnitIndex| units.keys().to_vec();
        let (words, segments) = (
            collect_keys(windows::extract_words(&corpus)),
            collect_keys(extract_segments(&corpus)),
        );
        (
            corpus.len(),
            [
                words,
                segments,
                frames,
                collect_keys(FrameExtractionMethod::Verbs.extract_elements(&corpus)),
            ],
        )
    }
}

pub(super) fn detect_events(
    day: &DayCorpus,
    method: Method,
    baseline: &Baseline,
    settings: &PaperSettings,
) -> Detection {
    if baseline.count_tweets() == 0 {
        return Detection { needs_history: true, ..Detection::default() };
    }
    let (corpus, extractor) = select_unit_source(day, method.get_burst_unit());
    let units = extract_units(&corpus, extractor);
    let bursts =
        bursts::select_bursts(&corpus, &units, baseline, BurstRanking::from_method(method));
    let postings = units.build_postings(day, bursts.iter().map(|burst| burst.unit_id));
    let edges = windows::compute_similarities(&corpus, &postings, settings.sub_windows);
    let mut clusters = cluster::cluster_mutual_neighbours(bursts.len(), &edges, settings.k);
    clusters.retain(|cluster| cluster.len() > 1);

    let anchor_probability = |phrase: &str| day.models.estimate_anchor_probability(phrase);
    let mu = |burst: &SelectedBurst| {
        newsworthiness::score_element(&burst.element.text, anchor_probability)
    };
    let mu: Vec<_> = bursts.iter().map(mu).collect();
    let ranked = newsworthiness::rank_clusters(clusters, &mu, &edges, settings.tau);

    let events = (1..).zip(ranked).take(MAX_EVENTS).map(|(rank, cluster)| {
        let post_indices = cluster.elements.iter().flat_map(|&element| &postings[element as usize]);
        let mut event = summarize_cluster(day, post_indices.copied());
        let cluster_bursts = cluster.elements.iter().map(|&element| &bursts[element as usize]);
        event.signature = stories::build_signature(
            cluster_bursts.map(|burst| (units.get_key(burst.unit_id), 1.0)),
        );
        let report = &mut event.report;
        for &element in cluster.elements.iter().take(settings.k_prime) {
            let (postings, element) =
                (&postings[element as usize], &bursts[element as usize].element);
            let frame = extractor.and_then(|extractor| {
                extractor.find_most_frequent_frame(day, &element.text, postings)
            });
            if let Some(frame) = frame.filter(|frame| !report.frames.contains(frame)) {
                report.frames.push(frame);
            }
            report.elements.push(element.clone());
        }
        (report.rank, report.score, report.newsworthy) =
            (rank, cluster.compute_score(), cluster.is_news);
        let parts =
            [("news_probability", cluster.news_probability), ("cohesion", cluster.cohesion)];
        report.score_parts = parts.map(|(name, part)| (name.to_owned(), part)).into();
        event
    });
    let events = events.collect();
    let bursts = bursts.into_iter().map(|burst| burst.element).collect();
    Detection { events, bursts, needs_history: false }
}

/// Builds the event summary for `post_indices`, which lists a tweet once for each element that it
/// contains. The tweets with the most elements form the sample.
fn summarize_cluster(day: &DayCorpus, post_indices: impl Iterator<Item = u32>) -> DetectedEvent {
    let ranked = event_summary::rank_by_frequency(post_indices, |&post_index| post_index);
    let mut member_indices = Vec::from_iter(ranked.into_iter().map(|(post_index, _)| post_index));
    let sample = member_indices
        .iter()
        .take(MAX_SAMPLE_TWEETS)
        .map(|&member_index| DecodedTweet::new(day, member_index));
    let sample = Vec::from_iter(sample);
    member_indices.sort_unstable();
    event_summary::build_event_summary(day, &member_indices, &sample)
}

#[cfg(test)]
mod tests;
