//! Tests event detection, from uploaded tweets to event lists.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases, strip_event_ids,
    tweets::{
        MERGER, QUAKE, build_news_day, build_story, generate_background_tweets, to_json_lines,
    },
};

on_both_databases!(
    first_day_lists_its_three_stories,
    events_do_not_depend_on_order_or_batches,
    event_id_is_stable_as_tweets_are_added,
    redetected_event_retains_its_id_and_labels,
    story_links_events_on_consecutive_days,
    empty_list_includes_a_reason,
    fred_requires_a_second_day_and_accepts_a_fixed_baseline,
    frames_and_elements_are_counted_and_readable_with_sql,
    worker_processes_pending_days_after_a_restart,
);

const DAY: &str = "2024-05-02";
const DAY_BEFORE: &str = "2024-05-01";

async fn first_day_lists_its_three_stories(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let list = server.get_events(DAY).await;
    assert_eq!((&list["status"], &list["method"]), (&json!("fresh"), &json!("tidings")));
    assert_eq!(collect_field(&list["events"], "rank"), [1, 2, 3]);
    for word in ["Skybridge", "Harwick"] {
        find_event_about(&list, word);
    }
    let quake_event = find_event_about(&list, "Valparaiso");
    assert_eq!(
        (&quake_event["author_count"], &quake_event["category"]),
        (&json!(8), &json!("disaster"))
    );
    assert_eq!(
        (&quake_event["first_seen"], &quake_event["timeline"][9]),
        (&json!("2024-05-02T09:00:00Z"), &json!(8))
    );

    let id = quake_event["id"].as_str().unwrap();
    assert_eq!(
        server.get(&format!("/events/{id}")).await.expect_ok()["headline"],
        quake_event["headline"]
    );
    let first_page = server.get(&format!("/events/{id}/tweets?limit=5")).await.expect_ok();
    let cursor = first_page["next_cursor"].as_str().unwrap();
    let second_page =
        server.get(&format!("/events/{id}/tweets?limit=5&cursor={cursor}")).await.expect_ok();
    assert_eq!(
        [
            collect_field(&first_page["tweets"], "text"),
            collect_field(&second_page["tweets"], "text")
        ]
        .concat(),
        QUAKE
    );
    assert_eq!(second_page["next_cursor"], Value::Null);
    server.get("/events/e0").await.expect_problem(404, "event_not_found");

    let days = server.get("/days").await.expect_ok();
    let expected_day = json!({"date": DAY, "tweet_count": 59, "dropped_tweet_count": 0, "event_count": 3, "status": "fresh"});
    assert_eq!(days["days"], json!([expected_day]));
    assert!(
        collect_field(&server.get("/bursts").await.expect_ok()["bursts"], "text")
            .contains(&json!("valparaiso"))
    );
}

async fn events_do_not_depend_on_order_or_batches(database: Database) {
    let tweets = [
        generate_background_tweets("2024-04-30", 50),
        generate_background_tweets(DAY_BEFORE, 30),
        build_story(DAY_BEFORE, 20, &MERGER[..4]),
        build_news_day(DAY),
    ]
    .concat();
    let reference_database = Database::new_sqlite();
    let reference_server = Server::start(&reference_database).await;
    reference_server.send_tweets(&tweets).await;

    let server = Server::start(&database).await;
    let mut shuffled_tweets = tweets;
    fastrand::Rng::with_seed(7).shuffle(&mut shuffled_tweets);
    for batch in shuffled_tweets.chunks(23) {
        server.send_tweets(batch).await;
    }
    for method in ["tidings", "fred"] {
        let path = format!("/events?date={DAY}&method={method}&all=true&wait=true");
        let (expected, actual) =
            (reference_server.get(&path).await.expect_ok(), server.get(&path).await.expect_ok());
        assert_ne!(expected["events"], json!([]));
        assert_eq!(strip_event_ids(&actual), strip_event_ids(&expected));
        assert_eq!(actual["provenance"], expected["provenance"]);
    }
}

async fn event_id_is_stable_as_tweets_are_added(database: Database) {
    let server = Server::start(&database).await;
    let quake_tweets = build_story(DAY, 9, &QUAKE);
    server.send_tweets(&[&quake_tweets[..5], &generate_background_tweets(DAY, 40)].concat()).await;
    let initial_event = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
    server.send_tweets(&build_news_day(DAY)).await;
    let updated_event = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
    assert_eq!(updated_event["id"], initial_event["id"]);
    assert_eq!(
        (&initial_event["tweet_count"], &updated_event["tweet_count"]),
        (&json!(5), &json!(8))
    );
}

