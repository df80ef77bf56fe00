//! Selects the subject-verb-object frames that describe an event.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    cluster_sample::{ClusterSample, KeywordMask},
    modality::{ModalityCue, Sentence, TweetModality, is_in_word_list},
};
use crate::{
    detect::event_summary::DecodedTweet,
    model::{EventFrame, Frame},
    text::{ChunkLabel, FrameSpan, Tag, Token},
};

const MAX_FRAMES: usize = 5;
/// The maximum length, in tokens, to which an argument is extended with adjacent phrases.
const MAX_ARGUMENT_TOKENS: usize = 8;
/// The minimum score of every frame after the first.
const MIN_FRAME_SCORE: f32 = 0.05;

struct FrameCandidate {
    /// The index of its tweet in the sample.
    sample_index: usize,
    span: FrameSpan,
    keywords: KeywordMask,
    /// A score from 0 to 1 for the frame's completeness and brevity.
    quality: f32,
}

/// Greedily selects up to `MAX_FRAMES` frames, favouring the keyword weight not yet covered.
pub(super) fn select_frames(cluster_sample: &ClusterSample) -> Vec<EventFrame> {
    let mut candidates = collect_frame_candidates(cluster_sample);
    let mut selected: Vec<EventFrame> = Vec::new();
    let mut covered_keywords = 0;
    while selected.len() < MAX_FRAMES {
        candidates.retain(|candidate| candidate.keywords & !covered_keywords != 0);
        let compute_score = |candidate: &FrameCandidate| {
            let uncovered_weight =
                cluster_sample.compute_coverage(candidate.keywords & !covered_keywords);
            (uncovered_weight + 0.2 * cluster_sample.compute_coverage(candidate.keywords))
                * candidate.quality
        };
        let scored = candidates.iter().map(|candidate| (compute_score(candidate), candidate));
        let best = scored.min_by(|a, b| b.0.total_cmp(&a.0));
        let Some((_, best)) =
            best.filter(|best| best.0 >= MIN_FRAME_SCORE || covered_keywords == 0)
        else {
            break;
        };
        covered_keywords |= best.keywords;
        let tweet = &cluster_sample.tweets[best.sample_index];
        let frame = cluster_sample.day.models.build_frame(tweet.text, &tweet.analysis, &best.span);
        if selected.iter().all(|other| other.frame != frame) {
            let count = count_asserting_tweets(cluster_sample, tweet, &best.span, &frame);
            selected.push(EventFrame {
                frame,
                count,
                tweet_id: cluster_sample.day.tweets.get_key(tweet.post).to_owned(),
            });
        }
    }
    selected
}

fn collect_frame_candidates(cluster_sample: &ClusterSample) -> Vec<FrameCandidate> {
    let mut candidates = Vec::new();
    for (index, (tweet, modality)) in
        cluster_sample.tweets.iter().zip(&cluster_sample.modalities).enumerate()
    {
        for span in iter_asserted_frames(tweet, modality) {
            let keywords = iter_slots(&span)
                .fold(0, |all, slot| all | cluster_sample.get_keyword_mask(index, slot));
            let frame_range =
                iter_slots(&span).reduce(|first, last| first.start..last.end).unwrap_or_default();
            // A claim that most authors deny or question is not treated as fact when one author asserts it.
            let is_disputed = cluster_sample.is_disputed && !modality.has_negation();
            let is_fragment = span.subject.is_none() && keywords.count_ones() < 2;
            let verb_keywords = cluster_sample.get_keyword_mask(index, span.verb.clone());
            // A verb that the other authors use as a noun is a tagging error.
            let is_mistagged = cluster_sample
                .get_keyword_mask(index, span.verb.start..span.verb.start + 1)
                & cluster_sample.noun_mask
                != 0;
            let penalties = [
                (span.subject.is_none(), 0.6),
                (span.object.is_none(), 0.8),
                (is_mistagged, 0.3),
                (verb_keywords == 0, 0.7),
            ];
            let quality: f32 =
                penalties.iter().filter(|penalty| penalty.0).map(|penalty| penalty.1).product();
            if !is_disputed && !is_fragment {
                let quality = quality / (1.0 + 0.02 * frame_range.len() as f32);
                candidates.push(FrameCandidate { sample_index: index, span, keywords, quality });
            }
        }
    }
    candidates
}

