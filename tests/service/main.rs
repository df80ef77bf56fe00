//! End-to-end tests of the real binary, over HTTP and the command line, on SQLite and Postgres.

mod support;

mod access;
mod alerts;
mod capacity;
mod commands;
mod dashboard;
mod deletion;
mod deletion_property;
mod edits;
mod elements;
mod events;
mod examples;
mod export;
mod faults;
mod identity;
mod ingest;
mod jetstream;
mod limits;
mod live;
mod muting;
mod news;
mod nodes;
mod notices;
mod operations;
mod pagination;
mod papers;
mod postgres;
#[cfg(target_os = "linux")]
mod proxies;
mod releases;
mod retention;
mod search;
mod source_counting;
mod sources;
mod streams;
#[cfg(target_os = "linux")]
mod temporary_files;
