//! Extracts the stemmed terms used to compare tweets and articles, and looks up their background
//! IDF.

use std::sync::Arc;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use xxhash_rust::xxh3::xxh3_64;

use crate::{model::Article, text::Models};

/// The hash of a stem.
pub type StemHash = u32;

/// Records of a term and its quantized background IDF, sorted by term.
pub static BACKGROUND_IDF_FILE: &[u8] = include_bytes!("../../../models/news-rarities.bin");
/// The quantization step of stored IDF values.
pub const IDF_QUANTIZATION_STEP: f32 = 1.0 / 16.0;
/// The background IDF of a term that is not in the table.
pub const UNKNOWN_TERM_IDF: f32 = 12.0;

/// Maximum number of terms extracted from a tweet, title or summary.
const MAX_SHORT_TEXT_TERMS: usize = 120;
/// Maximum number of terms extracted from a body. News articles state the main facts first.
const MAX_BODY_TERMS: usize = 1500;
/// Number of leading body terms used as the lead when an article has no summary.
const FALLBACK_LEAD_TERMS: usize = 30;
/// Number of leading article terms passed to the latent model, unless the lead is longer.
const LATENT_INPUT_TERMS: usize = 100;
/// Longer words and hashtags are discarded.
const MAX_WORD_BYTES: usize = 40;

/// Returns the background IDF of `term`: the negative logarithm of the fraction of training tweets
/// and news summaries that contain it.
pub fn get_background_idf(term: StemHash) -> f32 {
    let (records, _) = BACKGROUND_IDF_FILE.as_chunks::<5>();
    let search_result = records
        .binary_search_by_key(&term, |&[a, b, c, d, _]| StemHash::from_le_bytes([a, b, c, d]));
    search_result.map_or(UNKNOWN_TERM_IDF, |record_index| {
        f32::from(records[record_index][4]) * IDF_QUANTIZATION_STEP
    })
}

/// Returns the distinct `terms` in ascending order, each with its count.
pub fn count_terms(terms: &[StemHash]) -> Vec<(StemHash, usize)> {
    let mut terms = terms.to_vec();
    terms.sort_unstable();
    terms.chunk_by(StemHash::eq).map(|run| (run[0], run.len())).collect()
}

/// An article's terms in reading order: title, summary, body.
pub struct ArticleTerms {
    terms: Box<[StemHash]>,
    title_end: usize,
    lead_end: usize,
}

impl ArticleTerms {
    /// Returns the terms of the title, summary and body.
    pub fn as_slice(&self) -> &[StemHash] {
        &self.terms
    }

    /// Returns the terms of the title.
    pub fn get_title_terms(&self) -> &[StemHash] {
        &self.terms[..self.title_end]
    }

    /// Returns the latent model's input: the lead, extended with body terms to
    /// `LATENT_INPUT_TERMS`.
    pub fn get_latent_input_terms(&self) -> &[StemHash] {
        &self.terms[..self.terms.len().min(self.lead_end.max(LATENT_INPUT_TERMS))]
    }

    /// Returns the terms of the title and summary or, without a summary, the title and body prefix.
    pub fn get_lead_terms(&self) -> &[StemHash] {
        &self.terms[..self.lead_end]
    }
}

/// Splits text into words and hashes their stems.
pub struct StemExtractor {
    models: Arc<Models>,
    stemmer: Stemmer,
}

impl StemExtractor {
    /// Creates an extractor that segments hashtags and handles with `models`.
    pub fn new(models: Arc<Models>) -> Self {
        Self { models, stemmer: Stemmer::create(Algorithm::English) }
    }

    /// Returns up to `MAX_SHORT_TEXT_TERMS` terms of `text`, in text order.
    pub fn extract_tweet_terms(&self, text: &str) -> Vec<StemHash> {
        self.extract_terms(text, MAX_SHORT_TEXT_TERMS)
    }