fn iter_slots(span: &FrameSpan) -> impl Iterator<Item = Range<usize>> + use<> {
    [span.subject.clone(), Some(span.verb.clone()), span.object.clone()].into_iter().flatten()
}

/// Counts the event's tweets that assert `frame`, which is `span` of `source`.
fn count_asserting_tweets(
    cluster_sample: &ClusterSample,
    source: &DecodedTweet,
    span: &FrameSpan,
    frame: &Frame,
) -> u32 {
    let day = cluster_sample.day;
    let is_in_slot = |tokens: Range<usize>| {
        iter_slots(span).any(|slot| slot.start <= tokens.start && tokens.end <= slot.end)
    };
    let required_terms = day
        .terms
        .get_occurrences(source.post.text_id)
        .iter()
        .filter(|hit| is_in_slot(hit.get_token_range()));
    let required_terms = Vec::from_iter(required_terms.map(|hit| hit.term_id()));
    let mut results_by_text = HashMap::default();
    let is_asserting_member = |&&member: &&u32| {
        let text = day.tweets.posts()[member as usize].text_id;
        let contains_term =
            |&term: &usize| day.terms.get_occurrences(text).iter().any(|hit| hit.term_id() == term);
        let asserts_frame = || {
            let tweet = DecodedTweet::new(day, member);
            let is_same = |span: FrameSpan| {
                day.models.build_frame(tweet.text, &tweet.analysis, &span) == *frame
            };
            iter_asserted_frames(&tweet, &TweetModality::new(&tweet)).any(is_same)
        };
        text == source.post.text_id
            || required_terms.iter().all(contains_term)
                && *results_by_text.entry(text).or_insert_with(asserts_frame)
    };
    cluster_sample.candidate.members.iter().filter(is_asserting_member).count() as u32
}

/// Yields the frames that `tweet` asserts as fact, with their arguments extended to full phrases.
fn iter_asserted_frames<'a>(
    tweet: &'a DecodedTweet,
    modality: &'a TweetModality,
) -> impl Iterator<Item = FrameSpan> + 'a {
    let statements = modality.sentences.iter().filter(|sentence| !sentence.is_question);
    statements.flat_map(move |sentence| {
        let tokens = &tweet.analysis.tokens[..sentence.tokens.end];
        let sentence_view = SentenceView { text: tweet.text, tokens, sentence };
        let frames = tweet
            .analysis
            .frames
            .iter()
            .filter(move |frame| sentence_view.contains_phrase(&frame.verb));
        frames.filter_map(move |frame| sentence_view.complete_frame(frame)).filter(move |frame| {
            let scope_end = frame.object.as_ref().map_or(frame.verb.end + 2, |object| object.start);
            !modality.cues.iter().any(|&(index, cue)| {
                let affects_frame = cue == ModalityCue::Denial
                    || (sentence.tokens.start..scope_end).contains(&index);
                affects_frame && !iter_slots(frame).any(|slot| slot.contains(&index))
            })
        })
    })
}

/// One sentence, and the tokens up to its end.
#[derive(Clone, Copy)]
struct SentenceView<'a> {
    text: &'a str,
    tokens: &'a [Token],
    sentence: &'a Sentence,
}

