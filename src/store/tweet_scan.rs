//! Scans a day's tweets. This read limits the throughput of the whole job.
//!
//! On SQLite, sqlx would copy every value and pass each row between threads, at a tenth of the whole
//! job's cost. The scan therefore uses a dedicated connection and borrows its rows.

use std::{ops::Range, path::Path};

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, named_params, types::ValueRef};
use sqlx::{Sqlite, pool::PoolConnection};
use tokio::task::spawn_blocking;

use super::{
    RequestScope, Store, TweetFilter, TweetRow, TweetScan,
    pool::{ConnectionPools, LOCK_TIMEOUT},
    tweets::{
        TIME_RANGE_CONDITION, TWEETS_PER_PAGE, TweetColumnReader, build_page_query, read_tweet,
    },
};
use crate::model::{Error, Result};

/// Adds one tweet to an accumulator.
type FoldFn<T> = fn(&mut T, &TweetRow<'_>) -> Result<()>;

impl Store {
    /// Folds the tweets in `row_ids` and `time_range` into `accumulator`, on blocking threads.
    /// Fails between pages if the current [`RequestScope`] is a cancelled read.
    pub async fn fold_tweets<T: Send + 'static>(
        &self,
        row_ids: Range<i64>,
        time_range: Range<Timestamp>,
        mut accumulator: T,
        add_tweet: FoldFn<T>,
    ) -> Result<T> {
        if let ConnectionPools::Sqlite { readers, .. } = &self.pools {
            let readers = readers.select_pool();
            let (options, lease) = (readers.connect_options(), readers.acquire().await?);
            let open_scan =
                move || DirectScan::open(options.get_filename(), lease, row_ids, time_range);
            let mut scan = spawn_blocking(open_scan).await??;
            while !scan.row_ids.is_empty() {
                check_not_cancelled()?;
                let fold_page = move || {
                    scan.read_page(&mut |row| add_tweet(&mut accumulator, row))
                        .map(|()| (scan, accumulator))
                };
                (scan, accumulator) = spawn_blocking(fold_page).await??;
            }
            return Ok(accumulator);
        }
        let mut scan = TweetScan::new(row_ids, TweetFilter::TimeRange(time_range));
        let mut page = scan.fetch_next_page(&mut self.acquire_reader().await?).await?;
        while let Some(tweets) = page {
            check_not_cancelled()?;
            let fold_task = spawn_blocking(move || {
                tweets
                    .decode_rows()?
                    .iter()
                    .try_for_each(|row| add_tweet(&mut accumulator, row))
                    .map(|()| accumulator)
            });
            // The next page is read while this one is folded.
            page = scan.fetch_next_page(&mut self.acquire_reader().await?).await?;
            accumulator = fold_task.await??;
        }
        Ok(accumulator)
    }
}

fn check_not_cancelled() -> Result<()> {
    if RequestScope::is_in_cancelled_read() { Err(Error::cancelled()) } else { Ok(()) }
}

struct DirectScan {
    connection: Connection,
    /// Makes `Store::close` wait for this scan, so that the writer connection closes last.
    _lease: PoolConnection<Sqlite>,
    /// The row ids that remain to be read.
    row_ids: Range<i64>,
    time_range: Range<Timestamp>,
}

impl DirectScan {
    fn open(
        path: &Path,
        lease: PoolConnection<Sqlite>,
        row_ids: Range<i64>,
        time_range: Range<Timestamp>,
    ) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        Ok(Self { connection, _lease: lease, row_ids, time_range })
    }

    fn read_page(&mut self, add_tweet: &mut dyn FnMut(&TweetRow<'_>) -> Result<()>) -> Result<()> {
        let Range { start, end } = self.row_ids;
        let (start_ms, end_ms) =
            (self.time_range.start.as_millisecond(), self.time_range.end.as_millisecond());
        let mut statement = self.connection.prepare(&build_page_query(TIME_RANGE_CONDITION))?;
        let mut rows = statement.query(named_params! {
            "$1": start, "$2": end, "$3": TWEETS_PER_PAGE as i64, "$4": start_ms, "$5": end_ms,
        })?;
        self.row_ids.start = end;
        while let Some(row) = rows.next()? {
            let tweet = read_tweet(&mut DirectRow { row, column_index: 0 })?;
            self.row_ids.start = tweet.row_id + 1;
            add_tweet(&tweet)?;
        }
        Ok(())
    }
}

struct DirectRow<'r> {
    row: &'r rusqlite::Row<'r>,
    column_index: usize,
}

impl<'r> DirectRow<'r> {
    fn read_value(&mut self) -> Result<ValueRef<'r>> {
        self.column_index += 1;
        Ok(self.row.get_ref(self.column_index - 1)?)
    }
}

impl<'r> TweetColumnReader<'r> for DirectRow<'r> {
    fn read_integer(&mut self) -> Result<i64> {
        self.read_value()?.as_i64().map_err(Error::internal)
    }

    fn read_text(&mut self) -> Result<Option<&'r str>> {
        self.read_value()?.as_str_or_null().map_err(Error::internal)
    }

    fn read_bytes(&mut self) -> Result<&'r [u8]> {
        self.read_value()?.as_bytes().map_err(Error::internal)
    }
}
