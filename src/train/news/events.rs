//! Trains the joint extractor: a structured perceptron with a margin and max-violation updates, at
//! the step where the beam's best prefix most exceeds the gold prefix (Huang, Fayong and Guo 2012).

use super::learner::AdaGradLearner;
use crate::{
    datasets::annotated::{AnnotatedDocument, AnnotatedEvent, has_overlap},
    news::extract::{lexicon::Sense, search::SCORE_COLUMN_COUNT, sentence::SentenceCandidates},
    text::{
        Analysis, Analyzer, ChunkLabel, Models,
        extract::{entities, weights::Scorer, words::ExtractorInput},
    },
};

const WEIGHT_ROW_COUNT: usize = 1 << 16;
const EPOCH_COUNT: usize = 6;
const LEARNING_RATE: f32 = 0.15;
/// Oversampling of the model-labelled sentences: the only source that covers every subtype is
/// small.
const OVERSAMPLING_FACTOR: usize = 8;
/// Required margins of the gold choice over (a false negative, any other incorrect choice).
const TRIGGER_MARGINS: (f32, f32) = (3.0, 1.0);
const ARGUMENT_MARGINS: (f32, f32) = (2.0, 0.5);
/// Gradient weight for a predicted argument without a label; the public data sets omit many.
const UNLABELLED_ARGUMENT_WEIGHT: f32 = 0.25;

struct SentenceExample<'a> {
    sentence: SentenceCandidates<'a>,
    /// The gold choice at each search step.
    gold: Vec<u8>,
    is_complete: bool,
}

/// Trains on `public_documents` and `model_labelled` sentences. Returns the serialized weights.
pub fn train_event_extractor(
    public_documents: &[AnnotatedDocument],
    model_labelled: &[AnnotatedDocument],
) -> Vec<u8> {
    let models = Models::embedded();
    let mut analyzer = Analyzer::new(models.clone());
    let repeated = std::iter::repeat_n(model_labelled, OVERSAMPLING_FACTOR).flatten();
    let documents: Vec<&AnnotatedDocument> = public_documents.iter().chain(repeated).collect();
    let analyses: Vec<Analysis> = (documents.iter())
        .map(|document| {
            let mut analysis = Analysis::default();
            analyzer.analyze_text(&document.text, &mut analysis);
            analysis
        })
        .collect();
    let texts: Vec<_> = (documents.iter().zip(&analyses))
        .map(|(document, analysis)| {
            let words = ExtractorInput::from_analysis(&models, &document.text, analysis);
            (entities::find_entities(&words), words)
        })
        .collect();
    let mut examples = vec![];
    for (document, (entities, words)) in documents.iter().zip(&texts) {
        examples.extend(
            SentenceCandidates::iter_sentences(words, entities)
                .map(|sentence| build_example(sentence, document)),
        );
    }
    let mut learner = AdaGradLearner::new(WEIGHT_ROW_COUNT, LEARNING_RATE);
    learner.run_epochs(&examples, EPOCH_COUNT, |learner, example, _| {
        train_on_example(learner, example)
    });
    learner.to_bytes()
}

/// Removes the trigger candidates that the labels of `document` do not cover, and computes the gold
/// choices for the remaining ones.
fn build_example<'a>(
    mut sentence: SentenceCandidates<'a>,
    document: &AnnotatedDocument,
) -> SentenceExample<'a> {
    let words = sentence.words;
    let find_event_at = |token_index: usize| {
        let events = document.events.iter().filter(|event| {
            has_overlap(&event.trigger, &words.get_byte_range(token_index..token_index + 1))
        });
        events.max_by_key(|event| event.subtype.is_some())
    };
    sentence.triggers.retain_mut(|trigger| {
        trigger.senses.retain(|sense| document.labelled_subtypes.contains(&sense.subtype));
        let event = find_event_at(trigger.token_index);
        // The data sets omit many mentions, so an unlabelled dominant sense is not a negative
        // example.
        let is_modifier = words
            .tokens
            .get(trigger.token_index + 1)
            .is_some_and(|next| next.chunk == ChunkLabel::Inside);
        let is_dominant = |sense: &&Sense| {
            sense.is_dominant()
                && sense.matches_tag(words.tokens[trigger.token_index].tag)
                && !is_modifier
        };
        let is_missing_label =
            event.is_none() && !document.is_complete && trigger.senses.iter().any(is_dominant);
        !is_missing_label
            && trigger
                .senses
                .iter()
                .any(|sense| event.is_none_or(|event| event.subtype == Some(sense.subtype)))
    });
    let mut gold = vec![];
    for trigger in &sentence.triggers {
        let event = find_event_at(trigger.token_index);
        let sense = event.and_then(|event| {
            trigger.senses.iter().position(|sense| Some(sense.subtype) == event.subtype)
        });
        gold.push(sense.map_or(0, |sense_index| sense_index as u8 + 1));
        gold.extend(assign_gold_slots(&sentence, trigger.token_index, event));
    }
    SentenceExample { sentence, gold, is_complete: document.is_complete }
}