async fn redetected_event_retains_its_id_and_labels(database: Database) {
    let server = Server::start(&database).await;
    server
        .send_tweets(
            &[&build_story(DAY, 9, &QUAKE[..5])[..], &generate_background_tweets(DAY, 40)].concat(),
        )
        .await;
    let initial_event = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
    let path = format!("/events/{}", initial_event["id"].as_str().unwrap());
    let labels = server.put(&format!("{path}/labels/ann"), json!({"real": true})).await.expect_ok();

    for tweets in [build_story(DAY, 9, &QUAKE[..6]), build_news_day(DAY)] {
        server
            .put("/streams/default", json!({"muted_words": ["valparaiso", "earthquake"]}))
            .await
            .expect_ok();
        server.get_events(DAY).await;
        server.get(&path).await.expect_problem(404, "event_not_found");
        server.send_tweets(&tweets).await;
        server.put("/streams/default", json!({"muted_words": []})).await.expect_ok();
        let restored_event = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
        assert_ne!(restored_event["tweet_count"], initial_event["tweet_count"]);
        assert_eq!(
            (&restored_event["id"], &restored_event["story_id"]),
            (&initial_event["id"], &initial_event["story_id"])
        );
        assert_eq!(server.get(&format!("{path}/labels")).await.expect_ok(), labels);
    }
}

async fn story_links_events_on_consecutive_days(database: Database) {
    let server = Server::start(&database).await;
    let aftermath = [
        "Aftershock hits Valparaiso as the earthquake death toll climbs to 40",
        "Valparaiso earthquake death toll climbs to 40 after a strong aftershock",
        "A powerful aftershock halted rescuers in Valparaiso, Chile, where the earthquake killed 40",
        "Chile says 40 people died in the Valparaiso earthquake as an aftershock topples a bridge",
        "Death toll reaches 40 in Valparaiso after earthquake and aftershock, officials say",
        "Aftershock shakes Valparaiso a day after the earthquake that killed 40 people",
    ];
    // The later day is uploaded first, so its story must be relinked.
    server
        .send_tweets(
            &[build_story(DAY, 1, &aftermath), generate_background_tweets(DAY, 40)].concat(),
        )
        .await;
    assert_eq!(
        find_event_about(&server.get_events(DAY).await, "Valparaiso")["story_status"],
        "new"
    );
    server.send_tweets(&build_news_day(DAY_BEFORE)).await;
    let (first, second) = (server.get_events(DAY_BEFORE).await, server.get_events(DAY).await);
    let (first, second) =
        (find_event_about(&first, "Valparaiso"), find_event_about(&second, "Valparaiso"));
    assert_eq!(
        (&first["story_status"], &second["story_status"]),
        (&json!("new"), &json!("continuing"))
    );
    let story =
        server.get(&format!("/stories/{}", second["story_id"].as_str().unwrap())).await.expect_ok();
    assert_eq!(collect_field(&story["events"], "id"), [first["id"].clone(), second["id"].clone()]);
    assert_eq!(story["headline"], second["headline"]);
    server.get("/stories/s0").await.expect_problem(404, "story_not_found");
}

async fn empty_list_includes_a_reason(database: Database) {
    let server = Server::start(&database).await;
    assert_eq!(server.get("/events").await.expect_ok()["reason_code"], "no_tweets");
    server
        .send_tweets(&[generate_background_tweets("2024-04-20", 60), build_news_day(DAY)].concat())
        .await;
    let missing_day_list = server.get_events("2024-04-25").await;
    assert_eq!(
        (&missing_day_list["reason_code"], &missing_day_list["nearest_dates"]),
        (&json!("no_tweets"), &json!(["2024-04-20", DAY]))
    );
    let eventless_list = server.get_events("2024-04-20").await;
    assert_eq!(eventless_list["events"], json!([]));
    assert!(
        ["below_cut", "no_bursts"].contains(&eventless_list["reason_code"].as_str().unwrap()),
        "{eventless_list}"
    );
    assert_eq!(server.get("/events?q=zebra").await.expect_ok()["reason_code"], "no_match");
    let unknown_stream_list = server.get("/events?stream=defualt").await.expect_ok();
    assert!(unknown_stream_list["reason"].as_str().unwrap().contains("one of: default"));
    assert_eq!(server.get_events(DAY).await.get("reason"), None);
}

