//! Reference events for each day, each with a keyword rule that matches its descriptions.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use jiff::civil::Date;
use serde::Deserialize;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// The reference events of each day, sorted by `authors` in descending order.
pub type ReferenceEventsByDate = BTreeMap<Date, Vec<ReferenceEvent>>;

/// A reference event, parsed from one line of a reference list.
#[derive(Debug, Deserialize)]
pub struct ReferenceEvent {
    /// The date of the event.
    pub date: Date,
    /// The id that `related` refers to. Empty if the line has none.
    #[serde(default)]
    pub id: String,
    /// A short description of the event.
    pub title: String,
    /// The keyword rule that a description of the event must match.
    pub rule: KeywordRule,
    /// The number of authors who tweeted about the event.
    #[serde(default)]
    pub authors: u32,
    /// The ids of events that a single description may mention together with this event.
    #[serde(default)]
    pub related: Vec<String>,
}

/// Reads the JSON Lines reference list at `path`. Fails if it contains no events.
pub fn read_references(path: &Path) -> anyhow::Result<ReferenceEventsByDate> {
    let mut events_by_date = ReferenceEventsByDate::new();
    for reference in super::read_records::<ReferenceEvent>(path)? {
        events_by_date.entry(reference.date).or_default().push(reference);
    }
    anyhow::ensure!(!events_by_date.is_empty(), "{} lists no events", path.display());
    events_by_date
        .values_mut()
        .for_each(|events| events.sort_by_key(|reference| Reverse(reference.authors)));
    Ok(events_by_date)
}

/// Returns the dates that have events in any of the reference lists in `paths`.
pub fn read_reference_dates(paths: &[PathBuf]) -> anyhow::Result<BTreeSet<Date>> {
    let mut dates = BTreeSet::new();
    for path in paths {
        dates.extend(read_references(path)?.into_keys());
    }
    Ok(dates)
}

/// A keyword rule. `a|b c & d*` requires "a" or "b c", and a word with the prefix "d".
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct KeywordRule(Vec<Vec<PhrasePattern>>);

/// Consecutive words, each with a flag that is `true` if it matches as a prefix.
type PhrasePattern = Vec<(String, bool)>;

impl TryFrom<String> for KeywordRule {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let parse_phrase = |phrase: &str| -> PhrasePattern {
            let mut pattern = PhrasePattern::new();
            for term in phrase.split_whitespace() {
                pattern.extend(tokenize_for_matching(term).into_iter().map(|word| (word, false)));
                if let Some((_, is_prefix)) = pattern.last_mut() {
                    *is_prefix |= term.ends_with('*');
                }
            }
            pattern
        };
        let parse_alternatives = |group: &str| {
            Vec::from_iter(group.split('|').map(parse_phrase).filter(|pattern| !pattern.is_empty()))
        };
        let groups = Vec::from_iter(source.split('&').map(parse_alternatives));
        if groups.iter().any(Vec::is_empty) {
            return Err(format!("keyword rule {source:?} has a group with no words"));
        }
        Ok(Self(groups))
    }
}

impl KeywordRule {
    /// Returns `true` if `words` contains a phrase from every `&`-separated group of the rule.
    pub fn matches_words(&self, words: &[String]) -> bool {
        let matches_word = |((stem, is_prefix), word): (&(String, bool), &String)| {
            word == stem || *is_prefix && word.starts_with(stem)
        };
        let contains_phrase = |phrase: &PhrasePattern| {
            words.windows(phrase.len()).any(|window| phrase.iter().zip(window).all(matches_word))
        };
        self.0.iter().all(|alternatives| alternatives.iter().any(contains_phrase))
    }
}

/// Splits `text` into lowercase words, removing links, accents and possessives. A camel-case
/// hashtag or handle is followed by its component words.
pub fn tokenize_for_matching(text: &str) -> Vec<String> {
    let unaccented: String =
        htmlize::unescape(text).nfkd().filter(|&c| !is_combining_mark(c)).collect();
    let mut spaced = String::new();
    for chunk in unaccented.replace('’', "'").split_whitespace() {
        let link_offset = chunk.find("http://").or(chunk.find("https://"));
        let chunk = strip_possessives(&chunk[..link_offset.unwrap_or(chunk.len())]);
        let mut fragments = chunk.split(['#', '@']);
        spaced.extend(fragments.next());
        for fragment in fragments {
            let end =
                fragment.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(fragment.len());
            let (tag, rest) = fragment.split_at(end);
            let parts = split_camel_case(tag);
            spaced.extend([" ", tag, " ", if parts == tag { "" } else { &parts }, " ", rest]);
        }
        spaced.push(' ');
    }
    let lowercase = spaced.to_lowercase().replace('\'', "");
    let words =
        lowercase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

fn strip_possessives(text: &str) -> String {
    let mut fragments = text.split("'s");
    let first = fragments.next().unwrap_or_default();
    let rest = fragments.flat_map(|fragment| {
        [if fragment.starts_with(char::is_alphanumeric) { "s" } else { "" }, fragment]
    });
    std::iter::once(first).chain(rest).collect()
}

fn split_camel_case(tag: &str) -> String {
    let mut parts = String::new();
    let mut previous = ' ';
    for (offset, letter) in tag.char_indices() {
        let starts_word =
            tag[offset + letter.len_utf8()..].starts_with(|c: char| c.is_ascii_lowercase());
        if previous.is_ascii_lowercase() && (letter.is_ascii_uppercase() || letter.is_ascii_digit())
            || previous.is_ascii_uppercase() && letter.is_ascii_uppercase() && starts_word
        {
            parts.push(' ');
        }
        parts.push(letter);
        previous = letter;
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokenizer_strips_links_accents_and_possessives() {
        let text = "Café’s #NASALaunch2 isn't off &amp; on: https://a.example/x @ferry";
        assert_eq!(
            tokenize_for_matching(text).join(" "),
            "cafe nasalaunch2 nasa launch 2 isnt off on ferry"
        );
    }

    #[test]
    fn rule_requires_phrase_from_every_group() {
        let rule = KeywordRule::try_from("ferry|harbour boat & cancel*".to_owned()).unwrap();
        assert!(rule.matches_words(&tokenize_for_matching("Harbour boat trips cancelled")));
        assert!(!rule.matches_words(&tokenize_for_matching("Boat harbour trips cancelled")));
        assert!(!rule.matches_words(&tokenize_for_matching("Ferrymen cancel")));
        assert!(KeywordRule::try_from("ferry & ".to_owned()).is_err());
    }
}
