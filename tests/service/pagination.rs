//! Tests that cursor pagination returns each item exactly once while the list changes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Database, Server, TestResponse, collect_field, find_event_about, on_both_databases,
    tweets::{
        MERGER, QUAKE, VERDICT, build_news_day, build_story, build_tweet,
        generate_background_tweets,
    },
};

on_both_databases!(
    pagination_returns_each_item_once_during_ingestion_on_two_nodes,
    cursor_survives_deletions_a_new_day_and_a_restart,
    mismatched_and_expired_cursors_are_rejected,
);

const DATE: &str = "2024-05-02";

/// A client that requests one page at a time.
struct Paginator {
    path: String,
    field: &'static str,
    page_size: usize,
    cursor: Option<String>,
    returned_ids: Vec<String>,
    /// IDs of the items that were in the full list at every page request.
    always_listed_ids: Option<Vec<String>>,
}

impl Paginator {
    fn new(path: impl Into<String>, field: &'static str, page_size: usize) -> Self {
        let (cursor, returned) = (Some(String::new()), Vec::new());
        Self {
            path: path.into(),
            field,
            page_size,
            cursor,
            returned_ids: returned,
            always_listed_ids: None,
        }
    }

    fn list_item_ids(&self, page: &Value) -> Vec<String> {
        let get_item_id = |item: &Value| {
            let mut fields =
                ["id", "text", "name", "date"].iter().filter_map(|name| item.get(name));
            let frame = json!([item["subject"], item["verb"], item["object"]]);
            fields.next().unwrap_or(&frame).to_string()
        };
        page[self.field].as_array().unwrap().iter().map(get_item_id).collect()
    }

    async fn request_next_page(&mut self, server: &Server) {
        let Some(cursor) = self.cursor.take() else { return };
        let list = server.get(&format!("{}&limit=1000", self.path)).await.expect_ok();
        let listed_ids = self.list_item_ids(&list);
        self.always_listed_ids
            .get_or_insert(listed_ids.clone())
            .retain(|item| listed_ids.contains(item));
        let path = format!("{}&limit={}&cursor={cursor}", self.path, self.page_size);
        let page = server.get(&path).await.expect_ok();
        let items = self.list_item_ids(&page);
        self.cursor = page["next_cursor"].as_str().map(str::to_owned);
        assert!(self.cursor.is_none() || items.len() == self.page_size, "short page: {path}");
        self.returned_ids.extend(items);
    }

    fn assert_exactly_once(&self) {
        let always_listed = self.always_listed_ids.as_ref().unwrap();
        assert!(always_listed.len() > self.page_size, "{} has one page", self.path);
        for item in always_listed.iter().chain(&self.returned_ids) {
            let occurrence_count = self.returned_ids.iter().filter(|&other| other == item).count();
            assert_eq!(occurrence_count, 1, "{item} in {}: {:?}", self.path, self.returned_ids);
        }
    }
}

/// Returns reports by new authors that make a small event the largest and earliest of its day.
fn build_additional_reports(step: usize) -> Vec<Value> {
    let texts: &[&str] = [&VERDICT[..], &MERGER][step % 2];
    let details = ["residents hear", "ministers confirm", "witnesses report", "editors write"];
    let reports = texts.iter().zip(details.iter().cycle()).enumerate();
    let reports = reports.map(|(index, (text, detail))| {
        let mut words: Vec<_> = text.split(' ').collect();
        words.rotate_left(step + 2);
        let time = format!("{DATE}T{:02}:00:00Z", 8 - step);
        build_tweet(
            &time,
            &format!("reporter{step}x{index}"),
            &format!("{} {detail}", words.join(" ")),
        )
    });
    reports.collect()
}

