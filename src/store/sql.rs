//! Driver-independent statements, values and rows.

use std::borrow::Cow;

use jiff::{Timestamp, civil::Date};
use serde::de::{DeserializeOwned, IntoDeserializer};
use sqlx::{
    Arguments, AssertSqlSafe, Decode, Postgres, Row as _, Sqlite,
    error::BoxDynError,
    postgres::{PgArguments, PgRow},
    query::Query,
    sqlite::{SqliteArguments, SqliteRow},
};

use crate::model::{Error, Result};

/// Builds a statement from SQL text with the placeholders `$1`, `$2`, … and their values. User
/// input must be passed only as bound values, never in the text.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::sql::Sql { text: $text.into(), values: vec![$($value.into()),*] }
    };
}
pub(super) use sql;

pub(super) struct Sql {
    pub text: Cow<'static, str>,
    pub values: Vec<SqlValue>,
}

/// A bound value. Nulls keep their type, which Postgres needs.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SqlValue {
    Bool(bool),
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
    /// A list parameter for `Db::build_in_clause`.
    TextList(Vec<String>),
    IntegerList(Vec<i64>),
}

macro_rules! into_value {
    ($($type:ty: |$name:ident| $value:expr;)*) => {$(
        impl From<$type> for SqlValue {
            fn from($name: $type) -> Self {
                $value
            }
        }
    )*};
}

into_value! {
    bool: |flag| Self::Bool(flag);
    i64: |number| Self::Integer(Some(number));
    u32: |number| i64::from(number).into();
    usize: |number| (number as i64).into();
    Option<i64>: |number| Self::Integer(number);
    f64: |number| Self::Real(Some(number));
    Option<f64>: |number| Self::Real(number);
    String: |text| Self::Text(Some(text));
    &str: |text| text.to_owned().into();
    Option<String>: |text| Self::Text(text);
    Option<&str>: |text| text.map(str::to_owned).into();
    Vec<u8>: |bytes| Self::Bytes(bytes);
    Vec<String>: |texts| Self::TextList(texts);
    Vec<i64>: |numbers| Self::IntegerList(numbers);
    Date: |date| date.to_string().into();
    Timestamp: |time| time.as_millisecond().into();
}

/// Expands to the same binding code for either driver; only lists differ.
macro_rules! bind {
    ($sql:expr, $arguments:ty, |$list:ident| $bound_list:expr) => {{
        let mut arguments = <$arguments>::default();
        arguments.reserve($sql.values.len(), 0);
        let bound: Result<(), BoxDynError> =
            $sql.values.into_iter().try_for_each(|value| match value {
                SqlValue::Bool(flag) => arguments.add(flag),
                SqlValue::Integer(number) => arguments.add(number),
                SqlValue::Real(number) => arguments.add(number),
                SqlValue::Text(text) => arguments.add(text),
                SqlValue::Bytes(bytes) => arguments.add(bytes),
                SqlValue::TextList($list) => arguments.add($bound_list),
                SqlValue::IntegerList($list) => arguments.add($bound_list),
            });
        bound.map_err(Error::internal)?;
        Ok(sqlx::query_with(AssertSqlSafe($sql.text), arguments))
    }};
}

impl Sql {
    /// Adds a value and returns its placeholder.
    pub fn bind_value(&mut self, value: impl Into<SqlValue>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    pub fn push_str(&mut self, text: &str) {
        self.text.to_mut().push_str(text);
    }

    pub fn into_sqlite_query(self) -> Result<Query<'static, Sqlite, SqliteArguments>> {
        bind!(self, SqliteArguments, |list| serde_json::to_string(&list)?)
    }

    pub fn into_postgres_query(self) -> Result<Query<'static, Postgres, PgArguments>> {
        bind!(self, PgArguments, |list| list)
    }
}

/// A result row. Integer columns must be `BIGINT`, and floating-point ones `DOUBLE PRECISION`.
pub(super) enum SqlRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl SqlRow {
    /// Returns a reader that decodes the columns from left to right.
    pub fn read_columns(&self) -> ColumnReader<'_> {
        ColumnReader { row: self, index: 0 }
    }
}

pub(super) struct ColumnReader<'r> {
    row: &'r SqlRow,
    index: usize,
}

impl<'r> ColumnReader<'r> {
    pub fn read_value<T: Decode<'r, Sqlite> + Decode<'r, Postgres>>(&mut self) -> Result<T> {
        self.index += 1;
        Ok(match self.row {
            SqlRow::Sqlite(row) => row.try_get_unchecked(self.index - 1)?,
            SqlRow::Postgres(row) => row.try_get_unchecked(self.index - 1)?,
        })
    }

    pub fn read_date(&mut self) -> Result<Date> {
        Ok(self.read_value::<&str>()?.parse()?)
    }

    pub fn read_timestamp(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::from_millisecond(self.read_value()?)?)
    }

    /// Reads JSON text; NULL reads as `null`.
    pub fn read_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(self.read_value::<Option<&str>>()?.unwrap_or("null"))?)
    }

    /// Reads an enum from the name of its variant.
    pub fn read_enum<T: DeserializeOwned>(&mut self) -> Result<T> {
        T::deserialize(self.read_value::<&str>()?.into_deserializer())
            .map_err(|error: serde::de::value::Error| Error::internal(error))
    }
}