impl SentenceView<'_> {
    /// Removes pronoun, distant and truncated arguments from `frame` and extends the others, as from
    /// "Boston" to "the mayor of Boston". Returns `None` if the remaining frame is incomplete.
    fn complete_frame(self, frame: &FrameSpan) -> Option<FrameSpan> {
        let verb = frame.verb.clone();
        let is_adjacent = |gap: Range<usize>| {
            let is_connector = |token: &Token| {
                token.tag == Tag::Adverb
                    || is_in_word_list(token.text(self.text), "to who that \" “ ” ' ‘ ’")
            };
            self.tokens.get(gap).is_some_and(|gap| gap.len() <= 2 && gap.iter().all(is_connector))
        };
        let subject = frame
            .subject
            .clone()
            .filter(|phrase| self.is_content_phrase(phrase) && is_adjacent(phrase.end..verb.start));
        let object = frame
            .object
            .clone()
            .filter(|phrase| self.is_content_phrase(phrase) && is_adjacent(verb.end..phrase.start));
        // "signs" and "pays for" require an object, but "resigns" does not.
        let ends_at_verb = self.tokens.get(verb.end).map_or(!self.sentence.is_truncated, |next| {
            next.chunk == ChunkLabel::Outside && next.tag != Tag::Adjective
        });
        let is_intransitive =
            subject.is_some() && ends_at_verb && self.tokens[verb.end - 1].tag != Tag::Preposition;
        // In "says the state will reopen", the state is the subject of a clause and not an object.
        let following = object.as_ref().and_then(|object| self.tokens.get(object.end));
        let starts_clause = following.is_some_and(|next| {
            next.tag == Tag::Verb
                && !["ing", "ed"].iter().any(|end| next.text(self.text).ends_with(end))
        });
        if starts_clause && self.tokens[verb.end - 1].tag != Tag::Preposition {
            return None;
        }
        let is_valid =
            !self.tokens[verb.start].tag.is_contraction() && (object.is_some() || is_intransitive);
        is_valid.then(|| FrameSpan {
            subject: subject.map(|phrase| self.extend_left(phrase)),
            verb,
            object: object.map(|phrase| self.extend_right(phrase)),
        })
    }

    fn contains_phrase(self, phrase: &Range<usize>) -> bool {
        self.sentence.tokens.start <= phrase.start && phrase.end <= self.tokens.len()
    }

    /// Returns `true` if `phrase` is complete and is not only a pronoun or determiner.
    fn is_content_phrase(self, phrase: &Range<usize>) -> bool {
        let is_content = |token: &Token| {
            !matches!(
                token.tag,
                Tag::Pronoun | Tag::Determiner | Tag::Existential | Tag::NominalVerb
            ) && (token.text(self.text) == "US"
                || !crate::text::is_pronoun(&token.text(self.text).to_ascii_lowercase()))
        };
        self.contains_phrase(phrase)
            && !(self.sentence.is_truncated && phrase.end == self.tokens.len())
            && self.tokens[phrase.clone()].iter().any(is_content)
    }

    /// Returns `true` if the token at `index` is one of `words` and has a noun phrase on each side.
    fn joins_noun_phrases(self, index: usize, words: &str) -> bool {
        index > self.sentence.tokens.start
            && self.tokens.get(index + 1).is_some_and(|next| next.chunk == ChunkLabel::Begin)
            && self.tokens[index - 1].chunk != ChunkLabel::Outside
            && is_in_word_list(self.tokens[index].text(self.text), words)
    }

    fn extend_left(self, mut phrase: Range<usize>) -> Range<usize> {
        while let Some(connector_index) = phrase.start.checked_sub(1)
            && self.joins_noun_phrases(connector_index, "of in for from at on with and & &amp;")
            && let Some(start) =
                (0..connector_index).rfind(|&index| self.tokens[index].chunk == ChunkLabel::Begin)
            && phrase.end - start <= MAX_ARGUMENT_TOKENS
            && self.is_content_phrase(&(start..connector_index))
        {
            phrase.start = start;
        }
        phrase
    }

    fn extend_right(self, mut phrase: Range<usize>) -> Range<usize> {
        while self.joins_noun_phrases(phrase.end, "of in for from at on with to")
            && let chunk_tail = self.tokens[phrase.end + 2..]
                .iter()
                .take_while(|token| token.chunk == ChunkLabel::Inside)
            && let end = phrase.end + 2 + chunk_tail.count()
            && end - phrase.start <= MAX_ARGUMENT_TOKENS
            && self.is_content_phrase(&(phrase.end + 1..end))
        {
            phrase.end = end;
        }
        phrase
    }
}