async fn fred_requires_a_second_day_and_accepts_a_fixed_baseline(database: Database) {
    let server = Server::start(&database).await;
    let get_fred_list = async |extra_parameters: &str| {
        server
            .get(&format!("/events?date={DAY}&method=fred&wait=true{extra_parameters}"))
            .await
            .expect_ok()
    };
    server.send_tweets(&build_news_day(DAY)).await;
    assert!(get_fred_list("").await["reason"].as_str().unwrap().contains("second day"));
    server.send_tweets(&generate_background_tweets("2024-05-03", 60)).await;
    assert_eq!(get_fred_list("").await["reason_code"], "no_history");
    let fixed_baseline_list = get_fred_list("&baseline=2024-05-02..2024-05-03").await;
    assert_eq!(fixed_baseline_list["provenance"]["baseline_days"], json!([DAY, "2024-05-03"]));
    assert_eq!(fixed_baseline_list["events"][0]["headline"], Value::Null);
    assert!(fixed_baseline_list["events"][0]["frames"][0]["verb"].is_string());
    server.send_tweets(&generate_background_tweets(DAY_BEFORE, 60)).await;
    let single_frame_list = get_fred_list("&k_prime=1&all=true").await;
    assert_eq!(single_frame_list["provenance"]["baseline_days"], json!([DAY_BEFORE, DAY]));
    assert_eq!(single_frame_list["events"][0]["frames"].as_array().unwrap().len(), 1);
}

async fn frames_and_elements_are_counted_and_readable_with_sql(database: Database) {
    let server = Server::start(&database).await;
    let bridge_tweets = ["The council closed the harbour bridge"; 3].into_iter().enumerate().map(
        |(index, text)| json!({"text": text, "user": format!("desk{index}"), "created_at": DAY}),
    );
    server
        .send_tweets(&[bridge_tweets.collect(), generate_background_tweets(DAY_BEFORE, 9)].concat())
        .await;
    let expected_frame = json!({"subject": "the council", "verb": "closed", "object": "the harbour bridge", "count": 3});
    assert_eq!(server.get("/frames").await.expect_ok()["frames"], json!([expected_frame]));
    assert_eq!(
        server.get("/frames?q=Harbour").await.expect_ok()["frames"],
        json!([expected_frame])
    );

    // p = 3/12, so the expected count is 0.75 and σ = √(3 · ¼ · ¾) = 0.75.
    let series =
        server.get("/elements?method=fred&text=The%20Council").await.expect_ok()["series"].clone();
    assert_eq!(collect_field(&series, "count"), [0, 3]);
    assert_eq!((&series[1]["expected"], &series[1]["z"]), (&json!(0.75), &json!(3.0)));

    assert_eq!(
        collect_field(&server.get("/elements?text=Bridge").await.expect_ok()["series"], "count"),
        [0, 3]
    );

    let frames = database
        .execute_sql(
            "SELECT subject || '|' || verb || '|' || object FROM frame WHERE date = '2024-05-02'",
        )
        .await;
    assert_eq!(frames, ["the council|closed|the harbour bridge"; 3]);
    let counts_query = "SELECT element || ' ' || count FROM element_count WHERE stream = 'default' AND date = '2024-05-02' ORDER BY 1";
    assert_eq!(
        database.execute_sql(counts_query).await,
        ["closed 3", "the council 3", "the harbour bridge 3"]
    );
}

async fn worker_processes_pending_days_after_a_restart(database: Database) {
    let server = Server::start_with_config(&database, "role = 'api'").await;
    assert_eq!(
        server
            .post("/tweets?wait=true&timeout=0.1", to_json_lines(&build_news_day(DAY)))
            .await
            .expect_ok()["status"],
        "pending"
    );
    let list = server.get("/events").await.expect_ok();
    assert_eq!((&list["status"], &list["reason_code"]), (&json!("pending"), &json!("pending")));
    drop(server);
    find_event_about(&Server::start(&database).await.get_events(DAY).await, "Valparaiso");
}
