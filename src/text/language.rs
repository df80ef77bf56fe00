//! Classifies a text as English or non-English, and identifies its language.
//!
//! Each word contributes a log likelihood ratio for English. This needs almost no model of other
//! languages, so it applies to all of them, and it reuses the tagger's word lookups. Character
//! n-grams are used only for borderline scores and to identify a non-English language.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use whichlang::Lang;

use super::speller::Speller;
use super::tagger::features::TokenCase;
use super::word_lookup::TokenLookups;
use super::{Token, TokenKind, fold_text};
use crate::model::LanguageLabel;

pub(super) static COMMON_WORDS: &str = include_str!("../../models/common-words.tsv");

/// Maps each frequent non-English word to the languages that list it.
static LANGUAGES_BY_WORD: LazyLock<HashMap<&str, Vec<&str>, RandomState>> = LazyLock::new(|| {
    let mut languages = HashMap::<_, Vec<_>, _>::default();
    for (language, words) in COMMON_WORDS.lines().filter_map(|line| line.split_once('\t')) {
        words.split(' ').for_each(|word| languages.entry(word).or_default().push(language));
    }
    languages
});

/// The code for an undetermined language. Language-neutral words are listed under it.
const UNDETERMINED: &str = "und";

/// Probability that a word of a non-English text equals a given listed common word of its language.
const FOREIGN_COMMON_WORD_PROBABILITY: f32 = 1.2e-3;
/// Probability that a non-English word equals a given unlisted string, by length from two bytes.
const FOREIGN_SPELLING_PROBABILITIES: [f32; 5] = [4e-5, 4e-6, 8e-7, 2e-7, 1e-7];
/// Fraction of the words in English tweets that are not in the lexicon.
const OUT_OF_LEXICON_RATE: f32 = 0.1;
/// Fraction of the words in non-English tweets that are English.
const LOANWORD_RATE: f32 = 0.1;
/// Weight of a name relative to other words. It is low because names occur in every language.
const NAME_WEIGHT: f32 = 0.3;

/// Minimum absolute score at which the n-gram classifier is skipped.
const MIN_CONCLUSIVE_SCORE: f32 = 5.0;
/// Score adjustment for the n-gram classifier's result and for the author's declared language.
const HINT_WEIGHT: f32 = 2.0;
/// Minimum total word length, in bytes, that the n-gram classifier needs.
const MIN_NGRAM_INPUT_BYTES: u32 = 8;
/// An absolute score below this value is inconclusive.
const MIN_SIGNIFICANT_SCORE: f32 = 1.0;

/// Returns the log likelihood ratio for English of one occurrence of the folded `word`.
pub(super) fn compute_word_english_score(word: &str, speller: &Speller) -> f32 {
    let word_info = speller.lexicon.get(word);
    let mut english_probability = word_info.map_or(0.0, |info| info.frequency / 1e9);
    match LANGUAGES_BY_WORD.get(word) {
        _ if word.len() < 2 => return 0.0,
        Some(languages) if languages.contains(&UNDETERMINED) => return 0.0,
        Some(_) => {
            return (english_probability / FOREIGN_COMMON_WORD_PROBABILITY
                + OUT_OF_LEXICON_RATE / 3.0)
                .min(1.0 / LOANWORD_RATE)
                .ln();
        }
        None => {}
    }
    // The lexicon's corpora have fewer misspellings than most tweets, so count the standard form
    // too.
    let standard = speller.find_standard_form(word, false);
    let standard = standard.and_then(|form| speller.lexicon.get(form.split(' ').next()?));
    english_probability += standard.map_or(0.0, |info| (info.frequency / 1e9 / 30.0).min(2e-5));
    let foreign_probability = FOREIGN_SPELLING_PROBABILITIES
        [word.len().min(FOREIGN_SPELLING_PROBABILITIES.len() + 1) - 2];
    let score = ((english_probability / foreign_probability + OUT_OF_LEXICON_RATE)
        / (1.0 + LOANWORD_RATE * english_probability / foreign_probability))
        .ln();
    let is_name = standard.or(word_info).is_some_and(|info| info.capitalized_ratio > 0.6)
        && !word.starts_with("i'");
    if is_name && score > 0.0 { score * NAME_WEIGHT } else { score }
}

