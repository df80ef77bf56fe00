//! Formats tokens and frames as normalized text.

use std::ops::Range;

use super::fold_text;
use super::{Analysis, FrameSpan, Models, Tag, Token, TokenKind};
use crate::model::Frame;

impl Models {
    /// Appends the normalized form of `token` to `output`: [folded](super::fold_text), and
    /// respelled unless it is tagged as a name.
    pub fn normalize_token(&self, text: &str, token: &Token, output: &mut String) {
        let start = output.len();
        fold_text(token.text(text), output);
        if token.tag.is_name() || !matches!(token.kind, TokenKind::Word | TokenKind::Number) {
            return;
        }
        if let Some(standard) =
            self.speller.find_standard_form(&output[start..], is_initial(token.text(text)))
        {
            output.truncate(start);
            output.push_str(&standard);
        }
    }

    /// Appends the normalized tokens in `range` to `output`, separated by spaces. Links, emoji,
    /// punctuation and truncated words are omitted, and hashtags are split into words.
    pub fn write_phrase(
        &self,
        text: &str,
        analysis: &Analysis,
        range: Range<usize>,
        output: &mut String,
    ) {
        let start = output.len();
        for token in &analysis.tokens[range] {
            let is_punctuation = token.kind == TokenKind::Punctuation
                && matches!(token.tag, Tag::Punctuation | Tag::Discourse);
            if is_punctuation || !token.can_be_in_phrase() {
                continue;
            }
            if output.len() > start {
                output.push(' ');
            }
            if token.kind == TokenKind::Hashtag {
                output.push_str(&self.split_hashtag(token.text(text)).join(" "));
            } else {
                self.normalize_token(text, token, output);
            }
        }
    }

    /// Replaces `slots` with the subject, verb and object of `span`. A missing argument is empty.
    pub fn write_frame(
        &self,
        text: &str,
        analysis: &Analysis,
        span: &FrameSpan,
        slots: &mut [String; 3],
    ) {
        let ranges = [span.subject.clone(), Some(span.verb.clone()), span.object.clone()];
        for (slot, range) in slots.iter_mut().zip(ranges) {
            slot.clear();
            self.write_phrase(text, analysis, range.unwrap_or_default(), slot);
        }
        let [subject, verb, object] = slots;
        let is_contraction = |index: usize| analysis.tokens[index].tag.is_contraction();
        for (slot, range) in [(subject, &span.subject), (object, &span.object)] {
            if range.as_ref().is_some_and(|range| is_contraction(range.end - 1)) {
                reduce_contraction_to_subject(slot);
            }
        }
        if is_contraction(span.verb.start) {
            reduce_contraction_to_verb(verb);
        }
    }

    /// Builds the [`Frame`] that contains the normalized text of `span`.
    pub fn build_frame(&self, text: &str, analysis: &Analysis, span: &FrameSpan) -> Frame {
        let mut slots = Default::default();
        self.write_frame(text, analysis, span, &mut slots);
        let [subject, verb, object] = slots;
        let to_option = |slot: String| (!slot.is_empty()).then_some(slot);
        Frame { subject: to_option(subject), verb, object: to_option(object) }
    }
}

/// Returns `true` if `word` is one upper-case letter, as in "Plan B", except "U" (usually "you").
fn is_initial(word: &str) -> bool {
    matches!(word.as_bytes(), [letter] if letter.is_ascii_uppercase() && *letter != b'U')
}

/// Reduces a contraction at the end of `argument` to its subject: "they're" becomes "they".
fn reduce_contraction_to_subject(argument: &mut String) {
    let start = argument.rfind(' ').map_or(0, |space| space + 1);
    match split_contraction(&argument[start..]) {
        Some(("let", _)) => argument.replace_range(start.., "we"),
        Some((subject, _)) => argument.truncate(start + subject.len()),
        None => {}
    }
}

/// Reduces a contraction at the start of `phrase` to its verb: "they're going" becomes "are going".
fn reduce_contraction_to_verb(phrase: &mut String) {
    let mut words = phrase.split(' ');
    let (first, second) = (words.next().unwrap_or_default(), words.next());
    let verb = match (split_contraction(first), second) {
        (None | Some(("let", _)), _) => return,
        (Some((_, "is")), Some("been" | "got" | "had" | "happened")) => "has",
        (Some((_, verb)), _) => verb,
    };
    phrase.replace_range(..first.len(), verb);
}

/// Splits `word`, tagged as a contraction, into subject and verb. The apostrophe may be missing.
fn split_contraction(word: &str) -> Option<(&str, &'static str)> {
    let (subject, clitic) = match word {
        "its" | "lets" => word.split_at(word.len() - 1),
        "were" | "ill" => word.split_at(word.len() - 2),
        "your" => ("you", "re"),
        _ => word.rsplit_once('\'').filter(|(subject, _)| !subject.is_empty())?,
    };
    let verb = match clitic {
        "s" => "is",
        "m" => "am",
        "re" => "are",
        "ve" => "have",
        "ll" => "will",
        "d" => "would",
        _ => return None,
    };
    Some((subject, verb))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::testing::parse_tagged_words;

    #[test]
    fn variants_are_respelled_and_names_are_not() {
        for (words, expected) in [
            ("U/O r/V sooooo/R goooood/A", "you are so good"),
            ("talkin/V 2day/N in/P a/D cabin/N", "talking today in a cabin"),
            ("Lil/^ Kim/^ and/& plan/N B/N", "lil kim and plan b"),
            ("\"/, @Ann/@ 👍/E &amp;/& http://t.co/x/U", "@ann &"),
        ] {
            let ((text, analysis), mut phrase) = (parse_tagged_words(words), String::new());
            Models::embedded().write_phrase(
                &text,
                &analysis,
                0..analysis.tokens.len(),
                &mut phrase,
            );
            assert_eq!(phrase, expected);
        }
    }
}
