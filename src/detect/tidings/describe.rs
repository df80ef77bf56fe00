//! Builds the description of an event candidate: headline, frames, elements, entities and category.

use std::cmp::Reverse;

use super::{
    bursts::Bursts,
    casing,
    cluster_sample::ClusterSample,
    clustering::EventCandidate,
    frames, headline,
    profile::ProfileTerm,
    ranker::round_score,
    term_extractor::{OccurrenceFlag, TermOccurrence},
    term_weights::{self, CATEGORIES, TermWeights},
    words::{self, is_pair},
};
use crate::{
    detect::{
        DayCorpus, DetectedEvent,
        event_summary::{self, DecodedTweet},
        stories,
    },
    model::{Category, Element},
    text::{Tag, Token, TokenKind},
};

const MAX_ELEMENTS: usize = 8;
const MAX_ENTITIES: usize = 8;
/// The maximum number of words in an entity. A longer sequence of names is a headline in title case.
const MAX_ENTITY_WORDS: usize = 4;
const MAX_LISTED_BURSTS: usize = 200;
/// The minimum surprise of a term in the day's burst list.
const MIN_LISTED_SURPRISE: f32 = 4.0;

/// Builds the event for `candidate`, without its rank and score.
pub(super) fn describe_event(
    day: &DayCorpus,
    bursts: &Bursts,
    candidate: &EventCandidate,
) -> DetectedEvent {
    let cluster_sample = ClusterSample::new(day, bursts, candidate);
    let mut event =
        event_summary::build_event_summary(day, &candidate.members, &cluster_sample.tweets);
    // The story signature excludes word pairs, which are specific to one day's wording.
    let terms = candidate
        .profile
        .iter()
        .map(|term| (bursts.get_burst(term.usage.term_index).key, term.weight));
    event.signature = stories::build_signature(terms.filter(|&(key, _)| !is_pair(key)));
    let report = &mut event.report;
    if let Some((tweet, headline)) = headline::select_headline(&cluster_sample) {
        report.headline = Some(headline);
        report.headline_tweet_id = Some(day.tweets.get_key(tweet.post).to_owned());
    }
    report.frames = frames::select_frames(&cluster_sample);
    report.elements = select_elements(&cluster_sample);
    report.entities = extract_entities(&cluster_sample);
    report.category = Some(classify_event(&cluster_sample));
    event
}

/// Returns the top profile terms in their surface form. A selected pair also covers its two words.
fn select_elements(cluster_sample: &ClusterSample) -> Vec<Element> {
    let ClusterSample { day, bursts, .. } = cluster_sample;
    let mut terms = Vec::from_iter(cluster_sample.candidate.profile.iter().take(2 * MAX_ELEMENTS));
    let compute_score = |term: &ProfileTerm| {
        term.weight * if is_pair(bursts.get_burst(term.usage.term_index).key) { 2.0 } else { 1.0 }
    };
    terms.sort_by(|a, b| compute_score(b).total_cmp(&compute_score(a)));
    let mut elements = Vec::new();
    let mut covered_keys: Vec<u64> = Vec::new();
    for term_index in terms.into_iter().map(|term| term.usage.term_index) {
        if elements.len() == MAX_ELEMENTS
            || covered_keys.contains(&bursts.get_burst(term_index).key)
        {
            continue;
        }
        let occurrence = cluster_sample.tweets.iter().find_map(|tweet| {
            let mut shared =
                bursts.iter_shared_terms(day.terms.get_occurrences(tweet.post.text_id));
            shared.find(|shared| shared.0 == term_index).map(|(_, hit)| (tweet, hit))
        });
        let Some((tweet, hit)) = occurrence else { continue };
        let words = day.terms.get_occurrences(tweet.post.text_id).iter();
        let words = words.filter(|word| {
            !word.has_flag(OccurrenceFlag::Pair)
                && hit.get_token_range().contains(&word.get_token_range().start)
        });
        let keys = Vec::from_iter(words.map(|word| day.terms.keys()[word.term_id()]));
        // Skip overlapping pairs: "harbour bridge" and "bridge closed" would repeat "bridge".
        if !keys.iter().any(|key| covered_keys.contains(key)) || !hit.has_flag(OccurrenceFlag::Pair)
        {
            covered_keys.extend(keys.into_iter().filter(|_| hit.has_flag(OccurrenceFlag::Pair)));
            covered_keys.push(bursts.get_burst(term_index).key);
            elements.push(build_element(day, bursts, tweet, hit, term_index));
        }
    }
    elements
}

