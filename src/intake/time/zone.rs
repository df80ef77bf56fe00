//! Parses time zone names, abbreviations and offsets.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

pub(super) enum ParsedZone<'a> {
    /// An offset, UTC, or an IANA name.
    Exact(TimeZone),
    /// An abbreviation with its default offset. North America's meanings take precedence.
    Abbreviated(&'a str, Offset),
    /// A name that has no default offset, such as IST.
    Unknown(&'a str),
}

/// Zone abbreviations and their UTC offsets in minutes.
const ABBREVIATIONS: [(&str, i32); 29] = [
    ("EST", -300),
    ("EDT", -240),
    ("CST", -360),
    ("CDT", -300),
    ("MST", -420),
    ("MDT", -360),
    ("PST", -480),
    ("PDT", -420),
    ("AKST", -540),
    ("AKDT", -480),
    ("HST", -600),
    ("WET", 0),
    ("WEST", 60),
    ("BST", 60),
    ("CET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("EEST", 180),
    ("MSK", 180),
    ("SAST", 120),
    ("SGT", 480),
    ("HKT", 480),
    ("JST", 540),
    ("KST", 540),
    ("AWST", 480),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
];

/// Generic names of North American zones, which observe daylight saving time.
const REGIONS: [(&str, &str, &str); 4] = [
    ("ET", "Eastern", "America/New_York"),
    ("CT", "Central", "America/Chicago"),
    ("MT", "Mountain", "America/Denver"),
    ("PT", "Pacific", "America/Los_Angeles"),
];

/// Local abbreviations that collide with `ABBREVIATIONS`, in zones for which the IANA database
/// has only a number such as `+06`.
const LOCAL_ABBREVIATIONS: [(&str, &str); 5] = [
    ("BST", "Asia/Dhaka"),
    ("BST", "Asia/Dacca"),
    ("BST", "Pacific/Bougainville"),
    ("MST", "Asia/Kuala_Lumpur"),
    ("MST", "Asia/Kuching"),
];

/// Returns the offset of `abbreviation` if `zone` uses it at `local_time`. Around a transition
/// both offsets are candidates, so the abbreviation also disambiguates a repeated hour.
pub(super) fn find_local_offset(
    zone: &TimeZone,
    abbreviation: &str,
    local_time: DateTime,
) -> Option<Offset> {
    let is_match = |name: &str| name.eq_ignore_ascii_case(abbreviation);
    let is_local = LOCAL_ABBREVIATIONS
        .iter()
        .any(|&(name, iana_name)| is_match(name) && zone.iana_name() == Some(iana_name));
    let candidates = zone.to_ambiguous_timestamp(local_time);
    let instants = [candidates.earlier(), candidates.later()].into_iter().flatten();
    let mut infos = instants.map(|instant| zone.to_offset_info(instant));
    infos.find(|info| is_local || is_match(info.abbreviation())).map(|info| info.offset())
}

impl<'a> ParsedZone<'a> {
    pub fn from_text(text: &'a str) -> Self {
        let text = text.trim().trim_matches(['(', ')', '[', ']']);
        let equals_text = |name: &str| name.eq_ignore_ascii_case(text);
        let utc_suffix = ["UTC", "GMT", "UT", "Z"].iter().find_map(|name| {
            let (prefix, rest) = text.split_at_checked(name.len())?;
            prefix.eq_ignore_ascii_case(name).then_some(rest.trim_start())
        });
        if utc_suffix == Some("") || equals_text("Coordinated Universal Time") {
            return Self::Exact(TimeZone::UTC);
        }
        if let Some(offset) = parse_offset(utc_suffix.unwrap_or(text)) {
            return Self::Exact(TimeZone::fixed(offset));
        }
        if let Some((_, minutes)) = ABBREVIATIONS.iter().find(|(name, _)| equals_text(name)) {
            let offset = Offset::from_seconds(minutes * 60);
            return offset.map_or(Self::Unknown(text), |offset| Self::Abbreviated(text, offset));
        }
        let region = REGIONS.iter().find(|(abbreviation, full_name, _)| {
            let rest = text.strip_prefix(full_name).map(str::trim_start);
            let rest = rest.map(|rest| rest.trim_end_matches(" (US & Canada"));
            equals_text(abbreviation)
                || matches!(rest, Some("" | "Time" | "Standard Time" | "Daylight Time"))
        });
        let iana_name =
            region.map(|(_, _, iana_name)| *iana_name).or(text.contains('/').then_some(text));
        iana_name.and_then(|name| TimeZone::get(name).ok()).map_or(Self::Unknown(text), Self::Exact)
    }
}

/// Parses `+05:30`, `+0530`, `-4`, and `530` (a spreadsheet's conversion of `+0530`).
fn parse_offset(text: &str) -> Option<Offset> {
    let sign = if text.starts_with(['-', '−']) { -1 } else { 1 };
    let digits = text.strip_prefix(['+', '-', '−']).unwrap_or(text);
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "0"),
    };
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    let seconds = sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60);
    Offset::from_seconds(seconds).ok().filter(|_| hours <= 14 && minutes < 60)
}
