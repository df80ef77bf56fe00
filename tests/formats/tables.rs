//! Tests CSV dialects and Excel workbooks, as export tools and spreadsheets write them.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use tidings::intake::{ReadErrorKind, ReadOptions};
use tidings::model::TweetKind;

use super::support::*;

#[test]
fn csv_dialects_and_encodings_yield_same_tweet() {
    let table =
        format!("id,created_at,user,text\n{TWEET_ID},{TIME},ferry,\"Café \"\"Quay\"\"\nshut\"\n");
    let expected = parse_single_tweet(&table);
    assert_eq!((&*expected.key, &*expected.text), (TWEET_ID, "Café \"Quay\"\nshut"));
    let encode_as_utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{table}").encode_utf16().flat_map(to_bytes).collect()
    };
    let texts = [
        table.replace(',', ";"),
        table.replace(',', "\t"),
        table.replace(',', "|"),
        table.replace(',', ", "),
        table.replace('\n', "\r\n"),
        table.replace('\n', "\r"),
        table.replace("created_at,user,text\n", " Created At ,USER,Text,,\n\n,,,\n"),
        table.trim_end().to_owned(),
        format!("\u{feff}sep=,\n{table}"),
        format!("[Export] Tweets, June\nText,all\n\n{table}\n\n"),
    ];
    let encoded: [Vec<u8>; 2] =
        [encode_as_utf16(u16::to_le_bytes), encode_as_utf16(u16::to_be_bytes)];
    for variant in texts.map(String::into_bytes).into_iter().chain(encoded) {
        assert_eq!(parse_single_tweet(&variant), expected, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn non_utf8_encoding_requires_charset() {
    let latin1_input = b"text,date\ncaf\xe9,2020-06-05\n";
    let parse_with_charset = |charset: &str| {
        parse_with_options(
            &latin1_input[..],
            &ReadOptions { charset: Some(charset.into()), ..build_default_options() },
        )
    };
    assert_eq!(parse_with_charset("Latin-1").summarize_records(), ["café"]);
    assert_eq!(parse_with_charset("utf-8").summarize_records(), ["!unsupported_encoding"]);
    assert_eq!(parse_with_charset("klingon").summarize_records(), ["error:unsupported_encoding"]);
    assert_eq!(parse_input(b"t\0e\0x\0t\0").error.unwrap().kind(), ReadErrorKind::Unsupported);
}

#[test]
fn headerless_table_columns_are_inferred_from_content() {
    let rows =
        format!("ferry,{TWEET_ID},2020-06-05 09:30:07,\"b'Caf\\xc3\\xa9 is shut, again'\"\n");
    let actual = parse_single_tweet(format!("Harbour tweets\n{rows}"));
    assert_eq!(
        (&*actual.key, actual.author.get_display_name(), &*actual.text),
        (TWEET_ID, Some("ferry"), "Café is shut, again")
    );
    assert_eq!(actual.created_at.to_string(), TIME);

    let actual = parse_single_tweet(
        r#""0","1500000111","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","tram","late once more""#,
    );
    assert_eq!((&*actual.key, actual.author.get_display_name()), ("1500000111", Some("tram")));
}

#[test]
fn long_author_id_is_not_inferred_as_tweet_id() {
    let rows = format!(
        "900000111222333444,{TIME},first of two\n900000111222333444,{TIME},second of two\n"
    );
    let tweets = parse_input(rows).into_tweets();
    assert_ne!(tweets[0].key, tweets[1].key);
}

#[test]
fn unknown_columns_are_listed_and_can_be_mapped() {
    let table = format!("words,when\nall is well,{TIME}\n");
    assert_eq!(parse_input(&table).summarize_records(), ["error:unknown_columns"]);
    assert!(parse_input(&table).get_error_message().contains(r#""words", "when""#));
    for columns in ["text=Words,created_at=when", "text=1,created_at=2", "text,created_at"] {
        assert_eq!(
            parse_with_options(table.as_bytes(), &build_column_options(columns))
                .summarize_records(),
            ["all is well"]
        );
    }
    let no_header = format!("one,{TIME}\n");
    assert_eq!(
        parse_with_options(no_header.as_bytes(), &build_column_options("text,created_at"))
            .summarize_records(),
        ["one"]
    );
    assert!(
        parse_with_options(table.as_bytes(), &build_column_options("text=wrods"))
            .get_error_message()
            .contains("\"wrods\"")
    );
}

#[test]
fn table_without_newlines_is_not_treated_as_empty() {
    let outcome =
        parse_input(format!("text,created_at,userall is well,{TIME},ferrynot so well,{TIME},tram"));
    assert_eq!(outcome.summarize_records(), ["error:unknown_columns"]);
}

#[test]
fn malformed_row_does_not_affect_other_rows() {
    let header = "date\ttext\tuser";
    let outcome = parse_input(format!(
        "{header}\n{TIME}\t\"open\tferry\n{TIME}\ta\tb\tc\n{header}\n{TIME}\t\"Go\" now\ttram\n{TIME}\tcu"
    ));
    assert_eq!(
        outcome.summarize_records(),
        ["\"open", "!too_many_cells", "(header)", "\"Go\" now", "!cut_off"]
    );
    assert_eq!(outcome.list_line_numbers(), [2, 3, 4, 5, 6]);
}

#[test]
fn nested_cells_are_read_as_json_or_python() {
    let actual = parse_single_tweet(format!(
        "date,content,user,outlinks\n{TIME},hi,\"{{'username': 'ferry', 'id': 12, 'created': \
         datetime.datetime(2011, 1, 1), 'label': None}}\",['https://example.org/a']\n"
    ));
    assert_eq!(
        (actual.author.name.as_deref(), actual.author.id.as_deref()),
        (Some("ferry"), Some("12"))
    );
    assert_eq!(actual.links, ["https://example.org/a"]);
}

#[test]
fn twarc_csv_preserves_line_breaks_and_retweets() {
    let header = "id,referenced_tweets.retweeted.id,retweeted_username,text,author.username,author.created_at,reply_settings,created_at";
    let actual = parse_single_tweet(format!(
        "{header}\n{TWEET_ID},1268900000000123905,tram,Line 4\\nis shut,ferry,2011-01-01,everyone,{TIME}\n"
    ));
    assert_eq!((&*actual.text, actual.kind), ("RT @tram: Line 4\nis shut", TweetKind::Retweet));
    assert_eq!(actual.original.unwrap().key.as_deref(), Some("1268900000000123905"));
}

#[test]
fn workbook_dates_are_parsed_and_rounded_ids_do_not_collide() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes on this export").unwrap();
    let sheet = workbook.add_worksheet();
    sheet
        .write(0, 1, "Harbour tweets")
        .unwrap()
        .write_row(2, 1, ["ID", "Date", "User", "Tweet"])
        .unwrap();
    let date = ExcelDateTime::parse_from_str("2020-06-05 14:30:07").unwrap();
    let format = Format::new().set_num_format("dd/mm/yyyy hh:mm");
    for (row, text) in [(3, "one"), (5, "two")] {
        sheet.write(row, 1, 1.26891296725463e18).unwrap();
        sheet.write_datetime_with_format(row, 2, &date, &format).unwrap();
        sheet.write_row(row, 3, ["ferry", text]).unwrap();
    }
    let bytes = workbook.save_to_buffer().unwrap();
    assert_eq!(parse_input(&bytes).list_line_numbers(), [4, 6]);
    let tweets = parse_input(build_zip(&[("export.xlsx", &bytes)])).into_tweets();
    assert_eq!(tweets[0].key, parse_single_tweet(build_tweet_json("one")).key);
    assert_eq!((&*tweets[1].text, &*tweets[1].created_at.to_string()), ("two", TIME));
}