    /// Returns the terms of the title, summary and body of `article`.
    pub fn extract_article_terms(&self, article: &Article) -> ArticleTerms {
        let mut terms = self.extract_terms(&article.title, MAX_SHORT_TEXT_TERMS);
        let title_end = terms.len();
        terms.extend(
            self.extract_terms(article.summary.as_deref().unwrap_or(""), MAX_SHORT_TEXT_TERMS),
        );
        let lead_end =
            if terms.len() > title_end { terms.len() } else { title_end + FALLBACK_LEAD_TERMS };
        terms.extend(self.extract_terms(article.body.as_deref().unwrap_or(""), MAX_BODY_TERMS));
        ArticleTerms { title_end, lead_end: lead_end.min(terms.len()), terms: terms.into() }
    }

    fn extract_terms(&self, text: &str, max_terms: usize) -> Vec<StemHash> {
        let mut terms = vec![];
        let mut word_buffer = String::new();
        for token in htmlize::unescape(text).split_whitespace() {
            let url_offsets = ["http://", "https://", "pic.twitter.com/"]
                .map(|url_prefix| token.find(url_prefix));
            let token = &token[..url_offsets.into_iter().flatten().min().unwrap_or(token.len())];
            let is_word_char =
                |character: char| character.is_alphanumeric() || "#@_'’.,".contains(character);
            for part in token.split(|character| !is_word_char(character)) {
                let mut tags = part.split(['#', '@']);
                self.push_words(tags.next().unwrap_or(""), &mut word_buffer, &mut terms);
                for tag in tags.filter(|tag| tag.len() <= MAX_WORD_BYTES) {
                    for tag_word in self.models.split_hashtag(tag) {
                        self.push_words(&tag_word, &mut word_buffer, &mut terms);
                    }
                }
            }
            if terms.len() >= max_terms {
                break;
            }
        }
        terms.truncate(max_terms);
        terms
    }

    /// Appends the terms of `part` to `terms`. Splits "end.Start" but not "U.S.", "don't" or
    /// "1,000".
    fn push_words(&self, part: &str, word_buffer: &mut String, terms: &mut Vec<StemHash>) {
        let part = part.trim_matches(|character: char| !character.is_alphanumeric());
        let part = part.strip_suffix("'s").or(part.strip_suffix("’s")).unwrap_or(part);
        let is_single_word = part.starts_with(|character: char| character.is_ascii_digit())
            || part.split('.').all(|segment| segment.len() == 1);
        for segment in
            part.split(|delimiter| !is_single_word && matches!(delimiter, '.' | ',' | '_'))
        {
            word_buffer.clear();
            if segment.is_ascii() {
                word_buffer.extend(segment.chars().filter(char::is_ascii_alphanumeric));
                word_buffer.make_ascii_lowercase();
            } else {
                let letters =
                    segment.nfkd().filter(|&c| c.is_alphanumeric() && !is_combining_mark(c));
                word_buffer.extend(letters.flat_map(char::to_lowercase));
            }
            if !word_buffer.is_empty()
                && word_buffer.len() <= MAX_WORD_BYTES
                && !is_stop_word(word_buffer)
            {
                terms.push(xxh3_64(self.stemmer.stem(word_buffer).as_bytes()) as StemHash);
            }
        }
    }
}

#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "the" | "and" | "or" | "but" | "of" | "to" | "in" | "on" | "at" | "for" | "by"
        | "with" | "from" | "as" | "is" | "are" | "was" | "were" | "be" | "been" | "has" | "have"
        | "had" | "do" | "does" | "did" | "it" | "its" | "this" | "that" | "i" | "you" | "he"
        | "she" | "we" | "they" | "his" | "her" | "their" | "my" | "your" | "our" | "rt" | "via"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_variants_produce_same_terms() {
        let extractor = StemExtractor::new(Models::embedded());
        let expected = extractor.extract_tweet_terms("aaron swartz us protest 1000 chavez");
        assert_eq!(expected.len(), 6);
        let tweet = "RT #AaronSwartz: the U.S. protests &amp; 1,000 (Chávez’s)https://t.co/x";
        assert_eq!(extractor.extract_tweet_terms(tweet), expected);
    }

    #[test]
    fn background_idf_increases_from_common_to_news_to_unknown_words() {
        let terms =
            StemExtractor::new(Models::embedded()).extract_tweet_terms("people earthquake zxqvbn");
        let idf_values: Vec<_> = terms.into_iter().map(get_background_idf).collect();
        assert!(idf_values.is_sorted_by(|a, b| a < b), "{idf_values:?}");
    }
}
