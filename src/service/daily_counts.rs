//! The three sources of an element's daily counts: tweet texts, term counts and frame element counts.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use super::{Service, WaitDeadline, counts::acquire_scan_permit, phrase_authors::PhraseAuthors};
use crate::{
    detect::{TermKey, is_element},
    model::{DateRange, Result},
    store::{DayRow, Db, parse_run_counts},
    text::{PhraseMatcher, fold_text},
    worker::hash_element,
};

/// The time limit of a scan without `wait=true`, after which the response is `pending`.
const DEFAULT_SCAN_TIMEOUT: Duration = Duration::from_secs(20);

/// Counts by day id. `None` is a count below the minimum that the day's stored counts retain. A day
/// is absent if it has not been counted yet, or is sealed and cannot be.
pub(super) type DailyCounts = HashMap<i64, Option<u32>>;

/// The result of looking up a text.
pub(super) struct ElementCounts {
    /// The text in the form that was counted.
    pub text: String,
    /// The counts, or the reason why this source does not count the text.
    pub counts: Result<DailyCounts, String>,
}

pub(super) fn has_occurrences(counts: &DailyCounts) -> bool {
    counts.values().any(|&count| count > Some(0))
}

impl Service {
    /// Counts the authors of `text` on `days`, scanning those without a cached count, latest first.
    pub(super) async fn count_phrase(
        &self,
        stream_id: i64,
        date_range: DateRange,
        days: &[DayRow],
        text: &str,
        deadline: WaitDeadline,
    ) -> Result<ElementCounts> {
        let phrase = PhraseMatcher::normalize_phrase(text);
        let matcher = Arc::new(PhraseMatcher::new([text]));
        let mut counts = DailyCounts::default();
        let scan_days = async {
            let phrase_hash = xxh3_128(phrase.as_bytes());
            let mut cached =
                self.phrase_counts.lock_entry(stream_id, phrase_hash, days.len()).await;
            counts.extend(days.iter().filter_map(|day| Some((day.id, Some(*cached.get(day)?)))));
            for day in days.iter().rev() {
                if !day.sealed && cached.get(day).is_none() {
                    let count = self.scan_day(day, matcher.clone()).await?;
                    cached.insert(day, count);
                    counts.insert(day.id, Some(count));
                }
            }
            Result::<_>::Ok(())
        };
        self.run_until_deadline(deadline.with_default_timeout(DEFAULT_SCAN_TIMEOUT), scan_days)
            .await
            .transpose()?;
        // Retention may have dropped a day's tweets during its scan.
        for day in
            self.context.store.acquire_reader().await?.list_days(stream_id, date_range).await?
        {
            if day.sealed {
                counts.remove(&day.id);
            }
        }
        Ok(ElementCounts { text: phrase, counts: Ok(counts) })
    }

    async fn scan_day(&self, day: &DayRow, matcher: Arc<PhraseMatcher>) -> Result<u32> {
        let state = (acquire_scan_permit().await?, PhraseAuthors::new(matcher));
        let all_time = Timestamp::UNIX_EPOCH..Timestamp::MAX;
        let scan = self.context.store.fold_tweets(
            day.get_assigned_row_ids(),
            all_time,
            state,
            |(_, authors), row| {
                authors.add_tweet(row);
                Ok(())
            },
        );
        Ok(scan.await?.1.count_authors())
    }

    /// Reads the default method's stored counts of the term `text`.
    pub(super) async fn count_term(
        &self,
        stream_id: i64,
        date_range: DateRange,
        text: &str,
    ) -> Result<ElementCounts> {
        let text = fold_to_string(text);
        let mut counts = DailyCounts::default();
        if let Some(term) = TermKey::parse(&self.context.models, &text) {
            let mut db = self.context.store.begin_snapshot().await?;
            counts = self.worker.read_term_counts(&mut db, stream_id, date_range, term).await?;
        }
        // A text that was never counted may be one that detection splits or skips.
        let counts = Some(counts).filter(has_occurrences).ok_or_else(|| {
            format!(
                "Detection counted no term `{text}` on these days. A term is one content word or \
                 two, as in GET /bursts; use `match=phrase` for any other text."
            )
        });
        Ok(ElementCounts { text, counts })
    }

    /// Reads the stored counts of tweets that have `text` as a whole slot of a frame.
    pub(super) async fn count_frame_element(
        &self,
        stream_id: i64,
        date_range: DateRange,
        text: &str,
    ) -> Result<ElementCounts> {
        let (normalized, mut text) = (self.normalize_phrase(text), fold_to_string(text));
        let mut db = self.context.store.begin_snapshot().await?;
        // Query `text` before its normalized form, because normalization is not idempotent.
        let mut counts = read_element_counts(&mut db, stream_id, date_range, &text).await?;
        if !has_occurrences(&counts) && normalized != text {
            if normalized.replace(' ', "") != text.replace([' ', '#'], "") {
                let reason = format!(
                    "Frames store `{text}` as `{normalized}`; request that text, or use `method=tidings`."
                );
                return Ok(ElementCounts { text, counts: Err(reason) });
            }
            text = normalized;
            counts = read_element_counts(&mut db, stream_id, date_range, &text).await?;
        }
        let counts = Some(counts).filter(|_| is_element(&text)).ok_or_else(|| {
            format!(
                "`fred` does not count `{text}`, which has only stop words; use `method=tidings`."
            )
        });
        Ok(ElementCounts { text, counts })
    }
}

/// Returns `text` as terms and frames store it: folded, with single spaces between words.
fn fold_to_string(text: &str) -> String {
    let mut folded = String::new();
    fold_text(text, &mut folded);
    folded.split_whitespace().collect::<Vec<_>>().join(" ")
}

async fn read_element_counts(
    db: &mut Db,
    stream_id: i64,
    date_range: DateRange,
    element: &str,
) -> Result<DailyCounts> {
    let runs = db.find_element_runs(stream_id, date_range, hash_element(element)).await?;
    let runs = HashMap::from_iter(runs);
    let mut counts = DailyCounts::default();
    for day in
        db.list_days(stream_id, date_range).await?.iter().filter(|day| day.tabulated_revision > 0)
    {
        let run = runs.get(&day.id).and_then(Option::as_deref).unwrap_or("{}");
        // Sealing removes the rare elements.
        counts
            .insert(day.id, parse_run_counts(run)?.remove(element).or((!day.sealed).then_some(0)));
    }
    Ok(counts)
}
