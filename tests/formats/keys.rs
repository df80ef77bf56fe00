//! Tests tweet keys: duplicates share a key, and distinct tweets never collide.

use serde_json::json;
use tidings::intake::ReadOptions;

use super::support::*;

fn compute_key(id: &str, user: &str, text: &str) -> String {
    parse_single_tweet(
        json!({"id": id, "user": user, "text": text, "created_at": TIME}).to_string(),
    )
    .key
}

#[test]
fn twitter_id_is_key_in_every_representation() {
    for input in [
        format!(r#"{{"id":{TWEET_ID},"text":"a"}}"#),
        format!(r#"{{"id":1.2689e18,"id_str":"{TWEET_ID}","text":"a"}}"#),
        format!(r#"{{"_id":{{"$oid":"5e"}},"id":{{"$numberLong":"{TWEET_ID}"}},"text":"a"}}"#),
        format!("id,text\n{TWEET_ID},a"),
        format!("id,text,date\n\"=\"\"{TWEET_ID}\"\"\",a,2020-06-05"),
        format!(
            "id,text,date,link\n1.26891E+18,a,2020-06-05,https://x.com/ferry/status/{TWEET_ID}"
        ),
    ] {
        let tweet = parse_single_tweet(&input);
        assert_eq!((&*tweet.key, &*tweet.created_at.to_string()), (TWEET_ID, TIME), "{input}");
    }
}

#[test]
fn non_platform_ids_cause_no_key_collisions() {
    for id in [
        "1",
        "20200605",
        "abc",
        "1.26891E+18",
        "1,26891E+18",
        "1268910000000000000",
        "1268912967254630000",
        "1268912967254638600.0",
        "1000000000000000001",
    ] {
        assert_ne!(compute_key(id, "ferry", "one"), compute_key(id, "ferry", "two"), "{id}");
        assert_ne!(compute_key(id, "ferry", "one"), compute_key(id, "tram", "one"), "{id}");
        assert_eq!(compute_key(id, "ferry", "one"), compute_key("9", "@Ferry", "one"), "{id}");
    }
}

#[test]
fn derived_key_has_timestamp_prefix_and_preserves_sent_id() {
    let tweet = parse_single_tweet(format!("id,user,date,text\n7,ferry,{TIME},a"));
    assert_eq!((&tweet.key[..9], tweet.key.len()), ("~5eda56ef", 33));
    assert_eq!(tweet.sent_id.as_deref(), Some("7"));
    assert_eq!(tweet.key, compute_key("", "ferry", "a"));
}

#[test]
fn short_legacy_twitter_id_is_used_as_key() {
    assert_eq!(
        parse_single_tweet(r#"{"id_str":"4321","text":"a","created_at":"2006-07-01"}"#).key,
        "4321"
    );
    assert_eq!(parse_single_tweet("id,text,date\n2000111222,a,2009-06-01").key, "2000111222");
    assert!(parse_single_tweet("id,text,date\n4321,a,2009-06-01").key.starts_with('~'));
}

#[test]
fn identical_anonymous_records_have_distinct_keys_unless_ids_match() {
    let parse_keys = |input: &str| {
        parse_input(input).into_tweets().into_iter().map(|tweet| tweet.key).collect::<Vec<_>>()
    };
    let anonymous_csv = "text,date\nrain,2020-06-05\nrain,2020-06-05\n";
    assert_ne!(parse_keys(anonymous_csv)[0], parse_keys(anonymous_csv)[1]);
    assert_eq!(parse_keys(anonymous_csv), parse_keys(anonymous_csv));
    let keys_with_ids =
        parse_keys("id,text,date\n1,rain,2020-06-05\n2,rain,2020-06-05\n1,rain,2020-06-05\n");
    assert!(keys_with_ids[0] != keys_with_ids[1] && keys_with_ids[0] == keys_with_ids[2]);
}

#[test]
fn retried_undated_tweet_with_id_has_same_key() {
    let input = r#"{"id":"a1","text":"now"}"#;
    let later_options =
        ReadOptions { now: "2024-03-02T00:00:00Z".parse().unwrap(), ..build_default_options() };
    assert_eq!(
        parse_with_options(input.as_bytes(), &later_options).into_tweets()[0].key,
        parse_single_tweet(input).key
    );
}
