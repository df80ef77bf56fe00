//! Aggregates a stream's labels by detection method.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::Agreement;
use crate::{
    model::{DateRange, Error, Method, Result},
    service::{DateRangeParameters, EmptyReason, Service},
    store::LabelRow,
    worker::ListSpec,
};

/// The FrED paper's evaluation of each method that has labels.
#[derive(Debug, Serialize, ToSchema)]
pub struct Evaluation {
    pub stream: String,
    pub methods: Vec<MethodEvaluation>,
    #[serde(flatten)]
    pub emptiness: EmptyReason,
}

/// One method with one set of settings.
#[derive(Debug, Serialize, ToSchema)]
pub struct MethodEvaluation {
    pub method: Method,
    /// The query parameters of the method's lists, such as `k=3&tau=4.0`.
    pub settings: Option<String>,
    #[serde(flatten)]
    pub agreement: Agreement,
    /// Unlabelled newsworthy events in lists that have labels.
    pub unlabelled_events: u32,
    /// Labelled events that are no longer in any list. They are still included in the metrics.
    pub gone_events: u32,
}

/// The labels and event counts of one `ListSpec`.
#[derive(Default)]
struct ListLabels<'a> {
    labels_by_event: Vec<Vec<(&'a str, bool)>>,
    unlabelled_count: u32,
    removed_count: u32,
}

impl Service {
    /// Computes precision and agreement per method from the labels of `stream` within `range`.
    pub async fn evaluate_labels(
        &self,
        stream: &str,
        range: DateRangeParameters,
    ) -> Result<Evaluation> {
        let stream = self.get_stream_or_default(stream).await?;
        // An open bound is not clamped to the stream's days, because labels outlive deleted days.
        let [from, to] =
            [range.from, range.to].map(|bound| bound.map(|day| day.resolve_date(&stream)));
        let period @ DateRange { from, to } = DateRange::from_bounds(from, to);
        if from > to {
            return Err(Error::invalid_parameter("from", from, format!("it is after `to`, {to}")));
        }
        let mut db = self.context.store.begin_snapshot().await?;
        let labels = db.list_labels(stream.id, period).await?;
        let listed_events = db.list_events_in_labelled_lists(stream.id, period).await?;
        let methods = evaluate_by_method(&labels, &listed_events)?;
        let empty_reason = methods.is_empty().then(|| {
            let reason =
                "No event of these days has a label; PUT /events/{id}/labels/{judge} gives one.";
            EmptyReason::new("no_labels", reason)
        });
        Ok(Evaluation { stream: stream.name, methods, emptiness: empty_reason.unwrap_or_default() })
    }
}

fn evaluate_by_method(
    labels: &[LabelRow],
    listed_events: &[(String, String, bool)],
) -> Result<Vec<MethodEvaluation>> {
    let listed_ids = HashSet::from_iter(listed_events.iter().map(|(id, ..)| id));
    let labelled_ids = HashSet::from_iter(labels.iter().map(|label| &label.event_id));
    let mut labels_by_list = BTreeMap::<&str, ListLabels>::new();
    for event_labels in labels.chunk_by(|a, b| a.event_id == b.event_id) {
        let list_labels = labels_by_list.entry(&event_labels[0].list_name).or_default();
        list_labels
            .labels_by_event
            .push(event_labels.iter().map(|label| (&*label.judge, label.is_real)).collect());
        list_labels.removed_count += u32::from(!listed_ids.contains(&event_labels[0].event_id));
    }
    for (id, list_name, newsworthy) in listed_events {
        let needs_label = *newsworthy && !labelled_ids.contains(id);
        labels_by_list.entry(list_name).or_default().unlabelled_count += u32::from(needs_label);
    }
    let methods = labels_by_list.into_iter().map(|(name, list_labels)| {
        Ok(MethodEvaluation {
            method: ListSpec::from_name(name)?.method,
            settings: name.split_once('?').map(|(_, settings)| settings.to_owned()),
            agreement: Agreement::from_labels(&list_labels.labels_by_event),
            unlabelled_events: list_labels.unlabelled_count,
            gone_events: list_labels.removed_count,
        })
    });
    let mut methods = methods.collect::<Result<Vec<_>>>()?;
    methods.sort_by_key(|row| row.method as u8);
    Ok(methods)
}
