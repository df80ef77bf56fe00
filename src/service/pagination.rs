//! Cursor-based pagination.
//!
//! A cursor is `CHECKSUM.POSITION` or `CHECKSUM.POSITION.FROM..TO`. The checksum covers the position
//! and the [`ListId`], so a truncated cursor or one of another list is rejected. The dates keep later
//! pages on the same date range when `today` or the latest day changes.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::civil::Date;
use serde::{Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{DateParameter, DateRangeParameters};
use crate::{
    config::check_bounds,
    model::{DateRange, Error, ErrorKind, Result},
};

pub const MAX_PAGE_SIZE: usize = 1000;

/// The requested part of a list.
#[derive(Clone, Debug)]
pub struct PageRequest {
    pub limit: usize,
    cursor: Option<PageCursor>,
}

#[derive(Clone, Debug)]
struct PageCursor {
    text: String,
    position: Vec<u8>,
    date_range: Option<DateRange>,
}

/// Identifies a list by its route and every parameter that selects or orders its items.
pub(super) struct ListId {
    hash: u64,
    date_range: Option<DateRange>,
}

impl ListId {
    pub fn new(parameters: impl Serialize, date_range: Option<DateRange>) -> Result<Self> {
        Ok(Self { hash: xxh3_64(&serde_json::to_vec(&(parameters, date_range))?), date_range })
    }

    pub fn encode_position(&self, position: &[u8]) -> String {
        let checksum = xxh3_64_with_seed(position, self.hash) as u32;
        let dates = self.date_range.map(|date_range| format!(".{date_range}")).unwrap_or_default();
        format!("{checksum:08x}.{}{dates}", URL_SAFE_NO_PAD.encode(position))
    }

    pub fn encode_key(&self, key: &impl Serialize) -> Result<String> {
        Ok(self.encode_position(&serde_json::to_vec(key)?))
    }
}

impl PageCursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.').skip(1);
        let position = URL_SAFE_NO_PAD.decode(parts.next()?).ok()?;
        let date_range = parts.next().map(str::parse).transpose().ok()?;
        Some(Self { text: text.to_owned(), position, date_range })
    }
}

fn build_invalid_cursor_error(cursor: &str) -> Error {
    let reason = "pass the previous page's `next_cursor`, with that request's route and filters";
    Error::invalid_parameter("cursor", cursor, reason)
}

pub(super) fn build_expired_cursor_error() -> Error {
    let detail = "`cursor` has expired, and the list has changed since it was issued; \
        request the first page again, without `cursor`";
    Error::new(ErrorKind::Invalid, "cursor_expired", detail)
}

impl PageRequest {
    /// A page whose `limit` exceeds the length of any list of one day.
    pub const UNLIMITED: Self = Self { limit: u32::MAX as usize, cursor: None };

    pub fn new(limit: usize, cursor: Option<&str>) -> Result<Self> {
        check_bounds("limit", limit, 1..=MAX_PAGE_SIZE)?;
        let parse = |text| PageCursor::parse(text).ok_or_else(|| build_invalid_cursor_error(text));
        Ok(Self { limit, cursor: cursor.map(parse).transpose()? })
    }

    pub fn is_first(&self) -> bool {
        self.cursor.is_none()
    }

    /// Replaces an absent or relative `day` with the date that it had on the first page.
    pub(super) fn pin_day(&self, day: Option<DateParameter>) -> Option<DateParameter> {
        self.pin_range(DateRangeParameters { from: day, to: day }).to
    }

    /// Applies [`Page::pin_day`] to both ends of `range`.
    pub(super) fn pin_range(&self, range: DateRangeParameters) -> DateRangeParameters {
        let Some(date_range) = self.cursor.as_ref().and_then(|cursor| cursor.date_range) else {
            return range;
        };
        let pin = |day, pinned: Date| match day {
            Some(DateParameter::Date(_)) => day,
            _ => Some(DateParameter::Date(pinned)),
        };
        DateRangeParameters {
            from: pin(range.from, date_range.from),
            to: pin(range.to, date_range.to),
        }
    }

    /// Returns the cursor's position, or `None` on the first page. Fails if `list_id` does not match.
    pub(super) fn decode_position<'a, T>(
        &'a self,
        list_id: &ListId,
        parse: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(PageCursor { text, position, .. }) = &self.cursor else { return Ok(None) };
        let parsed = parse(position).filter(|_| list_id.encode_position(position) == *text);
        parsed.map(Some).ok_or_else(|| build_invalid_cursor_error(text))
    }

    /// The inverse of [`ListId::encode_key`].
    pub(super) fn decode_key<K: DeserializeOwned>(&self, list_id: &ListId) -> Result<Option<K>> {
        self.decode_position(list_id, |position| serde_json::from_slice(position).ok())
    }

    /// Returns this page of `items` and the next cursor. `items` must ascend by `get_key`, and an
    /// item's key must be unique and never change.
    pub(super) fn select_by_key<T, K: Ord + Serialize + DeserializeOwned>(
        &self,
        list_id: &ListId,
        items: impl IntoIterator<Item = T>,
        get_key: impl Fn(&T) -> K,
    ) -> Result<(Vec<T>, Option<String>)> {
        let last_key = self.decode_key(list_id)?;
        let remaining = items.into_iter().skip_while(|item| Some(get_key(item)) <= last_key);
        let mut items = remaining.take(self.limit + 1).collect();
        let next_cursor =
            self.truncate_items(&mut items).map(|last| list_id.encode_key(&get_key(last)));
        Ok((items, next_cursor.transpose()?))
    }

    /// Truncates `items` to `limit`. Returns the last remaining item if another page follows.
    pub(super) fn truncate_items<'a, T>(&self, items: &'a mut Vec<T>) -> Option<&'a T> {
        let has_next_page = items.len() > self.limit;
        items.truncate(self.limit);
        items.last().filter(|_| has_next_page)
    }
}
