//! Converts entity-annotated tweets into part-of-speech training data, because the tagger's most
//! common error is confusing proper and common nouns.

use std::path::Path;

use anyhow::Result;

use crate::datasets::labelled::{TaggedSentence, is_clitic, read_labelled_sentences};
use crate::text::Tag;

/// A tweet's words, with a flag for each word that is part of a named entity.
pub struct EntityMaskedTweet {
    pub words: Vec<String>,
    entity_mask: Vec<bool>,
}

impl EntityMaskedTweet {
    /// Reads the tweets of an entity corpus that contain an entity. The corpus splits "@", "#" and
    /// clitics from their words, so those tokens are merged again.
    pub fn read_tweets(path: &Path) -> Result<Vec<Self>> {
        let merge_tokens = |(words, labels): (Vec<String>, Vec<String>)| {
            let pairs: Vec<_> = words.into_iter().zip(labels).collect();
            let groups = pairs
                .chunk_by(|(last, _), (next, _)| last == "@" || last == "#" || is_clitic(next));
            let joined = groups.map(|group| {
                (group.iter().map(|(word, _)| word.as_str()).collect::<String>(), group[0].1 != "O")
            });
            let (words, entity_mask) = joined.unzip();
            Self { words, entity_mask }
        };
        Ok(read_labelled_sentences(path)?
            .into_iter()
            .map(merge_tokens)
            .filter(|tweet| tweet.entity_mask.contains(&true))
            .collect())
    }

    /// Tags the tweet with `predicted_tags`, but retags content words in entities as proper nouns.
    pub fn into_tagged_sentence(self, predicted_tags: impl Iterator<Item = Tag>) -> TaggedSentence {
        use Tag::*;
        let tags = predicted_tags.zip(self.entity_mask).map(|(predicted_tag, is_in_entity)| {
            match predicted_tag {
                Noun | Verb | Adjective | Adverb | Interjection | Other if is_in_entity => {
                    ProperNoun
                }
                _ => predicted_tag,
            }
        });
        TaggedSentence { tags: tags.collect(), words: self.words }
    }
}
