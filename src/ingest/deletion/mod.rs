//! Deletes tweets together with their copies and all data derived from them.
//!
//! Requests and notices resolve their target to a [`TweetSelection`]. [`delete_selection`] adds the
//! other versions, duplicates and retweets, and passes the rows to [`invalidation`], which is the only
//! code that removes a tweet's row. Every step after the selection runs under the stream's lock.

mod authors;
mod copies;
mod filter;
mod invalidation;
mod lookup;
mod notices;
mod redaction;
mod reference;
mod requests;
mod sealed_index;
mod selection;

pub(super) use filter::{RemovalFilter, RemovalKind};
pub(super) use invalidation::remove_tweets;
pub(super) use notices::apply_notices;
pub use redaction::redact_missing_tweets;
pub use requests::{delete_author, delete_day, delete_tweet};
pub use sealed_index::SealedIndexBuilder;
pub(super) use selection::{Permanence, TweetSelection, delete_selection};
