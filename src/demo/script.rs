//! Parses `stories.txt` and `noise.txt`. Each file's header comment describes its syntax.

use fastrand::Rng;
use jiff::Timestamp;

/// The specification of the posts about one story on one day.
pub struct StoryScript {
    pub start: Timestamp,
    pub post_count: usize,
    /// The title and summary of the story's news article, if it has one.
    pub article: Option<(&'static str, &'static str)>,
    pub templates: Vec<&'static str>,
}

/// The specification of one category of non-news tweets.
pub struct NoiseScript {
    pub kind: &'static str,
    pub posts_per_day: usize,
    pub templates: Vec<&'static str>,
}

pub fn parse_stories() -> impl Iterator<Item = StoryScript> {
    parse_sections(include_str!("stories.txt"), "\n= ").map(|(start, post_count, mut templates)| {
        let article = templates.extract_if(.., |line| line.starts_with("> ")).next();
        StoryScript {
            start: start.parse().expect("a story header must start with a timestamp"),
            post_count,
            article: article.and_then(|line| line["> ".len()..].split_once(" :: ")),
            templates,
        }
    })
}

pub fn parse_noise_scripts() -> impl Iterator<Item = NoiseScript> {
    let sections = parse_sections(include_str!("noise.txt"), "\n~ ");
    sections.map(|(kind, posts_per_day, templates)| NoiseScript { kind, posts_per_day, templates })
}

/// Splits `script` at `delimiter` and returns each section's name, count and remaining lines.
fn parse_sections(
    script: &'static str,
    delimiter: &'static str,
) -> impl Iterator<Item = (&'static str, usize, Vec<&'static str>)> {
    script.split(delimiter).skip(1).map(|section| {
        let mut lines = section.lines().filter(|line| !line.is_empty());
        let header = lines.next().and_then(|header| header.split_once(' '));
        let (name, count) = header.expect("a section header must contain a name and a count");
        (name, count.parse().expect("a section's count must be an integer"), lines.collect())
    })
}

/// Selects one of `templates` at random, then replaces each `{a|b}` with a random alternative and
/// each `*` with a random topic.
pub fn expand_random_template(templates: &[&str], rng: &mut Rng) -> String {
    let parts = templates[rng.usize(..templates.len())].split(['{', '}']);
    let mut choose_random = |choices: Vec<_>| rng.choice(choices).unwrap_or_default();
    let mut text: String = parts.map(|part| choose_random(part.split('|').collect())).collect();
    while text.contains('*') {
        text = text.replacen('*', choose_random(include_str!("topics.txt").lines().collect()), 1);
    }
    text
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn template_expands_to_every_combination_of_alternatives() {
        let mut rng = Rng::with_seed(1);
        let expansions: BTreeSet<_> =
            (0..50).map(|_| expand_random_template(&["{a|b} c{| d}"], &mut rng)).collect();
        assert_eq!(Vec::from_iter(expansions), ["a c", "a c d", "b c", "b c d"]);
    }
}