/// Returns `true` if `text` is English or too short to classify. A detected `label` is trusted.
pub(super) fn is_english(
    text: &str,
    tokens: &[Token],
    words: &TokenLookups,
    label: LanguageLabel,
) -> bool {
    let hint = match label {
        LanguageLabel::Detected { english } => return english,
        LanguageLabel::Declared { english: true } => HINT_WEIGHT,
        LanguageLabel::Declared { english: false } => -HINT_WEIGHT,
        LanguageLabel::Unknown => 0.0,
    };
    compute_text_english_score(text, tokens, words).is_none_or(|score| score + hint > 0.0)
}

/// Returns the ISO 639-1 code of the language of `text`, or "und".
pub(super) fn identify_language(
    text: &str,
    tokens: &[Token],
    words: &TokenLookups,
) -> &'static str {
    match compute_text_english_score(text, tokens, words) {
        Some(score) if score > 0.0 => "en",
        Some(_) => identify_non_english_language(&join_word_tokens(text, tokens)),
        None => UNDETERMINED,
    }
}

/// Returns the log likelihood ratio for English of `text`, or `None` if it is too short to
/// classify.
fn compute_text_english_score(text: &str, tokens: &[Token], words: &TokenLookups) -> Option<f32> {
    let (mut total_score, mut word_count, mut byte_count, mut folded) = (0.0, 0, 0, String::new());
    let tokens_and_words = tokens.iter().zip(&words.known_words).zip(&words.cases);
    for ((token, known_word), &case) in
        tokens_and_words.filter(|((token, _), _)| token.kind == TokenKind::Word)
    {
        (word_count, byte_count) = (word_count + 1, byte_count + token.end - token.start);
        if let Some(word) = known_word.filter(|word| word.english_score >= 0.0) {
            total_score += word.english_score;
            continue;
        }
        folded.clear();
        fold_text(token.text(text), &mut folded);
        let word_score = known_word.map_or_else(
            || compute_word_english_score(&folded, words.speller),
            |word| word.english_score,
        );
        let may_be_name = case != TokenCase::Lower
            && !token.starts_sentence
            && !LANGUAGES_BY_WORD.contains_key(folded.as_str());
        total_score += if may_be_name { word_score * NAME_WEIGHT } else { word_score }
            - compute_foreign_letter_penalty(&folded);
    }
    if total_score.abs() >= MIN_CONCLUSIVE_SCORE {
        return Some(total_score);
    }
    // One unknown short word, or two words with no non-English signal, cannot be classified.
    let is_too_short = byte_count < MIN_NGRAM_INPUT_BYTES
        && total_score >= OUT_OF_LEXICON_RATE.ln()
        || word_count <= 2 && total_score > -MIN_SIGNIFICANT_SCORE;
    if is_too_short {
        return (total_score >= MIN_SIGNIFICANT_SCORE).then_some(total_score);
    }
    let is_english_by_ngrams =
        whichlang::detect_language(&join_word_tokens(text, tokens)) == Lang::Eng;
    // The n-gram classifier labels much unfamiliar text as English, so that result has less weight.
    Some(total_score + if is_english_by_ngrams { HINT_WEIGHT / 4.0 } else { -HINT_WEIGHT })
}

/// Returns the score penalty for non-English letters in `word`. It is summed per letter, because in
/// scripts without spaces one token can be a whole sentence.
fn compute_foreign_letter_penalty(word: &str) -> f32 {
    let weight = |letter: char| match letter {
        '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}' => 0.5,
        '\u{370}'..='\u{1cff}' | '\u{3040}'..='\u{d7ff}' => 1.0,
        _ => 0.0,
    };
    word.chars().map(weight).sum()
}

/// Joins the word tokens with spaces, omitting links, mentions, hashtags and other token kinds.
fn join_word_tokens(text: &str, tokens: &[Token]) -> String {
    let words = tokens.iter().filter(|token| token.kind == TokenKind::Word);
    words.flat_map(|token| [token.text(text), " "]).collect()
}

