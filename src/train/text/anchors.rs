//! Builds the table of anchor probabilities, from counts or from a dump of Wikipedia.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use foldhash::fast::RandomState;
use quick_xml::events::Event;

use crate::text::anchors::{
    AnchorProbabilities, MAX_ANCHOR_WORDS, iter_word_ngrams, write_anchor_key,
};
use crate::text::hash_table::hash_key;

/// Builds the serialized anchor table from tab-separated `rows`. After a header, each row has a
/// phrase, the number of articles that link it and the number of articles that contain it.
pub fn build_table_from_counts(rows: impl BufRead) -> Result<Vec<u8>> {
    let mut counts = Vec::new();
    for (line_number, row) in (1..).zip(rows.lines()).skip(1) {
        let row = row?;
        let mut fields = row.split('\t');
        let mut parse_fields = || {
            Some((
                hash_key(fields.next()?),
                fields.next()?.parse().ok()?,
                fields.next()?.parse().ok()?,
            ))
        };
        counts.push(
            parse_fields()
                .with_context(|| format!("line {line_number} is not a phrase and two counts"))?,
        );
    }
    Ok(AnchorProbabilities::from_counts(counts.into_iter()).0.as_bytes().to_vec())
}

/// Builds the serialized anchor table from a MediaWiki XML dump. `open_dump` is called twice: the
/// first pass collects link phrases, and the second counts the articles that contain them. Memory
/// use depends only on the number of phrases.
pub fn build_table_from_dump<R: BufRead>(open_dump: impl Fn() -> Result<R>) -> Result<Vec<u8>> {
    let mut counts = HashMap::<u64, (u32, u32), RandomState>::default();
    let (mut key, mut article_phrases) = (String::new(), HashSet::<u64, RandomState>::default());
    for_each_article(open_dump()?, |markup| {
        for link in WikiArticle::from_markup(markup).links {
            write_anchor_key(&link, &mut key);
            if !key.is_empty() && key.split(' ').count() <= MAX_ANCHOR_WORDS {
                article_phrases.insert(hash_key(&key));
            }
        }
        article_phrases.drain().for_each(|phrase| counts.entry(phrase).or_default().0 += 1);
    })?;
    ensure!(!counts.is_empty(), "no article in the dump has a link");
    for_each_article(open_dump()?, |markup| {
        write_anchor_key(&WikiArticle::from_markup(markup).text, &mut key);
        article_phrases.extend(
            iter_word_ngrams(&key)
                .map(|(ngram, _)| hash_key(ngram))
                .filter(|ngram| counts.contains_key(ngram)),
        );
        article_phrases.drain().for_each(|phrase| counts.entry(phrase).or_default().1 += 1);
    })?;
    let mut counts: Vec<_> = counts
        .into_iter()
        .map(|(key, (link_count, occurrence_count))| (key, link_count, occurrence_count))
        .collect();
    counts.sort_unstable();
    Ok(AnchorProbabilities::from_counts(counts.into_iter()).0.as_bytes().to_vec())
}

/// Calls `visit` with the markup of each non-redirect page in the main namespace.
fn for_each_article(dump: impl BufRead, mut visit: impl FnMut(&str)) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(dump);
    let (mut buffer, mut content) = (Vec::new(), String::new());
    let (mut is_article, mut depth) = (false, 0usize);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        match event.with_context(|| format!("invalid XML at byte {}", reader.error_position()))? {
            Event::Start(_) => {
                depth += 1;
                content.clear();
            }
            Event::Text(text) => content.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => {
                content.push_str(&htmlize::unescape(format!("&{};", name.xml10_content())))
            }
            Event::Empty(tag) if tag.name().as_ref() == "redirect" => is_article = false,
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                match tag.name().as_ref() {
                    "ns" => is_article = content == "0",
                    "text" if is_article => visit(&content),
                    _ => {}
                }
            }
            Event::Eof => break,
            _ => {}
        }
    }
    ensure!(depth == 0, "the XML dump is truncated");
    Ok(())
}

/// The visible text and link labels of an article's body.
#[derive(Debug, Default, PartialEq)]
struct WikiArticle {
    text: String,
    links: Vec<String>,
}

