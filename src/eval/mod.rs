//! Evaluates the models and the detectors against reference data.

pub mod detect;
pub mod news;
mod precision_recall;
pub mod text;