/// Returns the names that contain a keyword, most frequent first.
fn extract_entities(cluster_sample: &ClusterSample) -> Vec<String> {
    let is_name = |token: &Token| token.tag.is_name() && token.kind == TokenKind::Word;
    let is_same_name = |a: &Token, b: &Token| {
        a.tag == Tag::ProperNoun && is_name(a) && is_name(b) && !b.starts_sentence
    };
    let mut names = Vec::new();
    for (index, tweet) in cluster_sample.tweets.iter().enumerate() {
        let mut end = 0;
        for run in tweet.analysis.tokens.chunk_by(is_same_name) {
            end += run.len();
            let keywords = cluster_sample.get_keyword_mask(index, end - run.len()..end);
            if is_name(&run[0]) && keywords != 0 && run.len() <= MAX_ENTITY_WORDS {
                names.push((keywords, tweet, end - run.len()..end));
            }
        }
    }
    let mut names = event_summary::rank_by_frequency(names.into_iter(), |name| name.0);
    names.sort_by_key(|((keywords, ..), use_count)| {
        Reverse(use_count * keywords.count_ones().min(2))
    });
    let (mut entities, mut covered_keywords) = (Vec::new(), 0);
    for ((keywords, tweet, tokens), _) in names {
        if covered_keywords & keywords == 0 && entities.len() < MAX_ENTITIES {
            covered_keywords |= keywords;
            let name = casing::format_truecased(
                &cluster_sample.day.models,
                tweet,
                tokens,
                &cluster_sample.tweets,
            );
            entities.push(name.trim_end_matches("'s").to_owned());
        }
    }
    entities
}

fn classify_event(cluster_sample: &ClusterSample) -> Category {
    let terms = &cluster_sample.day.terms;
    let hits =
        cluster_sample.tweets.iter().flat_map(|tweet| terms.get_occurrences(tweet.post.text_id));
    let words = hits
        .filter(|hit| !hit.has_flag(OccurrenceFlag::Pair) && !hit.has_flag(OccurrenceFlag::Repeat));
    CATEGORIES[term_weights::find_best_category(&term_weights::compute_category_scores(
        words.filter_map(|hit| TermWeights::from_key(terms.keys()[hit.term_id()])),
    ))]
}

/// Returns the day's terms with the highest surprise, in the surface form of their first occurrence.
pub(super) fn describe_bursts(day: &DayCorpus, bursts: &Bursts) -> Vec<Element> {
    let strongest = bursts.find_strongest(MIN_LISTED_SURPRISE, MAX_LISTED_BURSTS);
    let mut pending_terms = bursts.build_rank_table(&strongest);
    let mut elements = Vec::new();
    for (position, post) in (0..).zip(day.tweets.posts()) {
        if elements.len() == strongest.len() {
            break;
        }
        for &hit in day.terms.get_occurrences(post.text_id) {
            if pending_terms[hit.term_id()].is_some()
                && let Some(term_index) = bursts.get_term_index(hit)
            {
                pending_terms[hit.term_id()] = None;
                elements.push(build_element(
                    day,
                    bursts,
                    &DecodedTweet::new(day, position),
                    hit,
                    term_index,
                ));
            }
        }
    }
    elements.sort_by(|a, b| b.z.total_cmp(&a.z).then_with(|| a.text.cmp(&b.text)));
    elements
}

fn build_element(
    day: &DayCorpus,
    bursts: &Bursts,
    tweet: &DecodedTweet,
    hit: TermOccurrence,
    term_index: u32,
) -> Element {
    let burst = bursts.get_burst(term_index);
    let (mut text, mut previous) = (String::new(), None::<(String, u64)>);
    for token in &tweet.analysis.tokens[hit.get_token_range()] {
        words::split_token(&day.models, tweet.text, token, |surface_form, word| {
            match (previous.take(), word.term_key()) {
                (_, Some(term)) if term == burst.key => surface_form.clone_into(&mut text),
                (Some((first, key)), Some(term))
                    if words::compute_pair_key(key, term) == burst.key =>
                {
                    text = format!("{first} {surface_form}");
                }
                _ => {}
            }
            previous = word.term_key().map(|term| (surface_form.to_owned(), term));
        });
    }
    Element {
        text,
        z: round_score(bursts.compute_z_score(burst)),
        count: burst.author_count as u32,
    }
}
