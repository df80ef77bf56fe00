//! Compares the frame rules with ReVerb's, on the tags and chunks that ReVerb itself used.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use crate::datasets::{read_text, treebank::convert_penn_tag};
use crate::eval::precision_recall::compute_ratio;
use crate::text::frames::find_frames;
use crate::text::roles::WordRole;
use crate::text::{ChunkLabel, FrameSpan, join_words};

/// Reports the percentage of relation phrases in a ReVerb output file that the frame rules find.
pub fn evaluate_frames(path: &Path) -> Result<Vec<String>> {
    let (mut total, mut exact_count, mut contained_count) = (0, 0, 0);
    for (line_number, row) in (1..).zip(read_text(path)?.lines()) {
        let (relation, frames) = parse_reverb_row(row).with_context(|| {
            format!("line {line_number} of {} is not ReVerb's output", path.display())
        })?;
        let contains_relation =
            |verb: &Range<usize>| verb.start <= relation.start && relation.end <= verb.end;
        total += 1;
        exact_count += usize::from(frames.iter().any(|frame| frame.verb == relation));
        contained_count += usize::from(frames.iter().any(|frame| contains_relation(&frame.verb)));
    }
    let to_percent = |count| 100.0 * compute_ratio(count, total);
    Ok(vec![
        format!(
            "The same as a verb phrase of ours: {:.1}% of {total} relation phrases",
            to_percent(exact_count)
        ),
        format!("The same, or inside a longer one: {:.1}%", to_percent(contained_count)),
    ])
}

/// Returns the token range of the relation phrase in `row`, and our frames for its sentence.
fn parse_reverb_row(row: &str) -> Option<(Range<usize>, Vec<FrameSpan>)> {
    let fields: Vec<&str> = row.split('\t').collect();
    let relation = fields.get(7)?.parse().ok()?..fields.get(8)?.parse().ok()?;
    let words: Vec<&str> = fields.get(12)?.split(' ').collect();
    let labels = fields.get(13)?.split(' ').zip(fields.get(14)?.split(' '));
    let (mut tokens, mut frames) = (Vec::new(), Vec::new());
    join_words(&words, &mut tokens);
    for ((token, word), (penn_tag, chunk)) in tokens.iter_mut().zip(&words).zip(labels) {
        token.tag = convert_penn_tag(word, penn_tag);
        token.starts_sentence = false;
        token.chunk = match chunk {
            "B-NP" => ChunkLabel::Begin,
            "I-NP" => ChunkLabel::Inside,
            _ => ChunkLabel::Outside,
        };
    }
    let roles: Vec<WordRole> =
        words.iter().map(|word| WordRole::from_word(&word.to_lowercase())).collect();
    find_frames(&tokens, &roles, &mut frames);
    Some((relation, frames))
}
