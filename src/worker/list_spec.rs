//! The specification of an event list: a detection method and a request's parameter overrides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    config::{DetectionSettings, PaperSettings, check_bounds},
    model::{DateRange, Error, Method, Result},
    store::DEFAULT_LIST_NAME,
};

const MAX_BASELINE_DAYS: i64 = 366;

/// Specifies one event list of a day. Settings that are `None` use the configured values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListSpec {
    #[serde(skip)]
    pub method: Method,
    pub k: Option<usize>,
    pub tau: Option<f64>,
    pub k_prime: Option<usize>,
    pub sub_windows: Option<usize>,
    /// A fixed date range that replaces the trailing baseline.
    pub baseline: Option<DateRange>,
    /// Restricts detection to this many of the stream's latest hours instead of the whole day.
    pub window_hours: Option<u32>,
}

impl ListSpec {
    /// Validates the bounds, and clears settings equal to the defaults so equal specs have one name.
    pub fn validate_and_normalize(self, settings: &DetectionSettings) -> Result<Self> {
        let has_paper_settings =
            [self.k, self.k_prime, self.sub_windows].iter().any(Option::is_some)
                || self.tau.is_some();
        if has_paper_settings && self.method == Method::Tidings {
            let reason = "`k`, `tau`, `k_prime` and `sub_windows` belong to the papers' methods, such as `fred`";
            return Err(Error::invalid_parameter("method", self.method, reason));
        }
        self.resolve_paper_settings(settings).validate_settings()?;
        if let Some(baseline) =
            self.baseline.filter(|date_range| date_range.count_days() > MAX_BASELINE_DAYS)
        {
            return Err(Error::invalid_parameter(
                "baseline",
                baseline,
                format!("the limit is {MAX_BASELINE_DAYS} days"),
            ));
        }
        self.window_hours.map_or(Ok(()), |hours| check_bounds("window", hours, 1..=24))?;
        let defaults = settings.papers;
        Ok(Self {
            k: self.k.filter(|&k| k != defaults.k),
            tau: self.tau.filter(|&tau| tau != defaults.tau),
            k_prime: self.k_prime.filter(|&k_prime| k_prime != defaults.k_prime),
            sub_windows: self
                .sub_windows
                .filter(|&sub_windows| sub_windows != defaults.sub_windows),
            ..self
        })
    }

    pub fn resolve_paper_settings(&self, settings: &DetectionSettings) -> PaperSettings {
        let defaults = settings.papers;
        PaperSettings {
            k: self.k.unwrap_or(defaults.k),
            tau: self.tau.unwrap_or(defaults.tau),
            k_prime: self.k_prime.unwrap_or(defaults.k_prime),
            sub_windows: self.sub_windows.unwrap_or(defaults.sub_windows),
        }
    }

    /// Returns the effective settings, for a list's provenance.
    pub fn describe_settings(
        &self,
        settings: &DetectionSettings,
    ) -> BTreeMap<String, serde_json::Value> {
        let mut entries = vec![match self.baseline {
            Some(date_range) => ("baseline", json!(date_range)),
            None => ("baseline_days", json!(settings.baseline_days)),
        }];
        entries.extend(self.window_hours.map(|hours| ("window_hours", json!(hours))));
        if self.method != Method::Tidings {
            let PaperSettings { k, tau, k_prime, sub_windows } =
                self.resolve_paper_settings(settings);
            entries.extend([("k", json!(k)), ("tau", json!(tau))]);
            entries.extend([("k_prime", json!(k_prime)), ("sub_windows", json!(sub_windows))]);
        }
        entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Returns the name under which the list is stored, such as `fred` or `fred?k=3`.
    pub fn to_name(self) -> String {
        match serde_urlencoded::to_string(self).unwrap_or_default().as_str() {
            "" => self.method.to_string(),
            settings => format!("{}?{settings}", self.method),
        }
    }

    pub fn from_name(name: &str) -> Result<Self> {
        let (method, settings) = name.split_once('?').unwrap_or((name, ""));
        let method = method.parse().map_err(Error::internal)?;
        Ok(Self { method, ..serde_urlencoded::from_str(settings).map_err(Error::internal)? })
    }

    /// Returns `true` for the default list, which the background loop maintains.
    pub fn is_default(&self) -> bool {
        self.to_name() == DEFAULT_LIST_NAME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_omits_defaults_and_round_trips() {
        let baseline = "2024-01-01..2024-01-15".parse().ok();
        let input = ListSpec {
            method: Method::FredEvt,
            k: Some(5),
            tau: Some(2.5),
            baseline,
            ..ListSpec::default()
        };
        let list_spec = input.validate_and_normalize(&DetectionSettings::default()).unwrap();
        assert_eq!(list_spec.to_name(), "fred-evt?tau=2.5&baseline=2024-01-01..2024-01-15");
        assert_eq!(ListSpec::from_name(&list_spec.to_name()).unwrap(), list_spec);
        assert!(ListSpec::default().is_default());
    }
}
