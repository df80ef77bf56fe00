//! Dry runs of a watch list: sends a test message, or simulates the alerts of a past day.

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use super::{
    message::{WebhookKind, WebhookMessage},
    outbox::{HOUR_MS, list_matching_events},
    rules::record_if_new,
    webhook::WebhookClient,
};
use crate::{
    config::{AlertSettings, Watch},
    detect::stories::MAX_STORY_GAP_DAYS,
    model::{DateRange, Event, Report, Result, to_local_date},
    store::Store,
};

/// Sends a synthetic event to the endpoint of `watch`, bypassing the outbox.
pub async fn send_test_alert(
    settings: &AlertSettings,
    watch_name: &str,
    watch: &Watch,
) -> anyhow::Result<()> {
    let time = Timestamp::now();
    let report = Report {
        headline: Some("This is a test alert from Tidings".to_owned()),
        first_seen: time,
        peak_time: time,
        last_seen: time,
        ..Report::default()
    };
    let date = to_local_date(time, &TimeZone::UTC);
    let events = &[Event { id: "test".to_owned(), date, report, ..Event::default() }];
    let public_url = settings.public_url.as_ref();
    let message = WebhookMessage {
        kind: WebhookKind::Test,
        watch: watch_name,
        stream: &watch.stream,
        time,
        events,
        public_url,
    };
    Ok(WebhookClient::new(watch)?
        .send_message(&format!("msg_{:032x}", fastrand::u128(..)), &message)
        .await?)
}

/// The simulated outcome for an event that matches a watch list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRunOutcome {
    Alert,
    /// The event exceeds `max_per_hour` and is deferred to a digest.
    Digest,
    /// The event repeats or rewords an earlier alert.
    Repeat,
}

/// Replays the current events of `date`, each at the time of its first tweet. The preceding
/// `HORIZON_DAYS` days are also replayed, because their stories can suppress alerts.
pub async fn simulate_alerts(
    store: &Store,
    stream_id: i64,
    date: Date,
    watch: &Watch,
) -> Result<Vec<(DryRunOutcome, Event)>> {
    let date_range = DateRange::from_date(date).with_history(MAX_STORY_GAP_DAYS);
    let mut events =
        list_matching_events(&mut store.begin_snapshot().await?, stream_id, date_range, watch)
            .await?;
    events.sort_by_key(|stored| stored.event.report.first_seen);
    let (mut earlier_alerts, mut sent_times, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for stored in events {
        let time = stored.event.report.first_seen;
        sent_times
            .retain(|&sent_at| time.duration_since(sent_at) < SignedDuration::from_millis(HOUR_MS));
        let outcome = match record_if_new(&mut earlier_alerts, &stored) {
            None => DryRunOutcome::Repeat,
            Some(_) if sent_times.len() >= watch.max_per_hour as usize => DryRunOutcome::Digest,
            Some(_) => DryRunOutcome::Alert,
        };
        if outcome == DryRunOutcome::Alert {
            sent_times.push(time);
        }
        if stored.event.date == date {
            outcomes.push((outcome, stored.event));
        }
    }
    Ok(outcomes)
}
