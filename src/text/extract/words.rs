//! Per-token attributes, computed once and shared by the extractors.

use std::ops::Range;

use super::weights::mix_hash;
use crate::text::{Analysis, Models, Token, TokenKind, WordInfo, fold_text, hash_table::hash_key};

/// A token's numeric attributes for feature templates. The default value pads both ends of a text.
#[derive(Clone, Debug, Default)]
pub struct WordAttributes {
    /// The hash of the folded word, without `#`, `@` or `'s`.
    pub form: u64,
    /// The last three bytes of the folded word, packed.
    pub suffix: u64,
    /// The first four bytes of the folded word, packed.
    pub prefix: u64,
    /// The hash of the word shape: its runs of upper case, lower case, digits and symbols.
    pub shape: u64,
    /// The tag's discriminant plus 1.
    pub tag: u8,
    /// The 1-based cluster ids at the finest, coarse and middle levels of the cluster tree.
    pub clusters: [u16; 3],
    /// The word's typical casing, from 1 (lower case) to 6 (upper case); 0 if unknown.
    pub casing: u8,
    /// The base-10 logarithm of the word's frequency per billion words.
    pub log_frequency: u8,
    folded_range: Range<usize>,
}

/// The capitalization style of a text. Trained models depend on the discriminants.
#[derive(Clone, Copy, PartialEq)]
pub enum TextCaseStyle {
    /// No word is capitalized, except at the start of a sentence.
    Lower = 0,
    /// Normal sentence case.
    Ordinary = 1,
    /// Most long words are capitalized, including those that are not names.
    Headline = 2,
}

/// The [`WordAttributes::casing`] of a word that is not in the lexicon.
pub(super) const CASING_UNKNOWN: u8 = 0;
/// The casing of a word that is rarely capitalized, and so rarely a name.
pub(super) const CASING_LOWER: u8 = 1;
/// The casing of a word that is nearly always capitalized.
pub(super) const CASING_CAPITALIZED: u8 = 5;

/// An analyzed text with the token attributes that the extractors need.
pub struct ExtractorInput<'a> {
    /// The models used for lexicon and anchor lookups.
    pub models: &'a Models,
    /// The original text.
    pub text: &'a str,
    /// The tokens of `text`.
    pub tokens: &'a [Token],
    words: Vec<WordAttributes>,
    /// The folded words, with a space after each.
    folded: String,
    padding: WordAttributes,
    /// The capitalization style of `text`.
    pub style: TextCaseStyle,
}

impl<'a> ExtractorInput<'a> {
    /// Computes the attributes of each token in `analysis`.
    pub fn from_analysis(models: &'a Models, text: &'a str, analysis: &'a Analysis) -> Self {
        let mut folded = String::with_capacity(text.len() + analysis.tokens.len());
        let (mut common_word_count, mut capitalized_common_word_count, mut capitalized_count) =
            (0, 0, 0);
        let words = analysis.tokens.iter().map(|token| {
            let (start, token_text) = (folded.len(), token.text(text));
            match token.kind {
                TokenKind::Link => folded.push_str("http"),
                TokenKind::Hashtag | TokenKind::Mention => {
                    fold_text(token_text.trim_start_matches(['#', '@']), &mut folded)
                }
                _ => fold_text(token_text, &mut folded),
            }
            if folded[start..].ends_with("'s") {
                folded.truncate(folded.len() - "'s".len());
            }
            let word = WordAttributes::new(
                token,
                token_text,
                &folded[start..],
                start,
                models.get_word_info(&folded[start..]),
            );
            folded.push(' ');
            if token.kind == TokenKind::Word && !token.starts_sentence {
                let has_capital = token_text.starts_with(char::is_uppercase);
                capitalized_count += usize::from(has_capital);
                if matches!(word.casing, 1 | 2) && token_text.len() > 3 {
                    common_word_count += 1;
                    capitalized_common_word_count += usize::from(has_capital);
                }
            }
            word
        });
        let words = words.collect();
        let style = match capitalized_count {
            _ if 2 * capitalized_common_word_count > common_word_count => TextCaseStyle::Headline,
            0 => TextCaseStyle::Lower,
            _ => TextCaseStyle::Ordinary,
        };
        Self {
            models,
            text,
            tokens: &analysis.tokens,
            words,
            folded,
            padding: WordAttributes::default(),
            style,
        }
    }

