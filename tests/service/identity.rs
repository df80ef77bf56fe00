//! Tests tweet and author identity, and which tweets a deletion affects.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, on_both_databases,
    tweets::{build_tweet, to_json_lines},
};

on_both_databases!(
    tweets_that_share_a_rounded_id_are_all_stored,
    tweet_with_and_without_its_id_is_stored_once,
    deleted_tweet_is_rejected_with_and_without_its_id,
    account_id_deletes_only_that_account,
    authors_with_one_name_and_text_stay_separate,
    ambiguous_notice_deletes_nothing,
    mastodon_deletion_needs_a_unique_local_id,
    tweet_with_and_without_its_zone_is_stored_once_after_a_zone_change,
);

const TIME: &str = "2024-05-02T09:00:00Z";
/// A 64-bit float represents this id exactly.
const ROUNDED_ID: &str = "1785957398741843968";

/// Returns `author: text` for each stored tweet, sorted.
pub async fn list_stored_tweets(database: &Database) -> Vec<String> {
    let mut rows = database
        .execute_sql("SELECT COALESCE(author, author_id, '') || ': ' || text FROM tweet")
        .await;
    rows.sort();
    rows
}

fn remove_id(record: &Value) -> Value {
    let mut record = record.clone();
    record.as_object_mut().unwrap().remove("id");
    record
}

fn build_record(id: &str, user: Value, text: &str) -> Value {
    json!({"id": id, "created_at": TIME, "user": user, "text": text, "lang": "en"})
}

async fn tweets_that_share_a_rounded_id_are_all_stored(database: Database) {
    let server = Server::start(&database).await;
    let records = [
        ("ann", "The ferry leaves"),
        ("bo", "The bakery opens"),
        ("ann", "A second post"),
        ("cy", "The ferry leaves"),
    ]
    .map(|(user, text)| build_record(ROUNDED_ID, json!(user), text));
    assert_eq!(server.send_tweets(&records[..3]).await["accepted"], 3);
    assert_eq!(server.send_tweets(&records[3..]).await["accepted"], 1);
    assert_eq!(server.send_tweets(&records).await["duplicates"], 4);
    let expected = [
        "ann: A second post",
        "ann: The ferry leaves",
        "bo: The bakery opens",
        "cy: The ferry leaves",
    ];
    assert_eq!(list_stored_tweets(&database).await, expected);

    let notice = json!({"delete": {"status": {"id_str": ROUNDED_ID}}});
    assert_eq!(server.send_tweets(std::slice::from_ref(&notice)).await["rejected"], 1);
    assert_eq!(server.delete(&format!("/tweets/{ROUNDED_ID}")).await.expect_ok()["deleted"], 1);
    let report = server.send_tweets(&[&records[..], &[notice]].concat()).await;
    assert_eq!((&report["skipped"], &report["duplicates"]), (&json!(1), &json!(3)));
    assert_eq!(list_stored_tweets(&database).await, [expected[0], expected[2], expected[3]]);

    assert_eq!(server.delete(&format!("/tweets/{ROUNDED_ID}")).await.expect_ok()["deleted"], 0);
    let later = [build_record(ROUNDED_ID, json!("di"), "The tram stops")];
    assert_eq!(server.send_tweets(&later).await["accepted"], 1);
    assert_eq!(server.send_tweets(&later).await["duplicates"], 1);
}

async fn tweet_with_and_without_its_id_is_stored_once(database: Database) {
    let server = Server::start(&database).await;
    let with_id = build_tweet(TIME, "ann", "The ferry &amp; the tram stop");
    let mut without_id = remove_id(&with_id);
    without_id["text"] = json!("The ferry & the tram stop");
    for order in [[&with_id, &without_id], [&without_id, &with_id]] {
        for batch_size in [1, 2] {
            for batch in order.map(Value::clone).chunks(batch_size) {
                server.send_tweets(batch).await;
            }
            assert_eq!(
                database.execute_sql("SELECT key FROM tweet").await,
                [with_id["id"].as_str().unwrap()]
            );
            assert_eq!(server.send_tweets(&order.map(Value::clone)).await["duplicates"], 2);
            server.delete("/streams/default").await.expect_ok();
        }
    }

    server.send_tweets(std::slice::from_ref(&without_id)).await;
    let derived_path =
        format!("/tweets/{}", database.execute_sql("SELECT key FROM tweet").await[0]);
    server.send_tweets(std::slice::from_ref(&with_id)).await;
    assert_eq!(server.get(&derived_path).await.expect_ok()["id"], with_id["id"]);
    assert_eq!(server.delete(&derived_path).await.expect_ok()["deleted"], 1);
}

async fn deleted_tweet_is_rejected_with_and_without_its_id(database: Database) {
    let server = Server::start(&database).await;
    let with_id = build_tweet(TIME, "ann", "The ferry leaves");
    let record_variants = [with_id.clone(), remove_id(&with_id)];
    for stored_records in record_variants.chunks(1) {
        server.send_tweets(stored_records).await;
        let key = database.execute_sql("SELECT key FROM tweet").await.remove(0);
        server.delete(&format!("/tweets/{key}")).await.expect_ok();
        for record in record_variants.chunks(1) {
            assert_eq!(server.send_tweets(record).await["skipped_reasons"]["deleted"]["count"], 1);
        }
        server.delete("/streams/default").await.expect_ok();
    }

    // Only the last record links the id in the notice to the stored tweet.
    server
        .send_tweets(&[
            record_variants[1].clone(),
            json!({"delete": {"status": {"id_str": with_id["id"]}}}),
        ])
        .await;
    server.send_tweets(&[with_id]).await;
    assert!(list_stored_tweets(&database).await.is_empty());
}

