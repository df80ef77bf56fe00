//! Tests the platforms' visibility rules, compliance events and deletion notices.

use serde_json::{Value, json};

use crate::{
    identity::list_stored_tweets,
    support::{Database, Server, on_both_databases, tweets::build_tweet},
};

on_both_databases!(
    private_posts_are_skipped,
    stored_post_is_deleted_when_it_is_received_as_private,
    x_restrictions_remove_posts_until_they_are_lifted,
    compliance_log_replay_is_idempotent,
    batch_compliance_results_apply_to_posts_and_accounts,
    bluesky_account_events_remove_posts_and_reposts,
    bluesky_post_can_be_created_again_after_its_deletion,
    edit_that_is_not_stored_retracts_the_earlier_text,
);

const TIME: &str = "2024-05-02T09:00:00Z";
const TIME_US: i64 = 1_714_640_400_000_000;
const TEXT: &str = "The ferry leaves from the east steps at noon";

fn build_x_post(account_id: &str, text: &str) -> Value {
    let mut post = build_tweet(TIME, account_id, text);
    post["user"] = json!({"id_str": account_id, "screen_name": format!("desk{account_id}")});
    post
}

fn build_x_event(name: &str, subject: &Value, hour: u32) -> Value {
    let mut event = subject.clone();
    event["event_at"] = json!(format!("2024-05-02T{hour}:00:00.000Z"));
    json!({"data": {name: event}})
}

/// Builds a Jetstream commit by `did:plc:{account}`, relayed `offset_seconds` after `TIME`.
pub fn build_commit(
    account: &str,
    offset_seconds: i64,
    operation: &str,
    collection: &str,
    record: Value,
) -> Value {
    json!({
        "did": format!("did:plc:{account}"), "time_us": TIME_US + offset_seconds * 1_000_000, "kind": "commit",
        "commit": {"operation": operation, "collection": format!("app.bsky.feed.{collection}"), "rkey": "3k", "record": record},
    })
}

pub fn build_bluesky_post(
    account: &str,
    offset_seconds: i64,
    operation: &str,
    text: &str,
) -> Value {
    build_commit(
        account,
        offset_seconds,
        operation,
        "post",
        json!({"text": text, "createdAt": TIME, "langs": ["en"]}),
    )
}

/// Builds a repost by `account` of the post by `original_account`.
pub fn build_repost(account: &str, original_account: &str) -> Value {
    let subject = json!({"uri": format!("at://did:plc:{original_account}/app.bsky.feed.post/3k")});
    build_commit(account, 1, "create", "repost", json!({"subject": subject, "createdAt": TIME}))
}

pub fn build_account_event(account: &str, offset_seconds: i64, status: Option<&str>) -> Value {
    let did = format!("did:plc:{account}");
    json!({
        "did": did, "time_us": TIME_US + offset_seconds * 1_000_000, "kind": "account",
        "account": {"did": did, "active": status.is_none(), "status": status},
    })
}

async fn private_posts_are_skipped(database: Database) {
    let server = Server::start(&database).await;
    let build_status = |visibility: &str| {
        json!({
            "uri": format!("https://a.example/users/ann/statuses/{visibility}"), "created_at": TIME,
            "visibility": visibility, "content": TEXT, "account": {"acct": visibility},
        })
    };
    let mut boost = build_status("public");
    (boost["uri"], boost["reblog"]) = (json!("https://a.example/boost"), build_status("private"));
    let [mut protected, mut withheld, mut public] =
        ["1", "2", "3"].map(|id| build_x_post(id, TEXT));
    protected["user"]["protected"] = json!(true);
    withheld["withheld_in_countries"] = json!(["XX"]);
    (public["user"]["protected"], public["user"]["withheld_in_countries"]) =
        (json!(false), json!([]));
    let page = json!({
        "data": [{"id": "1785957398741505788", "text": TEXT, "author_id": "4", "lang": "en"}],
        "includes": {"users": [{"id": "4", "username": "locked", "protected": true}]},
    });
    let mut adult_post = build_bluesky_post("ann", 0, "create", TEXT);
    adult_post["commit"]["record"]["labels"] = json!({"values": [{"val": "porn"}]});
    let login_required_post = json!({
        "uri": "at://did:plc:bo/app.bsky.feed.post/3k", "record": {"text": TEXT, "createdAt": TIME},
        "author": {"did": "did:plc:bo", "labels": [{"val": "!no-unauthenticated"}]},
    });
    let statuses = ["public", "unlisted", "private", "direct"].map(build_status);
    let records = [
        &statuses[..],
        &[boost, protected, withheld, public, page, adult_post, login_required_post],
    ]
    .concat();
    let reasons = &server.send_tweets(&records).await["skipped_reasons"];
    assert_eq!(reasons["private"]["lines"], json!([3, 4, 5, 6, 9, 11]));
    assert_eq!(
        (&reasons["withheld"]["lines"], &reasons["adult_content"]["lines"]),
        (&json!([7]), &json!([10]))
    );

    let csv_body = format!(
        "user,author.protected,created_at,text\nlocked,True,{TIME},{TEXT}\nopen,False,{TIME},{TEXT}\n"
    );
    server.post("/tweets", csv_body).await.expect_ok();
    let authors = database.execute_sql("SELECT author FROM tweet ORDER BY 1").await;
    assert_eq!(authors, ["desk3", "open", "public", "unlisted"]);
}

