//! Restores the letter case of a token range (truecasing).

use std::ops::Range;

use crate::{
    detect::event_summary::DecodedTweet,
    text::{Models, Token, TokenKind, fold::append_plain_text},
};

/// Formats the tokens in `range` without emoji. Upper-case words, or all words if the range is not
/// in mixed case, take their case from `other_tweets` or the lexicon.
pub(super) fn format_truecased(
    models: &Models,
    tweet: &DecodedTweet,
    range: Range<usize>,
    other_tweets: &[DecodedTweet],
) -> String {
    let (text, tokens) = (tweet.text, &tweet.analysis.tokens[range]);
    let is_cased = is_mixed_case(text, tokens);
    let mut output = String::new();
    let mut end = tokens.first().map_or(0, |first| first.start);
    for token in tokens.iter().filter(|token| token.kind != TokenKind::Emoji) {
        if token.start > end {
            output.push(' ');
        }
        end = token.end;
        let start = output.len();
        append_plain_text(token.text(text), &mut output);
        let is_all_caps = output.len() - start > 3 && !output[start..].contains(char::is_lowercase);
        if token.kind == TokenKind::Word && (is_all_caps || !is_cased) {
            let word = output.split_off(start);
            output.push_str(&truecase_word(models, word, token, other_tweets));
        }
    }
    let quote_length = output.len() - output.trim_start_matches(['"', '\'']).len();
    let (quote, rest) = output.split_at(quote_length);
    // A first word such as "iPhone" is not capitalized.
    let is_mixed = rest.split(' ').next().is_some_and(|word| word.contains(char::is_uppercase));
    if is_mixed { output } else { format!("{quote}{}", capitalize_first_letter(rest)) }
}

/// Returns `true` if the words in `tokens` contain both upper-case and lower-case letters.
pub(super) fn is_mixed_case(text: &str, tokens: &[Token]) -> bool {
    let words = tokens.iter().filter(|token| token.kind == TokenKind::Word);
    let contains_char =
        |predicate: fn(char) -> bool| words.clone().any(|word| word.text(text).contains(predicate));
    contains_char(char::is_uppercase) && contains_char(char::is_lowercase)
}

fn truecase_word(
    models: &Models,
    word: String,
    token: &Token,
    other_tweets: &[DecodedTweet],
) -> String {
    let lower = word.to_lowercase();
    let info = models.get_word_info(lower.trim_end_matches("'s"));
    if word == "US" && token.tag.is_name() {
        return word;
    }
    if info.is_some_and(|info| info.capitalized_ratio < 0.1) {
        return lower;
    }
    let mut other_names = other_tweets.iter().flat_map(|other| {
        let name_tokens = other
            .analysis
            .tokens
            .iter()
            .filter(|token| !token.starts_sentence && token.tag.is_name());
        name_tokens.map(|token| token.text(other.text))
    });
    let is_name = |other: &&str| {
        other.eq_ignore_ascii_case(&word)
            && other.contains(char::is_uppercase)
            && other.contains(char::is_lowercase)
    };
    match (other_names.find(is_name), info) {
        (_, Some(info)) if info.upper_case_ratio > 0.5 => word.to_uppercase().replace("'S", "'s"),
        (Some(name), _) => name.to_owned(),
        (_, Some(info)) if info.capitalized_ratio < 0.5 => lower,
        (_, None) if word.len() <= 6 && word != lower => word,
        (_, None) if !token.tag.is_name() => lower,
        _ => capitalize_first_letter(&lower),
    }
}

fn capitalize_first_letter(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
