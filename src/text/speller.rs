//! Maps spelling variants to their standard forms.

use std::borrow::Cow;
use std::collections::HashMap;

use super::fold::{fold_text, truncate_letter_runs};
use super::lexicon::WordLexicon;

pub(super) static SPELLINGS: &str = include_str!("../../models/spellings.tsv");

/// Minimum frequency, per billion words, of a standard form that a suffix rule may produce.
const MIN_STANDARD_FORM_FREQUENCY: f32 = 1000.0;

/// Maps folded spelling variants to their standard forms.
pub(crate) struct SpellingDictionary(HashMap<Box<str>, Box<str>, foldhash::fast::RandomState>);

impl SpellingDictionary {
    /// Parses `variant<TAB>standard form` lines. The error is the 1-based number of a malformed
    /// line.
    pub fn parse_tsv(text: &str) -> Result<Self, usize> {
        let fold_field = |raw_field: &str| {
            let mut word = String::new();
            fold_text(raw_field.trim(), &mut word);
            word.into_boxed_str()
        };
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let entries = lines.map(|(line_number, line)| {
            let mut fields = line.split('\t').map(fold_field).filter(|field| !field.is_empty());
            fields.next().zip(fields.next()).ok_or(line_number)
        });
        entries.collect::<Result<_, _>>().map(Self)
    }

    /// Returns the standard form of the folded `word`, if it is listed.
    #[inline]
    pub fn get(&self, word: &str) -> Option<&str> {
        self.0.get(word).map(AsRef::as_ref)
    }
}

/// Normalizes spelling with a dictionary, plus rules for variants that are too numerous to list:
/// elongated words and nonstandard suffixes.
pub(crate) struct Speller {
    /// The listed variants.
    pub dictionary: SpellingDictionary,
    /// Word frequencies and capitalization statistics for the rules.
    pub lexicon: WordLexicon,
}

impl Speller {
    /// Creates a speller with the embedded dictionary.
    pub fn new(lexicon: WordLexicon) -> Self {
        Self {
            dictionary: SpellingDictionary::parse_tsv(SPELLINGS)
                .expect("the embedded dictionary is well formed"),
            lexicon,
        }
    }

    /// Returns the standard form of the folded `word`, if it is a variant. If `may_be_name` is set,
    /// only elongated words are normalized.
    #[inline]
    pub fn find_standard_form(&self, word: &str, may_be_name: bool) -> Option<Cow<'_, str>> {
        if !may_be_name && let Some(standard) = self.respell_word(word) {
            return Some(standard);
        }
        let is_elongated =
            word.as_bytes().windows(3).any(|run| run[0] == run[1] && run[1] == run[2]);
        let shortened = is_elongated.then(|| self.remove_elongation(word))??;
        Some(self.respell_word(&shortened).unwrap_or(shortened.into()))
    }

    #[inline]
    fn respell_word(&self, word: &str) -> Option<Cow<'_, str>> {
        let standard =
            self.dictionary.get(word).map(Cow::from).or_else(|| self.normalize_suffix(word))?;
        // A word that is nearly always capitalized is a name, even if a user dictionary lists it.
        let is_name = |word| {
            self.lexicon
                .get(word)
                .is_some_and(|info| info.capitalized_ratio - info.upper_case_ratio > 0.9)
        };
        (!is_name(word) || is_name(&standard)).then(|| standard.clone())
    }

    /// Returns the standard form of a `word` with a nonstandard suffix: "goin", "realz", "okayy".
    #[inline]
    fn normalize_suffix(&self, word: &str) -> Option<Cow<'_, str>> {
        let (candidate, min_frequency_ratio) = match word.as_bytes() {
            [_, _, _, .., b'i', b'n'] => (format!("{word}g"), 3.0),
            [_, _, _, .., b'z'] => (format!("{}s", &word[..word.len() - 1]), 100.0),
            [_, _, .., second_last, last @ b'a'..=b'z']
                if second_last == last && self.lexicon.get(word).is_none() =>
            {
                (word[..word.len() - 1].to_owned(), 0.0)
            }
            _ => return None,
        };
        let candidate =
            self.dictionary.get(&candidate).map_or_else(|| candidate.clone().into(), Cow::from);
        (self.get_frequency(&candidate)
            > MIN_STANDARD_FORM_FREQUENCY.max(min_frequency_ratio * self.get_frequency(word)))
        .then_some(candidate)
    }

    /// Returns the standard form of an elongated `word` such as "sooo".
    fn remove_elongation(&self, word: &str) -> Option<String> {
        let [double, single] = [2, 1].map(|max_run_length| {
            let mut shortened = String::new();
            truncate_letter_runs(word.chars(), max_run_length, &mut shortened);
            shortened
        });
        // This candidate retains double letters and collapses triples, as "reallyyy" requires.
        let mut mixed = word.to_owned();
        for letter in 'a'..='z' {
            if word.contains(letter) {
                mixed = mixed.replace(&letter.to_string().repeat(3), &letter.to_string());
            }
        }
        let get_form_frequency =
            |form: &str| self.get_frequency(self.dictionary.get(form).unwrap_or(form));
        // The double-letter form is closer to the input, so "good" outranks "god" unless far rarer.
        let candidates = [
            (30.0 * get_form_frequency(&double), double),
            (5.0 * get_form_frequency(&mixed), mixed),
            (get_form_frequency(&single), single),
        ];
        let (_, best) = candidates.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        (best.len() > 1 && get_form_frequency(&best) > 10.0 * self.get_frequency(word))
            .then_some(best)
    }

    fn get_frequency(&self, word: &str) -> f32 {
        self.lexicon.get(word).map_or(0.0, |info| info.frequency)
    }
}
