//! The words that can trigger each subtype, and the classes of common nouns.
//! The header of `models/news-lexicon.txt` documents the file format.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::ace::Subtype;
use crate::text::{Tag, hash_table::hash_key};

/// The contents of the embedded lexicon file.
pub static LEXICON_FILE: &str = include_str!("../../../models/news-lexicon.txt");
/// The embedded lexicon, parsed on first use.
pub static LEXICON: LazyLock<TriggerLexicon> =
    LazyLock::new(|| TriggerLexicon::from_text(LEXICON_FILE));

/// One meaning of a trigger word.
#[derive(Clone, Debug)]
pub struct Sense {
    /// The subtype that the word triggers in this sense.
    pub subtype: Subtype,
    /// The hash of the word's base form.
    pub lemma: u64,
    /// Frequency of this sense in news, from 1 (sometimes) to 3 (nearly always).
    pub strength: u8,
    /// The lexicon's letter code for the part of speech and, for a verb, the role of its subject.
    pub usage: u8,
    /// The hash of the word that must follow, such as "down" in "step down".
    pub particle: Option<u64>,
    /// Hashes of cue words. If there are any, one must occur near the trigger.
    pub cues: Vec<u64>,
}

impl Sense {
    /// Returns `true` if the word nearly always has this sense (`strength` is 3).
    pub fn is_dominant(&self) -> bool {
        self.strength == 3
    }

    /// Returns `true` if `tag` matches the part of speech that this sense requires.
    pub fn matches_tag(&self, tag: Tag) -> bool {
        self.usage == b'a' || (tag == Tag::Verb) != (self.usage == b'n')
    }
}

/// Trigger senses, noun classes and non-ACE event types, keyed by the hash of an inflected word.
#[derive(Default)]
pub struct TriggerLexicon {
    senses: HashMap<u64, Vec<Sense>>,
    classes: HashMap<u64, u64>,
    other_types: HashMap<u64, &'static str>,
}

impl TriggerLexicon {
    /// Returns the senses of `form`: those that require a particle or cue first, then by descending
    /// strength.
    pub fn get_senses(&self, form: u64) -> &[Sense] {
        self.senses.get(&form).map_or(&[], Vec::as_slice)
    }

    /// Returns the hashed class of the noun `form`, such as "person".
    pub fn get_noun_class(&self, form: u64) -> Option<u64> {
        self.classes.get(&form).copied()
    }

    /// Returns the non-ACE event type of `form`, such as `Other.Statement`.
    pub fn get_non_ace_type(&self, form: u64) -> Option<&'static str> {
        self.other_types.get(&form).copied()
    }

    fn from_text(text: &'static str) -> Self {
        let mut lexicon = Self::default();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (heading, entries) =
                line.split_once(": ").expect("lexicon line must start with a heading and \": \"");
            for entry in entries.split(' ') {
                match heading.split(' ').collect::<Vec<_>>()[..] {
                    ["class", class] => lexicon
                        .classes
                        .extend(hash_inflections(entry, b'n').map(|form| (form, hash_key(class)))),
                    [name] => lexicon
                        .other_types
                        .extend(hash_inflections(entry, b'v').map(|form| (form, name))),
                    [subtype, code] => lexicon.add_sense(subtype, code.as_bytes(), entry),
                    _ => unreachable!("lexicon heading must have one or two words"),
                }
            }
        }
        for senses in lexicon.senses.values_mut() {
            senses.sort_by_key(|sense| {
                (sense.particle.is_none() && sense.cues.is_empty(), u8::MAX - sense.strength)
            });
        }
        lexicon
    }

    fn add_sense(&mut self, subtype: &str, code: &[u8], entry: &str) {
        let (entry, cues) = entry.split_once('/').unwrap_or((entry, ""));
        let (word, particle) = entry
            .split_once('+')
            .map_or((entry, None), |(word, next)| (word, Some(hash_key(next))));
        let sense = Sense {
            subtype: Subtype::from_name(subtype).expect("lexicon heading must name an ACE subtype"),
            lemma: hash_key(entry),
            strength: code[1] - b'0',
            usage: code[0],
            particle,
            cues: cues.split_terminator('|').flat_map(|cue| hash_inflections(cue, b'v')).collect(),
        };
        for form in hash_inflections(word, sense.usage) {
            self.senses.entry(form).or_default().push(sense.clone());
        }
    }
}

/// Yields the hashes of the regular inflections of `entry` and of its listed irregular forms. Some
/// generated forms are not English words, which is harmless.
fn hash_inflections(entry: &str, usage: u8) -> impl Iterator<Item = u64> {
    let mut forms: Vec<String> = entry.split(',').map(str::to_owned).collect();
    let base = forms[0].clone();
    let (stem, last_letter) = base.split_at(base.len() - 1);
    let ends_in_ies = last_letter == "y" && !stem.ends_with(['a', 'e', 'o', 'u']);
    if usage != b'a' {
        let needs_es_suffix =
            ["s", "sh", "ch", "x", "o"].iter().any(|ending| base.ends_with(ending));
        forms.push(if ends_in_ies {
            format!("{stem}ies")
        } else {
            format!("{base}{}s", if needs_es_suffix { "e" } else { "" })
        });
    }
    if !matches!(usage, b'a' | b'n') {
        match last_letter {
            "e" if !stem.ends_with('e') => forms.extend([format!("{base}d"), format!("{stem}ing")]),
            "e" => forms.extend([format!("{base}d"), format!("{base}ing")]),
            _ if ends_in_ies => forms.extend([format!("{stem}ied"), format!("{base}ing")]),
            _ => forms.extend(["ed", "ing"].iter().flat_map(|suffix| {
                [format!("{base}{suffix}"), format!("{base}{last_letter}{suffix}")]
            })),
        }
    }
    forms.into_iter().map(|form| hash_key(&form))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_subtype_has_trigger_without_cue() {
        for subtype in Subtype::iter_all() {
            let mut senses = LEXICON.senses.values().flatten();
            assert!(
                senses.any(|sense| sense.subtype == subtype && sense.cues.is_empty()),
                "{}",
                subtype.name()
            );
        }
    }

    #[test]
    fn lookup_finds_inflected_forms() {
        for (word, subtype) in [
            ("marries", "Marry"),
            ("stabbed", "Attack"),
            ("suing", "Sue"),
            ("fled", "Transport"),
            ("clashes", "Attack"),
        ] {
            assert_eq!(
                Some(LEXICON.get_senses(hash_key(word))[0].subtype),
                Subtype::from_name(subtype)
            );
        }
    }
}
