//! Local features of a trigger and of a trigger-argument pair. No dependency parser is used: the
//! chunks and function words between the two approximate the dependency path.

use std::ops::Range;

use super::{
    lexicon::{LEXICON, Sense},
    sentence::{ArgumentCandidate, SentenceCandidates},
};
use crate::text::{
    ChunkLabel, Tag,
    extract::{
        weights::{FeatureHash, feature, mix_hash},
        words::TextCaseStyle,
    },
    hash_table::hash_key,
};

/// The grammatical form of a trigger, which determines the position of its arguments.
#[derive(Clone, Copy, PartialEq)]
enum TriggerVoice {
    Active,
    Passive,
    Gerund,
    Infinitive,
    Noun,
    Modifier,
    Adjective,
}

/// The chunks, function words and punctuation between a trigger and a mention.
#[derive(Default)]
struct ChunkPath {
    /// The hash of each path element, from left to right.
    steps: Vec<u64>,
    verb_count: usize,
    phrase_count: usize,
    comma_count: usize,
    has_clause_break: bool,
}

impl SentenceCandidates<'_> {
    /// Returns the local features of the token at `trigger_index` as a trigger with `sense`.
    pub fn compute_trigger_features(
        &self,
        trigger_index: usize,
        sense: &Sense,
    ) -> Vec<FeatureHash> {
        let words = self.words;
        let (word, previous, next) = (
            &words[trigger_index],
            words.get_neighbor(trigger_index, -1),
            words.get_neighbor(trigger_index, 1),
        );
        let (subtype, lemma, strength) = (sense.subtype.0, sense.lemma, sense.strength);
        let voice = self.classify_voice(trigger_index) as u8;
        let is_specific = sense.particle.is_some() || !sense.cues.is_empty();
        let max_strength =
            LEXICON.get_senses(word.form).iter().map(|sense| sense.strength).max().unwrap_or(0);
        let is_capitalized =
            words.tokens[trigger_index].text(words.text).starts_with(char::is_uppercase);
        let is_name = is_capitalized
            && words.style != TextCaseStyle::Headline
            && !words.tokens[trigger_index].starts_sentence;
        let get_class =
            |mention: Option<&ArgumentCandidate>| mention.map_or(0, |mention| mention.class);
        let class_before = get_class(
            self.mentions
                .iter()
                .rfind(|mention| mention.is_head && mention.tokens.end <= trigger_index),
        );
        let class_after = get_class(
            self.mentions
                .iter()
                .find(|mention| mention.is_head && mention.tokens.start > trigger_index),
        );
        let mut features = vec![
            feature!("trigger"),
            feature!("strength", strength),
            feature!("specific", strength, is_specific, max_strength > strength),
            feature!("usage", sense.usage == b'n', sense.usage == b'a', voice),
            feature!("usage and tag", sense.usage == b'n', sense.usage == b'a', word.tag),
            feature!("name", is_name, word.casing > 2),
            feature!("subtype", subtype, strength),
            feature!("lemma", lemma, subtype),
            feature!("lemma and voice", lemma, subtype, voice),
            feature!("lemma and last", lemma, subtype, previous.form),
            feature!("lemma and next", lemma, subtype, next.form),
            feature!("lemma and before", lemma, subtype, class_before),
            feature!("lemma and after", lemma, subtype, class_after),
            feature!("subtype and next", subtype, next.form),
            feature!("subtype and after", subtype, class_after, voice),
        ];
        let other_senses = self
            .triggers
            .iter()
            .filter(|other| other.token_index != trigger_index)
            .flat_map(|other| &other.senses);
        let mut context_features: Vec<_> = (other_senses.filter(|other| other.is_dominant()))
            .map(|other| feature!("company", subtype, other.subtype.0))
            .chain(
                self.mentions
                    .iter()
                    .map(|mention| feature!("class nearby", subtype, strength, mention.class)),
            )
            .collect();
        context_features.sort_unstable();
        context_features.dedup();
        features.extend(context_features);
        features
    }

    /// Returns the local features of `mention` as an argument of the trigger at `trigger_index`.
    pub fn compute_argument_features(
        &self,
        trigger_index: usize,
        sense: &Sense,
        mention: &ArgumentCandidate,
    ) -> Vec<FeatureHash> {
        let words = self.words;
        let (subtype, class, is_head) = (sense.subtype.0, mention.class, mention.is_head);
        let head = &words[mention.tokens.end - 1];
        let is_before = mention.tokens.start < trigger_index;
        let trigger_phrase = self.find_noun_phrase(trigger_index);
        let side = if mention.phrase.contains(&trigger_index) { 2 } else { u8::from(is_before) };
        let path = self.build_path(if is_before {
            mention.phrase.end..trigger_phrase.start
        } else {
            trigger_phrase.end..mention.phrase.start
        });
        let path_hash = path.steps.iter().take(7).fold(0, |hash, &step| mix_hash(hash, step));
        let (first_step, last_step) =
            (path.steps.first().copied().unwrap_or(0), path.steps.last().copied().unwrap_or(0));
        let step_before = self.hash_path_step(mention.phrase.start.wrapping_sub(1)).unwrap_or(0);
        let step_after = self.hash_path_step(mention.phrase.end).unwrap_or(0);
        let frame = feature!("frame", self.classify_voice(trigger_index) as u8, sense.usage, side);
        let distance = (path.verb_count.min(3) * 8 + path.phrase_count.min(5)) * 2
            + usize::from(path.has_clause_break);
        let is_first = self
            .mentions
            .iter()
            .find(|other| other.is_head)
            .is_some_and(|other| other.phrase == mention.phrase);
        let log_token_distance = mention.tokens.start.abs_diff(trigger_index).ilog2();
        vec![
            feature!("argument", subtype),
            feature!("head", is_head, mention.is_name, side),
            feature!("head and class", is_head, mention.is_name, class, head.tag),
            feature!("class", class),
            feature!("class and subtype", class, mention.is_name, subtype),
            feature!("class and frame", class, frame, is_head),
            feature!("class and opener", class, step_before, is_head),
            feature!("word", head.form),
            feature!("word and subtype", head.form, subtype),
            feature!("cluster", head.clusters[0]),
            feature!("middle cluster", head.clusters[2]),
            feature!("side", frame),
            feature!("side and subtype", frame, subtype),
            feature!("gap", side, log_token_distance),
            feature!("distance", side, distance),
            feature!("distance and frame", frame, distance, is_head),
            feature!(
                "distance and class",
                side,
                path.verb_count.min(2),
                path.phrase_count.min(2),
                class
            ),
            feature!("commas", side, path.comma_count.min(3), path.verb_count.min(2), step_after),
            feature!("path", side, path_hash, is_head),
            feature!("path and frame", frame, path_hash, is_head),
            feature!("path and subtype", frame, path_hash, subtype),
            feature!("path and lemma", side, path_hash, sense.lemma),
            feature!("path ends", frame, first_step, last_step),
            feature!("opener", side, step_before, path.verb_count.min(2)),
            feature!("opener and frame", frame, step_before, path.verb_count.min(1)),
            feature!("opener and subtype", side, step_before, subtype),
            feature!("opener and closer", side, step_before, step_after),
            feature!("subject", frame, is_first, is_head, path.verb_count.min(2)),
            feature!("word after", words.get_neighbor(mention.tokens.end, 0).tag, is_head, class),
        ]
    }

    fn classify_voice(&self, token_index: usize) -> TriggerVoice {
        let words = self.words;
        let word = words.get_folded_word(token_index);
        let previous = (self.tokens.start..token_index)
            .rev()
            .find(|&token_index| words.tokens[token_index].tag != Tag::Adverb);
        let previous = previous.map_or("", |token_index| words.get_folded_word(token_index));
        let next = words.tokens.get(token_index + 1).filter(|_| token_index + 1 < self.tokens.end);
        let has_object = next.is_some_and(|next| next.chunk != ChunkLabel::Outside);
        let is_participle = is_participle(word);
        match words.tokens[token_index].tag {
            Tag::Verb if word.ends_with("ing") => TriggerVoice::Gerund,
            Tag::Verb if previous == "to" => TriggerVoice::Infinitive,
            // Headlines omit the auxiliary "was", as in "man arrested in Leeds".
            Tag::Verb
                if is_participle
                    && (is_form_of_be(previous) || !has_object && !is_form_of_have(previous)) =>
            {
                TriggerVoice::Passive
            }
            Tag::Verb => TriggerVoice::Active,
            _ if self.find_noun_phrase(token_index).end > token_index + 1 => TriggerVoice::Modifier,
            Tag::Adjective | Tag::Adverb => TriggerVoice::Adjective,
            _ => TriggerVoice::Noun,
        }
    }

    fn build_path(&self, token_range: Range<usize>) -> ChunkPath {
        let mut path = ChunkPath::default();
        for token_index in token_range {
            let token = self.words.tokens[token_index];
            let Some(step) =
                self.hash_path_step(token_index).filter(|_| token.chunk != ChunkLabel::Inside)
            else {
                continue;
            };
            path.verb_count += usize::from(step == hash_key("verb"));
            path.phrase_count += usize::from(step == hash_key("phrase"));
            path.comma_count += usize::from(step == hash_key(","));
            path.has_clause_break |= matches!(
                self.words.get_folded_word(token_index),
                ":" | ";" | "-" | "–" | "—" | "that" | "but" | "while" | "when" | "after" | "as"
            );
            path.steps.push(step);
        }
        path
    }

    /// Returns the hashed path element for `token_index`, or `None` for adverbs, quotation marks
    /// and most auxiliaries.
    fn hash_path_step(&self, token_index: usize) -> Option<u64> {
        let token = self.tokens.contains(&token_index).then(|| self.words.tokens[token_index])?;
        let word = self.words.get_folded_word(token_index);
        Some(hash_key(match token.tag {
            _ if matches!(word, "who" | "which" | "that") => "who",
            _ if token.chunk != ChunkLabel::Outside => "phrase",
            Tag::Verb if is_form_of_be(word) => "be",
            Tag::Verb
                if is_form_of_have(word)
                    || matches!(word, "will" | "would" | "could" | "may" | "can") =>
            {
                return None;
            }
            Tag::Verb => "verb",
            Tag::Preposition | Tag::Conjunction => word,
            Tag::Punctuation | Tag::Discourse if !matches!(word, "\"" | "'") => word,
            _ => return None,
        }))
    }
}

#[rustfmt::skip]
fn is_participle(word: &str) -> bool {
    word.ends_with("ed") || matches!(
        word,
        "shot" | "hit" | "hurt" | "held" | "sold" | "sent" | "slain" | "beaten" | "taken" | "sworn"
        | "struck" | "paid" | "caught"
    )
}

fn is_form_of_be(word: &str) -> bool {
    matches!(word, "is" | "are" | "was" | "were" | "be" | "been" | "being" | "gets" | "got")
}

fn is_form_of_have(word: &str) -> bool {
    matches!(word, "has" | "have" | "had" | "having")
}
