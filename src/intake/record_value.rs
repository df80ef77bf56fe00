//! A record reduced to its known fields, borrowing from the input where it can.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::field::{Field, FieldSet};

/// Maximum size of a wrapper, such as `{"$numberLong": "1"}`, from which an id is extracted.
const MAX_WRAPPED_BYTES: usize = 256;

/// A JSON value or a table row. Types differ between formats, so numbers and booleans are stored
/// as text. Looking up an absent field returns `Missing`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum RecordValue<'a> {
    /// Absent, null or blank.
    #[default]
    Missing,
    Text(Cow<'a, str>),
    List(Vec<RecordValue<'a>>),
    Object(RecordObject<'a>),
}

/// An object's fields. Each `Field` occurs at most once, and no value is `Missing`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct RecordObject<'a> {
    /// The keys of `fields`. Most lookups are for absent fields, and this avoids a linear search.
    present_fields: FieldSet,
    fields: Vec<(Field, RecordValue<'a>)>,
}

impl<'a> RecordValue<'a> {
    #[inline]
    pub fn from_text(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        if text.trim_start().is_empty() {
            Self::Missing
        } else if memchr::memchr(0, text.as_bytes()).is_some() {
            // Postgres cannot store NUL. Replacing it with a space preserves byte offsets.
            Self::from_text(text.replace('\0', " "))
        } else {
            Self::Text(text)
        }
    }

    pub fn new_object() -> Self {
        Self::Object(RecordObject::default())
    }

    #[inline]
    pub fn get_field(&self, field: Field) -> &Self {
        match self {
            Self::Object(object) if object.present_fields.contains(field) => {
                let entry = object.fields.iter().find(|(name, _)| *name == field);
                entry.map_or(&Self::Missing, |(_, value)| value)
            }
            _ => &Self::Missing,
        }
    }

    #[inline]
    pub fn has_field(&self, field: Field) -> bool {
        matches!(self, Self::Object(object) if object.present_fields.contains(field))
    }

    #[inline]
    pub fn has_any_field(&self, fields: FieldSet) -> bool {
        matches!(self, Self::Object(object) if object.present_fields.intersects(fields))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// Returns the text without trimming it.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Returns the trimmed text, or `None` for the null markers of R, pandas and SQL.
    #[inline]
    pub fn as_scalar(&self) -> Option<&str> {
        self.as_text().and_then(filter_null_marker)
    }

    /// Returns the first non-null scalar among `fields`.
    #[inline]
    pub fn find_scalar(&self, fields: &[Field]) -> Option<&str> {
        fields.iter().find_map(|&field| self.get_field(field).as_scalar())
    }

    /// Returns the items of a list. Any other value except `Missing` is a list of one item.
    pub fn as_slice(&self) -> &[Self] {
        match self {
            Self::Missing => &[],
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Sets `field` to `value`, unless the object already has `field` or `value` is `Missing`.
    #[inline]
    pub fn add_field(&mut self, field: Field, value: Self) {
        if !matches!(value, Self::Missing)
            && !self.has_field(field)
            && let Self::Object(object) = self
        {
            object.present_fields.set_membership(field, true);
            object.fields.push((field, value));
        }
    }

    /// Removes `field` from an object, and returns it.
    pub fn take_field(&mut self, field: Field) -> Self {
        let Self::Object(RecordObject { present_fields: present, fields }) = self else {
            return Self::Missing;
        };
        present.set_membership(field, false);
        let index = fields.iter().position(|(name, _)| *name == field);
        index.map_or(Self::Missing, |index| fields.swap_remove(index).1)
    }

    pub fn into_owned(self) -> RecordValue<'static> {
        match self {
            Self::Missing => RecordValue::Missing,
            Self::Text(text) => RecordValue::Text(text.into_owned().into()),
            Self::List(items) => {
                RecordValue::List(items.into_iter().map(Self::into_owned).collect())
            }
            Self::Object(RecordObject { present_fields: present, fields }) => {
                let fields = fields.into_iter().map(|(field, value)| (field, value.into_owned()));
                RecordValue::Object(RecordObject {
                    present_fields: present,
                    fields: fields.collect(),
                })
            }
        }
    }

    /// Parses `raw`, preserving every digit if it is a number.
    pub fn from_raw(raw: &'a RawValue) -> serde_json::Result<Self> {
        let raw = raw.get();
        if raw.starts_with(|first_char: char| first_char.is_ascii_digit()) {
            return Ok(Self::Text(raw.into()));
        }
        match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(unquoted) if !unquoted.contains('\\') => Ok(Self::from_text(unquoted)),
            // Each nesting level is parsed again, so the cost is acceptable only for short values.
            _ if raw.starts_with(['{', '[']) && raw.len() > MAX_WRAPPED_BYTES => Ok(Self::Missing),
            _ => serde_json::from_str(raw),
        }
    }
}

fn filter_null_marker(text: &str) -> Option<&str> {
    match text.trim() {
        "NA" | "N/A" | "n/a" | "#N/A" | "nan" | "NaN" | "NaT" | "<NA>" => None,
        "None" | "null" | "NULL" | "\\N" => None,
        value => Some(value),
    }
}

impl<'de> Deserialize<'de> for RecordValue<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RecordValueVisitor)
    }
}

struct RecordValueVisitor;

impl<'de> Visitor<'de> for RecordValueVisitor {
    type Value = RecordValue<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(RecordValue::Missing)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(if value { RecordValue::Text("true".into()) } else { RecordValue::Missing })
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(RecordValue::Text(value.to_string().into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(RecordValue::Text(value.to_string().into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        // The `Debug` format uses an exponent for values large enough to have lost digits.
        Ok(RecordValue::Text(format!("{value:?}").into()))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(RecordValue::from_text(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(RecordValue::from_text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(RecordValue::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut object = RecordValue::new_object();
        while let Some(FieldKey(field)) = map.next_key()? {
            match field {
                Some(field @ (Field::Id | Field::TweetId)) => {
                    object.add_field(
                        field,
                        RecordValue::from_raw(map.next_value()?).map_err(Error::custom)?,
                    );
                }
                Some(field) => object.add_field(field, map.next_value()?),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(if object.has_field(Field::Wrapped) {
            object.take_field(Field::Wrapped)
        } else {
            object
        })
    }
}

struct FieldKey(Option<Field>);

impl<'de> Deserialize<'de> for FieldKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(FieldKey(None))
    }
}

impl Visitor<'_> for FieldKey {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a field name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(Field::from_name(name)))
    }
}
