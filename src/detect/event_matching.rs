//! Matches the events of a day's new list to those of its previous list, to keep ids stable.

use std::cmp::Reverse;

use foldhash::HashMap;

/// The minimum fraction of the smaller event's tweets that two matching events must share.
const MIN_OVERLAP_RATIO: f64 = 0.3;

/// The mapping between a day's old events and its new events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventIdMapping {
    /// For each new event, the index of the old event whose id it inherits.
    pub inherited: Vec<Option<usize>>,
    /// For each old event whose id is not inherited, the index of the new event it merged into.
    pub merged_into: Vec<Option<usize>>,
}

/// Matches events, each given as the ids of its tweets, by the tweets that they share.
///
/// When an event splits, its largest part inherits the id. When events merge, the result inherits
/// the id of the one that contributes the most tweets, and the others redirect to it.
pub fn match_events(old_events: &[&[u32]], new_events: &[&[u32]]) -> EventIdMapping {
    let postings = (0..).zip(old_events).flat_map(|(old_index, tweet_ids)| {
        tweet_ids.iter().map(move |&tweet_id| (tweet_id, old_index))
    });
    let mut postings: Vec<(u32, u32)> = postings.collect();
    postings.sort_unstable();

    let mut overlap = HashMap::<(usize, usize), usize>::default();
    for (new_index, tweet_ids) in new_events.iter().enumerate() {
        for &tweet_id in *tweet_ids {
            let remaining_postings =
                &postings[postings.partition_point(|posting| posting.0 < tweet_id)..];
            for &(_, old_index) in
                remaining_postings.iter().take_while(|posting| posting.0 == tweet_id)
            {
                *overlap.entry((old_index as usize, new_index)).or_default() += 1;
            }
        }
    }
    let mut pairs = Vec::from_iter(overlap);
    pairs.retain(|&((old_index, new_index), overlap)| {
        overlap as f64
            >= MIN_OVERLAP_RATIO
                * old_events[old_index].len().min(new_events[new_index].len()) as f64
    });
    pairs.sort_unstable_by_key(|&(pair, overlap)| (Reverse(overlap), pair));

    let mut inherited = vec![None; new_events.len()];
    let mut merged_into = vec![None; old_events.len()];
    let mut is_inherited = vec![false; old_events.len()];
    for ((old_index, new_index), _) in pairs {
        if is_inherited[old_index] {
            continue;
        }
        if inherited[new_index].is_none() {
            (inherited[new_index], merged_into[old_index], is_inherited[old_index]) =
                (Some(old_index), None, true);
        } else {
            merged_into[old_index].get_or_insert(new_index);
        }
    }
    EventIdMapping { inherited, merged_into }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_event_inherits_id_and_new_event_does_not() {
        let mapping = match_events(&[&[1, 2, 3], &[50, 51]], &[&[20, 21], &[1, 2, 3, 4, 5, 6]]);
        assert_eq!(mapping.inherited, [None, Some(0)]);
        assert_eq!(mapping.merged_into, [None, None]);
    }

    #[test]
    fn smaller_merged_event_redirects_to_successor() {
        let mapping = match_events(&[&[1, 2], &[3, 4, 5]], &[&[1, 2, 3, 4, 5]]);
        assert_eq!(mapping.inherited, [Some(1)]);
        assert_eq!(mapping.merged_into, [Some(0), None]);
    }

    #[test]
    fn larger_part_of_split_event_inherits_id() {
        let mapping = match_events(&[&[1, 2, 3, 4, 5]], &[&[1, 2], &[3, 4, 5]]);
        assert_eq!(mapping.inherited, [None, Some(0)]);
        assert_eq!(mapping.merged_into, [None]);
    }

    #[test]
    fn overlap_below_threshold_inherits_no_id() {
        assert_eq!(match_events(&[&[1, 2, 3, 4]], &[&[4, 5, 6, 7]]).inherited, [None]);
    }
}
