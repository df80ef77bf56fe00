//! Converts records to news articles.

use xxhash_rust::xxh3::xxh3_128;

use super::error::RecordRejection;
use super::field::Field::{self, *};
use super::format_detection::{ReadResult, RecordType};
use super::record_value::RecordValue;
use super::time::{self, TimeResolver};
use super::upload::RecordInterpreter;
use super::{MAX_NAME_BYTES, MAX_TEXT_BYTES, html};
use crate::model::{self, Article, canonicalize_url};

const BODY_FIELDS: [Field; 6] = [ChosenText, Body, FeedText, FullText, Content, Text];

#[derive(Default)]
pub(super) struct ArticleInterpreter;

impl RecordInterpreter for ArticleInterpreter {
    type Item = Article;
    const RECORD_TYPE: RecordType = RecordType::Articles;

    fn interpret_record(
        &mut self,
        record: &RecordValue<'_>,
        time_resolver: &TimeResolver<'_>,
        emit: &mut dyn FnMut(model::RecordContent<Article>) -> ReadResult,
    ) -> ReadResult {
        let is_page = record.has_field(Data) && !record.has_field(Title);
        let records = if is_page { record.get_field(Data) } else { record };
        records.as_slice().iter().try_for_each(|record| {
            emit(match parse_article(record, time_resolver) {
                // NewsAPI's placeholder for a withdrawn article.
                Ok(article) if article.title == "[Removed]" => {
                    model::RecordContent::Skipped("removed")
                }
                Ok(article) => model::RecordContent::Item(article),
                Err(rejection) => rejection.into(),
            })
        })
    }
}

fn parse_article(
    record: &RecordValue,
    time_resolver: &TimeResolver,
) -> Result<Article, RecordRejection> {
    let title = record.get_field(Title).as_text().and_then(extract_plain_text);
    let title =
        title.ok_or_else(|| RecordRejection::new("missing_title", "the record has no `title`"))?;
    RecordRejection::check_length("title", &title, MAX_TEXT_BYTES)?;
    let base_url = time_resolver.options.base_url.as_ref();
    let url = record.get_field(Url).as_scalar().and_then(|link| resolve_link(link, base_url));
    RecordRejection::check_length("url", url.as_deref().unwrap_or_default(), MAX_NAME_BYTES)?;
    let body = match record.find_scalar(&BODY_FIELDS) {
        Some(body) => extract_plain_text(strip_truncation_marker(body)),
        None => record
            .get_field(FeedHtml)
            .as_text()
            .map(html::extract_text)
            .filter(|body| !body.is_empty()),
    };
    let (time_text, zone) = (time::extract_time_text(record), record.get_field(Zone).as_scalar());
    let mut article = Article {
        id: String::new(),
        title,
        summary: record.get_field(Summary).as_scalar().and_then(extract_plain_text),
        body,
        url,
        time: time_text
            .as_ref()
            .map(|time| time_resolver.resolve_time(time, zone, None))
            .transpose()?,
    };
    let key_time = article
        .time
        .zip(time_text)
        .map(|(time, text)| time_resolver.resolve_key_time(time, &text, zone, None));
    article.id = derive_article_id(record, &article, key_time);
    RecordRejection::check_length("id", &article.id, MAX_NAME_BYTES)?;
    Ok(article)
}

/// Resolves a relative `link` against `base_url`. Returns `None` for a link to the feed itself,
/// such as `#top`: it would make all entries of the feed duplicates of one article.
fn resolve_link(link: &str, base_url: Option<&url::Url>) -> Option<String> {
    let Some((base_url, Ok(resolved))) = base_url.map(|base_url| (base_url, base_url.join(link)))
    else {
        return Some(link.to_owned());
    };
    let is_feed_itself = resolved[..url::Position::AfterQuery] == *base_url.as_str();
    (!is_feed_itself).then(|| resolved.into())
}

fn derive_article_id(
    record: &RecordValue,
    article: &Article,
    time: Option<jiff::Timestamp>,
) -> String {
    // A feed's id need only be unique within that feed, unless it is a URI.
    let is_from_feed =
        record.has_field(FeedText) || record.has_field(FeedHtml) || record.has_field(FeedEntry);
    let sent_id = record.find_scalar(&[ChosenId, TweetId, Id, RowId]);
    let trusted_id = sent_id.filter(|id| !is_from_feed || id.contains(':')).map(str::to_owned);
    trusted_id.or_else(|| canonicalize_url(article.url.as_deref()?)).unwrap_or_else(|| {
        let Article { title, summary, body, .. } = article;
        let [summary, body] = [summary, body].map(|text| text.as_deref().unwrap_or_default());
        let second = time.map_or(0, |time| time.as_second());
        let digest = xxh3_128(format!("{title}\0{summary}\0{body}\0{second}").as_bytes());
        format!("~{:024x}", digest >> 32)
    })
}

/// Converts `text`, which may contain HTML, to plain text. Returns `None` if the result is empty.
fn extract_plain_text(text: &str) -> Option<String> {
    let text = match html::has_markup(text) {
        true => html::extract_text(text),
        // Attribute unescaping rules leave `&copy=1` in a URL unchanged.
        false => htmlize::unescape_attribute(text.trim()).into_owned(),
    };
    Some(text).filter(|text| !text.is_empty())
}

/// Strips the `[+1234 chars]` suffix of NewsAPI excerpts.
fn strip_truncation_marker(body: &str) -> &str {
    let parts = body.strip_suffix(" chars]").and_then(|rest| rest.rsplit_once("[+"));
    parts
        .filter(|(_, char_count)| char_count.parse::<u32>().is_ok())
        .map_or(body, |(excerpt, _)| excerpt)
}