async fn account_id_deletes_only_that_account(database: Database) {
    let server = Server::start(&database).await;
    let user = |handle: &str, id: &str| json!({"screen_name": handle, "id_str": id});
    let records = [
        (user("quay", "111"), "First owner"),
        (user("harbour", "111"), "First owner, renamed"),
        (json!("harbour"), "First owner, without an id"),
        (user("quay", "222"), "Second owner"),
        (json!("quay"), "Unknown owner"),
        (user("111", "333"), "A handle of digits"),
    ];
    server.send_tweets(&records.map(|(user, text)| remove_id(&build_record("", user, text)))).await;
    let detail = server.delete("/tweets?user=Quay").await.expect_problem(409, "ambiguous_user");
    assert!(detail.ends_with("111, 222"), "{detail}");
    assert_eq!(server.delete("/tweets?user=111").await.expect_ok()["deleted"], 3);
    let expected = ["111: A handle of digits", "quay: Second owner", "quay: Unknown owner"];
    assert_eq!(list_stored_tweets(&database).await, expected);
    assert_eq!(server.delete("/tweets?user=@111").await.expect_ok()["deleted"], 1);
}

async fn authors_with_one_name_and_text_stay_separate(database: Database) {
    let server = Server::start(&database).await;
    let rows = (1..=5).map(|user_id| format!("{user_id},John,{TIME},The ferry leaves at noon\n"));
    let table = format!("user_id,author,created_at,text\n{}", rows.collect::<String>());
    assert_eq!(server.post("/tweets", table.clone()).await.expect_ok()["accepted"], 5);
    assert_eq!(server.delete("/tweets?user=1").await.expect_ok()["deleted"], 1);
    assert_eq!(server.post("/tweets", table).await.expect_ok()["accepted"], 1);
    assert_eq!(
        database.execute_sql("SELECT author_id FROM tweet ORDER BY 1").await,
        ["1", "2", "3", "4", "5"]
    );
}

async fn ambiguous_notice_deletes_nothing(database: Database) {
    let server = Server::start(&database).await;
    let [first, second, later_record] =
        [("1", "The ferry leaves"), ("2", "The bakery opens"), ("3", "The tram stops")]
            .map(|(account_id, text)| build_record("7", json!(account_id), text));
    server.send_tweets(&[first, second]).await;
    let report = server.send_tweets(&[json!({"delete": {"status": {"id": 7}}})]).await;
    assert_eq!(
        (&report["deleted"], &report["errors"][0]["code"]),
        (&json!(0), &json!("ambiguous_id"))
    );
    server.delete("/tweets/7").await.expect_problem(409, "ambiguous_id");
    assert_eq!(list_stored_tweets(&database).await.len(), 2);

    let report = server
        .send_tweets(&[json!({"delete": {"status": {"id": 7, "user_id": 1}}}), later_record])
        .await;
    assert_eq!((&report["deleted"], &report["accepted"]), (&json!(1), &json!(1)));
    assert_eq!(list_stored_tweets(&database).await, ["2: The bakery opens", "3: The tram stops"]);
    assert!(!database.execute_sql("SELECT key FROM tombstone").await.contains(&"7".to_owned()));
}

async fn mastodon_deletion_needs_a_unique_local_id(database: Database) {
    let server = Server::start(&database).await;
    let build_status = |host: &str, id: &str| {
        json!({
            "id": id, "uri": format!("https://{host}/users/ann/statuses/{id}"), "created_at": TIME,
            "content": format!("<p>The ferry number {id} leaves the harbour at noon</p>"),
            "account": {"acct": "ann", "url": format!("https://{host}/@ann")},
        })
    };
    let build_deletion = |id: &str| json!({"event": "delete", "payload": id});
    let statuses = [
        build_status("a.example", "5"),
        build_status("b.example", "5"),
        build_status("a.example", "6"),
    ];
    server
        .send_tweets(
            &[&statuses[..], &[build_record("6", json!("bo"), "The bakery opens")]].concat(),
        )
        .await;
    let report = server
        .post("/tweets", to_json_lines(&["5", "6", "8"].map(build_deletion)))
        .await
        .expect_ok();
    assert_eq!((&report["rejected"], &report["deleted"]), (&json!(1), &json!(2)));
    assert_eq!(list_stored_tweets(&database).await.len(), 3);

    let later_statuses =
        [statuses[2].clone(), build_status("b.example", "6"), build_status("b.example", "8")];
    let report = server.send_tweets(&later_statuses).await;
    assert_eq!((&report["skipped"], &report["accepted"]), (&json!(1), &json!(2)));
}

async fn tweet_with_and_without_its_zone_is_stored_once_after_a_zone_change(database: Database) {
    let server = Server::start(&database).await;
    let build_dated_record = |time: &str, text: &str| json!({"created_at": time, "user": "ann", "text": text, "lang": "en"});
    server.send_tweets(&[build_dated_record(TIME, "The bakery opens")]).await;
    server.put("/streams/default", json!({"timezone": "Asia/Tokyo"})).await.expect_ok();
    assert_eq!(
        server.send_tweets(&[build_dated_record("2024-05-02 18:00", "The ferry leaves")]).await["accepted"],
        1
    );
    assert_eq!(
        server
            .send_tweets(&[build_dated_record("2024-05-02T18:00:00+09:00", "The ferry leaves")])
            .await["duplicates"],
        1
    );
}
