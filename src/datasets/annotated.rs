//! Reads event-annotated datasets into a common representation with ACE subtypes and our slots.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::Path,
};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{read_records, read_text};
use crate::news::extract::ace::{RoleSlot, Subtype};

/// A text with its annotated events. All ranges are byte offsets into `text`.
pub struct AnnotatedDocument {
    /// The dataset's sentence id. Empty if it has none.
    pub id: String,
    /// The detokenized text.
    pub text: String,
    /// The annotated event mentions.
    pub events: Vec<AnnotatedEvent>,
    /// The subtypes that the source dataset annotates. Other subtypes may occur unlabelled.
    pub labelled_subtypes: BTreeSet<Subtype>,
    /// Whether every mention of a subtype in `labelled_subtypes` is labelled.
    pub is_complete: bool,
}

/// An annotated event mention.
pub struct AnnotatedEvent {
    /// `None` if the dataset's type has no ACE equivalent or the mapping is ambiguous.
    pub subtype: Option<Subtype>,
    /// The byte range of the trigger.
    pub trigger: Range<usize>,
    /// The slot and byte range of each argument.
    pub arguments: Vec<(RoleSlot, Range<usize>)>,
}

/// Maps each dataset's event types to ACE subtypes, keyed by dataset name.
pub struct EventTypeMap(HashMap<String, HashMap<String, Subtype>>);

impl EventTypeMap {
    /// Reads tab-separated rows of dataset name, event type and optional ACE subtype.
    pub fn from_file(path: &Path) -> Result<Self> {
        let mut datasets = HashMap::<_, HashMap<_, _>>::new();
        for line in read_text(path)?.lines() {
            if let [dataset, event_type, subtype, ..] = line.split('\t').collect::<Vec<_>>()[..] {
                let mapping =
                    Subtype::from_name(subtype).map(|subtype| (event_type.to_owned(), subtype));
                datasets.entry(dataset.to_owned()).or_default().extend(mapping);
            }
        }
        Ok(Self(datasets))
    }
}

/// A record of WikiEvents, GENEVA or M2E2.
#[derive(Deserialize)]
struct AnnotationRecord {
    #[serde(default)]
    sentence_id: String,
    #[serde(alias = "words")]
    tokens: Vec<String>,
    #[serde(default)]
    entity_mentions: Vec<SpanRecord>,
    #[serde(alias = "events")]
    event_mentions: Vec<EventMentionRecord>,
}

#[derive(Deserialize)]
struct EventMentionRecord {
    event_type: String,
    trigger: SpanRecord,
    arguments: Vec<SpanRecord>,
}

/// A trigger, entity or argument. An argument has offsets, an entity id or only its text.
#[derive(Deserialize)]
struct SpanRecord {
    #[serde(default, alias = "entity_id")]
    id: String,
    #[serde(alias = "start_idx")]
    start: Option<usize>,
    #[serde(alias = "end_idx")]
    end: Option<usize>,
    text: String,
    #[serde(default)]
    role: String,
}

/// Reads the file at `path`, using the rows of `type_map` for the dataset named `dataset`.
pub fn read_annotated_documents(
    path: &Path,
    dataset: &str,
    type_map: &EventTypeMap,
) -> Result<Vec<AnnotatedDocument>> {
    let subtypes = type_map
        .0
        .get(dataset)
        .with_context(|| format!("the type map has no rows for {dataset}"))?;
    let to_document = |record: AnnotationRecord| {
        let (text, spans) = detokenize_words(record.tokens.iter().map(String::as_str));
        let events = record.event_mentions.iter().filter_map(|event| {
            let trigger = record.locate_span(&event.trigger, event.trigger.start?)?;
            let subtype = subtypes.get(&event.event_type).copied();
            let to_byte_range =
                |tokens: Range<usize>| spans[tokens.start].start..spans[tokens.end - 1].end;
            let arguments = event.arguments.iter().filter_map(|argument| {
                let entity = record.entity_mentions.iter().find(|entity| entity.id == argument.id);
                let expected_start = entity.unwrap_or(argument).start.unwrap_or(trigger.start);
                Some((
                    map_role_to_slot(&argument.role, subtype?)?,
                    to_byte_range(record.locate_span(argument, expected_start)?),
                ))
            });
            Some(AnnotatedEvent {
                subtype,
                arguments: arguments.collect(),
                trigger: to_byte_range(trigger),
            })
        });
        let events = events.collect();
        AnnotatedDocument {
            id: record.sentence_id,
            text,
            events,
            labelled_subtypes: subtypes.values().copied().collect(),
            is_complete: false,
        }
    };
    Ok(read_records(path)?.into_iter().map(to_document).collect())
}

