//! Detects the posts that their platform does not show to the public.

use crate::intake::field::{Field, FieldSet};
use crate::intake::record_value::RecordValue;

const VISIBILITY_FIELDS: FieldSet = FieldSet::from_fields(&[
    Field::Protected,
    Field::Visibility,
    Field::Withheld,
    Field::WithheldCountries,
    Field::Labels,
]);

/// Values of `visibility` on Mastodon and its forks that limit a status to some readers.
const PRIVATE_VISIBILITIES: [&str; 7] =
    ["private", "direct", "limited", "followers", "mutual", "local", "list"];

/// Bluesky's global label values, each with the skip reason of the posts that have it.
const HIDING_LABELS: [(&str, &str); 7] = [
    ("!no-unauthenticated", "private"),
    ("!hide", "withheld"),
    ("!takedown", "withheld"),
    ("porn", "adult_content"),
    ("sexual", "adult_content"),
    ("nudity", "adult_content"),
    ("graphic-media", "adult_content"),
];

/// Returns the skip reason if `post` or its nested author is not public.
pub(super) fn find_skip_reason(post: &RecordValue) -> Option<&'static str> {
    let objects = [post, post.get_field(Field::User), post.get_field(Field::Account)];
    objects.into_iter().filter(|object| object.has_any_field(VISIBILITY_FIELDS)).find_map(
        |object| {
            let private = is_private(object).then_some("private");
            private
                .or(is_withheld(object).then_some("withheld"))
                .or_else(|| find_label_reason(object))
        },
    )
}

fn is_private(object: &RecordValue) -> bool {
    let has_value = |field, values: &[&str]| {
        let actual = object.get_field(field).as_scalar().unwrap_or_default();
        values.iter().any(|value| value.eq_ignore_ascii_case(actual))
    };
    has_value(Field::Protected, &["true", "t", "yes", "1", "1.0"])
        || has_value(Field::Visibility, &PRIVATE_VISIBILITIES)
}

fn is_withheld(object: &RecordValue) -> bool {
    let lists = [object, object.get_field(Field::Withheld)]
        .map(|container| container.get_field(Field::WithheldCountries));
    let mut countries =
        lists.into_iter().flat_map(RecordValue::as_slice).filter_map(RecordValue::as_scalar);
    // A table cell contains the list as text, such as `['DE']` or `[]`.
    countries.any(|country| country.contains(|character: char| character.is_ascii_uppercase()))
}

/// A view has a list of labels, and a record has an object with a list of `values`.
fn find_label_reason(object: &RecordValue) -> Option<&'static str> {
    let labels = object.get_field(Field::Labels);
    let labels = labels.as_slice().iter().chain(labels.get_field(Field::LabelValues).as_slice());
    let active_labels = labels.filter(|label| !label.has_field(Field::Negated));
    active_labels.filter_map(|label| label.get_field(Field::LabelValue).as_scalar()).find_map(
        |value| HIDING_LABELS.iter().find(|(label, _)| *label == value).map(|&(_, reason)| reason),
    )
}
