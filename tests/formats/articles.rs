//! Tests the parsing of news articles from JSON, CSV and feeds.

use std::ops::ControlFlow;

use serde_json::json;
use tidings::intake::{ReadOptions, read_articles};
use tidings::model::{Article, RecordContent};

use super::support::{TIME, build_default_options};

const URL: &str = "https://www.example.org/quay?utm_source=feed";
const RSS_ITEM: &str = "<item><title>Quay &amp; café shut</title><guid>17</guid>\
    <link>https://www.example.org/quay?utm_source=feed</link>\
    <description>&lt;p&gt;For a week.&lt;/p&gt;</description>\
    <pubDate>Fri, 05 Jun 2020 14:30:07 GMT</pubDate></item>";

/// Returns each article or its rejection code, followed by the error code if parsing failed.
fn parse_articles(input: impl AsRef<[u8]>) -> Vec<Result<Article, &'static str>> {
    parse_articles_with_options(input, &build_default_options())
}

fn parse_articles_with_options(
    input: impl AsRef<[u8]>,
    options: &ReadOptions,
) -> Vec<Result<Article, &'static str>> {
    let mut results = Vec::new();
    let result = read_articles(input.as_ref(), options, &mut |record| {
        results.push(match record.content {
            RecordContent::Item(article) => Ok(article),
            RecordContent::Rejected { code, .. } | RecordContent::Skipped(code) => Err(code),
            RecordContent::Deletion(_) => Err("deletion"),
        });
        ControlFlow::Continue(())
    });
    results.extend(result.err().map(|error| Err(error.code())));
    results
}

fn build_expected_article() -> Article {
    Article {
        id: "example.org/quay".into(),
        title: "Quay & café shut".into(),
        summary: Some("For a week.".into()),
        body: None,
        url: Some(URL.into()),
        time: TIME.parse().ok(),
    }
}

