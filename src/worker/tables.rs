//! A day's frequency tables: the number of tweets that contain each frame and each element.

use std::{borrow::Cow, cmp::Reverse};

use serde::{Deserialize, Serializer};

use super::string_counter::StringCounter;
use crate::{
    detect::{hash_text, is_element},
    model::{Frame, FrameCount, Result},
    store::ElementRun,
};

/// The maximum number of repeated frames that are stored for a day.
pub(super) const MAX_STORED_FRAMES: usize = 500;
const ELEMENTS_PER_RUN: usize = 512;
/// Terminates each slot of a frame. It sorts before any letter, and no slot contains it.
const SLOT_TERMINATOR: char = '\n';
/// Terminates each frame of a tweet. No slot contains it.
const FRAME_TERMINATOR: char = '\r';

pub struct DayFrequencyTables {
    elements: StringCounter,
    frames: StringCounter,
    frame_buffer: String,
}

#[derive(Deserialize)]
struct FrameSlotText<'a>(#[serde(borrow)] Cow<'a, str>);

impl DayFrequencyTables {
    /// Creates tables of all elements, and of the frames in at least `min_frame_count` tweets.
    pub fn new(min_frame_count: u32) -> Self {
        Self {
            elements: StringCounter::new(1),
            frames: StringCounter::new(min_frame_count),
            frame_buffer: String::new(),
        }
    }

    /// Counts one tweet's stored frames, and each of their elements, once.
    pub fn add_tweet_frames(&mut self, frames: &str) -> Result<()> {
        let frames: Vec<[Option<FrameSlotText>; 3]> = serde_json::from_str(frames)?;
        self.frame_buffer.clear();
        for frame in &frames {
            for slot in frame {
                self.frame_buffer.push_str(slot.as_ref().map_or("", |FrameSlotText(text)| text));
                self.frame_buffer.push(SLOT_TERMINATOR);
            }
            self.frame_buffer.push(FRAME_TERMINATOR);
        }
        self.frames.add_tweet(self.frame_buffer.split_terminator(FRAME_TERMINATOR));
        self.elements
            .add_tweet(frames.as_flattened().iter().flatten().map(|FrameSlotText(text)| &**text));
        Ok(())
    }

    pub fn build_element_runs(&self) -> Result<Vec<ElementRun>> {
        let elements = self.elements.iter_counts().filter(|(text, _)| is_element(text));
        let mut hashed_elements: Vec<_> =
            elements.map(|(text, count)| (hash_element(text), text, count)).collect();
        hashed_elements.sort_unstable_by_key(|&(hash, ..)| hash);
        let runs = hashed_elements.chunks(ELEMENTS_PER_RUN).map(|run| {
            let mut json = Vec::new();
            serde_json::Serializer::new(&mut json)
                .collect_map(run.iter().map(|&(_, text, count)| (text, count)))?;
            Ok(ElementRun {
                first_hash: run[0].0,
                counts: String::from_utf8(json).unwrap_or_default(),
            })
        });
        runs.collect()
    }

    /// Returns the `limit` most frequent frames that contain `substring`. Ties are ordered by text.
    pub fn find_top_frames(&self, substring: &str, limit: usize) -> Vec<FrameCount> {
        let frames = self
            .frames
            .iter_counts()
            .filter(|(text, _)| substring.is_empty() || text.contains(substring));
        let mut frames: Vec<_> = frames.map(|(text, count)| (Reverse(count), text)).collect();
        if frames.len() > limit {
            frames.select_nth_unstable(limit);
            frames.truncate(limit);
        }
        frames.sort_unstable();
        let counts = frames.into_iter().map(|(Reverse(count), text)| {
            let mut slots =
                text.split(SLOT_TERMINATOR).map(|slot| (!slot.is_empty()).then(|| slot.to_owned()));
            let mut take_slot = || slots.next().flatten();
            FrameCount {
                frame: Frame {
                    subject: take_slot(),
                    verb: take_slot().unwrap_or_default(),
                    object: take_slot(),
                },
                count,
            }
        });
        counts.collect()
    }
}

/// Returns the hash by which elements are sorted into runs.
pub fn hash_element(element: &str) -> i64 {
    hash_text(element) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_tweet_once_and_excludes_pronoun_elements() {
        let mut tables = DayFrequencyTables::new(1);
        tables
            .add_tweet_frames(r#"[["the mayor","opens","a bridge"],["she","opens",null]]"#)
            .unwrap();
        tables
            .add_tweet_frames(
                r#"[["the mayor","opens","a bridge"],["the mayor","opens","a bridge"]]"#,
            )
            .unwrap();
        let counts = tables.build_element_runs().unwrap()[0].parse_counts().unwrap();
        assert_eq!(
            Vec::from_iter(counts),
            ["a bridge", "opens", "the mayor"].map(|text| (text.to_owned(), 2))
        );
        let frames = tables.find_top_frames("", 5);
        assert_eq!(frames.iter().map(|frame| frame.count).collect::<Vec<_>>(), [2, 1]);
        assert_eq!(
            frames[1].frame,
            Frame { subject: Some("she".into()), verb: "opens".into(), object: None }
        );
    }
}
