//! Seeded random operations, after which no deleted tweet's marker is found and no other tweet is lost.
//!
//! The routes are read from the OpenAPI document, so a new `GET` route is checked without a change here.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use tidings::model::{add_days, to_local_date};

use crate::support::{
    Database, Server, collect_field, on_both_databases,
    tweets::{MERGER, QUAKE, VERDICT, build_tweet, to_json_lines},
    wait_until,
};

on_both_databases!(deleted_markers_are_purged_and_other_tweets_remain);

const SEEDS: [u64; 3] = [1, 2, 3];
const ROUND_COUNT: usize = 6;
const AUTHOR_COUNT: u64 = 14;
const RETENTION_DAYS: i64 = 5;
/// Tweets cluster around the midnight that starts each of these days, counted back from today.
const DAYS_AGO: [i64; 3] = [12, 10, 1];
const ZONES: [&str; 3] = ["UTC", "Asia/Tokyo", "America/Chicago"];
const LIST_PARAMETERS: [(&str, &str); 3] =
    [("method", "tidings"), ("method", "fred"), ("window", "12h")];

#[derive(Clone, Copy, Debug, PartialEq)]
enum TweetState {
    Stored,
    /// Dropped by retention. Events may still quote it.
    Dropped,
    Deleted,
}

struct ModelTweet {
    record: Value,
    /// A word that only this tweet and its retweets contain.
    marker: String,
    author: u64,
    /// The id and the author of a retweet's original.
    original: Option<(String, u64)>,
    state: TweetState,
    /// The date that the tweet is stored under, or was stored under when retention dropped it.
    date: String,
}

/// The expected contents of the stream.
struct StreamModel<'a> {
    server: &'a Server,
    database: &'a Database,
    stream: String,
    rng: Rng,
    /// Keyed by tweet id.
    tweets: BTreeMap<String, ModelTweet>,
    /// The accounts that a notice has removed.
    removed_authors: BTreeSet<u64>,
    /// Every event id and story id that a response has contained.
    resource_ids: BTreeSet<String>,
}

enum DeletionOperation {
    Request(String),
    Notice(Value),
}

fn format_user(author: u64) -> Value {
    json!({"screen_name": format!("desk{author}"), "id_str": (1000 + author).to_string()})
}