async fn stored_post_is_deleted_when_it_is_received_as_private(database: Database) {
    let server = Server::start(&database).await;
    let mut post = build_x_post("11", TEXT);
    let manual_retweet = build_x_post("12", &format!("RT @desk11 {TEXT}"));
    server
        .send_tweets(&[post.clone(), manual_retweet, build_x_post("13", "The bakery opens")])
        .await;
    post["user"]["protected"] = json!(true);
    assert_eq!(server.send_tweets(&[post]).await["skipped_reasons"]["private"]["count"], 1);
    assert_eq!(list_stored_tweets(&database).await, ["desk13: The bakery opens"]);
}

async fn x_restrictions_remove_posts_until_they_are_lifted(database: Database) {
    let server = Server::start(&database).await;
    let post = build_x_post("11", TEXT);
    let mut retweet = build_x_post("12", "RT @desk11: The ferry");
    retweet["retweeted_status"] = post.clone();
    let records = [post.clone(), retweet, build_x_post("13", "The bakery opens")];
    let (account, post) =
        (json!({"user": {"id": "11"}}), json!({"tweet": {"id": post["id"], "author_id": "11"}}));
    for (subject, restriction_event, reversal_event) in [
        (&account, "user_delete", Some("user_undelete")),
        (&account, "user_protect", Some("user_unprotect")),
        (&json!({"id": 11}), "user_suspend", Some("user_unsuspend")),
        (&account, "user_withheld", None),
        (&post, "drop", Some("undrop")),
        (&post, "withheld", None),
        (&post["tweet"], "status_withheld", None),
    ] {
        server.send_tweets(&records).await;
        assert_eq!(
            server.send_tweets(&[build_x_event(restriction_event, subject, 10)]).await["deleted"],
            1,
            "{restriction_event}"
        );
        assert_eq!(
            list_stored_tweets(&database).await,
            ["desk13: The bakery opens"],
            "{restriction_event}"
        );
        let unrelated_reversal =
            if restriction_event == "user_protect" { "user_unsuspend" } else { "user_unprotect" };
        server.send_tweets(&[build_x_event(unrelated_reversal, &account, 11)]).await;
        assert_eq!(
            server.send_tweets(&records).await["skipped_reasons"]["deleted"]["count"],
            2,
            "{restriction_event}"
        );
        if let Some(reversal_event) = reversal_event {
            let report = server
                .send_tweets(
                    &[&[build_x_event(reversal_event, subject, 12)], &records[..]].concat(),
                )
                .await;
            assert_eq!(report["accepted"], 2, "{reversal_event}");
        }
        server.delete("/streams/default").await.expect_ok();
    }
}

async fn compliance_log_replay_is_idempotent(database: Database) {
    let server = Server::start(&database).await;
    let account = json!({"user": {"id": "11"}});
    let log = [
        build_x_event("user_protect", &account, 10),
        build_x_event("user_unprotect", &account, 11),
    ];
    server.send_tweets(&[build_x_post("11", TEXT)]).await;
    server.send_tweets(&log).await;
    server.send_tweets(&log[..1]).await;
    assert_eq!(list_stored_tweets(&database).await.len(), 1);
}