impl AnnotationRecord {
    /// Returns the token range that matches `span.text` and starts nearest to `expected_start`,
    /// because some published offsets are wrong. Falls back to the published offsets.
    fn locate_span(&self, span: &SpanRecord, expected_start: usize) -> Option<Range<usize>> {
        const SEARCH_RADIUS_TOKENS: usize = 60;
        let expected_text = span.text.replace(' ', "");
        let match_from = |start: usize| {
            let mut rest = expected_text.as_str();
            for (index, token) in self.tokens.iter().enumerate().skip(start) {
                rest = rest.strip_prefix(token.as_str())?;
                if rest.is_empty() {
                    return Some(start..index + 1);
                }
            }
            None
        };
        let starts = expected_start.saturating_sub(SEARCH_RADIUS_TOKENS)
            ..self.tokens.len().min(expected_start + SEARCH_RADIUS_TOKENS);
        let published_range = span
            .start
            .zip(span.end)
            .filter(|&(start, end)| start < end && end <= self.tokens.len());
        let nearest =
            starts.filter_map(match_from).min_by_key(|range| range.start.abs_diff(expected_start));
        nearest.or(published_range.map(|(start, end)| start..end))
    }
}

#[rustfmt::skip]
fn map_role_to_slot(role: &str, subtype: Subtype) -> Option<RoleSlot> {
    use RoleSlot::*;
    let slots: &[RoleSlot] = match role {
        "Agent" | "Arguer" | "Assailant" | "Attacker" | "Authorities" | "Demonstrator" | "Entity"
        | "Individuals" | "Injurer" | "Jailer" | "Killer" | "Participant" | "PlaceOfEmployment"
        | "Prosecutor" | "Selector" | "Side_1" | "Sides" | "Transporter" => &[Actor],
        "AcquiredEntity" | "Artifact" | "Deceased" | "Defendant" | "Detainee" | "Employee" | "Goods"
        | "New_leader" | "PassengerArtifact" | "Person" | "Side_2" | "Suspect" | "Target" | "Theme"
        | "Traveler" | "Traveller" | "Victim" => &[Undergoer],
        "Area" | "Place" => &[Place],
        "ExplosiveDevice" | "Instrument" | "Vehicle" | "Weapon" => &[Means],
        "Buyer" if subtype.name().ends_with("Money") => &[Origin],
        "Seller" if subtype.name().ends_with("Money") => &[Goal],
        "Giver" | "Origin" | "Seller" | "Source" => &[Origin],
        "Buyer" | "Destination" | "Goal" | "Recipient" => &[Goal],
        "JudgeCourt" => &[Judge, Actor],
        "Charges" | "Offense" | "Role" => &[Topic],
        "ArtifactMoney" | "Money" | "PaymentBarter" => &[Sum],
        _ => &[],
    };
    slots.iter().copied().find(|&slot| subtype.get_role_name(slot).is_some())
}

/// Parses sentences in the inline annotation format documented in `models/news-sentences.txt`.
pub fn parse_annotated_sentences(contents: &str) -> Result<Vec<AnnotatedDocument>> {
    let lines = contents.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|line| {
            parse_annotated_line(line)
                .with_context(|| format!("invalid annotation in line: {line}"))
        })
        .collect()
}

/// The annotation letter of each slot, in the order of [`Slot::ALL`].
const SLOT_LETTERS: &str = "aupmogjts";

