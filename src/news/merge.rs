//! Event coreference: merges the mentions of each event into one tuple.

use crate::model::{Argument, EventTuple, ItemSource};

/// The role of a tweet entity to which the model assigned no role.
pub const PARTICIPANT_ROLE: &str = "Participant";
/// The prefix of all non-ACE event types.
pub const OTHER_TYPE_PREFIX: &str = "Other";

/// The roles that distinguish two events of the same type. Other roles vary between reports of one
/// event: the attacker may be a person in one report and a country in another.
const DISTINGUISHING_ROLES: [&str; 6] =
    ["Victim", "Person", "Defendant", "Org", "Artifact", "Place"];

/// Merges each mention into the coreferent event that shares the most arguments with it (the first
/// on a tie), or appends it as a new event.
pub fn merge_mentions(mentions: impl IntoIterator<Item = EventTuple>) -> Vec<EventTuple> {
    let mut events: Vec<EventTuple> = vec![];
    for mention in mentions {
        let matching = events.iter_mut().filter(|event| are_coreferent(event, &mention));
        match matching
            .min_by_key(|event| std::cmp::Reverse(count_shared_arguments(event, &mention)))
        {
            Some(event) => event.merge_tuple(mention),
            None => events.push(mention),
        }
    }
    events
}

fn are_coreferent(left: &EventTuple, right: &EventTuple) -> bool {
    let has_non_ace_type =
        left.kind.starts_with(OTHER_TYPE_PREFIX) || right.kind.starts_with(OTHER_TYPE_PREFIX);
    let shares_phrase = left.phrases.iter().any(|phrase| {
        right.phrases.iter().any(|right_phrase| phrase.eq_ignore_ascii_case(right_phrase))
    });
    let is_same_kind = left.kind == right.kind && left.kind != OTHER_TYPE_PREFIX;
    (is_same_kind || has_non_ace_type && shares_phrase) && !have_conflict(left, right)
}

/// Returns `true` if `left` and `right` state dates more than one day apart, or different names in
/// one of the `DISTINGUISHING_ROLES`.
fn have_conflict(left: &EventTuple, right: &EventTuple) -> bool {
    let get_explicit_date = |event: &EventTuple| event.date.filter(|_| event.date_source.is_some());
    // Time zone differences can shift an event's date by one day.
    let days_differ = get_explicit_date(left)
        .zip(get_explicit_date(right))
        .is_some_and(|(left, right)| left.duration_since(right).abs().as_hours() > 24);
    let names_differ = |role: &str| {
        let (left_names, right_names) =
            (list_named_arguments(left, role), list_named_arguments(right, role));
        let has_argument = |name: &&Argument, event: &EventTuple| {
            event.arguments.iter().any(|argument| is_same_entity(name, argument))
        };
        let is_shared = left_names.iter().any(|name| has_argument(name, right))
            || right_names.iter().any(|name| has_argument(name, left));
        // A tweet and its article often name a location at different granularity: Belfast versus
        // Northern Ireland.
        let may_be_nested_location = role == "Place"
            && (left.source != right.source || count_shared_arguments(left, right) > 0);
        !(left_names.is_empty() || right_names.is_empty() || is_shared || may_be_nested_location)
    };
    days_differ || DISTINGUISHING_ROLES.into_iter().any(names_differ)
}

fn list_named_arguments<'a>(event: &'a EventTuple, role: &str) -> Vec<&'a Argument> {
    event.arguments.iter().filter(|argument| argument.named && argument.role == role).collect()
}

fn count_shared_arguments(left: &EventTuple, right: &EventTuple) -> usize {
    left.arguments
        .iter()
        .filter(|left_argument| {
            right
                .arguments
                .iter()
                .any(|right_argument| is_same_entity(left_argument, right_argument))
        })
        .count()
}

