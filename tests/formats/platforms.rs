//! Tests the mapping of each platform's fields to `Tweet`.

use serde_json::{Value, json};
use tidings::model::{Author, LanguageLabel, OriginalTweet, Tweet, TweetKind};

use super::support::*;

const ORIGINAL_ID: &str = "1268900000000123905";
const POST_URI: &str = "at://did:plc:ferry/app.bsky.feed.post/3k";

fn parse_record(record: Value) -> Tweet {
    parse_single_tweet(record.to_string())
}

fn build_author(name: &str, id: &str) -> Author {
    Author { name: Some(name.into()), id: Some(id.into()) }
}

#[test]
fn retweet_parses_identically_in_every_twitter_format() {
    let (truncated_text, full_text) = ("RT @tram: Line 4 is…", "Line 4 is shut");
    let urls =
        json!({"urls": [{"url": "https://t.co/x", "expanded_url": "https://example.org/4"}]});
    let v1_record = json!({
        "id_str": TWEET_ID, "created_at": "Fri Jun 05 14:30:07 +0000 2020", "text": truncated_text, "lang": "en",
        "user": {"id": 1, "name": "The Ferry", "screen_name": "ferry", "lang": "fr"},
        "retweeted_status": {
            "id_str": ORIGINAL_ID, "text": "Line 4 i…", "user": {"id_str": "2", "screen_name": "tram"},
            "extended_tweet": {"full_text": full_text, "entities": urls},
        },
    });
    let v2_page = json!({
        "data": [{
            "id": TWEET_ID, "created_at": TIME, "text": truncated_text, "lang": "en", "author_id": "1",
            "referenced_tweets": [{"type": "retweeted", "id": ORIGINAL_ID}],
        }],
        "includes": {
            "users": [{"id": "1", "username": "ferry"}, {"id": "2", "username": "tram"}],
            "tweets": [{
                "id": ORIGINAL_ID, "author_id": "2", "text": "Line 4 i…",
                "note_tweet": {"text": full_text, "entities": urls},
            }],
        },
    });
    let flattened_record = json!({
        "id": TWEET_ID, "created_at": TIME, "text": truncated_text, "lang": "en", "author": {"id": "1", "username": "ferry"},
        "referenced_tweets": [{
            "type": "retweeted", "id": ORIGINAL_ID, "text": full_text, "entities": urls,
            "author": {"id": "2", "username": "tram"},
        }],
    });
    let snscrape = json!({
        "id": TWEET_ID, "date": TIME, "rawContent": truncated_text, "lang": "en", "user": {"id": 1, "username": "ferry"},
        "retweetedTweet": {
            "id": ORIGINAL_ID, "rawContent": full_text, "user": {"id": 2, "username": "tram"},
            "links": [{"url": "https://example.org/4"}],
        },
    });
    let expected = Tweet {
        key: TWEET_ID.into(),
        created_at: TIME.parse().unwrap(),
        author: build_author("ferry", "1"),
        text: "RT @tram: Line 4 is shut".into(),
        language: LanguageLabel::Detected { english: true },
        kind: TweetKind::Retweet,
        original: Some(OriginalTweet {
            key: Some(ORIGINAL_ID.into()),
            author: build_author("tram", "2"),
        }),
        links: vec!["https://example.org/4".into()],
        ..Tweet::default()
    };
    for record in [v1_record, v2_page, flattened_record, snscrape] {
        assert_eq!(parse_record(record.clone()), expected, "{record}");
    }
}

#[test]
fn tweet_kind_is_derived_from_fields_then_text() {
    for (fields, kind) in [
        (json!({"text": "RT @tram: shut"}), TweetKind::Retweet),
        (json!({"text": "RT if you agree"}), TweetKind::Post),
        (json!({"text": "@tram why?"}), TweetKind::Reply),
        (json!({"text": "@Ferry and another thing"}), TweetKind::Post),
        (json!({"text": ".@tram is shut"}), TweetKind::Post),
        (json!({"text": "why?", "in_reply_to_user_id": 2}), TweetKind::Reply),
        (json!({"text": "@tram also", "in_reply_to_user_id": 1}), TweetKind::Post),
        (json!({"text": "look", "is_quote_status": true}), TweetKind::Quote),
        (json!({"text": "look", "referenced_tweets": [{"type": "quoted"}]}), TweetKind::Quote),
        (
            json!({"text": "hi", "is_quote_status": false, "retweeted_status_id": 0}),
            TweetKind::Post,
        ),
    ] {
        let mut record = fields.clone();
        record["user"] = json!({"id": 1, "screen_name": "ferry"});
        assert_eq!(parse_record(record).kind, kind, "{fields}");
    }
    let original = parse_single_tweet(build_tweet_json("RT @tram: shut")).original.unwrap();
    assert_eq!(original.author.name.as_deref(), Some("tram"));
}

#[test]
fn edit_has_key_of_first_version_and_sorts_after_it() {
    let parse_version = |id| {
        parse_record(
            json!({"id": id, "text": "a", "edit_history_tweet_ids": [ORIGINAL_ID, TWEET_ID]}),
        )
    };
    let (first, second) = (parse_version(ORIGINAL_ID), parse_version(TWEET_ID));
    assert_eq!(
        (&*first.key, &*second.key, second.sent_id.as_deref()),
        (ORIGINAL_ID, ORIGINAL_ID, Some(TWEET_ID))
    );
    assert!(second.edit > first.edit);
    let archived = parse_record(
        json!({"id_str": TWEET_ID, "text": "a", "edit_info": {"edit": {"initialTweetId": ORIGINAL_ID}}}),
    );
    assert_eq!((archived.key, archived.edit), (second.key, second.edit));
    for history in [first.edit_history, second.edit_history, archived.edit_history] {
        assert_eq!(history, [ORIGINAL_ID, TWEET_ID]);
    }
    let unedited =
        parse_record(json!({"id": TWEET_ID, "text": "a", "edit_history_tweet_ids": [TWEET_ID]}));
    assert!(unedited.edit_history.is_empty());
}