async fn batch_compliance_results_apply_to_posts_and_accounts(database: Database) {
    let server = Server::start(&database).await;
    let posts = ["11", "12", "13"].map(|account_id| build_x_post(account_id, TEXT));
    server.send_tweets(&posts).await;
    let build_result = |id: &Value, reason: &str| json!({"id": id, "action": "delete", "created_at": TIME, "reason": reason});
    let results = [
        build_result(&posts[0]["id"], "scrub_geo"),
        build_result(&posts[1]["id"], "protected"),
        build_result(&json!("13"), "suspended"),
    ];
    assert_eq!(server.send_tweets(&results).await["deleted"], 2);
    assert_eq!(list_stored_tweets(&database).await, [format!("desk11: {TEXT}")]);
}

async fn bluesky_account_events_remove_posts_and_reposts(database: Database) {
    let server = Server::start(&database).await;
    let posts =
        ["ann", "bo", "cy", "di"].map(|account| build_bluesky_post(account, 0, "create", TEXT));
    let reposts =
        [build_repost("ed", "ann"), build_repost("flo", "di"), build_repost("gus", "nobody")];
    let records = [&posts[..], &reposts].concat();
    let report = server.send_tweets(&records).await;
    assert_eq!(
        (&report["accepted"], &report["skipped_reasons"]["not_a_post"]["lines"]),
        (&json!(6), &json!([7]))
    );

    let events = [
        ("ann", Some("deleted")),
        ("bo", Some("takendown")),
        ("cy", Some("deactivated")),
        ("di", None),
        ("di", Some("throttled")),
    ];
    assert_eq!(
        server
            .send_tweets(&events.map(|(account, status)| build_account_event(account, 10, status)))
            .await["deleted"],
        3
    );
    let expected = [format!("did:plc:di: {TEXT}"), format!("did:plc:flo: RT @did:plc:di: {TEXT}")];
    assert_eq!(server.send_tweets(&records).await["accepted"], 0);
    assert_eq!(list_stored_tweets(&database).await, expected);

    server
        .send_tweets(&[
            build_account_event("cy", 20, None),
            build_commit("flo", 20, "delete", "repost", Value::Null),
        ])
        .await;
    assert_eq!(server.send_tweets(&records).await["accepted"], 1);
    assert_eq!(
        database.execute_sql("SELECT author_id FROM tweet ORDER BY 1").await,
        ["did:plc:cy", "did:plc:di"]
    );
}

async fn bluesky_post_can_be_created_again_after_its_deletion(database: Database) {
    let server = Server::start(&database).await;
    let corrected_text = TEXT.replace("east", "west");
    let log = [
        build_bluesky_post("ann", 0, "create", TEXT),
        build_commit("ann", 10, "delete", "post", Value::Null),
        build_bluesky_post("ann", 20, "create", &corrected_text),
    ];
    for records in [&log[..], &log, &log[..1], &log[..2]] {
        server.send_tweets(records).await;
        assert_eq!(list_stored_tweets(&database).await, [format!("did:plc:ann: {corrected_text}")]);
    }
}

async fn edit_that_is_not_stored_retracts_the_earlier_text(database: Database) {
    let server = Server::start(&database).await;
    let mut french_edit = build_bluesky_post(
        "ann",
        10,
        "update",
        "Le pont est fermé depuis ce matin à cause des travaux",
    );
    french_edit["commit"]["record"]["langs"] = json!(["fr"]);
    let posts = ["ann", "bo"].map(|account| build_bluesky_post(account, 0, "create", TEXT));
    server.send_tweets(&posts).await;
    server.send_tweets(&[french_edit, build_bluesky_post("bo", 10, "update", "")]).await;
    assert_eq!(server.send_tweets(&posts).await["skipped"], 2);
    assert!(list_stored_tweets(&database).await.is_empty());
    assert_eq!(
        server.send_tweets(&[build_bluesky_post("ann", 20, "update", TEXT)]).await["accepted"],
        1
    );
}