impl StreamModel<'_> {
    fn format_path(&self, path: &str) -> String {
        format!("{path}{}stream={}", if path.contains('?') { '&' } else { '?' }, self.stream)
    }

    /// Creates a report on one story, or a retweet of a stored tweet.
    fn generate_tweet(&mut self, midnight: Timestamp, texts: &[&str]) -> ModelTweet {
        let active_authors =
            (0..AUTHOR_COUNT).filter(|author| !self.removed_authors.contains(author));
        let author = self.rng.choice(Vec::from_iter(active_authors)).unwrap();
        let time = (midnight + SignedDuration::from_secs(self.rng.i64(-7200..3600))).to_string();
        let originals = self
            .tweets
            .values()
            .filter(|other| other.state == TweetState::Stored && other.original.is_none());
        let original = self.rng.choice(Vec::from_iter(originals)).filter(|_| self.rng.u8(..5) == 0);
        let (marker, text) = match original {
            Some(original) => (original.marker.clone(), format!("RT @desk{}: …", original.author)),
            None => {
                let letters: String = (0..9).map(|_| self.rng.lowercase()).collect();
                let (marker, report) = (format!("Zq{letters}"), self.rng.choice(texts).unwrap());
                let text =
                    format!("{report}, says {marker} #{marker} https://example.org/{marker}");
                (marker.to_lowercase(), text)
            }
        };
        let mut record = build_tweet(&time, &author.to_string(), &text);
        record["user"] = format_user(author);
        if let Some(original) = original {
            record["retweeted_status"] = original.record.clone();
        }
        let original = original
            .map(|original| (original.record["id"].as_str().unwrap().to_owned(), original.author));
        ModelTweet {
            record,
            marker,
            author,
            original,
            state: TweetState::Stored,
            date: String::new(),
        }
    }

    async fn upload_tweets(&mut self, days_ago: i64) {
        let date = add_days(to_local_date(Timestamp::now(), &TimeZone::UTC), -days_ago);
        let midnight = format!("{date}T00:00:00Z").parse().unwrap();
        let texts = self.rng.choice([&QUAKE[..], &MERGER, &VERDICT]).unwrap();
        let batch: Vec<_> = (0..12).map(|_| self.generate_tweet(midnight, texts)).collect();
        let records: Vec<_> = batch.iter().map(|tweet| tweet.record.clone()).collect();
        let report = self
            .server
            .post(&self.format_path("/tweets?wait=true"), to_json_lines(&records))
            .await
            .expect_ok();
        let stored_dates = self.read_stored_dates().await;
        let mut skipped_count = 0;
        for tweet in batch {
            let id = tweet.record["id"].as_str().unwrap().to_owned();
            match stored_dates.contains_key(&id) {
                true => drop(self.tweets.insert(id, tweet)),
                false => skipped_count += 1,
            }
        }
        assert_eq!(
            report["skipped_reasons"]["sealed_day"]["count"].as_u64().unwrap_or(0),
            skipped_count
        );
        self.check_stored_tweets().await;
    }

    /// The date of each stored tweet, by id.
    async fn read_stored_dates(&self) -> BTreeMap<String, String> {
        let statement = format!(
            "SELECT key || ' ' || date FROM tweet JOIN day ON day_id = place >> 32 \
             JOIN stream ON stream.stream_id = day.stream_id WHERE name = '{}'",
            self.stream
        );
        let rows = self.database.execute_sql(&statement).await;
        rows.iter()
            .map(|row| row.split_once(' ').unwrap())
            .map(|(id, date)| (id.into(), date.into()))
            .collect()
    }

    /// Asserts that exactly the expected tweets are stored, and updates their dates.
    async fn check_stored_tweets(&mut self) {
        let stored_dates = self.read_stored_dates().await;
        let expected = self.tweets.iter().filter(|(_, tweet)| tweet.state == TweetState::Stored);
        assert_eq!(Vec::from_iter(stored_dates.keys()), Vec::from_iter(expected.map(|(id, _)| id)));
        for (id, date) in stored_dates {
            self.tweets.get_mut(&id).unwrap().date = date;
        }
    }

    async fn seal_old_days(&mut self) {
        let path = format!("/streams/{}?confirm=true&wait=true", self.stream);
        self.server.put(&path, json!({"retention_days": RETENTION_DAYS})).await.expect_ok();
        let first_retained_date =
            add_days(to_local_date(Timestamp::now(), &TimeZone::UTC), -RETENTION_DAYS).to_string();
        let is_sealed = async || {
            self.read_stored_dates()
                .await
                .values()
                .all(|date| *date > first_retained_date)
                .then_some(())
        };
        wait_until("the old days are sealed", is_sealed).await;
        self.server.put(&path, json!({"retention_days": null})).await.expect_ok();
        let expired = self.tweets.values_mut().filter(|tweet| tweet.date < first_retained_date);
        expired
            .filter(|tweet| tweet.state == TweetState::Stored)
            .for_each(|tweet| tweet.state = TweetState::Dropped);
        self.check_stored_tweets().await;
    }

    /// Chooses a deletion and applies it to the model. `may_use_date` is `false` during a zone change.
    fn generate_deletion(&mut self, may_use_date: bool) -> Option<DeletionOperation> {
        let remaining = self.tweets.iter().filter(|(_, tweet)| tweet.state != TweetState::Deleted);
        let (id, target) = self.rng.choice(Vec::from_iter(remaining))?;
        let (id, author, date) = (id.clone(), target.author, target.date.clone());
        let operation_index = self.rng.u8(..if may_use_date { 15 } else { 14 }) / 2;
        let is_selected = |other_id: &String, other: &ModelTweet| match operation_index {
            0..=3 => *other_id == id,
            4..=6 => other.author == author,
            _ => other.date == date,
        };
        // Retention drops the ids that link a day's tweets to their retweets on other days.
        let originals = self.tweets.iter().filter(|(other_id, other)| {
            is_selected(other_id, other)
                && (operation_index < 7 || other.state == TweetState::Stored)
        });
        let original_ids: BTreeSet<_> = originals.map(|(id, _)| id.clone()).collect();
        for (other_id, other) in &mut self.tweets {
            let is_copy = other.original.as_ref().is_some_and(|(id, _)| original_ids.contains(id));
            if is_copy || is_selected(other_id, other) {
                other.state = TweetState::Deleted;
            }
        }
        Some(match operation_index {
            0 | 1 => DeletionOperation::Request(format!("/tweets/{id}")),
            2 | 3 => DeletionOperation::Notice(json!({"delete": {"status": {"id_str": id}}})),
            4 => DeletionOperation::Request(format!("/tweets?user=desk{author}")),
            5 => DeletionOperation::Request(format!("/tweets?user={}", 1000 + author)),
            6 => {
                self.removed_authors.insert(author);
                DeletionOperation::Notice(json!({"user_protect": {"id": 1000 + author}}))
            }
            _ => DeletionOperation::Request(format!("/tweets?date={date}")),
        })
    }

    async fn send_deletion(&self, deletion: DeletionOperation) {
        match deletion {
            DeletionOperation::Request(path) => {
                self.server.delete(&self.format_path(&path)).await.expect_ok()
            }
            DeletionOperation::Notice(notice) => {
                self.server.post(&self.format_path("/tweets"), notice.to_string()).await.expect_ok()
            }
        };
    }

    fn list_dates(&self) -> BTreeSet<String> {
        self.tweets.values().map(|tweet| tweet.date.clone()).collect()
    }

    /// Requests every on-demand list, and returns the event and story ids in them.
    async fn request_lists(&self) -> Vec<String> {
        let mut ids = Vec::new();
        let mut queries = vec!["window=12h".to_owned()];
        for date in self.list_dates() {
            queries
                .extend(["tidings", "fred"].map(|method| format!("date={date}&method={method}")));
        }
        for query in queries {
            let path = self.format_path(&format!("/events?{query}&all=true&wait=true"));
            let events = &self.server.get(&path).await.expect_ok()["events"];
            let values = [collect_field(events, "id"), collect_field(events, "story_id")].concat();
            ids.extend(values.iter().filter_map(Value::as_str).map(str::to_owned));
        }
        ids
    }

    /// The responses of every `GET` route, for each day, list and known id that the route accepts.
    async fn read_all_routes(&self) -> String {
        let document = self.server.get("/openapi.json").await.expect_ok();
        let mut paths = BTreeSet::new();
        for (route, item) in document["paths"].as_object().unwrap() {
            let Some(operation) = item.get("get").filter(|_| route != "/events/live") else {
                continue;
            };
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let names: Vec<_> =
                parameters.filter_map(|parameter| parameter["name"].as_str()).collect();
            let ids: Vec<_> = match route.split('/').nth(1) {
                _ if !route.contains('{') => vec![&self.stream],
                Some("tweets") => self
                    .tweets
                    .iter()
                    .filter(|(_, tweet)| tweet.state == TweetState::Deleted)
                    .map(|(id, _)| id)
                    .collect(),
                Some("streams") => vec![&self.stream],
                Some("stories") => {
                    self.resource_ids.iter().filter(|id| id.starts_with('s')).collect()
                }
                _ => self.resource_ids.iter().filter(|id| id.starts_with('e')).collect(),
            };
            for date in self.list_dates() {
                for list_parameter in LIST_PARAMETERS {
                    let date = (list_parameter.0 != "window").then_some(("date", date.as_str()));
                    let query = [("stream", self.stream.as_str()), ("all", "true"), list_parameter]
                        .into_iter()
                        .chain(date);
                    let query = Vec::from_iter(query.filter(|(name, _)| names.contains(name)));
                    let query = serde_urlencoded::to_string(query).unwrap();
                    paths.extend(ids.iter().map(|id| {
                        format!("{}?{query}", route.replace("{id}", id).replace("{name}", id))
                    }));
                }
            }
        }
        let mut responses = String::new();
        for path in paths {
            let response = self.server.get(&path).await;
            assert_ne!(response.status, 500, "{path}: {}", response.text);
            responses += &format!("{path}\n{}\n", response.text);
        }
        responses
    }

    /// The markers that only deleted tweets contain, among those in `text`.
    fn find_deleted_markers(&self, text: &str) -> BTreeSet<&str> {
        let text = text.to_ascii_lowercase();
        let found_markers: BTreeSet<_> =
            text.match_indices("zq").filter_map(|(start, _)| text.get(start..start + 11)).collect();
        let markers = self.tweets.values().map(|tweet| tweet.marker.as_str());
        let mut markers: BTreeSet<_> =
            markers.filter(|marker| found_markers.contains(marker)).collect();
        let remaining = self.tweets.values().filter(|tweet| tweet.state != TweetState::Deleted);
        remaining.for_each(|tweet| _ = markers.remove(tweet.marker.as_str()));
        markers
    }

    fn read_sqlite_files(&self) -> String {
        let files = ["test.db", "test.db-wal"].map(|name| self.database.directory().join(name));
        String::from_utf8_lossy(&files.map(|file| std::fs::read(file).unwrap_or_default()).concat())
            .into_owned()
    }

    /// Asserts that the export and SQLite's files have no deleted marker, once the worker is idle.
    async fn check_storage(&self) {
        // A deletion that matches nothing waits for the worker and empties the write-ahead log.
        self.server.delete(&self.format_path("/tweets?user=nobody")).await.expect_ok();
        let export = self.database.run_command(&["export"]);
        assert_eq!(self.find_deleted_markers(&export), BTreeSet::new(), "in the export");
        assert_eq!(
            self.find_deleted_markers(&self.read_sqlite_files()),
            BTreeSet::new(),
            "in SQLite's files"
        );
        let export = export.to_lowercase();
        let mut stored = self.tweets.values().filter(|tweet| tweet.state == TweetState::Stored);
        assert!(stored.all(|tweet| export.contains(&tweet.marker)));
    }

    async fn run_round(&mut self) {
        let days_ago = self.rng.choice(DAYS_AGO).unwrap();
        self.upload_tweets(days_ago).await;
        self.upload_tweets(DAYS_AGO[2]).await;
        let ids = self.request_lists().await;
        self.resource_ids.extend(ids);
        for _ in 0..self.rng.u8(1..4) {
            let changes_zone = self.rng.u8(..3) == 0;
            let zone = json!({"timezone": self.rng.choice(ZONES).unwrap()});
            let Some(deletion) = self.generate_deletion(!changes_zone) else { break };
            let concurrent_request = async {
                match changes_zone {
                    true => drop(
                        self.server
                            .put(&format!("/streams/{}", self.stream), zone)
                            .await
                            .expect_ok(),
                    ),
                    false => drop(self.request_lists().await),
                }
            };
            tokio::join!(concurrent_request, self.send_deletion(deletion));
            self.check_stored_tweets().await;
        }
        self.check_storage().await;
    }
}

