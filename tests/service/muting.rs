//! Tests that `muted_words` applies to the events of sealed days.

use serde_json::json;

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases,
    tweets::{QUAKE, build_news_day, build_story, generate_background_tweets},
    wait_until,
};

on_both_databases!(muted_sealed_event_is_excluded_from_every_route);

async fn muted_sealed_event_is_excluded_from_every_route(database: Database) {
    let (first_date, second_date) = ("2024-05-01", "2024-05-02");
    let server = Server::start(&database).await;
    let mut tweets =
        [build_story(first_date, 9, &QUAKE), generate_background_tweets(first_date, 400)].concat();
    tweets.extend(build_news_day(second_date));
    server.send_tweets(&tweets).await;
    let list = server.get_events(second_date).await;
    let (quake, merger) =
        (find_event_about(&list, "Valparaiso"), find_event_about(&list, "Skybridge"));
    server.seal_old_days(&database).await;
    let mute_word = async |word: &str| {
        server.put("/streams/default", json!({"muted_words": [word]})).await.expect_ok();
    };
    let get_event_counts =
        async || collect_field(&server.get("/days").await.expect_ok()["days"], "event_count");

    mute_word("valparaiso++").await;
    assert_eq!(server.get_events(second_date).await["events"], list["events"]);
    assert_eq!(get_event_counts().await, [1, 3]);

    mute_word("VALPARAISO").await;
    let page = server.get("/events?from=2024-05-01&sort=tweets&limit=2").await.expect_ok();
    assert_eq!(collect_field(&page["events"], "tweet_count"), [6, 5]);
    assert!(page["next_cursor"].is_null());
    let timeline = server.get("/timeline?from=2024-05-01&sort=tweets&limit=1").await.expect_ok();
    assert_eq!(timeline["rows"][0]["headline"], merger["headline"]);
    assert_eq!(get_event_counts().await, [0, 2]);
    let event_path = format!("/events/{}", quake["id"].as_str().unwrap());
    let story_path = format!("/stories/{}", quake["story_id"].as_str().unwrap());
    server.get(&event_path).await.expect_problem(404, "event_not_found");
    server.get(&story_path).await.expect_problem(404, "story_not_found");

    mute_word("unrelated").await;
    assert_eq!(server.get(&event_path).await.expect_ok()["id"], quake["id"]);
    assert!(
        collect_field(&server.get(&story_path).await.expect_ok()["events"], "id")
            .contains(&quake["id"])
    );
}

impl Server {
    /// Seals every day of the default stream that is more than five days old.
    pub async fn seal_old_days(&self, database: &Database) {
        let update_statement = "UPDATE stream SET settings = \
            replace(settings, '\"retention_days\":null', '\"retention_days\":5')";
        database.execute_sql(update_statement).await;
        self.put("/streams/default", json!({})).await.expect_ok();
        let old_tweets_query = "SELECT key FROM tweet WHERE created_at < 1767225600000 LIMIT 1";
        let is_sealed =
            async || database.execute_sql(old_tweets_query).await.is_empty().then_some(());
        wait_until("the old days are sealed", is_sealed).await;
    }
}
