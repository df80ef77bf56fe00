//! Detects false `Attack` events such as "earthquake strikes". An ACE attack requires a human
//! agent.

use super::{
    EventMention, SlotFiller,
    ace::{RoleSlot, Subtype},
};
use crate::text::{Tag, extract::words::ExtractorInput};

/// Returns `true` if `event` is an attack whose attacker, instrument or subject is a natural
/// hazard.
pub fn is_natural_hazard_attack(event: &EventMention, words: &ExtractorInput) -> bool {
    let is_hazard_at = |token_index: usize| is_hazard(words.get_folded_word(token_index));
    // The entity span of "Storm Orla" may exclude "Storm", so check the preceding token too.
    let is_cause = |filler: &SlotFiller| {
        let start = filler.tokens.start;
        matches!(filler.slot, RoleSlot::Actor | RoleSlot::Means)
            && (filler.tokens.clone().any(is_hazard_at)
                || filler.is_name && is_hazard_at(start.wrapping_sub(1)))
    };
    let token_index = event.trigger.start;
    let is_subject =
        words.tokens[token_index].tag == Tag::Verb && is_hazard_at(token_index.wrapping_sub(1));
    (is_subject || event.fillers.iter().any(is_cause))
        && Subtype::from_name("Attack") == Some(event.subtype)
}

#[rustfmt::skip]
fn is_hazard(word: &str) -> bool {
    matches!(
        word.strip_suffix('s').unwrap_or(word),
        "earthquake" | "quake" | "tremor" | "aftershock" | "tsunami" | "volcano" | "volcanoe"
        | "eruption" | "landslide" | "mudslide" | "avalanche" | "flood" | "flooding" | "floodwater"
        | "storm" | "thunderstorm" | "snowstorm" | "hurricane" | "typhoon" | "cyclone" | "tornado"
        | "tornadoe" | "blizzard" | "monsoon" | "rain" | "wind" | "hail" | "lightning" | "wildfire"
        | "bushfire" | "drought" | "heatwave"
    )
}
