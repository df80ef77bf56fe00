//! The position of an event in Jetstream, and its stored form.

use std::fmt;

/// The maximum time between a cursor and the first event of a connection that resumes from it.
/// Resuming is inclusive, so that event is the cursor's own, unless the server has compacted it.
const MAX_RESUME_GAP_MICROSECONDS: i64 = 10_000_000;

/// Stored as `TIME_US:SEQ`, or as `TIME_US` if the server sends no sequence numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct JetstreamCursor {
    /// When the server saw the event, in Unix microseconds. Approximate across instances.
    pub time_us: i64,
    /// The event's sequence number. Exact, but only on the instance that assigned it.
    pub seq: Option<i64>,
}

impl JetstreamCursor {
    pub fn parse(state: &str) -> Option<Self> {
        let mut numbers = state.split(':').map(|number| number.parse().ok());
        Some(Self { time_us: numbers.next()??, seq: numbers.next().flatten() })
    }

    /// Returns the cursor to save after the event at `self`. Without a `seq` it never moves back
    /// from `previous`, so repeated rewinds do not accumulate.
    pub fn advance_from(self, previous: Option<Self>) -> Self {
        match (self.seq, previous) {
            (None, Some(previous)) => Self { time_us: self.time_us.max(previous.time_us), ..self },
            _ => self,
        }
    }

    /// Returns `true` if `first_event` shows that the server resolved `self.seq` to this position.
    pub fn is_resumed_by(self, first_event: Self) -> bool {
        first_event.seq >= self.seq
            && (first_event.time_us - self.time_us).abs() <= MAX_RESUME_GAP_MICROSECONDS
    }

    /// Returns `true` if the server skipped the time between this cursor and `first_event`.
    pub fn has_gap_before(self, first_event: Self) -> bool {
        first_event.time_us - self.time_us > MAX_RESUME_GAP_MICROSECONDS
    }
}

impl fmt::Display for JetstreamCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seq {
            Some(seq) => write!(formatter, "{}:{seq}", self.time_us),
            None => write!(formatter, "{}", self.time_us),
        }
    }
}