/// Returns `true` if `left` and `right` refer to the same entity, such as "Aaron Swartz" and either
/// "Swartz" or "@AaronSwartz".
fn is_same_entity(left: &Argument, right: &Argument) -> bool {
    let normalize_text = |text: &str| {
        text.chars()
            .filter(|character| character.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let has_word_suffix = |full_name: &str, suffix: &str| {
        full_name.split_once(' ').is_some()
            && full_name.to_lowercase().ends_with(&format!(" {}", suffix.to_lowercase()))
    };
    normalize_text(&left.text) == normalize_text(&right.text)
        || left.named
            && right.named
            && (has_word_suffix(&left.text, &right.text)
                || has_word_suffix(&right.text, &left.text))
}

impl EventTuple {
    pub(super) fn add_phrase(&mut self, phrase: String, source: ItemSource) {
        match self.phrases.iter().position(|existing| existing.eq_ignore_ascii_case(&phrase)) {
            Some(phrase_index) => {
                self.phrase_sources[phrase_index] =
                    self.phrase_sources[phrase_index].merge_with(source)
            }
            None => {
                self.phrases.push(phrase);
                self.phrase_sources.push(source);
            }
        }
    }

    /// Adds `argument`. For a duplicate, retains the name with more words and the specific role.
    pub(super) fn add_argument(&mut self, argument: Argument) {
        let Some(existing) =
            self.arguments.iter_mut().find(|existing| is_same_entity(existing, &argument))
        else {
            return self.arguments.push(argument);
        };
        existing.source = existing.source.merge_with(argument.source);
        if existing.role == PARTICIPANT_ROLE {
            existing.role = argument.role;
        }
        if argument.text.split(' ').count() > existing.text.split(' ').count() {
            existing.text = argument.text;
        }
    }

    fn merge_tuple(&mut self, other: Self) {
        if self.kind.starts_with(OTHER_TYPE_PREFIX) && !other.kind.starts_with(OTHER_TYPE_PREFIX) {
            self.kind = other.kind;
        }
        for (phrase, source) in other.phrases.into_iter().zip(other.phrase_sources) {
            self.add_phrase(phrase, source);
        }
        other.arguments.into_iter().for_each(|argument| self.add_argument(argument));
        match (self.date_source, other.date_source) {
            (Some(self_source), Some(other_source)) if self.date == other.date => {
                self.date_source = Some(self_source.merge_with(other_source))
            }
            (None, Some(_)) => (self.date, self.date_source) = (other.date, other.date_source),
            _ => self.date = self.date.or(other.date),
        }
        self.source = self.source.merge_with(other.source);
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use ItemSource::{Both, News, Tweet};

    fn build_mention(
        source: ItemSource,
        kind: &str,
        phrase: &str,
        arguments: &[(&str, &str)],
    ) -> EventTuple {
        let build_argument = |&(text, role): &(&str, &str)| Argument {
            text: text.into(),
            role: role.into(),
            named: text.starts_with(char::is_uppercase),
            source,
        };
        EventTuple {
            kind: kind.into(),
            phrases: vec![phrase.into()],
            phrase_sources: vec![source],
            arguments: arguments.iter().map(build_argument).collect(),
            date: (source == Tweet).then_some(date(2013, 1, 14)),
            date_source: None,
            source,
        }
    }

    #[test]
    fn mentions_from_paper_table_1_merge_into_one_tuple() {
        let kind = "Conflict.Demonstrate";
        let events = merge_mentions([
            build_mention(Tweet, kind, "rally", &[("Belfast", PARTICIPANT_ROLE)]),
            build_mention(Tweet, kind, "protest", &[]),
            build_mention(
                News,
                kind,
                "march",
                &[("protesters", "Entity"), ("Northern Ireland", "Place"), ("Belfast", "Place")],
            ),
        ]);
        let [event] = &events[..] else { panic!("{events:?}") };
        assert_eq!(event.phrases, ["rally", "protest", "march"]);
        assert_eq!(event.phrase_sources, [Tweet, Tweet, News]);
        let arguments: Vec<_> = event
            .arguments
            .iter()
            .map(|argument| (&*argument.text, &*argument.role, argument.source))
            .collect();
        assert_eq!(
            arguments,
            [
                ("Belfast", "Place", Both),
                ("protesters", "Entity", News),
                ("Northern Ireland", "Place", News)
            ]
        );
        assert_eq!((event.date, event.source), (Some(date(2013, 1, 14)), Both));
    }

    #[test]
    fn mentions_with_different_type_person_location_or_date_are_not_merged() {
        let build_death =
            |source, name, role| build_mention(source, "Life.Die", "dies", &[(name, role)]);
        let build_death_on_day = |day| EventTuple {
            date: Some(date(2013, 1, day)),
            date_source: Some(News),
            ..build_death(News, "man", "Victim")
        };
        for pair in [
            [
                build_death(Tweet, "Ada Obi", "Victim"),
                build_mention(News, "Life.Injure", "hurt", &[("Ada Obi", "Victim")]),
            ],
            [build_death(Tweet, "Ada Obi", "Victim"), build_death(News, "Lars Holm", "Victim")],
            [build_death(News, "Lagos", "Place"), build_death(News, "Oslo", "Place")],
            [build_death_on_day(3), build_death_on_day(9)],
        ] {
            assert_eq!(merge_mentions(pair.clone()), pair);
        }
    }

    #[test]
    fn untyped_phrase_inherits_article_type_full_name_and_date() {
        let mut news =
            build_mention(News, "Personnel.End-Position", "Quits", &[("Ada Obi", "Person")]);
        (news.date, news.date_source) = (Some(date(2013, 1, 11)), Some(News));
        let event = merge_mentions([
            build_mention(Tweet, OTHER_TYPE_PREFIX, "quits", &[("Obi", PARTICIPANT_ROLE)]),
            news.clone(),
        ])
        .remove(0);
        assert_eq!(
            (&event.kind, event.date, &event.phrase_sources[..]),
            (&news.kind, news.date, &[Both][..])
        );
        assert_eq!(event.arguments, [Argument { source: Both, ..news.arguments[0].clone() }]);
    }
}
