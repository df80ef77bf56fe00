//! Matches reported events to reference events, and aggregates the verdicts into metrics.

use std::{fmt, io};

use crate::{
    datasets::references::{ReferenceEvent, tokenize_for_matching},
    eval::precision_recall::compute_ratio,
    model::Report,
};

/// Number of leading words of a description that are matched, to model a reader who skims.
const MAX_DESCRIPTION_WORDS: usize = 40;
/// Number of reference events per day, in descending order of authors, that count as major.
pub(super) const MAJOR_EVENTS_PER_DAY: usize = 10;

/// The part of an event's description that is scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum ReportPart {
    /// The headline, then the frames, then the elements.
    #[default]
    All,
    /// The headline only.
    Headline,
    /// The frames only.
    Frames,
}

impl ReportPart {
    /// Returns the text of this part of `report`, with its items joined by semicolons.
    pub fn extract_text(self, report: &Report) -> String {
        let mut parts = Vec::new();
        if self != Self::Frames {
            parts.extend(report.headline.as_deref());
        }
        if self != Self::Headline {
            parts.extend(
                report.frames.iter().flat_map(|scored_frame| scored_frame.frame.iter_slots()),
            );
        }
        if self == Self::All {
            parts.extend(report.elements.iter().map(|element| element.text.as_str()));
        }
        parts.join(" ; ")
    }
}

/// Options for scoring a day's event list.
#[derive(Clone, Copy, Debug)]
pub struct ScoringOptions {
    /// Maximum number of slots (scored ranks) per day. A day has one slot per reference event.
    pub max_slots: usize,
    /// The part of each event that is matched against the reference rules.
    pub part: ReportPart,
    /// If `true`, scores all newsworthy events and no others, regardless of the slot count.
    pub default_list: bool,
}

impl Default for ScoringOptions {
    fn default() -> Self {
        Self { max_slots: 50, part: ReportPart::All, default_list: false }
    }
}

impl ScoringOptions {
    fn extract_texts(&self, reports: &[Report], slot_count: usize) -> Vec<String> {
        let newsworthy_count = reports.iter().filter(|report| report.newsworthy).count();
        let scored_reports =
            reports.iter().take(if self.default_list { newsworthy_count } else { slot_count });
        scored_reports.map(|report| self.part.extract_text(report)).collect()
    }
}

/// The classification of a reported event. The fields are indexes of the day's reference events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Matches a reference event that has no earlier hit.
    Hit(usize),
    /// Matches only reference events that earlier hits already cover.
    Duplicate(usize),
    /// Matches two unrelated reference events.
    Mixed(usize, usize),
    /// Matches no reference event.
    Noise,
}

/// Returns a verdict for each description in `texts`, in order.
pub fn classify_descriptions(texts: &[String], references: &[ReferenceEvent]) -> Vec<Verdict> {
    let mut is_hit = vec![false; references.len()];
    let mut earlier_hits: Vec<Vec<usize>> = Vec::new();
    let classify_text = |text: &String| {
        let mut leading_words = tokenize_for_matching(text);
        leading_words.truncate(MAX_DESCRIPTION_WORDS);
        let matched_indexes = Vec::from_iter(
            (0..references.len())
                .filter(|&index| references[index].rule.matches_words(&leading_words)),
        );
        let mut pairs =
            matched_indexes.iter().flat_map(|&a| matched_indexes.iter().map(move |&b| (a, b)));
        let unrelated_pair =
            pairs.find(|&(a, b)| a < b && !references[a].related.contains(&references[b].id));
        match (
            matched_indexes.first(),
            unrelated_pair,
            matched_indexes.iter().find(|&&index| !is_hit[index]),
        ) {
            (None, ..) => Verdict::Noise,
            (_, Some((a, b)), _) => Verdict::Mixed(a, b),
            (.., Some(&new_index)) if !earlier_hits.contains(&matched_indexes) => {
                is_hit[new_index] = true;
                earlier_hits.push(matched_indexes);
                Verdict::Hit(new_index)
            }
            (Some(&first_index), ..) => Verdict::Duplicate(first_index),
        }
    };
    texts.iter().map(classify_text).collect()
}

/// Verdict counts summed over days.
#[derive(Clone, Debug, Default)]
pub struct EvalMetrics {
    day_count: usize,
    slot_count: usize,
    slot_hit_count: usize,
    major_count: usize,
    major_hit_count: usize,
    reported_count: usize,
    hit_count: usize,
    duplicate_count: usize,
    mixed_count: usize,
}

