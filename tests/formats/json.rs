//! Tests JSON layouts and recovery from malformed records.

use std::io::{self, Read};
use std::ops::ControlFlow;

use tidings::intake::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES, MAX_TEXT_BYTES, read_tweets};

use super::support::*;

#[test]
fn every_json_layout_yields_same_tweets() {
    let (a, b) = (build_tweet_json("a"), build_tweet_json("b"));
    for input in [
        format!("{a}\n{b}"),
        format!("\u{feff}{a}\r\n\r\n  \r\n\u{feff}{b}\r\n"),
        format!("{a}{b}"),
        format!("[{a},{b},]"),
        format!("[{a}]\n[[{b}]]"),
        format!(r#"{{"note":{{"tweets":[1]}},"tweets":[{a},{b}],"count":{{"n":[2]}}}}"#),
        format!(r#"{{"statuses":[{a}],"search_metadata":{{}}}}{{"statuses":[{b}]}}"#),
        format!("{{\"data\":[\n{a},\n{b}\n]}}"),
        format!("```json\n// saved by hand\n{a}\n{b}\n```\n"),
        format!(r#"window.YTD.tweets.part0 = [{{"tweet":{a}}},{{"tweet":{b}}}]"#),
    ] {
        assert_eq!(parse_input(&input).summarize_records(), ["a", "b"], "{input}");
    }
}

#[test]
fn tweet_with_envelope_field_name_is_not_silently_dropped() {
    assert_eq!(parse_input(r#"{"text":"a","posts":[]}"#).summarize_records(), ["a"]);
    assert_eq!(
        parse_input(r#"{"posts":[],"text":"a"}"#).summarize_records(),
        ["!invalid_envelope"]
    );
}

#[test]
fn input_without_records_is_valid() {
    for input in ["", " \n", "[]", r#"{"tweets":[]}"#, "text,created_at\n"] {
        assert_eq!(parse_input(input).summarize_records(), [""; 0], "{input}");
    }
}

#[test]
fn malformed_line_does_not_affect_other_lines() {
    let valid_record =
        r#"{"id":1,"tags":[{"id":2},{"id":3}],"text":"say \"{hi}\"","user":{"id":4}}"#;
    let prefixes = (1..valid_record.len()).map(|end| &valid_record[..end]);
    for malformed in prefixes.chain([
        "oops",
        "[INFO] reconnecting",
        r#"{"text":"5" tall}"}"#,
        r#"{"a" 1}"#,
        "}",
        "\"text\"",
    ]) {
        let outcome = parse_input(format!(
            "{}\n{malformed}\n{}\n{}\n",
            build_tweet_json("a"),
            build_tweet_json("b"),
            build_tweet_json("c")
        ));
        assert_eq!(outcome.summarize_records(), ["a", "!invalid_json", "b", "c"], "{malformed}");
        assert_eq!(outcome.list_line_numbers(), [1, 2, 3, 4], "{malformed}");
    }
}

#[test]
fn parser_recovers_from_malformed_record_without_newlines() {
    let (a, b, malformed) =
        (build_tweet_json("a"), build_tweet_json("b"), build_tweet_json("5\" tall"));
    for input in [
        format!("{a}{malformed}{b}"),
        format!("{a}{{\"text\":\"cut sh{b}"),
        format!("[{a}, {malformed}, {b}]"),
        format!(
            "[\n  {a},\n  {{\n    \"text\": \"5\" tall\",\n    \"user\": {{}}\n  }},\n  {b}\n]"
        ),
    ] {
        assert_eq!(parse_input(&input).summarize_records(), ["a", "!invalid_json", "b"], "{input}");
    }
    assert_eq!(
        parse_input(format!("[{a},{malformed}]")).summarize_records(),
        ["a", "!invalid_json"]
    );
    assert_eq!(
        parse_input(format!("{{\"tweets\":[{a},{malformed}]}}")).summarize_records(),
        ["a", "!invalid_json"]
    );
    assert_eq!(parse_input(format!("ted\"}}\n{a}")).summarize_records(), ["!invalid_json", "a"]);
    assert_eq!(
        parse_input(format!("[1,\"x,y\",{a}]")).summarize_records(),
        ["!not_an_object", "!not_an_object", "a"]
    );
}

#[test]
fn truncated_input_yields_complete_records_and_line_number() {
    let jsonl_outcome = parse_input(format!("{}\n{{\"text\":\"b", build_tweet_json("a")));
    assert_eq!(
        (jsonl_outcome.summarize_records(), jsonl_outcome.list_line_numbers()),
        (vec!["a".into(), "!cut_off".into()], vec![1, 2])
    );
    for truncated_tail in ["", "{\"text\":\"b", "{\"tags\":[{\"a\":1}]"] {
        let array_outcome = parse_input(format!("[\n{},\n{truncated_tail}", build_tweet_json("a")));
        assert_eq!(array_outcome.summarize_records(), ["a", "error:cut_off"], "{truncated_tail}");
        assert_eq!(array_outcome.error.unwrap().line(), Some(3));
    }
}

#[test]
fn invalid_characters_affect_only_their_record() {
    let mut input = [
        build_tweet_json("a\\u0000b"),
        build_tweet_json("half \\ud83d"),
        build_tweet_json("caf#"),
        build_tweet_json("z"),
    ]
    .join("\n")
    .into_bytes();
    input.iter_mut().filter(|byte| **byte == b'#').for_each(|byte| *byte = 0xe9);
    let outcome = parse_input(input);
    assert_eq!(outcome.summarize_records(), ["a b", "half \u{fffd}", "!unsupported_encoding", "z"]);
    assert!(outcome.get_error_message().contains("`charset`"));
}

#[test]
fn timestamp_is_optional_only_for_single_object() {
    assert_eq!(parse_single_tweet("{\"text\":\"now\"}\n").created_at, build_default_options().now);
    assert_eq!(parse_input(r#"[{"text":"a"}]"#).summarize_records(), ["!missing_time"]);
    assert_eq!(
        parse_input("{\"text\":\"a\"}\n{\"text\":\"b\"}").summarize_records(),
        ["!missing_time"; 2]
    );
}

#[test]
fn columns_option_maps_fields_and_errors_list_field_names() {
    let input = format!(r#"{{"payload":{{"Words":"hi"}},"when":"{TIME}","n":{TWEET_ID}}}"#);
    assert!(parse_input(&input).get_error_message().contains(r#""n", "payload", "when""#));
    let options = build_column_options("text=payload.words,created_at=when,id=n");
    let tweet = parse_with_options(input.as_bytes(), &options).into_tweets().remove(0);
    assert_eq!((tweet.text.as_str(), tweet.key.as_str()), ("hi", TWEET_ID));
}

#[test]
fn records_exceeding_limits_are_rejected_individually() {
    let too_deep =
        format!("{{\"a\":{}{}}}", "[".repeat(MAX_NESTING_DEPTH), "]".repeat(MAX_NESTING_DEPTH));
    let too_long = build_tweet_json(&"x".repeat(MAX_TEXT_BYTES + 1));
    let too_large = build_tweet_json(&"x".repeat(MAX_RECORD_BYTES));
    let outcome = parse_input([too_deep, too_long, too_large, build_tweet_json("z")].join("\n"));
    assert_eq!(
        outcome.summarize_records(),
        ["!too_deep", "!value_too_long", "!record_too_large", "z"]
    );
}

#[test]
fn record_is_emitted_before_next_read() {
    struct PanickingReader;
    impl Read for PanickingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("the parser read more input before it passed the record to the sink");
        }
    }
    let table = format!("text,created_at\r\nhi,{TIME}\r\n");
    let notice = r#"{"delete":{"status":{"id":7}}}"#;
    for input in [
        build_tweet_json("hi").into_bytes(),
        compress_gzip(build_tweet_json("hi")),
        table.into(),
        notice.into(),
    ] {
        let mut record_count = 0;
        let result =
            read_tweets(input.chain(PanickingReader), &build_default_options(), &mut |_| {
                record_count += 1;
                ControlFlow::Break(())
            });
        assert!(result.is_ok() && record_count == 1);
    }
}
