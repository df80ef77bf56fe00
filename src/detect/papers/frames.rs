//! Extracts elements from frames and maps elements back to frames (sections 5 and 6).

use std::{cmp::Reverse, collections::BTreeMap};

use super::{corpus::FilteredCorpus, units::UnitIndex};
use crate::{
    detect::{
        DayCorpus,
        event_summary::{DecodedTweet, rank_by_frequency},
    },
    model::{EventFrame, Frame},
    text::{
        Analysis, Models,
        extract::{Entity, Extraction, extract_mentions},
        is_stop_word,
    },
};

/// A subject, a verb and an object. A missing slot is an empty string.
type FrameSlotStrings = [String; 3];

/// The frame extraction method.
#[derive(Clone, Copy)]
pub(super) enum FrameExtractionMethod {
    /// Verb phrases and the nearest noun phrases (section 4.2).
    Verbs,
    /// Event phrases and the nearest named entities (section 7.2.2).
    EventPhrases,
}

/// Returns `true` if `slot` (a subject, verb or object) is not only stop words and pronouns.
pub fn is_element(slot: &str) -> bool {
    !slot.split_whitespace().all(is_stop_word)
}

impl FrameExtractionMethod {
    /// Writes each frame of `text` into `slots` and calls `visit` with it.
    pub fn for_each_frame(
        self,
        models: &Models,
        text: &str,
        analysis: &Analysis,
        slots: &mut FrameSlotStrings,
        mut visit: impl FnMut(&FrameSlotStrings),
    ) {
        match self {
            Self::Verbs => analysis.frames.iter().for_each(|span| {
                models.write_frame(text, analysis, span, slots);
                visit(slots);
            }),
            Self::EventPhrases => {
                let Extraction { entities, phrases } = extract_mentions(models, text, analysis);
                for phrase in phrases {
                    let [subject, verb, object] = slots;
                    let next_entity_index =
                        entities.partition_point(|entity| entity.tokens.start < phrase.start);
                    write_entity_name(
                        models,
                        text,
                        analysis,
                        entities[..next_entity_index].last(),
                        subject,
                    );
                    write_entity_name(
                        models,
                        text,
                        analysis,
                        entities.get(next_entity_index),
                        object,
                    );
                    verb.clear();
                    models.write_phrase(text, analysis, phrase, verb);
                    if !verb.is_empty() && subject.len() + object.len() > 0 {
                        visit(slots);
                    }
                }
            }
        }
    }

    pub fn extract_elements(self, corpus: &FilteredCorpus) -> UnitIndex {
        let mut slots = FrameSlotStrings::default();
        UnitIndex::from_corpus(corpus, |text, analysis, emit| {
            self.for_each_frame(&corpus.day.models, text, analysis, &mut slots, |slots| {
                slots.iter().filter(|slot| is_element(slot)).for_each(|slot| emit(slot));
            });
        })
    }

    /// Returns the frame containing `element` that occurs in the most tweets of `post_indices`.
    /// Ties are broken by text.
    pub fn find_most_frequent_frame(
        self,
        day: &DayCorpus,
        element: &str,
        post_indices: &[u32],
    ) -> Option<EventFrame> {
        let posts = day.tweets.posts();
        let texts = rank_by_frequency(post_indices.iter(), |&&post_index| {
            posts[post_index as usize].text_id
        });
        let (mut frame_counts, mut slots) = (BTreeMap::new(), FrameSlotStrings::default());
        for (&post_index, copy_count) in texts {
            let (DecodedTweet { text, analysis, .. }, mut frames) =
                (DecodedTweet::new(day, post_index), vec![]);
            self.for_each_frame(&day.models, text, &analysis, &mut slots, |slots| {
                frames.extend(slots.iter().any(|slot| slot == element).then(|| slots.clone()));
            });
            frames.sort_unstable();
            frames.dedup();
            for frame in frames {
                let (count, first_post_index) =
                    frame_counts.entry(frame).or_insert((0, post_index));
                (*count, *first_post_index) =
                    (*count + copy_count, post_index.min(*first_post_index));
            }
        }
        let ([subject, verb, object], (count, first_post_index)) =
            frame_counts.into_iter().min_by_key(|&(_, (count, _))| Reverse(count))?;
        let non_empty = |slot: String| (!slot.is_empty()).then_some(slot);
        let frame = Frame { subject: non_empty(subject), verb, object: non_empty(object) };
        let tweet_id = day.tweets.get_key(&posts[first_post_index as usize]).to_owned();
        Some(EventFrame { frame, count, tweet_id })
    }
}

/// Overwrites `slot` with the name of `entity`, normalizing possessive and hashtag forms.
fn write_entity_name(
    models: &Models,
    text: &str,
    analysis: &Analysis,
    entity: Option<&Entity>,
    slot: &mut String,
) {
    slot.clear();
    let Some(Entity { tokens, hashtag_word_range: part, .. }) = entity else { return };
    match part {
        Some(part) => {
            let words = models.split_hashtag(analysis.tokens[tokens.start].text(text));
            slot.push_str(&words.get(part.clone()).unwrap_or(&words).join(" "));
        }
        None => models.write_phrase(text, analysis, tokens.clone(), slot),
    }
    slot.truncate(slot.strip_suffix("'s").map_or(slot.len(), str::len));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Analyzer, segment::tests::TABLE_2};

    fn extract_frames(extractor: FrameExtractionMethod, text: &str) -> Vec<String> {
        let (models, mut analysis) = (Models::embedded(), Analysis::default());
        Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
        let (mut slots, mut frames) = (FrameSlotStrings::default(), Vec::new());
        let record_frame = |slots: &FrameSlotStrings| frames.push(slots.join("|"));
        extractor.for_each_frame(&models, text, &analysis, &mut slots, record_frame);
        frames
    }

    /// `docs/papers.md` explains where the expected frames differ from the paper's.
    #[test]
    fn table_2_sentences_yield_expected_frames() {
        let expected = [
            "justin bieber|smokes|weed",
            "phil taylor|announce|his retirement",
            "we|could do with at|newcastle",
            "|wake up|arsenal; arsenal|take|a risk; i|believe that anyone at|the club; \
             the club|really believes|that individual games",
        ];
        assert_eq!(
            TABLE_2.map(|text| extract_frames(FrameExtractionMethod::Verbs, text).join("; ")),
            expected
        );
    }

    #[test]
    fn event_phrase_uses_nearest_entity_on_each_side() {
        let frames = |text| extract_frames(FrameExtractionMethod::EventPhrases, text);
        assert_eq!(
            frames("France and Germany attacked Russia and China"),
            ["germany|attacked|russia"]
        );
        assert_eq!(frames("A big earthquake in #Japan"), ["|earthquake|japan"]);
        assert_eq!(frames("Two people were killed in an explosion"), [""; 0]);
    }

    #[test]
    fn stop_words_and_pronouns_are_not_elements() {
        assert!(["the senate", "has played in", "56"].into_iter().all(is_element));
        assert!(!["", "we", "is", "has been in", "all of them"].into_iter().any(is_element));
    }
}
