//! Selects the parts of a tweet or an article that the extractors process.

use crate::model::Article;

/// Maximum number of bytes processed per tweet, title or lead. Events later in an article are
/// mostly background and do not appear in tweets about it.
pub const MAX_TEXT_BYTES: usize = 2000;
/// Maximum number of body bytes used as the lead when an article has no summary.
const MAX_LEAD_BYTES: usize = 500;

/// Yields the title of `article`, then its summary or, without one, the start of its body.
pub fn iter_title_and_lead(article: &Article) -> impl Iterator<Item = &str> {
    let summary = article.summary.as_deref().filter(|summary| !summary.trim().is_empty());
    let lead = summary.or(article.body.as_deref().map(|body| truncate_text(body, MAX_LEAD_BYTES)));
    [article.title.as_str()].into_iter().chain(lead).map(|text| truncate_text(text, MAX_TEXT_BYTES))
}

/// Truncates `text` to at most `max_bytes`, at a sentence boundary or else a word boundary.
pub fn truncate_text(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let prefix = &text[..text.floor_char_boundary(max_bytes)];
    let sentence_end = prefix.rfind(". ").map(|end| end + 1).filter(|&end| end > max_bytes / 3);
    &prefix[..sentence_end.or(prefix.rfind(' ')).unwrap_or(prefix.len())]
}
