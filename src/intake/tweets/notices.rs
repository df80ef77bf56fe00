//! Reads records without text: X's compliance events, Mastodon's deletions and stream notices.

use jiff::Timestamp;

use super::key::{self, END_OF_SHORT_IDS};
use super::{STREAM_NOTICE, twitter};
use crate::intake::MAX_NAME_BYTES;
use crate::intake::error::RecordRejection;
use crate::intake::field::Field;
use crate::intake::record_value::RecordValue;
use crate::model::{
    Notice, NoticeAction, NoticeSubject, RecordContent, Restriction, RestrictionReason, Tweet,
};

/// One type of X's reversible compliance events.
struct ComplianceEventType {
    field: Field,
    read_subject: fn(&RecordValue) -> Option<NoticeSubject>,
    action: fn(Restriction) -> NoticeAction,
    reason: RestrictionReason,
}

const COMPLIANCE_EVENT_TYPES: [ComplianceEventType; 10] = {
    use NoticeAction::{Lift, Restrict};
    use RestrictionReason::{Deactivated, Dropped, Protected, Suspended, Withheld};
    const fn define_post_event(
        field: Field,
        action: fn(Restriction) -> NoticeAction,
        reason: RestrictionReason,
    ) -> ComplianceEventType {
        ComplianceEventType { field, read_subject: read_post_subject, action, reason }
    }
    const fn define_account_event(
        field: Field,
        action: fn(Restriction) -> NoticeAction,
        reason: RestrictionReason,
    ) -> ComplianceEventType {
        ComplianceEventType { field, read_subject: read_account_subject, action, reason }
    }
    [
        define_post_event(Field::Drop, Restrict, Dropped),
        define_post_event(Field::Undrop, Lift, Dropped),
        define_post_event(Field::Withheld, Restrict, Withheld),
        define_account_event(Field::UserDelete, Restrict, Deactivated),
        define_account_event(Field::UserUndelete, Lift, Deactivated),
        define_account_event(Field::UserProtect, Restrict, Protected),
        define_account_event(Field::UserUnprotect, Lift, Protected),
        define_account_event(Field::UserSuspend, Restrict, Suspended),
        define_account_event(Field::UserUnsuspend, Lift, Suspended),
        define_account_event(Field::UserWithheld, Restrict, Withheld),
    ]
};

/// Interprets a record that has no text. `now` is the default time of a notice.
pub(super) fn read_notice(record: &RecordValue, now: Timestamp) -> RecordContent<Tweet> {
    if record.get_field(Field::Action).as_scalar() == Some("delete")
        && let Some(id) = twitter::extract_id(record)
    {
        return read_batch_result(record, id, now);
    }
    if let Some(notice) = read_deletion(record).or_else(|| read_compliance_event(record, now)) {
        return check_notice(notice);
    }
    let stream_fields = [Field::Notice, Field::Delete, Field::Errors, Field::Meta, Field::Event];
    let may_be_tweet = twitter::extract_id(record).is_some() || record.has_field(Field::CreatedAt);
    if may_be_tweet {
        return RecordRejection::new("missing_text", "the record has no `text`").into();
    }
    if COMPLIANCE_EVENT_TYPES
        .iter()
        .any(|event_type| record.get_field(event_type.field).is_object())
    {
        return RecordRejection::new("invalid_event", "the compliance event has no `id`").into();
    }
    match stream_fields.into_iter().any(|field| record.has_field(field)) {
        true => STREAM_NOTICE,
        false => RecordRejection::new("missing_text", "the record has no `text`").into(),
    }
}

/// Returns `notice` as a record's content, or a rejection if its id is too long.
pub(super) fn check_notice(notice: Notice) -> RecordContent<Tweet> {
    match RecordRejection::check_length("id", notice.subject.id(), MAX_NAME_BYTES) {
        Ok(()) => RecordContent::Deletion(notice),
        Err(rejection) => rejection.into(),
    }
}

fn read_deletion(record: &RecordValue) -> Option<Notice> {
    let subject = match record.get_field(Field::Event).as_scalar() {
        Some("delete") => {
            NoticeSubject::LocalPost(record.get_field(Field::Payload).as_scalar()?.to_owned())
        }
        _ => read_post_subject(record.get_field(Field::Delete))?,
    };
    Some(Notice::new(subject, NoticeAction::Delete))
}

fn read_compliance_event(record: &RecordValue, now: Timestamp) -> Option<Notice> {
    COMPLIANCE_EVENT_TYPES.iter().find_map(
        |ComplianceEventType { field, read_subject, action, reason }| {
            let event = record.get_field(*field);
            let subject = read_subject(event)?;
            let restriction = Restriction { reason: *reason, sequence: read_sequence(event, now) };
            Some(Notice::new(subject, action(restriction)))
        },
    )
}

/// Reads one line of a batch compliance job's results.
fn read_batch_result(record: &RecordValue, id: &str, now: Timestamp) -> RecordContent<Tweet> {
    let restrict = |reason| {
        NoticeAction::Restrict(Restriction { reason, sequence: read_sequence(record, now) })
    };
    let action = match record.get_field(Field::Reason).as_scalar() {
        // Only the location must be deleted, and locations are not stored.
        Some("scrub_geo") => return STREAM_NOTICE,
        Some("protected") => restrict(RestrictionReason::Protected),
        Some("suspended") => restrict(RestrictionReason::Suspended),
        Some("deactivated") => restrict(RestrictionReason::Deactivated),
        _ => NoticeAction::Delete,
    };
    // Until December 2010 posts and accounts were numbered separately, so one short id can be both.
    let created_at = record.get_field(Field::CreatedAt).as_scalar().and_then(parse_event_time);
    let is_unique = key::decode_id_time(id).is_some() || created_at >= Some(END_OF_SHORT_IDS);
    let subject = match is_unique {
        true => NoticeSubject::PostOrAccount(id.to_owned()),
        false => NoticeSubject::Post { id: id.to_owned(), author_id: None },
    };
    check_notice(Notice::new(subject, action))
}

fn read_post_subject(event: &RecordValue) -> Option<NoticeSubject> {
    let nested = [Field::Status, Field::Tweet, Field::Post].map(|field| event.get_field(field));
    let post = nested.into_iter().find(|post| post.is_object()).unwrap_or(event);
    let author_id =
        post.get_field(Field::UserId).as_scalar().filter(|id| key::is_exact_integer(id));
    Some(NoticeSubject::Post {
        id: twitter::extract_id(post)?.to_owned(),
        author_id: author_id.map(str::to_owned),
    })
}

fn read_account_subject(event: &RecordValue) -> Option<NoticeSubject> {
    let id = twitter::extract_id(event.get_field(Field::User)).or(twitter::extract_id(event))?;
    Some(NoticeSubject::Account(id.to_owned()))
}

/// Returns the time of `event` in Unix microseconds, or `now` if it is missing or in the future.
fn read_sequence(event: &RecordValue, now: Timestamp) -> i64 {
    let time = event.find_scalar(&[Field::EventAt, Field::Timestamp]).and_then(parse_event_time);
    time.map_or(now, |time| time.min(now)).as_microsecond()
}

/// Parses RFC 3339 or Unix milliseconds.
fn parse_event_time(time: &str) -> Option<Timestamp> {
    match time.parse() {
        Ok(milliseconds) => Timestamp::from_millisecond(milliseconds).ok(),
        Err(_) => time.parse().ok(),
    }
}
