//! All SQL, for SQLite and Postgres. Each module adds the queries for one entity to [`Db`].

mod articles;
mod backup;
mod changes;
mod counts;
mod days;
mod db;
mod endpoints;
mod error;
mod event_order;
mod events;
mod export;
mod keys;
mod labels;
mod lists;
mod outbox;
mod pool;
mod postgres;
mod postgres_options;
mod postgres_tls;
mod removals;
mod removed_events;
mod request_scope;
mod schema;
mod sealed;
mod sources;
mod sql;
mod streams;
mod tweet_scan;
mod tweets;
mod versions;
mod wal;

pub use backup::copy_sqlite_database;
pub use counts::{CountsVersion, ElementRun, parse_run_counts};
pub use days::{DayProgress, DayRow, DayWrite};
pub use db::Db;
pub use event_order::EventCursor;
pub use events::{
    EventCriteria, EventFilter, EventLocation, EventOrder, StoredEvent, normalize_search_words,
};
pub use export::*;
pub use keys::KeyRow;
pub use labels::*;
pub use lists::{DEFAULT_LIST_NAME, ListMetadata, ListRow};
pub use outbox::*;
pub use pool::{Store, parse_sqlite_path};
pub use removals::RestrictionRow;
pub use removed_events::{RemovedEvent, sample_tweet_hashes};
pub use request_scope::RequestScope;
pub use sealed::{SealedReference, SealedTweet};
pub use streams::StreamRow;
pub use tweets::{
    AnalyzedTweet, TweetFilter, TweetLookup, TweetPage, TweetRow, TweetScan, extract_day_id,
    format_author_key,
};
