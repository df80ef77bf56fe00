//! Determines from revisions alone whether a day's events are fresh.

use crate::{
    context::AppContext,
    model::{DateRange, Result, Status},
    store::{DayRow, Db},
};

/// A stream's days in a date range, with the earlier days that their baselines include.
pub struct DayStates {
    days: Vec<DayRow>,
    date_range: DateRange,
    baseline_days: u32,
}

/// A day and the days of its trailing baseline.
#[derive(Clone, Copy)]
pub struct BaselineWindow<'a> {
    pub day: &'a DayRow,
    pub baseline_days: &'a [DayRow],
}

impl DayStates {
    pub async fn load_range(
        context: &AppContext,
        db: &mut Db,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Self> {
        let baseline_days = context.config.detection.baseline_days;
        let days = db.list_days(stream_id, date_range.with_history(baseline_days)).await?;
        Ok(Self { days, date_range, baseline_days })
    }

    /// Returns a window for each day in `date_range`, oldest first.
    pub fn iter_windows(&self) -> impl DoubleEndedIterator<Item = BaselineWindow<'_>> {
        let days =
            self.days.iter().enumerate().filter(|(_, day)| self.date_range.contains(day.date));
        days.map(|(index, day)| {
            let start_date = DateRange::from_date(day.date).with_history(self.baseline_days).from;
            let start_index = self.days.partition_point(|day| day.date < start_date);
            BaselineWindow { day, baseline_days: &self.days[start_index..index] }
        })
    }
}

/// Returns `true` if `day` is unsealed and has writes that its stored counts do not include.
pub fn is_uncounted(day: &DayRow) -> bool {
    day.counted_revision < day.revision && !day.sealed
}

impl BaselineWindow<'_> {
    /// Returns the revision of the last write that affects the day's events.
    fn compute_required_revision(self) -> i64 {
        let baseline_revisions = self.baseline_days.iter().map(|day| day.revision);
        baseline_revisions.fold(self.day.revision.max(self.day.news_revision), i64::max)
    }

    /// Returns the day's status with respect to the writes up to `revision`.
    pub fn get_status_at(self, revision: i64) -> Status {
        if self.day.sealed {
            Status::Sealed
        } else if self.day.covered_revision >= self.compute_required_revision().min(revision) {
            Status::Fresh
        } else if self.day.failure_count > 0 {
            Status::Failed
        } else {
            Status::Pending
        }
    }

    pub fn get_status(self) -> Status {
        self.get_status_at(i64::MAX)
    }

    /// Returns `true` if the day's frequency tables cover the writes up to `revision`.
    pub fn is_tabulated_at(self, revision: i64) -> bool {
        self.day.sealed || self.day.tabulated_revision >= self.day.revision.min(revision)
    }

    /// Returns the uncounted baseline days, except failed ones, which must not block other days.
    pub fn iter_awaited_days(&self) -> impl Iterator<Item = &DayRow> {
        self.baseline_days.iter().filter(|day| is_uncounted(day) && day.failure_count == 0)
    }

    /// Returns the revision that events cover if they are computed from a snapshot at `revision`.
    pub fn compute_coverable_revision(self, revision: i64) -> i64 {
        let counted_revisions = self.iter_awaited_days().map(|day| day.counted_revision);
        counted_revisions.fold(revision, i64::min).max(self.day.covered_revision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_day(revision: i64, counted_revision: i64, covered_revision: i64) -> DayRow {
        DayRow { revision, counted_revision, covered_revision, ..DayRow::default() }
    }

    #[test]
    fn baseline_write_makes_day_pending_only_at_later_revisions() {
        let window =
            BaselineWindow { day: &build_day(2, 5, 5), baseline_days: &[build_day(7, 5, 5)] };
        assert_eq!(
            (window.get_status(), window.get_status_at(5)),
            (Status::Pending, Status::Fresh)
        );
        assert_eq!(window.compute_coverable_revision(9), 5);
    }

    #[test]
    fn failed_day_does_not_block_later_days() {
        let baseline_days = [DayRow { failure_count: 1, ..build_day(7, 0, 0) }];
        assert_eq!(
            BaselineWindow { day: &build_day(2, 0, 0), baseline_days: &baseline_days }
                .compute_coverable_revision(9),
            9
        );
        assert_eq!(
            BaselineWindow { day: &baseline_days[0], baseline_days: &[] }.get_status(),
            Status::Failed
        );
    }
}