impl EvalMetrics {
    /// Adds the verdicts of one day's `reports`, which must be in rank order.
    pub fn add_day(
        &mut self,
        reports: &[Report],
        references: &[ReferenceEvent],
        scoring: &ScoringOptions,
    ) {
        let slot_count = references.len().min(scoring.max_slots);
        self.day_count += 1;
        self.slot_count += slot_count;
        self.major_count += references.len().min(MAJOR_EVENTS_PER_DAY);
        for (index, verdict) in
            classify_descriptions(&scoring.extract_texts(reports, slot_count), references)
                .into_iter()
                .enumerate()
        {
            self.reported_count += 1;
            match verdict {
                Verdict::Hit(reference_index) => {
                    self.hit_count += 1;
                    self.slot_hit_count += usize::from(index < slot_count);
                    self.major_hit_count +=
                        usize::from(index < slot_count && reference_index < MAJOR_EVENTS_PER_DAY);
                }
                Verdict::Duplicate(_) => self.duplicate_count += 1,
                Verdict::Mixed(..) => self.mixed_count += 1,
                Verdict::Noise => {}
            }
        }
    }

    /// Returns each metric's name and value. The first is the yield: distinct hits per slot.
    pub fn to_named_values(&self) -> [(&'static str, f64); 6] {
        [
            ("yield", compute_ratio(self.slot_hit_count, self.slot_count)),
            (
                "precision",
                compute_ratio(self.hit_count + self.duplicate_count, self.reported_count),
            ),
            ("major", compute_ratio(self.major_hit_count, self.major_count)),
            ("duplicate", compute_ratio(self.duplicate_count, self.reported_count)),
            ("mixed", compute_ratio(self.mixed_count, self.reported_count)),
            ("events_per_day", compute_ratio(self.reported_count, self.day_count)),
        ]
    }
}

impl fmt::Display for EvalMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(
            &self.to_named_values().map(|(name, value)| format!("{name} {value:.3}")).join("  "),
        )
    }
}

/// Writes each verdict of one day, then the reference events that were missed.
pub(super) fn write_verdicts(
    reports: &[Report],
    references: &[ReferenceEvent],
    scoring: &ScoringOptions,
    output: &mut impl io::Write,
) -> io::Result<()> {
    let texts = scoring.extract_texts(reports, references.len().min(scoring.max_slots));
    let verdicts = classify_descriptions(&texts, references);
    let get_title = |reference_index: usize| &references[reference_index].title;
    for ((rank, text), &verdict) in (1..).zip(&texts).zip(&verdicts) {
        let (name, titles) = match verdict {
            Verdict::Hit(index) => ("hit", format!(" => {}", get_title(index))),
            Verdict::Duplicate(index) => ("duplicate", format!(" => {}", get_title(index))),
            Verdict::Mixed(a, b) => ("mixed", format!(" => {} + {}", get_title(a), get_title(b))),
            Verdict::Noise => ("noise", String::new()),
        };
        writeln!(output, "{rank:3} {name:9} {text:.130}{titles}")?;
    }
    for (index, ReferenceEvent { title, authors, .. }) in references.iter().enumerate() {
        if !verdicts.contains(&Verdict::Hit(index)) {
            writeln!(output, "    missed    {title} ({authors} authors)")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_references() -> Vec<ReferenceEvent> {
        let build_reference = |id: &str, rule: &str, related: &[&str]| {
            let row = serde_json::json!({"date": "2024-05-02", "id": id, "title": id, "rule": rule, "related": related});
            serde_json::from_value(row).unwrap()
        };
        vec![
            build_reference("a", "storm", &["b"]),
            build_reference("b", "ferry", &["a"]),
            build_reference("c", "vote", &[]),
        ]
    }

    #[test]
    fn descriptions_are_classified_as_hit_duplicate_mixed_or_noise() {
        let match_past_word_limit = format!("{} vote", "word ".repeat(MAX_DESCRIPTION_WORDS));
        let texts = [
            "storm stops ferry",
            "ferry in storm",
            "ferry",
            "storm",
            "storm vote",
            "lunch",
            &match_past_word_limit,
        ];
        use Verdict::*;
        let expected = [Hit(0), Duplicate(0), Hit(1), Duplicate(0), Mixed(0, 2), Noise, Noise];
        assert_eq!(classify_descriptions(&texts.map(String::from), &build_references()), expected);
    }

    #[test]
    fn events_past_slot_count_are_scored_only_for_default_list() {
        let build_report = |text: &str| Report {
            headline: Some(text.into()),
            newsworthy: true,
            ..Report::default()
        };
        let reports = ["storm", "lunch", "storm", "vote"].map(build_report);
        let compute_metrics = |default_list| {
            let mut metrics = EvalMetrics::default();
            metrics.add_day(
                &reports,
                &build_references(),
                &ScoringOptions { default_list, ..ScoringOptions::default() },
            );
            metrics.to_named_values().map(|(_, value)| value)
        };
        assert_eq!(compute_metrics(false), [1.0 / 3.0, 2.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.0, 3.0]);
        assert_eq!(compute_metrics(true), [1.0 / 3.0, 0.75, 1.0 / 3.0, 0.25, 0.0, 4.0]);
    }
}
