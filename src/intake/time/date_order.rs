//! Detects the order of day and month for a whole column.

use crate::intake::{DateOrder, ReadError, ReadErrorKind};

/// What one date such as `01/02/2020` implies about its column's date order.
pub(in crate::intake) enum DateOrderEvidence {
    /// Only this order yields a valid date, or a date that matches the tweet's id.
    Implies(DateOrder),
    /// Both orders yield the same date.
    Neutral,
    /// The orders yield different dates. Contains the quoted value.
    Ambiguous(String),
}

impl DateOrderEvidence {
    /// Returns an order that parses this date correctly, or `None` if the date is ambiguous.
    pub(super) fn to_date_order(&self) -> Option<DateOrder> {
        match self {
            Self::Implies(order) => Some(*order),
            Self::Neutral => Some(DateOrder::DayFirst),
            Self::Ambiguous(_) => None,
        }
    }
}

/// Records the first line number for each kind of evidence.
#[derive(Default)]
pub(in crate::intake) struct DateOrderDetector {
    has_evidence: bool,
    day_first_line: Option<u64>,
    month_first_line: Option<u64>,
    first_ambiguous: Option<(u64, String)>,
}

impl DateOrderDetector {
    pub fn record_evidence(&mut self, line: u64, evidence: Option<DateOrderEvidence>) {
        let Some(evidence) = evidence else { return };
        self.has_evidence = true;
        match evidence {
            DateOrderEvidence::Implies(DateOrder::DayFirst) => {
                _ = self.day_first_line.get_or_insert(line)
            }
            DateOrderEvidence::Implies(DateOrder::MonthFirst) => {
                _ = self.month_first_line.get_or_insert(line)
            }
            DateOrderEvidence::Ambiguous(value) => {
                _ = self.first_ambiguous.get_or_insert((line, value))
            }
            DateOrderEvidence::Neutral => {}
        }
    }

    pub fn has_evidence(&self) -> bool {
        self.has_evidence
    }

    /// Returns the column's date order, or `None` if no date is ambiguous.
    pub fn detect_order(self) -> Result<Option<DateOrder>, ReadError> {
        let Some((line, value)) = self.first_ambiguous else { return Ok(None) };
        let message = match (self.day_first_line, self.month_first_line) {
            (Some(_), None) => return Ok(Some(DateOrder::DayFirst)),
            (None, Some(_)) => return Ok(Some(DateOrder::MonthFirst)),
            (None, None) => format_ambiguity_message(&value),
            (Some(day_first_line), Some(month_first_line)) => format!(
                "{} (line {day_first_line} has the day first, and line {month_first_line} the month)",
                format_ambiguity_message(&value)
            ),
        };
        Err(ReadError::new(ReadErrorKind::BadInput, "ambiguous_date", message).with_line(line))
    }
}

pub(super) fn format_ambiguity_message(value: &str) -> String {
    format!("the date {value} is ambiguous; set `date_order` to dmy (day first) or mdy")
}