async fn pagination_returns_each_item_once_during_ingestion_on_two_nodes(database: Database) {
    let nodes = [Server::start(&database).await, Server::start(&database).await];
    let earlier_day =
        [build_story("2024-05-01", 9, &QUAKE), generate_background_tweets("2024-05-01", 200)]
            .concat();
    nodes[0].send_tweets(&[earlier_day, build_news_day(DATE)].concat()).await;
    nodes[0].put("/streams/other", json!({})).await.expect_ok();
    let first_list = nodes[0].get_events(DATE).await;
    let get_field = |word, field| find_event_about(&first_list, word)[field].as_str().unwrap();

    let mut paginators = vec![
        Paginator::new(format!("/events/{}/tweets?", get_field("Harwick", "id")), "tweets", 2),
        Paginator::new(format!("/stories/{}?", get_field("Valparaiso", "story_id")), "events", 1),
        Paginator::new("/events?q=s", "events", 1),
        Paginator::new("/bursts?", "bursts", 7),
        Paginator::new("/frames?wait=true", "frames", 15),
        Paginator::new("/days?", "days", 1),
        Paginator::new("/elements?text=earthquake", "series", 1),
        Paginator::new("/streams?", "streams", 1),
    ];
    for sort in ["rank", "score", "confidence", "authors", "tweets", "newest", "oldest"] {
        paginators.push(Paginator::new(format!("/events?date={DATE}&sort={sort}"), "events", 1));
        paginators.push(Paginator::new(
            format!("/events?from=2024-04-01&sort={sort}"),
            "events",
            1,
        ));
    }
    for step in 0.. {
        for paginator in &mut paginators {
            paginator.request_next_page(&nodes[step % 2]).await;
        }
        if paginators.iter().all(|paginator| paginator.cursor.is_none()) {
            break;
        }
        if step < 3 {
            let older_day = generate_background_tweets(&format!("2024-04-2{}", 9 - step), 3);
            nodes[0].send_tweets(&[build_additional_reports(step), older_day].concat()).await;
            nodes[0].put(&format!("/streams/a{step}"), json!({})).await.expect_ok();
        }
    }
    let list_by_tweet_count = nodes[0].get("/events?sort=tweets").await.expect_ok();
    assert_eq!(list_by_tweet_count["events"][0]["id"], get_field("Harwick", "id"));
    paginators.iter().for_each(Paginator::assert_exactly_once);
}

async fn cursor_survives_deletions_a_new_day_and_a_restart(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DATE)).await;
    let ids = collect_field(&server.get_events(DATE).await["events"], "id");
    let first_page = server.get("/events?limit=1").await;
    let cursor = first_page.expect_ok()["next_cursor"].as_str().unwrap().to_owned();
    let poll = server.build_request(Method::GET, "/events?limit=1&stream=default");
    let poll = poll.header("if-none-match", &first_page.headers["etag"]);
    assert_eq!(TestResponse::from_request(poll).await.status, 304);

    // After these deletions, the last event has the rank that the cursor's event had.
    for id in &ids[..2] {
        let tweets =
            server.get(&format!("/events/{}/tweets", id.as_str().unwrap())).await.expect_ok();
        for tweet_id in collect_field(&tweets["tweets"], "id") {
            server.delete(&format!("/tweets/{}", tweet_id.as_str().unwrap())).await.expect_ok();
        }
    }
    server.send_tweets(&generate_background_tweets("2024-05-03", 5)).await;
    drop(server);
    let server = Server::start(&database).await;
    let next_page = server.get(&format!("/events?cursor={cursor}")).await.expect_ok();
    assert_eq!(next_page["date"], DATE);
    assert_eq!(collect_field(&next_page["events"], "id"), ids[2..]);
    assert_eq!(next_page["events"][0]["rank"], 1);
}

async fn mismatched_and_expired_cursors_are_rejected(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DATE)).await;
    let first_page = server.get("/events?limit=1").await.expect_ok();
    let cursor = first_page["next_cursor"].as_str().unwrap();
    for path in [
        "/events?sort=oldest",
        "/events?date=2024-05-01",
        "/events?all=true",
        "/events?stream=other",
        "/bursts?",
        "/frames?",
        "/days?",
        "/streams?",
    ] {
        let response = server.get(&format!("{path}&cursor={cursor}")).await;
        assert!(response.expect_problem(400, "invalid_parameter").contains("`cursor`"), "{path}");
    }
    server
        .get(&format!("/events?cursor={}", &cursor[1..]))
        .await
        .expect_problem(400, "invalid_parameter");

    let next_page = format!("/events?cursor={cursor}");
    server.send_tweets(&build_additional_reports(0)).await;
    assert_eq!(collect_field(&server.get(&next_page).await.expect_ok()["events"], "id").len(), 2);
    // Simulates 100,000 later changes, so that the next write deletes the cursor's rows.
    let insert = "INSERT INTO sort_key_log \
        SELECT stream_id, 200000, 'e', 0, 0, 0, 0, 0, 0, 0, 0 FROM stream";
    database.execute_sql(insert).await;
    server.send_tweets(&build_additional_reports(1)).await;
    server.get(&next_page).await.expect_problem(400, "cursor_expired");
}
