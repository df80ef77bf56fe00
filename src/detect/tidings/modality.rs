//! Splits a tweet into sentences and finds its modality cues: negations, hedges and denials.

use std::ops::Range;

use super::term_extractor::{MAX_TEXT_TOKENS, find_body_start};
use crate::{
    detect::event_summary::DecodedTweet,
    text::{Tag, Token, TokenKind},
};

/// The sentences of a tweet's body and its modality cues.
pub(super) struct TweetModality {
    pub sentences: Vec<Sentence>,
    /// Each cue with its token index.
    pub cues: Vec<(usize, ModalityCue)>,
}

pub(super) struct Sentence {
    /// The token range, excluding a trailing ellipsis and any word that the platform may have truncated.
    pub tokens: Range<usize>,
    pub is_question: bool,
    /// `true` if the tweet is truncated within this sentence.
    pub is_truncated: bool,
}

/// How a word affects the factuality of the surrounding text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ModalityCue {
    /// Negates the following text, as "not" does.
    Negation,
    /// Marks the following text as uncertain, as "if" and "claims" do.
    Hedge,
    /// Marks the whole tweet as possibly about a false claim, as "false" and "denies" do.
    Denial,
}

impl TweetModality {
    pub fn new(tweet: &DecodedTweet) -> Self {
        let DecodedTweet { text, analysis, .. } = tweet;
        let leading_tokens = &analysis.tokens[..analysis.tokens.len().min(MAX_TEXT_TOKENS)];
        let mut end = find_body_start(text, leading_tokens);
        // The text before a colon often attributes the claim, so a colon does not end a sentence.
        let is_same_sentence =
            |last: &Token, next: &Token| !next.starts_sentence || last.text(text) == ":";
        let sentences = leading_tokens[end..].chunk_by(is_same_sentence).map(|tokens| {
            end += tokens.len();
            Sentence::new(text, &analysis.tokens, end - tokens.len()..end)
        });
        let words =
            leading_tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Word);
        let cues = words.filter_map(|(index, token)| {
            let is_not_true = index > 0
                && token.text(text).eq_ignore_ascii_case("true")
                && parse_modality_cue(leading_tokens[index - 1].text(text))
                    == Some(ModalityCue::Negation);
            Some((
                index,
                if is_not_true {
                    ModalityCue::Denial
                } else {
                    parse_modality_cue(token.text(text))?
                },
            ))
        });
        Self { sentences: sentences.collect(), cues: cues.collect() }
    }

    /// Returns `true` if the range `tokens` contains a negation or a denial.
    pub fn has_negation_in(&self, tokens: &Range<usize>) -> bool {
        self.cues.iter().any(|(index, cue)| *cue != ModalityCue::Hedge && tokens.contains(index))
    }

    pub fn has_negation(&self) -> bool {
        self.has_negation_in(&(0..MAX_TEXT_TOKENS))
    }
}

impl Sentence {
    fn new(text: &str, tweet_tokens: &[Token], mut tokens: Range<usize>) -> Self {
        let sentence_tokens = &tweet_tokens[tokens.clone()];
        let is_question_mark =
            |token: &Token| token.kind == TokenKind::Punctuation && token.text(text).contains('?');
        let starts_as_question = matches!(sentence_tokens, [verb, next, ..] if next.tag != Tag::Verb
            && verb.tag == Tag::Verb && is_in_word_list(verb.text(text), "is are was were did does has will"));
        let is_last = tweet_tokens[tokens.end..].iter().all(|token| token.kind == TokenKind::Link);
        let truncated_length = match sentence_tokens {
            [.., last] if is_last && is_in_word_list(last.text(text), "… ...") => {
                // Twitter truncates a long tweet at a word boundary and appends a link; a retweet, anywhere.
                let is_last_word_complete =
                    tokens.end < tweet_tokens.len() || last.text(text) == "...";
                Some(sentence_tokens.len().saturating_sub(if is_last_word_complete {
                    1
                } else {
                    2
                }))
            }
            _ => (tokens.end == MAX_TEXT_TOKENS).then_some(sentence_tokens.len()),
        };
        let truncated_length = sentence_tokens
            .iter()
            .position(|token| token.kind == TokenKind::Truncated)
            .or(truncated_length);
        tokens.end = tokens.start + truncated_length.unwrap_or(sentence_tokens.len());
        Self {
            tokens,
            is_question: starts_as_question || sentence_tokens.iter().any(is_question_mark),
            is_truncated: truncated_length.is_some(),
        }
    }
}

/// Returns the modality cue that `word` expresses, ignoring ASCII case.
#[rustfmt::skip]
fn parse_modality_cue(word: &str) -> Option<ModalityCue> {
    let mut buffer = [0; 12];
    let lower = buffer.get_mut(..word.len())?;
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"no" | b"not" | b"never" | b"nobody" | b"none" | b"nothing" | b"neither" | b"nor"
        | b"cannot" | b"isnt" | b"wasnt" | b"didnt" | b"doesnt" | b"dont" | b"hasnt" | b"wont"
        | b"cant" | b"nope" => Some(ModalityCue::Negation),
        word if word.ends_with(b"n't") || word.ends_with("n’t".as_bytes()) => Some(ModalityCue::Negation),
        b"if" | b"unless" | b"whether" | b"maybe" | b"perhaps" | b"imagine" | b"wish" | b"hope"
        | b"doubt" | b"doubts" | b"wonder" | b"wondering" | b"allegedly" | b"supposedly" | b"claim"
        | b"claims" | b"claimed" | b"claiming" | b"alleges" | b"alleged" | b"without" | b"refuses"
        | b"refused" | b"fails" | b"failed" => Some(ModalityCue::Hedge),
        b"deny" | b"denies" | b"denied" | b"denying" | b"false" | b"falsely" | b"untrue" | b"hoax"
        | b"fake" | b"debunk" | b"debunks" | b"debunked" | b"rumor" | b"rumors" | b"rumour"
        | b"rumours" | b"unfounded" | b"baseless" | b"unconfirmed" | b"myth" | b"refutes"
        | b"refuted" => Some(ModalityCue::Denial),
        _ => None,
    }
}

/// Returns `true` if the space-separated list `words` contains `word`, ignoring ASCII case.
pub(super) fn is_in_word_list(word: &str, words: &str) -> bool {
    words
        .as_bytes()
        .split(|&byte| byte == b' ')
        .any(|other| other.eq_ignore_ascii_case(word.as_bytes()))
}