impl WikiArticle {
    /// Parses `markup`, skipping templates, tags, and links to files and categories.
    fn from_markup(markup: &str) -> Self {
        let (mut article, mut rest, mut template_depth) = (Self::default(), markup, 0usize);
        while let Some(offset) = rest.find(['{', '}', '[', '<']) {
            if template_depth == 0 {
                article.text.push_str(&rest[..offset]);
            }
            rest = &rest[offset..];
            let length = match rest.as_bytes() {
                [b'{', b'{', ..] => {
                    template_depth += 1;
                    2
                }
                [b'}', b'}', ..] => {
                    template_depth = template_depth.saturating_sub(1);
                    2
                }
                [b'[', b'[', ..] if template_depth == 0 => 2 + article.parse_link(&rest[2..]),
                [b'<', ..] => {
                    1 + take_until_close(&rest[1..], '<', '>').map_or(0, |tag| tag.len() + 1)
                }
                _ => 1,
            };
            article.text.push(' ');
            rest = &rest[length..];
        }
        article.text.push_str(rest);
        article
    }

    /// Parses the link whose `[[` directly precedes `rest`. Returns the number of bytes consumed.
    fn parse_link(&mut self, rest: &str) -> usize {
        let Some(link) =
            take_until_close(rest, '[', ']').filter(|link| rest[link.len()..].starts_with("]]"))
        else {
            return 0;
        };
        let (target, label) = link.split_once('|').unwrap_or((link, link));
        // Letters directly after the brackets are part of the link, as in [[bus]]es.
        let remainder = &rest[link.len() + 2..];
        let suffix = &remainder[..remainder.bytes().take_while(u8::is_ascii_lowercase).count()];
        let has_namespace =
            target.split_once(':').is_some_and(|(_, title)| !title.starts_with(' '));
        if !has_namespace {
            let label = format!("{label}{suffix}");
            self.text.push_str(&label);
            self.links.push(label);
        }
        link.len() + 2 + suffix.len()
    }
}

/// Returns the prefix of `text` before `close`, or `None` if `close` is absent or follows `open`.
fn take_until_close(text: &str, open: char, close: char) -> Option<&str> {
    let end = text.find([open, close])?;
    text[end..].starts_with(close).then(|| &text[..end])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::anchors::AnchorTable;

    fn format_page(namespace: u8, extra_xml: &str, markup: &str) -> String {
        format!(
            "<page><ns>{namespace}</ns>{extra_xml}<revision><text>{markup}</text></revision></page>"
        )
    }

    fn build_anchors(dump: &str) -> Result<AnchorProbabilities> {
        Ok(AnchorProbabilities(
            AnchorTable::from_bytes(build_table_from_dump(|| Ok(dump.as_bytes()))?).unwrap(),
        ))
    }

    #[test]
    fn parser_extracts_only_visible_text_and_links() {
        let markup =
            "{{box|[[Hidden]]}}[[Bus]]es in [[Paris, France|Paris]]<br/>[[Category:Roads]]";
        let article = WikiArticle::from_markup(markup);
        assert_eq!(article.links, ["Buses", "Paris"]);
        assert_eq!(article.text.split_whitespace().collect::<Vec<_>>(), ["Buses", "in", "Paris"]);
    }

    #[test]
    fn phrases_are_counted_once_per_article() {
        let pages = [
            format_page(0, "", "[[São Paulo]] and [[São Paulo]] have [[AT&amp;T]]"),
            format_page(0, "", "Far from Sao Paulo."),
            format_page(0, "", "In sao paulo."),
            format_page(0, "<redirect title=\"x\"/>", "#REDIRECT [[São Paulo]]"),
            format_page(1, "", "[[Chatter]]"),
        ];
        let anchors = build_anchors(&format!("<mediawiki>{}</mediawiki>", pages.concat())).unwrap();
        assert!((anchors.estimate_probability("São Paulo") - 1.0 / 4.0).abs() < 0.01);
        assert!((anchors.estimate_probability("at&t") - 1.0 / 2.0).abs() < 0.01);
        assert_eq!(anchors.get_exact_probability("chatter"), None);
    }

    #[test]
    fn truncated_dump_and_malformed_row_are_rejected() {
        let error =
            build_anchors(&format!("<mediawiki>{}", format_page(0, "", "[[Oslo]]"))).err().unwrap();
        assert_eq!(error.to_string(), "the XML dump is truncated");
        let error =
            build_table_from_counts(&b"phrase\tlinks\ttexts\noslo\t3\tmany\n"[..]).unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not a phrase and two counts");
    }
}
