//! Builds the models of `news` and of the tweet extractor.

pub mod cloze;
pub mod entities;
pub mod events;
mod learner;
pub mod linker;
pub mod phrases;
pub mod vectors;
