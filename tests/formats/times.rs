//! Tests timestamp formats, and the inference of a missing time zone or date order.

use jiff::tz::TimeZone;
use tidings::intake::{DateOrder, ReadOptions, parse_time};

use super::support::*;

fn build_tokyo_options() -> ReadOptions {
    ReadOptions { zone: TimeZone::get("Asia/Tokyo").unwrap(), ..build_default_options() }
}

fn parse_timestamps(input: &str, options: &ReadOptions) -> Vec<String> {
    let tweets = parse_with_options(input.as_bytes(), options).into_tweets();
    tweets.iter().map(|tweet| tweet.created_at.to_string()).collect()
}

#[test]
fn equivalent_formats_parse_to_same_timestamp() {
    for text in [
        TIME,
        "2020-06-05 20:00:07+05:30",
        "2020-06-05T10:30:07.000-0400",
        "2020-06-05 14:30:07 +0000 UTC",
        "2020-06-05 16:30:07 Europe/Paris",
        "20200605T143007Z",
        "Fri Jun 05 14:30:07 +0000 2020",
        "Fri Jun 05 10:30:07 -0400 2020",
        "Fri Jun 05 07:30:07 PDT 2020",
        "Fri, 5 Jun 2020 09:30:07 -0500",
        "Fri, 05 Jun 2020 14:30:07 GMT",
        "Fri Jun 05 2020 16:30:07 GMT+0200 (Central European Summer Time)",
        "June 5th, 2020 at 10:30:07 a.m. ET",
        "2020-06-05 07:30:07 Pacific Daylight Time",
        "1591367407",
        "1591367407000",
        "1.591367407e9",
        // These have no time zone, so the stream's time zone applies.
        "2020/06/05 23:30:07",
        "11:30:07 PM - 5 Jun 2020",
        "05-Jun-20 23:30:07",
        "20200605233007",
        "43987.97924769",
        "43987,97924769",
    ] {
        assert_eq!(
            parse_time(text, &build_tokyo_options()).map(|time| time.to_string()),
            Ok(TIME.into()),
            "{text}"
        );
    }
}

#[test]
fn invalid_timestamps_are_rejected() {
    for text in [
        "yesterday",
        "2020",
        "June 5",
        "14:30",
        "2020-02-30",
        "13/13/2020",
        "1.59137E+12",
        "2020-06-05 25:00",
        "2020-06-05 20:00:07 IST",
    ] {
        let rejection = parse_time(text, &build_default_options()).unwrap_err();
        assert!(rejection.code == "invalid_time" && rejection.detail.contains(text), "{text}");
    }
}

#[test]
fn out_of_range_timestamps_are_rejected() {
    let outcome = parse_input("text,date\na,2005-12-31\nb,2024-03-04\nc,2024-03-02\n");
    assert_eq!(outcome.summarize_records(), ["!time_out_of_range", "!time_out_of_range", "c"]);
}

#[test]
fn missing_zone_falls_back_to_column_then_id_then_stream() {
    let input = format!(
        "id,date,time,timezone,text\n1,2020-06-05,20:00:07,+0530,a\n2,2020-06-05,20:00:07,530,a\n\
         {TWEET_ID},2020-06-05,7:30 AM,,a\n4,2020-06-05,23:30:07,,a\n"
    );
    assert_eq!(parse_timestamps(&input, &build_tokyo_options()), [TIME; 4]);
    assert_eq!(
        parse_timestamps("Date (UTC),Text\n2020-06-05 14:30:07,a", &build_tokyo_options()),
        [TIME]
    );
    assert_eq!(
        parse_timestamps(
            "date,timezone,text\n2020-06-05 22:30:07 CST,+0800,a",
            &build_default_options()
        ),
        [TIME]
    );
}

