//! Property tests of the parsers on generated input.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tidings::intake::parse_time;

use super::support::*;

/// Input fragments that are syntactically significant to at least one parser.
const SYNTAX_FRAGMENTS: [&str; 26] = [
    "{",
    "}",
    "[",
    "]",
    "\"",
    ",",
    ":",
    "\n",
    "\r",
    "\t",
    "\\",
    "\0",
    " ",
    "é",
    "'",
    "b'",
    "\\ud83d",
    "\"text\":",
    "\"tweets\":[",
    "text,date\n",
    "RT @a: ",
    "13/06/2020",
    "-",
    "<",
    TWEET_ID,
    TIME,
];

fn generate_texts() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[a-z\"{\\[é][ -~\n\té😀]{0,30}[a-z\"}]", 1..6)
}

fn generate_fuzz_input() -> impl Strategy<Value = String> {
    let fragment = prop_oneof![9 => prop::sample::select(&SYNTAX_FRAGMENTS[..]).prop_map(String::from), 1 => Just(build_tweet_json("a"))];
    prop::collection::vec(fragment, 0..40).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_round_trips_through_json(texts in generate_texts(), is_pretty: bool) {
        let list: serde_json::Value = texts.iter().map(|text| json!({"text": text, "date": TIME})).collect();
        let input = if is_pretty { format!("{list:#}") } else { list.to_string() };
        prop_assert_eq!(parse_input(input).summarize_records(), texts);
    }

    #[test]
    fn any_text_round_trips_through_csv(texts in generate_texts(), separator in prop::sample::select(&b",;\t|"[..])) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["text", "date"]).unwrap();
        for text in &texts {
            writer.write_record([text, TIME]).unwrap();
        }
        prop_assert_eq!(parse_input(writer.into_inner().unwrap()).summarize_records(), texts);
    }

    #[test]
    fn result_is_independent_of_read_size(input in generate_fuzz_input(), chunk_size in 1..9usize) {
        let (unchunked, chunked) = (parse_input(&input), parse_with_options(ChunkedReader(input.as_bytes(), chunk_size), &build_default_options()));
        prop_assert_eq!((unchunked.summarize_records(), unchunked.list_line_numbers()), (chunked.summarize_records(), chunked.list_line_numbers()));
    }

    #[test]
    fn formatted_timestamp_round_trips(
        unix_seconds in 1_136_073_600..1_900_000_000i64,
        offset_quarter_hours in -48..=56i32,
        format in prop::sample::select(&[
            "%a %b %d %H:%M:%S %z %Y", "%a, %-d %b %Y %T %z", "%Y/%m/%d %I:%M:%S %p %:z", "%B %-d, %Y %T GMT%z",
        ][..]),
    ) {
        let instant = Timestamp::from_second(unix_seconds).unwrap();
        let zone = TimeZone::fixed(Offset::from_seconds(offset_quarter_hours * 900).unwrap());
        let text = instant.to_zoned_datetime(zone).strftime(format).to_string();
        prop_assert_eq!(parse_time(&text, &build_default_options()), Ok(instant), "{}", text);
    }
}
