//! Distinguishes a new development from a rewording of an earlier alert, by hashed word stems.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    model::{Report, StorySignature},
    text::{fold_text, is_stop_word},
};

/// The minimum cosine similarity of the signatures of two events that have the same subject.
const MIN_SUBJECT_SIMILARITY: f32 = 0.6;
/// The minimum percentage of a rewording's headline terms that the earlier alert contains.
const MIN_KNOWN_TERM_PERCENT: usize = 60;
/// The number of example tweets that must contain a headline term to corroborate it.
const MIN_CORROBORATING_EXAMPLES: usize = 2;

/// Stems of words that reports of one happening use interchangeably. Each group is one term.
const SYNONYM_GROUPS: [&[&str]; 12] = [
    &["hit", "strike", "struck", "rock", "shake", "shook", "jolt", "rattl", "batter", "slam"],
    &["earthquak", "quak", "tremor", "temblor"],
    &["kill", "die", "dead", "death"],
    &["injur", "wound", "hurt"],
    &["blast", "explos", "explod"],
    &["fire", "blaze"],
    &["buy", "bought", "acquir", "acquisit", "purchas", "takeov"],
    &["resign", "quit"],
    &["arrest", "detain"],
    &["beat", "defeat"],
    &["close", "closur", "shut"],
    &["say", "said", "announc", "confirm", "report", "reveal"],
];

/// The terms of an event, as hashes of word stems.
pub(super) struct EventTerms {
    headline: BTreeSet<u32>,
    /// The headline terms that are not one author's choice of words: they are also in an element,
    /// in an entity or in several example tweets.
    corroborated: BTreeSet<u32>,
    /// The sorted terms of the headline, frames, elements, entities and example tweets.
    pub all: Vec<u32>,
}

impl EventTerms {
    pub fn from_report(report: &Report) -> Self {
        let headline = hash_terms(report.headline.as_deref());
        let elements = report.elements.iter().map(|element| &element.text);
        let key_terms = hash_terms(elements.chain(&report.entities).map(String::as_str));
        let examples: Vec<_> =
            report.examples.iter().map(|example| hash_terms([example.text.as_str()])).collect();
        let is_corroborated = |term: &u32| {
            let example_count = examples.iter().filter(|terms| terms.contains(term)).count();
            key_terms.contains(term) || example_count >= MIN_CORROBORATING_EXAMPLES
        };
        let corroborated = headline.iter().copied().filter(is_corroborated).collect();
        let mut all = hash_terms(report.frames.iter().flat_map(|frame| frame.frame.iter_slots()));
        all.extend(examples.iter().flatten().chain(&headline).chain(&key_terms));
        Self { headline, corroborated, all: all.into_iter().collect() }
    }

    /// Returns `true` if the sorted `earlier_terms` contain most of the headline's terms, and all
    /// of its corroborated terms.
    pub fn is_rewording_of(&self, earlier_terms: &[u32]) -> bool {
        let is_known = |term: &u32| earlier_terms.binary_search(term).is_ok();
        let known_count = self.headline.iter().filter(|term| is_known(term)).count();
        known_count > 0
            && 100 * known_count >= MIN_KNOWN_TERM_PERCENT * self.headline.len()
            && self.corroborated.iter().all(is_known)
    }
}

/// Returns `true` if two signatures, which are unit vectors, are of events with the same subject.
pub(super) fn has_same_subject(
    StorySignature(first): &StorySignature,
    StorySignature(second): &StorySignature,
) -> bool {
    let products = first.iter().filter_map(|(term, weight)| {
        Some(weight * second.iter().find(|other| other.0 == *term)?.1)
    });
    products.sum::<f32>() >= MIN_SUBJECT_SIMILARITY
}

/// Hashes the stem of each word in `texts`, except links and stop words. All negations are one term.
fn hash_terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<u32> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut hashes = BTreeSet::new();
    let tokens = texts.into_iter().flat_map(str::split_whitespace);
    for token in tokens.filter(|token| !token.contains("://")) {
        let mut folded = String::new();
        fold_text(token, &mut folded);
        for word in folded.split(|c: char| !c.is_alphanumeric() && c != '\'') {
            let stem = match word.trim_matches('\'') {
                "no" | "not" | "never" | "cannot" => "not".into(),
                word if word.ends_with("n't") => "not".into(),
                word if word.is_empty() || is_stop_word(word) => continue,
                word => stemmer.stem(word),
            };
            let synonyms = SYNONYM_GROUPS.iter().find(|group| group.contains(&&*stem));
            let term = synonyms.map_or(&*stem, |group| group[0]);
            hashes.insert(xxh3_64(term.as_bytes()) as u32);
        }
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Example;

    /// The first text is the headline, and all are example tweets.
    fn extract_terms(texts: &[&str]) -> EventTerms {
        let examples = texts.iter().map(|&text| Example {
            id: String::new(),
            user: None,
            created_at: jiff::Timestamp::UNIX_EPOCH,
            text: text.to_owned(),
        });
        let headline = Some(texts[0].to_owned());
        EventTerms::from_report(&Report {
            headline,
            examples: examples.collect(),
            ..Report::default()
        })
    }

    #[test]
    fn synonyms_are_one_term() {
        let earlier = extract_terms(&["An earthquake hits Zorvania, killing 12"]);
        let reworded =
            extract_terms(&["Quake strikes Zorvania: 12 dead", "A quake strikes, 12 dead"]);
        assert!(reworded.is_rewording_of(&earlier.all));
    }

    #[test]
    fn development_requires_corroborated_term_or_mostly_new_headline() {
        let earlier = extract_terms(&[
            "Harwick mayor Ana Pérez is charged with taking 3 bribes",
            "Mayor to resign",
        ]);
        for (texts, is_rewording) in [
            (["Ana Perez, Harwick’s mayor, faces bribe charges", "Harwick mayor charged"], true),
            (
                ["Harwick mayor Ana Pérez is acquitted of taking 3 bribes", "Jury acquits mayor"],
                false,
            ),
            (["Harwick mayor Ana Pérez is charged with taking 40 bribes", "Now 40 bribes"], false),
            (["Harwick mayor Ana Pérez won’t resign", "The mayor will not resign"], false),
            (["Police search the home and office of Ana Pérez", "Harwick mayor"], false),
            (["It is over", "It is over"], false),
        ] {
            assert_eq!(
                extract_terms(&texts).is_rewording_of(&earlier.all),
                is_rewording,
                "{texts:?}"
            );
        }
    }
}
