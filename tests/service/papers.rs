//! Tests the papers' detection methods, event labels, evaluation, and the output of `detect --out`.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases, strip_event_ids,
    tweets::{build_news_day, generate_background_tweets, to_json_lines},
};

on_both_databases!(
    every_method_detects_events_regardless_of_ingestion_order,
    evaluation_computes_precision_and_kappa_from_labels,
    labels_persist_after_event_removal_and_merge,
);

const DAY: &str = "2024-05-02";
const PAPER_METHODS: [&str; 6] =
    ["fred", "fred-evt", "fred-filt", "twevent", "twevent-z", "twevent-zu"];

fn build_three_day_corpus() -> Vec<Value> {
    [
        generate_background_tweets("2024-04-30", 120),
        generate_background_tweets("2024-05-01", 120),
        build_news_day(DAY),
    ]
    .concat()
}

async fn get_event_list(server: &Server, parameters: &str) -> Value {
    server.get(&format!("/events?date={DAY}&all=true&wait=true&{parameters}")).await.expect_ok()
}

fn get_event_id(event: &Value) -> String {
    event["id"].as_str().unwrap().to_owned()
}

async fn put_label(server: &Server, event_id: &str, judge: &str, is_real: bool) -> Value {
    server
        .put(&format!("/events/{event_id}/labels/{judge}"), json!({"real": is_real}))
        .await
        .expect_ok()
}

/// Returns the labels of `event_id`, each formatted as `judge:real`.
async fn list_labels(server: &Server, event_id: &str) -> Vec<String> {
    let labels = server.get(&format!("/events/{event_id}/labels")).await.expect_ok();
    let format_label =
        |label: &Value| format!("{}:{}", label["judge"].as_str().unwrap(), label["real"]);
    labels["labels"].as_array().unwrap().iter().map(format_label).collect()
}

async fn every_method_detects_events_regardless_of_ingestion_order(database: Database) {
    let reference_database = Database::new_sqlite();
    let (reference, server) =
        (Server::start(&reference_database).await, Server::start(&database).await);
    let mut tweets = build_three_day_corpus();
    reference.send_tweets(&tweets).await;
    fastrand::Rng::with_seed(7).shuffle(&mut tweets);
    let (first_batch, second_batch) = tweets.split_at(150);
    server.send_tweets(first_batch).await;
    // The counts that this request caches must be invalidated by the second batch.
    get_event_list(&server, "method=twevent").await;
    server.send_tweets(second_batch).await;

    for method in PAPER_METHODS {
        let parameters = format!("method={method}");
        let (expected, actual) = (
            get_event_list(&reference, &parameters).await,
            get_event_list(&server, &parameters).await,
        );
        assert_eq!(strip_event_ids(&actual), strip_event_ids(&expected), "{method}");
        assert_eq!(actual["provenance"], expected["provenance"], "{method}");
        let elements = json!(collect_field(&actual["events"], "elements")).to_string();
        assert!(elements.contains("valparaiso"), "{method}: {elements}");
        let top_event = &actual["events"][0];
        assert_eq!(top_event["headline"], Value::Null);
        assert_eq!(top_event["frames"] == json!([]), method.starts_with("twevent"), "{method}");
    }
}

async fn evaluation_computes_precision_and_kappa_from_labels(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_three_day_corpus()).await;
    assert_eq!(server.get("/evaluation").await.expect_ok()["reason_code"], "no_labels");
    let events = server.get_events(DAY).await;
    let ids = ["Valparaiso", "Skybridge", "Harwick"]
        .map(|word| get_event_id(find_event_about(&events, word)));
    let event_count = events["events"].as_array().unwrap().len();
    put_label(&server, &ids[0], "one", false).await;
    let single_judge_row = &server.get("/evaluation").await.expect_ok()["methods"][0];
    assert_eq!(
        (&single_judge_row["kappa"], &single_judge_row["unlabelled_events"]),
        (&Value::Null, &json!(event_count - 1))
    );

    for (id, [first_label, second_label]) in
        ids.iter().zip([[true, true], [true, false], [false, false]])
    {
        put_label(&server, id, "one", first_label).await;
        put_label(&server, id, "juge%20n%C2%B0%202", second_label).await;
    }
    assert_eq!(list_labels(&server, &ids[1]).await, ["juge n° 2:false", "one:true"]);
    put_label(
        &server,
        &get_event_id(&get_event_list(&server, "method=fred&k=3").await["events"][0]),
        "one",
        true,
    )
    .await;

    let evaluation = server.get("/evaluation").await.expect_ok();
    let columns = ["method", "settings", "events", "agreed_events", "precision", "kappa"];
    let expected =
        json!([["tidings", "fred"], [null, "k=3"], [3, 1], [2, 1], [0.5, 1.0], [0.4, null]]);
    assert_eq!(
        json!(columns.map(|column| collect_field(&evaluation["methods"], column))),
        expected
    );
    assert_eq!(server.get("/evaluation?to=2024-05-01").await.expect_ok()["methods"], json!([]));
    let output = database.run_command(&["eval", "labels", "--format", "json"]);
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), evaluation);
    let table = database.run_command(&["eval", "labels"]);
    let row = table.lines().nth(1).unwrap().split_whitespace();
    let unlabelled_count = (event_count - 3).to_string();
    assert_eq!(
        Vec::from_iter(row),
        ["3", "2", "0.500", "0.400", &unlabelled_count, "0", "tidings"]
    );
}