/// Returns the language code of `text`, which is already classified as non-English.
fn identify_non_english_language(text: &str) -> &'static str {
    let text = text.to_lowercase();
    let language_by_letter = text.chars().find_map(identify_language_by_letter);
    language_by_letter.or_else(|| identify_language_by_words(&text)).unwrap_or_else(|| {
        match whichlang::detect_language(&text) {
            Lang::Ara => "ar",
            Lang::Cmn => "zh",
            Lang::Deu => "de",
            Lang::Eng => UNDETERMINED,
            Lang::Fra => "fr",
            Lang::Hin => "hi",
            Lang::Ita => "it",
            Lang::Jpn => "ja",
            Lang::Kor => "ko",
            Lang::Nld => "nl",
            Lang::Por => "pt",
            Lang::Rus => "ru",
            Lang::Spa => "es",
            Lang::Swe => "sv",
            Lang::Tur => "tr",
            Lang::Vie => "vi",
        }
    })
}

/// Returns the language that `letter` identifies, for languages that the n-gram model lacks.
fn identify_language_by_letter(letter: char) -> Option<&'static str> {
    Some(match letter {
        'α'..='ω' => "el",
        'א'..='ת' => "he",
        '\u{980}'..='\u{9ff}' => "bn",
        '\u{b80}'..='\u{bff}' => "ta",
        '\u{e01}'..='\u{e4e}' => "th",
        'ą' | 'ę' | 'ł' | 'ż' => "pl",
        'ř' | 'ě' | 'ů' => "cs",
        'ї' | 'є' => "uk",
        _ => return None,
    })
}

/// Returns the language with the most common words in `text`, if it leads by at least two.
fn identify_language_by_words(text: &str) -> Option<&'static str> {
    let mut votes = BTreeMap::from([(UNDETERMINED, 0)]);
    for language in text.split(' ').filter_map(|word| LANGUAGES_BY_WORD.get(word)).flatten() {
        *votes.entry(language).or_default() += usize::from(*language != UNDETERMINED);
    }
    let (&best_language, &max_votes) = votes.iter().max_by_key(|(_, votes)| **votes)?;
    votes
        .iter()
        .all(|(&other_language, &votes)| other_language == best_language || votes + 2 <= max_votes)
        .then_some(best_language)
        .filter(|_| max_votes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Analysis, Analyzer, Models};

    #[test]
    fn detects_language_code() {
        let mut analyzer = Analyzer::new(Models::embedded());
        for (text, expected) in [
            ("The bridge is closed until Monday", "en"),
            ("omg cant wait 2 c u tmrw", "en"),
            ("Lewandowski scores twice against Mönchengladbach", "en"),
            ("El puente está cerrado hasta el lunes", "es"),
            ("Die Brücke ist bis Montag gesperrt", "de"),
            ("aku tidak bisa tidur malam ini", "id"),
            ("橋は月曜日まで閉鎖されています", "ja"),
            ("Мост закрыт до понедельника", "ru"),
            ("🔥 @ann #goal https://t.co/x", "und"),
        ] {
            assert_eq!(analyzer.detect_language(text), expected, "{text}");
        }
    }

    #[test]
    fn detected_label_is_trusted_and_declared_label_is_hint() {
        use LanguageLabel::*;
        let (english, spanish) =
            ("The bridge is closed until Monday", "El puente está cerrado hasta el lunes");
        let mut analyzer = Analyzer::new(Models::embedded());
        for (text, label, expected) in [
            (spanish, Detected { english: true }, true),
            (english, Detected { english: false }, false),
            (spanish, Declared { english: true }, false),
            (english, Declared { english: false }, true),
            ("Messi!", Unknown, true),
            ("Zlorp", Unknown, true),
            ("", Unknown, true),
        ] {
            assert_eq!(analyzer.is_english(text, label), expected, "{text}");
            assert_eq!(
                analyzer.analyze_english(text, label, &mut Analysis::default()),
                expected,
                "{text}"
            );
        }
    }
}