    /// Returns the attributes of the token at `index + offset`, or padding if that is out of
    /// bounds.
    pub fn get_neighbor(&self, index: usize, offset: isize) -> &WordAttributes {
        self.words.get(index.wrapping_add_signed(offset)).unwrap_or(&self.padding)
    }

    /// Returns the folded word at `index`, or "" if `index` is out of bounds.
    pub fn get_folded_word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", |word| &self.folded[word.folded_range.clone()])
    }

    /// Returns the folded words of the range `tokens`, joined by spaces.
    pub fn get_folded_phrase(&self, tokens: Range<usize>) -> &str {
        &self.folded[self.words[tokens.start].folded_range.start
            ..self.words[tokens.end - 1].folded_range.end]
    }

    /// Returns the text of the range `tokens` in its original case, without a trailing `'s`.
    pub fn get_surface_form(&self, tokens: Range<usize>) -> String {
        let mut plain = String::new();
        crate::text::fold::append_plain_text(&self.text[self.get_byte_range(tokens)], &mut plain);
        plain.strip_suffix("'s").unwrap_or(&plain).to_owned()
    }

    /// Returns the byte range in the text of the range `tokens`.
    pub fn get_byte_range(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].start as usize..self.tokens[tokens.end - 1].end as usize
    }

    /// Iterates over the sentences, as ranges of token indices.
    pub fn iter_sentences(&self) -> impl Iterator<Item = Range<usize>> {
        self.tokens.chunk_by(|_, next| !next.starts_sentence).scan(0, |start, sentence| {
            *start += sentence.len();
            Some(*start - sentence.len()..*start)
        })
    }
}

impl std::ops::Index<usize> for ExtractorInput<'_> {
    type Output = WordAttributes;

    fn index(&self, index: usize) -> &WordAttributes {
        &self.words[index]
    }
}

impl WordAttributes {
    fn new(
        token: &Token,
        token_text: &str,
        folded: &str,
        start: usize,
        info: Option<WordInfo>,
    ) -> Self {
        let pack_bytes =
            |bytes: &[u8]| bytes.iter().fold(0, |packed, &byte| packed << 8 | u64::from(byte));
        let bytes = folded.as_bytes();
        let get_cluster = |bit_count: u32| {
            info.map_or(0, |info| (info.cluster >> (WordInfo::CLUSTER_BITS - bit_count)) + 1)
        };
        Self {
            form: hash_key(folded),
            suffix: pack_bytes(&bytes[bytes.len().saturating_sub(3)..]),
            prefix: pack_bytes(&bytes[..bytes.len().min(4)]),
            shape: if token.kind == TokenKind::Link { 1 } else { hash_word_shape(token_text) },
            tag: token.tag as u8 + 1,
            clusters: [get_cluster(WordInfo::CLUSTER_BITS), get_cluster(5), get_cluster(8)],
            casing: info.map_or(CASING_UNKNOWN, classify_casing),
            log_frequency: info.map_or(0, |info| (info.frequency as u32).max(1).ilog10() as u8),
            folded_range: start..start + folded.len(),
        }
    }
}

pub(super) fn classify_casing(info: WordInfo) -> u8 {
    if info.upper_case_ratio > 0.5 {
        return 6;
    }
    1 + [0.1, 0.3, 0.6, 0.85]
        .into_iter()
        .filter(|&threshold| info.capitalized_ratio > threshold)
        .count() as u8
}

fn hash_word_shape(token_text: &str) -> u64 {
    let mut previous_class = 0;
    let classes = token_text.bytes().map(|byte| match byte {
        b'A'..=b'Z' => b'A',
        b'a'..=b'z' | 128.. => b'a',
        b'0'..=b'9' => b'0',
        symbol => symbol,
    });
    let runs = classes.filter(|&class| std::mem::replace(&mut previous_class, class) != class);
    runs.take(5).fold(2, |shape, class| mix_hash(shape, class.into()))
}