/// Returns the gold slot of each mention, or 0. An argument span maps to the first head in it.
fn assign_gold_slots(
    sentence: &SentenceCandidates,
    trigger_index: usize,
    event: Option<&AnnotatedEvent>,
) -> Vec<u8> {
    let mut slots = vec![0; sentence.mentions.len()];
    for (slot, span) in event.into_iter().flat_map(|event| &event.arguments) {
        let overlapping = sentence.mentions.iter().enumerate().filter(|(_, mention)| {
            has_overlap(span, &sentence.words.get_byte_range(mention.tokens.clone()))
                && mention.can_fill_slot(*slot)
                && !mention.tokens.contains(&trigger_index)
        });
        if let Some((mention_index, _)) = overlapping
            .clone()
            .find(|(_, mention)| mention.is_head)
            .or(overlapping.clone().next_back())
        {
            slots[mention_index] = *slot as u8;
        }
    }
    slots
}

fn train_on_example(learner: &mut AdaGradLearner<SCORE_COLUMN_COUNT>, example: &SentenceExample) {
    let SentenceExample { sentence, gold, is_complete } = example;
    let cost = |step: usize, choice: u8| match (
        step.is_multiple_of(sentence.count_steps_per_trigger()),
        choice,
    ) {
        _ if choice == gold[step] => 0.0,
        (true, 0) => TRIGGER_MARGINS.0,
        (true, _) => TRIGGER_MARGINS.1,
        (false, 0) => ARGUMENT_MARGINS.0,
        (false, _) => ARGUMENT_MARGINS.1,
    };
    let mut gold_score = 0.0;
    let mut max_violation = (0.0, vec![]);
    for hypothesis in sentence.run_beam_search(learner, cost) {
        let expected = &gold[..hypothesis.choices.len()];
        gold_score += sentence
            .compute_choice_features(expected)
            .map_or(0.0, |(features, column)| learner.compute_scores(&features)[column]);
        if hypothesis.choices != expected && hypothesis.score - gold_score >= max_violation.0 {
            max_violation = (hypothesis.score - gold_score, hypothesis.choices);
        }
    }
    let predicted = max_violation.1;
    for end in 1..=predicted.len() {
        let [expected, actual] =
            [gold, &predicted].map(|choices| sentence.compute_choice_features(&choices[..end]));
        if expected != actual {
            let is_unlabelled = expected.is_none()
                && !is_complete
                && !(end - 1).is_multiple_of(sentence.count_steps_per_trigger());
            let penalty_weight = if is_unlabelled { UNLABELLED_ARGUMENT_WEIGHT } else { 1.0 };
            for (features, gradient) in [(expected, 1.0), (actual, -penalty_weight)] {
                if let Some((features, column)) = features {
                    learner.update_weights(&features, column, gradient);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        datasets::annotated::parse_annotated_sentences, news::extract,
        text::extract::weights::QuantizedWeights,
    };

    #[test]
    fn training_is_deterministic_and_fits_training_sentences() {
        let documents = parse_annotated_sentences(
            "Police/a arrest/Arrest-Jail a farmer/u\nDoctors treat a cardiac arrest",
        )
        .unwrap();
        let bytes = train_event_extractor(&[], &documents);
        assert!(bytes == train_event_extractor(&[], &documents));
        let argument_counts = documents.iter().map(|document| {
            let (models, mut analysis) = (Models::embedded(), Analysis::default());
            Analyzer::new(models.clone()).analyze_text(&document.text, &mut analysis);
            let words = ExtractorInput::from_analysis(&models, &document.text, &analysis);
            let events = extract::find_events(
                &QuantizedWeights(&bytes),
                &words,
                &entities::find_entities(&words),
            );
            events.iter().map(|event| event.fillers.len()).collect::<Vec<_>>()
        });
        assert_eq!(argument_counts.collect::<Vec<_>>(), [vec![2], vec![]]);
    }
}