async fn labels_persist_after_event_removal_and_merge(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let events = server.get_events(DAY).await;
    let [quake, merger] =
        ["Valparaiso", "Skybridge"].map(|word| get_event_id(find_event_about(&events, word)));
    put_label(&server, &merger, "one", false).await;
    put_label(&server, &quake, "one", true).await;
    put_label(&server, &quake, "two", true).await;

    server
        .put("/streams/default?wait=true", json!({"muted_words": ["valparaiso"]}))
        .await
        .expect_ok();
    server.get(&format!("/events/{quake}")).await.expect_problem(404, "event_not_found");
    put_label(&server, &quake, "three", false).await;
    assert_eq!(list_labels(&server, &quake).await, ["one:true", "three:false", "two:true"]);
    assert_eq!(list_labels(&server, &merger).await, ["one:false"]);
    let get_event_counts = async || {
        let row = &server.get("/evaluation").await.expect_ok()["methods"][0];
        json!([row["events"], row["gone_events"]])
    };
    assert_eq!(get_event_counts().await, json!([2, 1]));

    // Inserts the row that the worker writes for a merge, since no tweets cause a merge reliably.
    let merge_statement = format!(
        "INSERT INTO event_successor (event_id, list_id, successor_id) \
         SELECT '{quake}', list_id, event_id FROM event WHERE event_id = '{merger}' RETURNING event_id"
    );
    database.execute_sql(&merge_statement).await;
    assert_eq!(list_labels(&server, &merger).await, ["one:false", "three:false", "two:true"]);
    assert_eq!(get_event_counts().await, json!([1, 0]));
    assert_eq!(put_label(&server, &quake, "two", false).await["event_id"], merger);
    server.delete(&format!("/events/{merger}/labels/one")).await.expect_ok();
    assert_eq!(list_labels(&server, &quake).await, ["three:false", "two:false"]);
}

#[tokio::test]
async fn invalid_label_is_rejected() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let event_id = get_event_id(&server.get_events(DAY).await["events"][0]);
    let send_label = async |path: &str, real: Value| {
        server.put(&format!("/events/{path}"), json!({"real": real})).await
    };
    send_label("e0/labels/one", json!(true)).await.expect_problem(404, "event_not_found");
    send_label(&format!("{event_id}/labels/one?stream=other"), json!(true))
        .await
        .expect_problem(404, "event_not_found");
    send_label(&format!("{event_id}/labels/one"), json!("yes"))
        .await
        .expect_problem(400, "invalid_body");
    for judge in ["%20", "a%00b", &"x".repeat(65)] {
        send_label(&format!("{event_id}/labels/{judge}"), json!(true))
            .await
            .expect_problem(400, "invalid_parameter");
    }
    for judge in 0..50 {
        put_label(&server, &event_id, &judge.to_string(), true).await;
    }
    send_label(&format!("{event_id}/labels/50"), json!(true))
        .await
        .expect_problem(409, "too_many_judges");
    assert_eq!(put_label(&server, &event_id, "0", false).await["labels"][0]["real"], false);
}

#[tokio::test]
async fn custom_language_model_changes_fred_filt_results() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    server.send_tweets(&build_three_day_corpus()).await;
    let default_model_list = get_event_list(&server, "method=fred-filt").await;
    drop(server);

    // A language model whose vocabulary contains only the words of the background tweets.
    let texts = collect_field(&json!(generate_background_tweets(DAY, 40)), "text");
    let words = texts.iter().flat_map(|text| text.as_str().unwrap().split(' '));
    let unigrams = String::from_iter(words.map(|word| format!("-2 {word}\n")));
    database.write_file("chatter.arpa", format!("\\data\\\n\\1-grams:\n{unigrams}\\end\\\n"));
    let server =
        Server::start_with_config(&database, "[models]\nlanguage_model = 'chatter.arpa'").await;
    let custom_model_list = get_event_list(&server, "method=fred-filt").await;
    assert_ne!(strip_event_ids(&custom_model_list), strip_event_ids(&default_model_list));
    for json_pointer in ["/models/language-model", "/baseline_digest"] {
        assert_ne!(
            custom_model_list["provenance"].pointer(json_pointer),
            default_model_list["provenance"].pointer(json_pointer),
            "{json_pointer}"
        );
    }

    database.write_file("bad.toml", "[models]\nlanguage_model = 'bad.toml'");
    let error = database.run_failing_command(&["eval", "labels", "--config", "bad.toml"]);
    assert!(error.contains("not an ARPA text file"), "{error}");
}