#[test]
fn account_creation_date_is_not_used_as_tweet_time() {
    let table = format!("user_created,created,text,date\n2011-01-01,2011-01-01,a,{TIME}\n");
    assert_eq!(parse_timestamps(&table, &build_default_options()), [TIME]);
    let undated =
        parse_input(r#"[{"text":"a","user":{"name":"ferry","created_at":"2011-01-01"}}]"#);
    assert_eq!(undated.summarize_records(), ["!missing_time"]);
}

#[test]
fn unambiguous_date_determines_column_date_order() {
    let parse_first_date =
        |input: &str| parse_timestamps(input, &build_default_options())[0][..10].to_owned();
    assert_eq!(parse_first_date("text,date\na,05/06/2020\nb,13/06/2020\n"), "2020-06-05");
    assert_eq!(parse_first_date("text,date\na,5/6/20 9:00\nb,6/13/20 9:00\n"), "2020-05-06");
    assert_eq!(
        parse_first_date(&format!("id,text,date\n1,a,07.06.2020\n{TWEET_ID},b,05.06.2020\n")),
        "2020-06-07"
    );
    assert_eq!(
        parse_first_date(r#"[{"text":"a","date":"5/6/2020"},{"text":"b","date":"5/13/2020"}]"#),
        "2020-05-06"
    );
}

#[test]
fn date_order_detection_emits_each_record_once() {
    let outcome =
        parse_input(compress_gzip("text,date\na,soon\nb,05/06/2020\n,\nc,never\nd,13/06/2020\n"));
    assert_eq!(outcome.summarize_records(), ["!invalid_time", "b", "!invalid_time", "d"]);
    assert_eq!(outcome.list_line_numbers(), [2, 3, 5, 6]);
}

#[test]
fn ambiguous_date_column_fails_before_any_record() {
    let ambiguous_csv = "text,date\na,06/06/2020\nb,05/06/2020\n";
    for input in [
        ambiguous_csv.into(),
        format!("{ambiguous_csv}c,13/06/2020\nd,06/13/2020\n").into_bytes(),
        build_zip(&[("a.csv", ambiguous_csv.as_bytes())]),
    ] {
        let outcome = parse_input(input);
        assert_eq!(outcome.summarize_records(), ["error:ambiguous_date"]);
        assert!(
            ["line 3", "05/06/2020", "`date_order`"]
                .iter()
                .all(|substring| outcome.get_error_message().contains(substring))
        );
    }
    let day_first =
        ReadOptions { date_order: Some(DateOrder::DayFirst), ..build_default_options() };
    assert_eq!(parse_timestamps(ambiguous_csv, &day_first)[1], "2020-06-05T00:00:00Z");
}

fn build_options(zone: &str, first_zone: Option<&str>) -> ReadOptions {
    let get_zone = |name| TimeZone::get(name).unwrap();
    ReadOptions {
        zone: get_zone(zone),
        first_zone: first_zone.map(get_zone),
        ..build_default_options()
    }
}

#[test]
fn stream_zone_resolves_the_abbreviations_that_it_uses() {
    for (zone, text, expected) in [
        ("Asia/Shanghai", "2020-06-05 22:30:07 CST", TIME),
        ("Asia/Shanghai", "Fri Jun 05 22:30:07 cst 2020", TIME),
        ("Asia/Manila", "2020-06-05 22:30:07 PST", TIME),
        ("America/Havana", "2020-06-05 10:30:07 CDT", TIME),
        ("Asia/Kolkata", "2020-06-05 20:00:07 IST", TIME),
        ("Europe/Dublin", "2020-06-05 15:30:07 (IST)", TIME),
        ("Asia/Dhaka", "2020-06-05 20:30:07 BST", TIME),
        ("Pacific/Guam", "2020-06-06 00:30:07 ChST", TIME),
        ("Asia/Jerusalem", "2020-01-05 12:00 IST", "2020-01-05T10:00:00Z"),
        // The two occurrences of the hour that repeats when daylight saving time ends.
        ("America/Halifax", "2020-11-01 01:30 ADT", "2020-11-01T04:30:00Z"),
        ("America/Halifax", "2020-11-01 01:30 AST", "2020-11-01T05:30:00Z"),
        // Abbreviations that the zone does not use keep their default offset.
        ("Asia/Shanghai", "2020-06-05 06:30:07 PST", TIME),
        ("UTC", "2020-06-05 08:30:07 CST", TIME),
    ] {
        let actual = parse_time(text, &build_options(zone, None)).map(|time| time.to_string());
        assert_eq!(actual, Ok(expected.into()), "{text} in {zone}");
    }
    assert!(parse_time("2020-01-05 12:00 IST", &build_options("Europe/Dublin", None)).is_err());
    let with_zone_column = "date,timezone,text\n2020-06-05 20:00:07,IST,a";
    assert_eq!(parse_timestamps(with_zone_column, &build_options("Asia/Kolkata", None)), [TIME]);
}

#[test]
fn twitter_id_overrides_the_offset_of_an_abbreviation() {
    let input = format!(
        "id,date,text\n{TWEET_ID},2020-06-05 22:30:07 CST,a\n{TWEET_ID},2020-06-05 08:30:07 CST,a"
    );
    for zone in ["UTC", "Asia/Shanghai"] {
        assert_eq!(parse_timestamps(&input, &build_options(zone, None)), [TIME; 2], "{zone}");
    }
}

#[test]
fn key_of_an_abbreviated_time_survives_zone_changes() {
    for (abbreviation, first_zone, zones) in [
        ("CST", None, ["UTC", "Asia/Shanghai"]),
        ("CST", Some("Asia/Shanghai"), ["Asia/Shanghai", "America/Havana"]),
        ("IST", Some("Asia/Kolkata"), ["Asia/Kolkata", "Asia/Jerusalem"]),
        ("IST", Some("UTC"), ["Asia/Kolkata", "Asia/Jerusalem"]),
    ] {
        let input = format!("user,date,text\nferry,2020-01-05 12:00 {abbreviation},a");
        let [before, after] = zones.map(|zone| {
            let options = build_options(zone, first_zone.filter(|&first_zone| first_zone != zone));
            parse_with_options(input.as_bytes(), &options).into_tweets()[0].clone()
        });
        assert_ne!(before.created_at, after.created_at, "{abbreviation} in {zones:?}");
        assert_eq!(before.key, after.key, "{abbreviation} in {zones:?}");
    }
}
