//! Evaluates the extraction of entities, dates and typed events.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use jiff::civil::Date;

use crate::{
    datasets::{
        self,
        annotated::{AnnotatedDocument, AnnotatedEvent, has_overlap},
        read_text,
    },
    eval::precision_recall::PrecisionRecall,
    news::extract::{self, EventMention, ace::Subtype},
    text::{
        Analysis, Analyzer, Models,
        extract::{entities, extract_dates, words::ExtractorInput},
    },
};

/// Scores exact entity spans, with and without their kinds. A name that is only part of a hashtag
/// has no span in token-level data and is not counted.
pub fn evaluate_entities(path: &Path) -> Result<Vec<String>> {
    let (models, mut analysis) = (Models::embedded(), Analysis::default());
    let mut analyzer = Analyzer::new(models.clone());
    let (mut span_counts, mut typed_counts) =
        (PrecisionRecall::default(), PrecisionRecall::default());
    for tweet in datasets::entities::read_entity_corpus(path)? {
        let text = analyzer.analyze_words(&tweet.words, &mut analysis);
        let predicted =
            entities::find_entities(&ExtractorInput::from_analysis(&models, &text, &analysis));
        let predicted = predicted
            .iter()
            .filter(|entity| entity.hashtag_word_range.is_none())
            .map(|entity| (entity.tokens.start, entity.tokens.end, entity.kind.to_label(true)));
        let expected = tweet.iter_entities();
        let strip_kind = |(start, end, _)| (start, end);
        span_counts.add_items(predicted.clone().map(strip_kind), expected.clone().map(strip_kind));
        typed_counts.add_items(predicted, expected);
    }
    Ok(vec![format!("spans            {span_counts}"), format!("spans and kinds  {typed_counts}")])
}

/// Scores date resolution on a TweeTIME-format file: tab-separated rows of tweet text, creation
/// date and comma-separated expected dates.
pub fn evaluate_dates(path: &Path) -> Result<Vec<String>> {
    let (mut analyzer, mut analysis) = (Analyzer::new(Models::embedded()), Analysis::default());
    let mut counts = PrecisionRecall::default();
    for (line_number, line) in (1..).zip(read_text(path)?.lines()) {
        let (text, posted_date, expected_dates) = parse_date_row(line).with_context(|| {
            format!(
                "line {line_number} of {}: expected tab-separated tweet text, date and referenced dates",
                path.display()
            )
        })?;
        analyzer.analyze_text(text, &mut analysis);
        let predicted =
            extract_dates(text, &analysis, posted_date).into_iter().map(|mention| mention.date);
        counts.add_items(
            predicted,
            expected_dates.split(',').filter_map(|date| date.trim().parse().ok()),
        );
    }
    Ok(vec![format!("dates  {counts}")])
}

fn parse_date_row(line: &str) -> Option<(&str, Date, &str)> {
    let mut fields = line.split('\t');
    Some((fields.next()?, fields.next()?.trim().parse().ok()?, fields.next()?))
}

/// Scores triggers by exact span and subtype, for the subtypes that `documents` label, and
/// arguments by subtype, role and span overlap.
pub fn evaluate_events(documents: &[AnnotatedDocument]) -> Vec<String> {
    let (models, mut analysis) = (Models::embedded(), Analysis::default());
    let mut analyzer = Analyzer::new(models.clone());
    let (mut trigger_counts, mut argument_counts) =
        (PrecisionRecall::default(), PrecisionRecall::default());
    let mut by_subtype = BTreeMap::<_, PrecisionRecall>::new();
    for document in documents {
        analyzer.analyze_text(&document.text, &mut analysis);
        let words = ExtractorInput::from_analysis(&models, &document.text, &analysis);
        let mut predicted =
            extract::find_events(&extract::EVENT_MODEL, &words, &entities::find_entities(&words));
        predicted.retain(|event| document.labelled_subtypes.contains(&event.subtype));
        let expected: Vec<_> =
            document.events.iter().filter_map(|event| Some((event.subtype?, event))).collect();

        let predicted_triggers = predicted
            .iter()
            .map(|event| (event.subtype, words.get_byte_range(event.trigger.clone())))
            .map(|(subtype, span)| (subtype, span.start, span.end));
        let expected_triggers = expected
            .iter()
            .map(|(subtype, event)| (*subtype, event.trigger.start, event.trigger.end));
        trigger_counts.add_items(predicted_triggers.clone(), expected_triggers.clone());
        for &subtype in &document.labelled_subtypes {
            let has_subtype = |trigger: &(_, _, _)| trigger.0 == subtype;
            by_subtype.entry(subtype).or_default().add_items(
                predicted_triggers.clone().filter(has_subtype),
                expected_triggers.clone().filter(has_subtype),
            );
        }

        count_argument_matches(&mut argument_counts, &words, &predicted, &expected);
    }
    let subtypes = by_subtype
        .into_iter()
        .filter(|(_, counts)| counts.expected_count > 0)
        .map(|(subtype, counts)| (subtype.name(), counts));
    let rows = [("typed triggers", trigger_counts), ("arguments with roles", argument_counts)]
        .into_iter()
        .chain(subtypes);
    rows.map(|(name, counts)| format!("{name:31} {counts}")).collect()
}

/// Adds argument matches to `counts`, keyed by subtype, role and start of the reference span.
fn count_argument_matches(
    counts: &mut PrecisionRecall,
    words: &ExtractorInput,
    predicted: &[EventMention],
    expected: &[(Subtype, &AnnotatedEvent)],
) {
    let mut expected_arguments = Vec::new();
    for &(subtype, event) in expected {
        let arguments = event.arguments.iter();
        expected_arguments
            .extend(arguments.map(|(slot, span)| ((subtype, subtype.get_role_name(*slot)), span)));
    }
    let mut predicted_arguments = Vec::new();
    for EventMention { subtype, fillers, .. } in predicted {
        for filler in fillers {
            let role = (*subtype, subtype.get_role_name(filler.slot));
            let span = words.get_byte_range(filler.tokens.clone());
            let matching = expected_arguments.iter().find(|(expected_role, expected_span)| {
                *expected_role == role && has_overlap(expected_span, &span)
            });
            predicted_arguments.push((
                role,
                matching.map_or(span.start, |(_, expected_span)| expected_span.start),
            ));
        }
    }
    counts.add_items(
        predicted_arguments,
        expected_arguments.iter().map(|&(role, span)| (role, span.start)),
    );
}
