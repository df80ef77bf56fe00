//! The result of analyzing one text. Every offset is in bytes of the original text.

use std::ops::Range;

/// The tokens and frames of one text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// The tokens, in text order.
    pub tokens: Vec<Token>,
    /// The frames, as ranges of indices into `tokens`.
    pub frames: Vec<FrameSpan>,
}

impl Analysis {
    /// Iterates over the noun phrases in text order, as ranges of token indices.
    pub fn iter_chunks(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let starts =
            (0..self.tokens.len()).filter(|&index| self.tokens[index].chunk == ChunkLabel::Begin);
        starts.map(|start| find_chunk_range(&self.tokens, start))
    }
}

/// Returns the token range of the noun phrase that begins at index `start`.
pub(super) fn find_chunk_range(tokens: &[Token], start: usize) -> Range<usize> {
    let rest = tokens[start + 1..].iter().take_while(|token| token.chunk == ChunkLabel::Inside);
    start..start + 1 + rest.count()
}

/// A token's byte range in the text, with its annotations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    /// Byte offset of the first character.
    pub start: u32,
    /// Byte offset after the last character.
    pub end: u32,
    /// The lexical class assigned by the tokenizer.
    pub kind: TokenKind,
    /// The part-of-speech tag.
    pub tag: Tag,
    /// The token's position relative to a noun phrase.
    pub chunk: ChunkLabel,
    /// `true` for the first token of a sentence.
    pub starts_sentence: bool,
}

impl Token {
    /// Returns the token's slice of the original `text`.
    pub fn text<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start as usize..self.end as usize]
    }

    /// Returns `true` if the token can be part of a phrase. Links, emoji and truncated words
    /// cannot.
    pub(super) fn can_be_in_phrase(&self) -> bool {
        !matches!(self.kind, TokenKind::Link | TokenKind::Emoji | TokenKind::Truncated)
    }
}

/// The lexical class that the tokenizer assigns before tagging.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A word or a cashtag.
    Word,
    /// A token that starts with a digit, optionally after a currency symbol or `#`.
    Number,
    /// A hashtag, including the `#`.
    Hashtag,
    /// A user mention, including the `@`.
    Mention,
    /// A URL, a domain name or an email address.
    Link,
    /// An emoji or an emoticon.
    Emoji,
    /// Punctuation or another symbol.
    Punctuation,
    /// A final word that the platform truncated.
    Truncated,
}

/// Declares [`Tag`], each variant with its symbol.
macro_rules! define_tags {
    ($($tag:ident: $symbol:literal,)+) => {
        /// The 25 tags of the ARK tweet tag set (Gimpel et al. 2011).
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tag {
            $(
                #[doc = concat!("The ARK tag `", $symbol, "`.")]
                $tag,
            )+
        }

        impl Tag {
            /// All tags, indexed by discriminant.
            pub const ALL: [Self; 25] = [$(Self::$tag,)+];

            /// Returns the tag's one-character symbol in the ARK tag set.
            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$tag => $symbol,)+
                }
            }
        }
    };
}

define_tags! {
    Noun: "N",
    Pronoun: "O",
    ProperNoun: "^",
    PossessiveNoun: "S",
    PossessiveProperNoun: "Z",
    Verb: "V",
    NominalVerb: "L",
    ProperNounVerb: "M",
    Adjective: "A",
    Adverb: "R",
    Interjection: "!",
    Determiner: "D",
    Preposition: "P",
    Conjunction: "&",
    Particle: "T",
    Existential: "X",
    ExistentialVerb: "Y",
    Hashtag: "#",
    Mention: "@",
    Discourse: "~",
    Link: "U",
    Emoticon: "E",
    Numeral: "$",
    Punctuation: ",",
    Other: "G",
}

impl Tag {
    /// Returns the tag whose ARK symbol is `symbol`, if any.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tag| tag.symbol() == symbol)
    }

    /// Returns `true` for a proper noun, with or without `'s`.
    pub fn is_name(self) -> bool {
        matches!(self, Self::ProperNoun | Self::PossessiveProperNoun | Self::ProperNounVerb)
    }

    /// Returns `true` for a contraction of a subject and its verb, such as "they're".
    pub fn is_contraction(self) -> bool {
        matches!(self, Self::NominalVerb | Self::ProperNounVerb | Self::ExistentialVerb)
    }
}

/// A token's position relative to a noun phrase, in BIO encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkLabel {
    /// Not in a noun phrase.
    Outside,
    /// The first token of a noun phrase.
    Begin,
    /// A subsequent token of a noun phrase.
    Inside,
}

/// A frame as ranges of token indices. It has at least one argument.
///
/// A contraction such as "they're" is both the subject and the first token of the verb.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameSpan {
    /// The subject noun phrase, if any.
    pub subject: Option<Range<usize>>,
    /// The verb phrase.
    pub verb: Range<usize>,
    /// The object noun phrase, if any.
    pub object: Option<Range<usize>>,
}
