//! Evaluates linking, both extractors and merging. Each function returns the report lines to print.

pub mod cross_genre;
pub mod extraction;
pub mod linking;
pub mod speed;
