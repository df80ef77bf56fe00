//! Reads tweets whose named entities are annotated with BIO labels.

use std::path::Path;

use anyhow::Result;

use super::labelled::read_labelled_sentences;
use crate::text::extract::{EntityKind, entities::OUTSIDE_LABEL};

/// A tweet's words, and the entity tagger's label for each.
#[derive(Default)]
pub struct EntityLabelledTweet {
    /// The tokens, in order.
    pub words: Vec<String>,
    /// The label index of each token in `words`.
    pub labels: Vec<usize>,
}

/// Reads the BIO-labelled tweets at `path`. The Broad Twitter Corpus often splits `@name` and
/// `#tag` into two tokens and labels either one. They are merged, with the name's label if it has
/// one, otherwise the sigil's.
pub fn read_entity_corpus(path: &Path) -> Result<Vec<EntityLabelledTweet>> {
    let mut tweets = Vec::new();
    for (words, bio_labels) in read_labelled_sentences(path)? {
        let mut tweet = EntityLabelledTweet::default();
        for (word, bio_label) in words.into_iter().zip(bio_labels) {
            tweet.push_word(word, &bio_label);
        }
        tweets.push(tweet);
    }
    Ok(tweets)
}

impl EntityLabelledTweet {
    /// Yields the start index, exclusive end index and first label of each entity.
    pub fn iter_entities(&self) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
        let entity_starts = self.labels.iter().enumerate().filter(|(_, label)| *label % 2 == 1);
        entity_starts.map(|(start, &label)| {
            let continuation =
                self.labels[start + 1..].iter().take_while(|&&next| next == label + 1);
            (start, start + 1 + continuation.count(), label)
        })
    }

    /// Appends `word` with a `bio_label` such as `B-PER`.
    fn push_word(&mut self, word: String, bio_label: &str) {
        let kind = parse_entity_kind(bio_label);
        if let (Some(last), Some(label)) = (self.words.last_mut(), self.labels.last_mut()) {
            let is_clitic = word == "'s" || word == "n't";
            let follows_sigil = matches!(last.as_str(), "@" | "#")
                && word.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
            if is_clitic || follows_sigil {
                last.push_str(&word);
                if let Some(kind) = kind.filter(|_| !is_clitic) {
                    *label = kind.to_label(true);
                }
                return;
            }
        }
        let label = kind.map_or(OUTSIDE_LABEL, |kind| {
            let kind_labels = [kind.to_label(true), kind.to_label(false)];
            let follows_same_kind =
                self.labels.last().is_some_and(|last| kind_labels.contains(last));
            kind.to_label(!(follows_same_kind && bio_label.starts_with('I')))
        });
        self.labels.push(label);
        self.words.push(word);
    }
}

/// Parses the entity kind of `bio_label`. Products and creative works return `None`.
fn parse_entity_kind(bio_label: &str) -> Option<EntityKind> {
    match bio_label.get(2..)? {
        "PER" | "person" => Some(EntityKind::Person),
        "LOC" | "location" => Some(EntityKind::Place),
        "ORG" | "corporation" | "group" => Some(EntityKind::Organization),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn split_handles_are_merged_and_orphan_inside_label_starts_entity() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = "@\tB-PER\nport_news\tB-ORG\nin\tO\nNew\tI-LOC\nRoss\tI-LOC\n's\tO\nKindle\tB-product\n";
        std::fs::write(&file, lines).unwrap();
        let tweet = super::read_entity_corpus(file.path()).unwrap().remove(0);
        assert_eq!(tweet.words, ["@port_news", "in", "New", "Ross's", "Kindle"]);
        assert_eq!(tweet.labels, [5, 0, 3, 4, 0]);
        assert_eq!(Vec::from_iter(tweet.iter_entities()), [(0, 1, 5), (2, 4, 3)]);
    }
}
