//! Record counts and errors of an upload.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The outcome of an upload. Each record is included in exactly one of the five counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IngestReport {
    /// The number of records stored, either new or as a later or more complete version.
    pub accepted: u64,
    /// The number of records that were already stored.
    pub duplicates: u64,
    /// The number of deletion notices.
    pub deleted: u64,
    /// The number of valid records that were intentionally not stored.
    pub skipped: u64,
    /// The number of invalid records.
    pub rejected: u64,
    /// The skipped records by reason.
    pub skipped_reasons: BTreeMap<String, Occurrences>,
    /// The rejected records by code.
    pub rejected_codes: BTreeMap<String, u64>,
    /// The first 100 rejected records.
    pub errors: Vec<RecordError>,
    /// The days that the records belong to.
    #[schema(value_type = Vec<String>)]
    pub dates: BTreeSet<Date>,
    /// The line number of the last processed record.
    pub line_reached: u64,
}

/// An occurrence count with the line numbers of the first occurrences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Occurrences {
    /// The total number of occurrences.
    pub count: u64,
    /// The line numbers of the first ten occurrences.
    pub lines: Vec<u64>,
}

/// The error for a rejected record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RecordError {
    /// The 1-based line number on which the record starts.
    pub line: u64,
    /// A stable, machine-readable error code.
    pub code: String,
    /// The error message.
    pub detail: String,
}

const MAX_REPORTED_ERRORS: usize = 100;
const MAX_REPORTED_LINES: usize = 10;

impl IngestReport {
    /// Returns the total number of processed records.
    pub fn count_records(&self) -> u64 {
        self.accepted + self.duplicates + self.deleted + self.skipped + self.rejected
    }

    /// Counts the record on `line` as skipped for `reason`.
    pub fn record_skip(&mut self, line: u64, reason: &str) {
        self.add_skipped_records(reason.to_owned(), Occurrences { count: 1, lines: vec![line] });
    }

    /// Counts the record on `line` as rejected. Only the first 100 errors are retained.
    pub fn record_rejection(&mut self, line: u64, code: &str, detail: String) {
        self.rejected += 1;
        *self.rejected_codes.entry(code.to_owned()).or_default() += 1;
        if self.errors.len() < MAX_REPORTED_ERRORS {
            self.errors.push(RecordError { line, code: code.to_owned(), detail });
        }
    }

    /// Merges `later_report`, which must describe records that follow those of `self`.
    pub fn merge_report(&mut self, later_report: Self) {
        self.accepted += later_report.accepted;
        self.duplicates += later_report.duplicates;
        self.deleted += later_report.deleted;
        self.rejected += later_report.rejected;
        for (reason, occurrences) in later_report.skipped_reasons {
            self.add_skipped_records(reason, occurrences);
        }
        for (code, count) in later_report.rejected_codes {
            *self.rejected_codes.entry(code).or_default() += count;
        }
        self.errors.extend(later_report.errors);
        self.errors.truncate(MAX_REPORTED_ERRORS);
        self.dates.extend(later_report.dates);
        self.line_reached = self.line_reached.max(later_report.line_reached);
    }

    fn add_skipped_records(&mut self, reason: String, new_occurrences: Occurrences) {
        self.skipped += new_occurrences.count;
        let occurrences = self.skipped_reasons.entry(reason).or_default();
        occurrences.count += new_occurrences.count;
        occurrences.lines.extend(new_occurrences.lines);
        occurrences.lines.truncate(MAX_REPORTED_LINES);
    }
}
