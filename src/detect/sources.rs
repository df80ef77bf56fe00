//! Counts the independent sources of a set of tweets.

use foldhash::{HashMap, HashSet};

use super::tweets::CompactTweet;

/// Returns the number of distinct authors of `posts`, where each account attests at most one.
///
/// An account that posts original text attests itself. Any account can type `RT @name:`, so an
/// author who appears only in retweets requires a retweeter who attests no other author.
pub(crate) fn count_sources<'a>(posts: impl Iterator<Item = &'a CompactTweet>) -> usize {
    let mut edges = Vec::from_iter(posts.map(|post| (post.author, post.poster)));
    let direct = edges.iter().filter(|(author, poster)| author == poster);
    let direct = HashSet::from_iter(direct.map(|&(author, _)| author));
    edges.retain(|(author, poster)| !direct.contains(author) && !direct.contains(poster));
    edges.sort_unstable();
    edges.dedup();
    direct.len() + count_maximum_matching(&edges)
}

/// Returns the size of a maximum matching of the sorted `(author, poster)` pairs in `edges`.
fn count_maximum_matching(edges: &[(u32, u32)]) -> usize {
    let by_author = Vec::from_iter(edges.chunk_by(|a, b| a.0 == b.0));
    // Maps a matched poster to an index into `by_author`.
    let mut matches = HashMap::<u32, usize>::default();
    // Posters visited by a failed search cannot be on any later augmenting path.
    let mut visited = HashSet::default();
    for start in 0..by_author.len() {
        // Breadth-first search. An entry is a poster, the author to match with it, and the index
        // of the entry for that author's current poster.
        let mut queue: Vec<(u32, usize, Option<usize>)> = Vec::new();
        let (mut author, mut parent) = (start, None);
        for index in 0.. {
            let posters = by_author[author].iter().filter(|edge| visited.insert(edge.1));
            queue.extend(posters.map(|edge| (edge.1, author, parent)));
            let Some(&(poster, ..)) = queue.get(index) else { break };
            parent = Some(index);
            if let Some(&matched_author) = matches.get(&poster) {
                author = matched_author;
                continue;
            }
            let path = std::iter::successors(parent, |&entry| queue[entry].2);
            matches.extend(path.map(|entry| (queue[entry].0, queue[entry].1)));
            for (poster, ..) in &queue {
                visited.remove(poster);
            }
            break;
        }
    }
    matches.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_by_exhaustive_search(edges: &[(u32, u32)]) -> usize {
        let Some((first, rest)) = edges.split_first() else { return 0 };
        let disjoint = rest.iter().copied().filter(|edge| edge.0 != first.0 && edge.1 != first.1);
        let with_first = 1 + count_by_exhaustive_search(&Vec::from_iter(disjoint));
        with_first.max(count_by_exhaustive_search(rest))
    }

    #[test]
    fn matching_equals_exhaustive_search() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pairs = (0..6).flat_map(|author| (0..6).map(move |poster| (author, poster)));
            let edges = Vec::from_iter(pairs.filter(|_| rng.f32() < 0.3));
            assert_eq!(
                count_maximum_matching(&edges),
                count_by_exhaustive_search(&edges),
                "{seed}"
            );
        }
    }
}
