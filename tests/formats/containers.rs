//! Tests compressed input, zip files and the Twitter account archive.

use std::io::{self, Read};

use serde_json::json;
use tidings::intake::{ReadErrorKind, ReadOptions, is_compressed};

use super::support::*;

#[test]
fn compression_is_detected_from_content() {
    let compress_bzip2 = |text: &str| {
        let mut compressed = Vec::new();
        let mut encoder = bzip2::read::BzEncoder::new(text.as_bytes(), bzip2::Compression::fast());
        encoder.read_to_end(&mut compressed).unwrap();
        compressed
    };
    let compress_zstd = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let compress_zlib = |text: &str| {
        let mut compressed = Vec::new();
        let mut encoder = flate2::read::ZlibEncoder::new(text.as_bytes(), Default::default());
        encoder.read_to_end(&mut compressed).unwrap();
        compressed
    };
    let (a, b) = (build_tweet_json("a"), build_tweet_json("b"));
    for input in [
        [compress_gzip(&a), compress_gzip(&b)].concat(),
        [compress_zstd(&a), compress_zstd(&b)].concat(),
        [compress_bzip2(&a), compress_bzip2(&b)].concat(),
        compress_zlib(&(a.clone() + &b)),
        build_zip(&[("1.json", a.as_bytes()), ("2.json", b.as_bytes())]),
        compress_gzip(compress_zstd(&(a.clone() + &b))),
        compress_gzip(build_zip(&[("2.json.gz", &compress_gzip(&b)), ("1.json", a.as_bytes())])),
    ] {
        assert!(is_compressed(&input));
        assert_eq!(parse_input(input).summarize_records(), ["a", "b"]);
    }
    assert!(!is_compressed(a.as_bytes()));
}

#[test]
fn truncated_compressed_input_yields_no_partial_row() {
    for date in [TIME, "13/06/2020"] {
        let rows: String = (0..40).map(|index| format!("{date},row {index} ends here\n")).collect();
        let compressed = compress_gzip(format!("date,text\n{rows}"));
        for end in 4..compressed.len() {
            let mut summary = parse_input(&compressed[..end]).summarize_records();
            assert_eq!(summary.pop().as_deref(), Some("error:cut_off"), "{end}");
            assert!(summary.iter().all(|text| text.ends_with("ends here")), "{summary:?}");
        }
        assert_eq!(parse_input(&compressed[..compressed.len() - 1]).records.len(), 40);
    }
}

#[test]
fn size_limit_counts_decompressed_bytes() {
    let whitespace = vec![b' '; 60_000];
    let options = ReadOptions { max_bytes: 100_000, ..build_default_options() };
    assert!(parse_with_options(&compress_gzip(&whitespace)[..], &options).error.is_none());
    for input in
        [compress_gzip(whitespace.repeat(2)), build_zip(&[("a", &whitespace), ("b", &whitespace)])]
    {
        let error = parse_with_options(&input[..], &options).error.unwrap();
        assert!(error.kind() == ReadErrorKind::TooLarge && error.to_string().contains("100000"));
    }
}

#[test]
fn io_corruption_and_format_errors_have_distinct_codes() {
    struct FailingReader;
    impl Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk is gone"))
        }
    }
    let compressed = compress_gzip(build_tweet_json("a"));
    assert_eq!(
        parse_with_options(compressed.chain(FailingReader), &build_default_options())
            .summarize_records(),
        ["a", "error:read_failed"]
    );
    assert_eq!(
        parse_input([&compressed[..], b"not a gzip member"].concat()).summarize_records(),
        ["a", "error:damaged_input"]
    );
    assert!(parse_input(b"PAR1\x15\x04").get_error_message().contains("Parquet"));
    assert_eq!(
        parse_input(b"\x89PNG\r\n\x1a\n\0\0\0\r").summarize_records(),
        ["error:unsupported_format"]
    );
}

#[test]
fn unreadable_zip_entry_does_not_affect_other_entries() {
    let outcome = parse_input(build_zip(&[
        ("__MACOSX/._b.json", b"\0\x05"),
        ("README.txt", b"Some tweets."),
        ("a.csv", b"foo,bar\n1,2\n"),
        ("b.json", build_tweet_json("b").as_bytes()),
    ]));
    assert_eq!(outcome.summarize_records(), ["(other_file)", "!unknown_columns", "b"]);
    assert!(outcome.get_error_message().contains("a.csv"));
}

#[test]
fn account_archive_tweets_include_author_and_full_text() {
    let build_script = |name: &str, item| format!("window.YTD.{name} = [{item}]").into_bytes();
    let build_tweet =
        |id, text| json!({"tweet": {"id_str": id, "full_text": text, "created_at": TIME}});
    let note = json!({"noteTweet": {"createdAt": TIME, "core": {"text": "The quay is shut all week, sadly"}}});
    let like =
        build_script("like.part0", json!({"like": {"tweetId": TWEET_ID, "fullText": "not mine"}}));
    let archive = build_zip(&[
        (
            "data/account.js",
            &build_script(
                "account.part0",
                json!({"account": {"username": "ferry", "accountId": "12"}}),
            ),
        ),
        ("data/like.js", &like),
        ("data/note-tweet.js", &build_script("note_tweet.part0", note)),
        (
            "data/tweets.js",
            &build_script("tweets.part0", build_tweet("21", "The quay is shut all…")),
        ),
        ("data/tweets-part1.js", &build_script("tweets.part1", build_tweet("22", "More soon…"))),
    ]);
    let tweets = parse_input(archive).into_tweets();
    let texts: Vec<_> = tweets.iter().map(|tweet| &*tweet.text).collect();
    assert_eq!(texts, ["More soon…", "The quay is shut all week, sadly"]);
    assert!(
        tweets
            .iter()
            .all(|tweet| tweet.author.get_display_name() == Some("ferry")
                && tweet.author.id.is_some())
    );
    assert_eq!(parse_input(like).summarize_records(), ["(other_file)"]);
}
