//! Range validation for settings and request parameters.

use std::{fmt::Display, ops::RangeInclusive};

use crate::model::{Error, Result};

/// Returns an `invalid_parameter` error for `name` if `value` is outside `bounds`.
pub fn check_bounds<T: PartialOrd + Display>(
    name: &str,
    value: T,
    bounds: RangeInclusive<T>,
) -> Result<()> {
    if bounds.contains(&value) {
        return Ok(());
    }
    let reason = format!("it must be from {} to {}", bounds.start(), bounds.end());
    Err(Error::invalid_parameter(name, value, reason))
}
