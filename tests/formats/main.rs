//! Tests the parsing of every input format through the library, on purpose-written fixtures.

mod articles;
mod containers;
mod json;
mod keys;
mod platforms;
mod properties;
mod support;
mod tables;
mod times;
