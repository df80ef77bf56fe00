//! Links each event to the earlier event of the same story.

use foldhash::HashMap;

use super::similarity::{Component, SparseAccumulator, scale_to_norm};
use crate::model::StorySignature;

/// The maximum gap, in days, between consecutive events of a story.
pub const MAX_STORY_GAP_DAYS: u32 = 7;

/// The maximum number of terms in a signature.
const MAX_SIGNATURE_TERMS: usize = 24;
/// The minimum similarity between consecutive events of a story.
const MIN_SIMILARITY: f32 = 0.25;
/// The minimum similarity excluding the two top-contributing terms, which may be a single name.
const MIN_RESIDUAL_SIMILARITY: f32 = 0.02;
/// The factor applied to the similarity of two events for each day of their gap after the first.
const DAILY_DECAY: f32 = 0.95;

/// Builds an event's unit-norm signature from `terms`, its `(unit key, weight)` pairs.
pub(crate) fn build_signature(terms: impl Iterator<Item = (u64, f32)>) -> StorySignature {
    let terms = terms.filter(|term| term.1 > 0.0).map(|(key, weight)| (key as u32, weight));
    let mut terms: Vec<Component> = terms.collect();
    terms.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    terms.truncate(MAX_SIGNATURE_TERMS);
    scale_to_norm(1.0, &mut terms);
    StorySignature(terms)
}

/// Returns, for each event in `today`, the index in `earlier` of the event that it continues, if
/// any. Each entry of `earlier` is an age in days and a signature.
pub fn link_events(
    today: &[&StorySignature],
    earlier: &[(u32, &StorySignature)],
) -> Vec<Option<usize>> {
    let mut postings = HashMap::<u32, Vec<Component>>::default();
    for (event_index, &(days_ago, signature)) in (0..).zip(earlier) {
        if days_ago <= MAX_STORY_GAP_DAYS {
            let decay = DAILY_DECAY.powi(days_ago.saturating_sub(1) as i32);
            for &(term, weight) in &signature.0 {
                postings.entry(term).or_default().push((event_index, weight * decay));
            }
        }
    }
    let mut similarities = SparseAccumulator::new(earlier.len());
    let mut find_predecessor = |signature: &StorySignature| {
        for (term, weight) in &signature.0 {
            similarities.add_scaled(postings.get(term).map_or(&[], Vec::as_slice), *weight);
        }
        let candidates = similarities.drain().filter(|&(event_index, similarity)| {
            similarity >= MIN_SIMILARITY
                && compute_residual_similarity(signature, earlier[event_index as usize].1)
                    >= MIN_RESIDUAL_SIMILARITY
        });
        let best = candidates.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
        best.map(|(event_index, _)| event_index as usize)
    };
    today.iter().map(|signature| find_predecessor(signature)).collect()
}

fn compute_residual_similarity(a: &StorySignature, b: &StorySignature) -> f32 {
    let product = |&(term, weight): &Component| {
        Some(weight * b.0.iter().find(|component| component.0 == term)?.1)
    };
    let mut products = Vec::from_iter(a.0.iter().filter_map(product));
    products.sort_unstable_by(|a, b| b.total_cmp(a));
    products.iter().skip(2).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_signature(terms: impl IntoIterator<Item = u64>) -> StorySignature {
        build_signature(terms.into_iter().map(|term| (term, 1.0)))
    }

    #[test]
    fn event_links_to_most_similar_recent_event() {
        let (flood, follow_up, election) =
            (make_signature(0..8), make_signature(3..11), make_signature(20..28));
        let earlier = [(3, &flood), (1, &election), (1, &flood)];
        assert_eq!(link_events(&[&follow_up, &make_signature(40..48)], &earlier), [Some(2), None]);
    }

    #[test]
    fn single_shared_name_or_long_gap_starts_new_story() {
        assert_eq!(link_events(&[&make_signature(0..4)], &[(1, &make_signature(2..6))]), [None]);
        assert_eq!(
            link_events(
                &[&make_signature(0..8)],
                &[(MAX_STORY_GAP_DAYS + 1, &make_signature(0..8))]
            ),
            [None]
        );
    }
}
