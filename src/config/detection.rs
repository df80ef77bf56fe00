//! Event detection settings.

use serde::{Deserialize, Serialize};

use super::check_bounds;
use crate::model::Result;

/// The `[detection]` section.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectionSettings {
    /// Number of preceding days from which a day's expected rates are computed.
    pub baseline_days: u32,
    pub papers: PaperSettings,
}

impl Default for DetectionSettings {
    fn default() -> Self {
        Self { baseline_days: 28, papers: PaperSettings::default() }
    }
}

impl DetectionSettings {
    pub(super) fn validate_settings(&self) -> Result<()> {
        check_bounds("baseline_days", self.baseline_days, 1..=366)?;
        self.papers.validate_settings()
    }
}

/// The FrED paper's parameters. The default method has no configurable parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaperSettings {
    /// Neighbours per element in the mutual nearest-neighbour graph (k).
    pub k: usize,
    /// A cluster is reported if the ratio of the highest newsworthiness to its own is below this (τ).
    pub tau: f64,
    /// Elements reported per event (k′).
    pub k_prime: usize,
    /// Number of equal time windows per day, used to compute similarity (M).
    pub sub_windows: usize,
}

impl Default for PaperSettings {
    fn default() -> Self {
        Self { k: 5, tau: 2.0, k_prime: 5, sub_windows: 12 }
    }
}

impl PaperSettings {
    pub fn validate_settings(&self) -> Result<()> {
        check_bounds("k", self.k, 1..=50)?;
        check_bounds("tau", self.tau, 1.0..=1000.0)?;
        check_bounds("k_prime", self.k_prime, 1..=50)?;
        check_bounds("sub_windows", self.sub_windows, 1..=96)
    }
}
