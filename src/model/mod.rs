//! Data types shared by all other modules: tweets, frames, events, articles and errors.

mod access;
mod article;
mod coverage;
mod date;
mod error;
mod event;
mod event_list;
mod ingest_report;
mod method;
mod notice;
mod record;
mod stream;
mod tweet;

pub use access::*;
pub use article::*;
pub use coverage::*;
pub use date::*;
pub use error::*;
pub use event::*;
pub use event_list::*;
pub use ingest_report::*;
pub use method::*;
pub use notice::*;
pub use record::*;
pub use stream::*;
pub use tweet::*;
