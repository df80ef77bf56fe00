//! Tables: delimited text and spreadsheets.

mod column_inference;
pub(super) mod delimited;
mod layout;
mod rows;
pub(super) mod xlsx;

/// Maximum number of non-empty rows sampled to find the header or infer the columns.
const MAX_SAMPLE_ROWS: usize = 50;
/// Maximum number of columns in a table, equal to Excel's limit.
pub(super) const MAX_COLUMNS: usize = 16_384;
