//! Tidings detects daily events in tweets and describes them as subject-verb-object frames.
//!
//! `docs/architecture.md` describes the module structure.

// Public for the binary, the tests, the benchmarks and the examples.
pub mod cli;
pub mod config;
pub mod demo;
pub mod detect;
pub mod intake;
pub mod model;
pub mod news;
pub mod sources;
pub mod text;

mod api;
mod context;
mod datasets;
mod eval;
mod ingest;
mod notify;
mod service;
mod store;
mod train;
mod worker;