#[test]
fn notices_are_deletions_or_skipped() {
    let notices = [
        json!({"delete": {"status": {"id": 7, "user_id": 1}}}),
        json!({"data": {"delete": {"tweet": {"id": "8"}, "event_at": TIME}}}),
        json!({"id": "9", "action": "delete", "created_at": TIME}),
        json!({"limit": {"track": 3}}),
        json!({"errors": [{"title": "operational-disconnect"}]}),
        json!({"meta": {"result_count": 0}}),
        json!({"id": "10", "meta": {}}),
    ];
    let summary =
        parse_input(notices.map(|notice| notice.to_string()).join("\n")).summarize_records();
    let skipped = "(stream_notice)";
    assert_eq!(summary, ["-7", "-8", "-9", skipped, skipped, skipped, "!missing_text"]);
}

#[test]
fn bluesky_post_parses_identically_from_jetstream_and_post_view() {
    let record = json!({
        "text": "Quay shut", "createdAt": TIME, "langs": ["cy", "en-GB"],
        "reply": {"parent": {"uri": "at://did:plc:tram/app.bsky.feed.post/2j"}},
        "facets": [{"features": [{"uri": "https://example.org/q"}, {"did": "did:plc:tram"}]}],
    });
    let build_commit = |operation| json!({"operation": operation, "collection": "app.bsky.feed.post", "rkey": "3k", "record": record});
    let build_event = |operation| json!({"did": "did:plc:ferry", "time_us": 1_591_367_408_000_000_u64, "kind": "commit", "commit": build_commit(operation)});
    let post = parse_record(build_event("create"));
    assert_eq!((&*post.key, post.kind, post.edit), (POST_URI, TweetKind::Reply, 0));
    assert_eq!(
        (post.language, &post.links[..]),
        (LanguageLabel::Declared { english: true }, &["https://example.org/q".to_owned()][..])
    );
    assert_eq!(post.version(), 1_591_367_408_000_000);
    let post = Tweet { relayed_at_us: 0, ..post };
    assert!(parse_record(build_event("update")).edit > 0);
    assert_eq!(
        parse_input(build_event("delete").to_string()).summarize_records(),
        [format!("-{POST_URI}")]
    );

    let mut payload = build_commit("create");
    payload["$type"] = json!("network.bsky.jetstream.subscribeEvents#commit");
    payload["did"] = json!("did:plc:ferry");
    assert_eq!(parse_record(json!({"$type": "message", "payload": payload})), post);

    let view = json!({"uri": POST_URI, "author": {"did": "did:plc:ferry", "handle": "ferry.example"}, "record": record});
    assert_eq!(
        parse_record(json!({"posts": [view]})),
        Tweet { author: build_author("ferry.example", "did:plc:ferry"), ..post }
    );
    let reason = json!({"$type": "app.bsky.feed.defs#reasonRepost", "by": {"did": "did:plc:bus"}, "indexedAt": TIME});
    let repost = parse_record(json!({"feed": [{"post": view, "reason": reason}]}));
    assert_eq!(
        (&*repost.text, repost.author.get_display_name()),
        ("RT @ferry.example: Quay shut", Some("did:plc:bus"))
    );
    assert!(repost.key != POST_URI && repost.original.unwrap().key.as_deref() == Some(POST_URI));
}

#[test]
fn mastodon_status_is_converted_to_text_and_keyed_by_uri() {
    let uri = "https://sea.example/users/ferry/statuses/5";
    let status = json!({
        "id": "5", "uri": uri, "created_at": TIME, "spoiler_text": "Travel", "reblog": null,
        "content": "<p>Quay &amp; pier<br>shut: <a href=\"https://example.org/q\">more</a></p>",
        "account": {"id": "1", "acct": "ferry", "url": "https://sea.example/@ferry", "created_at": "2017-01-01"},
    });
    let toot = parse_record(status.clone());
    assert_eq!((&*toot.key, &*toot.text), (uri, "Travel\n\nQuay & pier\nshut: more"));
    assert_eq!(
        (toot.author.get_display_name(), &*toot.links[0]),
        (Some("ferry@sea.example"), "https://example.org/q")
    );
    assert_eq!(parse_record(json!({"event": "update", "payload": status.to_string()})), toot);

    let boost = parse_record(json!({
        "uri": "https://land.example/6", "created_at": TIME, "content": "", "reblog": status,
        "account": {"acct": "tram@land.example"},
    }));
    assert_eq!(boost.text, format!("RT @ferry@sea.example: {}", toot.text));
    assert_eq!(boost.original, Some(OriginalTweet { key: Some(toot.key), author: toot.author }));
}

#[test]
fn every_twitter_format_yields_complete_edit_history() {
    let ids = [ORIGINAL_ID, TWEET_ID, "1268913992365719553"];
    for (field, history) in [
        ("edit_history_tweet_ids", json!(ids)),
        ("edit_history", json!({"initial_tweet_id": ORIGINAL_ID, "edit_tweet_ids": ids})),
        ("edit_info", json!({"initial": {"editTweetIds": ids}})),
        (
            "edit_info",
            json!({"edit": {"initialTweetId": ORIGINAL_ID, "editControlInitial": {"editTweetIds": ids}}}),
        ),
    ] {
        let tweet = parse_record(json!({"id_str": ORIGINAL_ID, "text": "a", field: history}));
        assert_eq!(tweet.edit_history, ids, "{history}");
    }
}