#[tokio::test]
async fn detect_output_matches_server_response() {
    let database = Database::new_sqlite();
    database.write_file("tweets.jsonl", to_json_lines(&build_three_day_corpus()));
    let run_detect = |options: &str| {
        database.run_command(&Vec::from_iter(
            ["detect", "tweets.jsonl"].into_iter().chain(options.split(' ')),
        ))
    };
    let server = Server::start(&database).await;
    server.send_tweets(&build_three_day_corpus()).await;
    let baseline = "2024-05-01..2024-05-01";
    let mut expected =
        get_event_list(&server, &format!("method=twevent&k=3&baseline={baseline}")).await;
    expected["computed_at"] = Value::Null;
    let options = format!("--date {DAY} --all --method twevent --k 3 --baseline {baseline}");
    assert_eq!(run_detect(&format!("{options} --format json")).parse::<Value>().unwrap(), expected);

    let output = run_detect("--method tidings,fred --tau 3 --format json");
    let lists = Value::from_iter(output.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(collect_field(&lists, "method"), ["tidings", "fred"].repeat(3));
    let table = run_detect(&format!("--date {DAY} --method fred,twevent"));
    let header_cells = table.lines().nth(1).unwrap().split('|').map(str::trim);
    assert_eq!(Vec::from_iter(header_cells), ["#", "fred", "twevent"]);
    assert!(
        database
            .run_failing_command(&["detect", "tweets.jsonl", "--k", "3"])
            .contains("papers' methods")
    );
}

#[test]
fn detect_output_is_independent_of_file_order() {
    let database = Database::new_sqlite();
    let tweets = [build_three_day_corpus(), build_news_day("2024-04-29")].concat();
    for (name, offset) in [("a.jsonl", 0), ("b.jsonl", 1)] {
        database.write_file(
            name,
            to_json_lines(&Vec::from_iter(tweets.iter().skip(offset).step_by(2).cloned())),
        );
    }
    let generate_output_files = |[first_path, second_path]: [&str; 2], output_directory: &str| {
        let methods = "tidings,fred-evt,twevent-zu";
        database.run_command(&[
            "detect",
            first_path,
            second_path,
            "--method",
            methods,
            "--date",
            DAY,
            "--out",
            output_directory,
        ]);
        ["provenance.json", "events.jsonl", "events.csv", "frames.csv", "event_tweets.csv"].map(
            |name| {
                std::fs::read_to_string(database.directory().join(output_directory).join(name))
                    .unwrap()
            },
        )
    };
    let files = generate_output_files(["a.jsonl", "b.jsonl"], "one");
    assert_eq!(generate_output_files(["b.jsonl", "a.jsonl"], "one"), files);

    let [provenance, events, _, frames, event_tweets] = files;
    assert_eq!(provenance.parse::<Value>().unwrap()[2]["provenance"]["method"], "twevent-zu");
    for event in events.lines().map(|line| line.parse::<Value>().unwrap()) {
        let count_rows =
            |table: &str| table.lines().filter(|row| row.contains(&get_event_id(&event))).count();
        assert_eq!(count_rows(&event_tweets), event["tweet_count"]);
        assert_eq!(count_rows(&frames), event["frames"].as_array().unwrap().len());
        assert_eq!(event["examples"][0].as_object().unwrap().len(), 1);
    }

    database.write_file("mine/events.csv", "not to be lost");
    assert!(
        database
            .run_failing_command(&["detect", "a.jsonl", "--out", "mine"])
            .contains("overwritten")
    );
}

#[test]
fn stats_count_distinct_units_per_day_and_in_total() {
    let database = Database::new_sqlite();
    let rows = [
        ("2024-05-01", "The senate approved the budget"),
        ("2024-05-01", "We approved the budget"),
        ("2024-05-02", "The senate approved the budget"),
    ];
    database.write_file(
        "t.jsonl",
        to_json_lines(&rows.map(|(day, text)| json!({"created_at": day, "text": text}))),
    );
    let output = database.run_command(&["eval", "stats", "t.jsonl", "--format", "json"]);
    let mut units = output.parse::<Value>().unwrap()["units"].take();
    assert_eq!(units.as_array_mut().unwrap().remove(2)["unit"], "segment");
    assert_eq!(collect_field(&units, "unit"), ["tweet", "word", "frame", "frame element"]);
    assert_eq!(collect_field(&units, "per_day"), [1.5, 4.5, 1.5, 3.0]);
    assert_eq!(collect_field(&units, "total"), [3, 5, 2, 3]);

    database.run_command(&["import", "t.jsonl"]);
    assert_eq!(database.run_command(&["eval", "stats", "--format", "json"]), output);
}
