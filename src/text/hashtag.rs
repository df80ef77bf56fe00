//! Splits hashtags and handles into words.

use std::cell::RefCell;

use foldhash::HashMap;

use super::fold::{append_plain_text, fold_text};
use super::lexicon::WordLexicon;

/// Maximum length of a candidate word in a run of letters.
const MAX_WORD_BYTES: usize = 24;

/// ln(10^9), which converts a log frequency per billion words to a log probability.
const LOG_BILLION: f32 = 20.72;

/// Cost per letter of an out-of-lexicon word, added to the cost of the rarest possible word.
const UNKNOWN_WORD_LETTER_COST: f32 = 1.3;
/// Number of cached segmentations above which a thread's cache is cleared.
const MAX_CACHED_RUNS: usize = 10_000;
/// Maximum length of a run of letters whose segmentation is cached.
const MAX_CACHED_RUN_BYTES: usize = 40;

/// Splits the hashtag or handle `tag` into folded words at upper-case letters, digits and
/// underscores. A run without such boundaries is split into its most probable word sequence.
pub(super) fn split_into_words(tag: &str, lexicon: &WordLexicon) -> Vec<String> {
    let mut name = String::new();
    append_plain_text(tag, &mut name);
    let name = name.trim_start_matches(['#', '@']).trim_end_matches("'s");
    // In a Bluesky or Mastodon handle, the part after the name is the host.
    let name = name.split(['.', '@']).next().unwrap_or(name);
    let is_mixed_case = name.contains(char::is_uppercase) && name.contains(char::is_lowercase);
    let mut words = Vec::new();
    for part in
        name.split(|character: char| character.is_ascii_punctuation()).flat_map(split_camel_case)
    {
        let mut word = String::new();
        fold_text(part, &mut word);
        let is_letter_run = word.len() > 5 && word.bytes().all(|byte| byte.is_ascii_lowercase());
        if is_letter_run && (!is_mixed_case || word.len() > 10) {
            append_segmented_run(word, lexicon, &mut words);
        } else {
            words.push(word);
        }
    }
    words
}

fn append_segmented_run(letters: String, lexicon: &WordLexicon, words: &mut Vec<String>) {
    thread_local! {
        // There is only one lexicon, so it is not part of the cache key.
        static SPLITS: RefCell<HashMap<String, Vec<String>>> = RefCell::default();
    }
    if letters.len() > MAX_CACHED_RUN_BYTES {
        return words.extend(find_most_probable_words(&letters, lexicon));
    }
    SPLITS.with_borrow_mut(|splits| {
        if splits.len() > MAX_CACHED_RUNS {
            splits.clear();
        }
        let split =
            splits.entry(letters).or_insert_with_key(|run| find_most_probable_words(run, lexicon));
        words.extend_from_slice(split);
    });
}

fn split_camel_case(name: &str) -> Vec<&str> {
    let letters: Vec<(usize, char)> = name.char_indices().collect();
    let (mut parts, mut start) = (Vec::new(), 0);
    for (index, pair) in letters.windows(2).enumerate() {
        let (previous, (offset, letter)) = (pair[0].1, pair[1]);
        let (part, rest) = (&name[start..offset], &name[offset..]);
        let begins_word = letters.get(index + 2).is_some_and(|(_, next)| next.is_lowercase());
        let is_boundary = if letter.is_uppercase() {
            let is_plural = &rest[letter.len_utf8()..] == "s";
            part != "Mc" && (previous.is_lowercase() || begins_word && !is_plural)
        } else {
            letter.is_numeric() && !previous.is_numeric() && part.len() > 2
        };
        if is_boundary {
            parts.push(part);
            start = offset;
        }
    }
    parts.extend((start < name.len()).then(|| &name[start..]));
    parts
}

/// Returns the minimum-cost segmentation of ASCII `letters`; cost is negative log probability.
fn find_most_probable_words(letters: &str, lexicon: &WordLexicon) -> Vec<String> {
    let cost = |word: &str| match lexicon.get(word) {
        Some(info) => LOG_BILLION - info.frequency.ln() + 6.0 / word.len() as f32,
        None => LOG_BILLION + UNKNOWN_WORD_LETTER_COST * word.len() as f32,
    };
    // `best[offset]` is the minimum cost of `letters[offset..]` and the end of its first word.
    let mut best = vec![(0.0, letters.len()); letters.len() + 1];
    for start in (0..letters.len()).rev() {
        let ends = start + 1..=letters.len().min(start + MAX_WORD_BYTES);
        let splits = ends.map(|end| (cost(&letters[start..end]) + best[end].0, end));
        best[start] = splits.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(best[start]);
    }
    let (mut words, mut start) = (Vec::new(), 0);
    while start < letters.len() {
        words.push(letters[start..best[start].1].to_owned());
        start = best[start].1;
    }
    words
}

#[cfg(test)]
mod tests {
    use crate::text::Models;

    #[test]
    fn splits_by_case_or_by_known_words() {
        for (tag, expected) in [
            ("#BlackLivesMatter", "black lives matter"),
            ("#NHSHeroes2020", "nhs heroes 2020"),
            ("#PS5", "ps5"),
            ("#PaulMcCartney's", "paul mccartney"),
            ("#stayathome", "stay at home"),
            ("#coronavirus", "coronavirus"),
            ("@city_news.bsky.social", "city news"),
            ("#東京", "東京"),
            ("#", ""),
        ] {
            assert_eq!(Models::embedded().split_hashtag(tag).join(" "), expected);
        }
    }
}