fn parse_annotated_line(line: &str) -> Option<AnnotatedDocument> {
    let (mut text, mut events, mut arguments) = (String::new(), vec![], vec![]);
    for token in line.split(' ') {
        let (word, rest) = token.split_once('/').unwrap_or((token, ""));
        let annotation = rest.trim_end_matches(|character: char| character.is_ascii_punctuation());
        let span = text.len()..text.len() + word.len();
        text.extend([word, &rest[annotation.len()..], " "]);
        if annotation.starts_with(char::is_uppercase) {
            events.push(AnnotatedEvent {
                subtype: Some(Subtype::from_name(annotation)?),
                trigger: span,
                arguments: vec![],
            });
            continue;
        }
        for (offset, letter) in annotation.match_indices(char::is_alphabetic) {
            let event_number = annotation[offset + 1..]
                .chars()
                .next()
                .and_then(|digit| digit.to_digit(10))
                .unwrap_or(1);
            arguments.push((
                event_number as usize,
                RoleSlot::ALL[SLOT_LETTERS.find(letter)?],
                span.clone(),
            ));
        }
    }
    for (event_number, slot, span) in arguments {
        let event = events.get_mut(event_number.checked_sub(1)?)?;
        event.subtype?.get_role_name(slot)?;
        event.arguments.push((slot, span));
    }
    Some(AnnotatedDocument {
        id: String::new(),
        text,
        events,
        labelled_subtypes: Subtype::iter_all().collect(),
        is_complete: true,
    })
}

/// Joins a dataset's `tokens` into plain text for our tokenizer. Also returns the byte range of
/// each token.
pub fn detokenize_words<'a>(tokens: impl Iterator<Item = &'a str>) -> (String, Vec<Range<usize>>) {
    let (mut text, mut spans) = (String::new(), vec![]);
    for token in tokens {
        let token = if matches!(token, "``" | "''" | "`") { "\"" } else { token };
        let is_clitic = token == "n't" || token.starts_with(['\'', '’']) && token.len() <= 5;
        let is_initial =
            token.len() == 1 && matches!(text.as_bytes(), [.., b' ' | b'.', b'A'..=b'Z', b'.']);
        let attaches_to_previous = text.ends_with(['-', '(', '$'])
            || text.ends_with(['\'', '’']) && matches!(token, "s" | "t" | "re" | "ve" | "ll");
        if !(text.is_empty()
            || is_clitic
            || is_initial
            || attaches_to_previous
            || matches!(token, "." | "," | ":" | ";" | "?" | "!" | ")" | "-"))
        {
            text.push(' ');
        }
        spans.push(text.len()..text.len() + token.len());
        text.push_str(token);
    }
    (text, spans)
}

/// Returns `true` if the ranges `a` and `b` intersect.
pub fn has_overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn annotations_assign_arguments_to_each_event() {
        let document = parse_annotated_line("Blast/Attack kills/Die two/u2 in Lyon/p1p2.").unwrap();
        assert_eq!(document.text, "Blast kills two in Lyon. ");
        assert_eq!(document.events[0].arguments, [(RoleSlot::Place, 19..23)]);
        assert_eq!(
            document.events[1].arguments,
            [(RoleSlot::Undergoer, 12..15), (RoleSlot::Place, 19..23)]
        );
        assert!(parse_annotated_line("Two/s die/Die").is_none(), "subtype Die has no Sum slot");
    }

    #[test]
    fn bundled_sentences_cover_every_subtype() {
        let documents =
            parse_annotated_sentences(include_str!("../../models/news-sentences.txt")).unwrap();
        let events = documents.iter().flat_map(|document| &document.events);
        assert_eq!(events.filter_map(|event| event.subtype).collect::<BTreeSet<_>>().len(), 33);
    }

    #[test]
    fn detokenization_restores_plain_text() {
        let (text, spans) = detokenize_words("The U . S . ’ s rush - hour ban , again".split(' '));
        assert_eq!(text, "The U.S.’s rush-hour ban, again");
        assert_eq!(&text[spans[9].clone()], "hour");
    }
}
