//! Readers for the public datasets that are used to train and evaluate the models.

pub mod annotated;
mod case_transform;
pub mod corpus;
pub mod entities;
mod files;
pub mod labelled;
pub mod pairs;
pub mod references;
pub mod treebank;

pub use case_transform::CaseTransform;
pub use files::{read_records, read_text, read_tweets};