#[test]
fn article_parses_identically_in_every_format() {
    let (title, summary) = ("Quay & café shut", "For a week.");
    let rss = format!("<rss version=\"2.0\"><channel>{RSS_ITEM}</channel></rss>");
    let declare_encoding =
        |encoding| format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>{rss}");
    let texts = [
        json!({"title": title, "summary": summary, "url": URL, "time": TIME}).to_string(),
        json!({"status": "ok", "articles": [{
            "source": {"id": "harbour"}, "title": title, "description": summary, "url": URL,
            "publishedAt": TIME, "content": null,
        }]})
        .to_string(),
        format!("News\nHeadline;Description;Link;Date\n{title};{summary};{URL};{TIME}\n"),
        format!("\n\n{}", declare_encoding("utf-8")),
        format!(
            "<feed xmlns=\"http://www.w3.org/2005/Atom\"><entry><title>Quay &amp; café shut</title>\
             <link rel=\"edit\" href=\"https://example.org/e\"/><link href=\"{URL}\"/>\
             <summary>{summary}</summary><updated>{TIME}</updated></entry></feed>"
        ),
    ];
    let latin1 = declare_encoding("ISO-8859-1").chars().map(|character| character as u8).collect();
    let utf16 = format!("\u{feff}{}", declare_encoding("UTF-16"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for input in texts.map(String::into_bytes).into_iter().chain([latin1, utf16]) {
        assert_eq!(
            parse_articles(&input),
            [Ok(build_expected_article())],
            "{}",
            String::from_utf8_lossy(&input)
        );
    }
}

#[test]
fn markup_and_truncation_markers_are_stripped_from_bodies() {
    let feed = json!({"title": "Harbour", "items": [{"id": "17", "url": URL, "title": "a", "content_html": "<p>1 &lt; 2</p>"}]});
    let article = parse_articles(feed.to_string()).remove(0).unwrap();
    assert_eq!((&*article.id, article.body.as_deref()), ("example.org/quay", Some("1 < 2")));
    let excerpt =
        parse_articles(r#"{"title":"a","content":"It began… [+812 chars]"}"#).remove(0).unwrap();
    assert_eq!(excerpt.body.as_deref(), Some("It began…"));
}

#[test]
fn only_the_title_is_required() {
    let results = parse_articles(
        r#"{"title":"a"}{"title":"b"}{"title":"a"}{"id":7,"title":"a"}{"body":"c"}"#,
    );
    let ids: Vec<_> = results.iter().flatten().map(|article| &*article.id).collect();
    assert!(ids[0] != ids[1] && ids[0] == ids[2] && ids[3] == "7");
    assert_eq!((results[0].as_ref().unwrap().time, &results[4]), (None, &Err("missing_title")));
    assert_eq!(parse_articles("title\nQuay shut\nPier open\n").iter().flatten().count(), 2);
}

#[test]
fn truncated_feed_yields_complete_entries() {
    let truncated_feed = format!("<rss version=\"2.0\"><channel>{RSS_ITEM}<item><title>Pier op");
    assert_eq!(parse_articles(truncated_feed), [Ok(build_expected_article()), Err("cut_off")]);
    assert_eq!(
        parse_articles("<rss version=\"2.0\"><channel><item><title>Pier op"),
        [Err("cut_off")]
    );
    assert_eq!(parse_articles("<html><body>Not found</body></html>"), [Err("unsupported_format")]);
}

#[test]
fn truncation_after_header_is_reported() {
    assert_eq!(parse_articles("title\n\"Quay sh"), [Err("cut_off")]);
}

#[test]
fn deeply_nested_feed_is_rejected() {
    let root = r#"<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/"><channel><item>"#;
    assert_eq!(
        parse_articles(format!("{root}{}</rss>", "<media:group>".repeat(50_000))),
        [Err("too_large")]
    );
}

#[test]
fn relative_links_resolve_against_xml_base_then_the_base_url() {
    let options = ReadOptions {
        base_url: "https://example.org/news/feed".parse().ok(),
        ..build_default_options()
    };
    let build_atom = |attributes: &str, link: &str| {
        format!(
            "<feed xmlns='http://www.w3.org/2005/Atom' {attributes}>\
             <entry><title>a</title><link href='{link}'/></entry></feed>"
        )
    };
    let rss = "<rss version='2.0'><channel><item><title>a</title><link>/quay</link></item></channel></rss>";
    for (input, expected) in [
        (build_atom("", "quay"), Some("https://example.org/news/quay")),
        (build_atom("", "//example.net/quay"), Some("https://example.net/quay")),
        (build_atom("xml:base='../2020/'", "quay"), Some("https://example.org/2020/quay")),
        (
            build_atom("xml:base='https://example.net/a/'", "quay"),
            Some("https://example.net/a/quay"),
        ),
        (build_atom("", "#quay"), None),
        (rss.to_owned(), Some("https://example.org/quay")),
        (
            json!({"items": [{"title": "a", "url": "../quay"}]}).to_string(),
            Some("https://example.org/quay"),
        ),
    ] {
        let article = parse_articles_with_options(&input, &options).remove(0).unwrap();
        assert_eq!(article.url.as_deref(), expected, "{input}");
    }
}

#[test]
fn feed_times_resolve_in_the_stream_zone() {
    let options = ReadOptions {
        zone: jiff::tz::TimeZone::get("Asia/Shanghai").unwrap(),
        ..build_default_options()
    };
    for (text, expected) in [
        ("Fri, 05 Jun 2020 22:30:07 CST", TIME.parse().ok()),
        ("2020-06-05 22:30:07", TIME.parse().ok()),
        ("Ven, 05 Jun 2020 16:30:07 +0200", TIME.parse().ok()),
        ("Friday, June 5 2020 7:30:07 PDT", TIME.parse().ok()),
        ("Fri, 05 Jun 2020 14:30:07 -0000", TIME.parse().ok()),
        ("Fri, 05 Jun 2020 24:30:07 +1000", "2020-06-04T14:30:07Z".parse().ok()),
        ("yesterday", None),
    ] {
        let input = format!(
            "<rss version='2.0'><channel><pubDate>2019-01-01</pubDate>\
             <item><title>a</title><pubDate>{text}</pubDate></item></channel></rss>"
        );
        assert_eq!(
            parse_articles_with_options(input, &options).remove(0).unwrap().time,
            expected,
            "{text}"
        );
    }
}