async fn deleted_markers_are_purged_and_other_tweets_remain(database: Database) {
    let server = Server::start(&database).await;
    for seed in SEEDS {
        let mut model = StreamModel {
            server: &server,
            database: &database,
            stream: format!("seed{seed}"),
            rng: Rng::with_seed(seed),
            tweets: BTreeMap::new(),
            removed_authors: BTreeSet::new(),
            resource_ids: BTreeSet::new(),
        };
        for days_ago in DAYS_AGO.repeat(2) {
            model.upload_tweets(days_ago).await;
        }
        let sealing_round = model.rng.usize(1..=ROUND_COUNT / 2);
        let mut has_quoted_marker = false;
        for round in 0..ROUND_COUNT {
            if round == sealing_round {
                model.seal_old_days().await;
            }
            model.run_round().await;
            if round % 3 == 2 {
                let responses = model.read_all_routes().await;
                assert_eq!(model.find_deleted_markers(&responses), BTreeSet::new(), "seed {seed}");
                has_quoted_marker |= responses.contains("Zq");
            }
        }
        assert!(has_quoted_marker, "seed {seed}: no response quotes a remaining tweet");
        for state in [TweetState::Stored, TweetState::Dropped, TweetState::Deleted] {
            assert!(
                model.tweets.values().any(|tweet| tweet.state == state),
                "seed {seed}: no tweet is {state:?}"
            );
        }
    }
}
