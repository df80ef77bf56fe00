//! Selects an excerpt of an event's tweets as its headline.
//!
//! An excerpt's score is its weighted coverage of the event's keywords, minus penalties.

use std::ops::Range;

use super::{
    casing,
    cluster_sample::ClusterSample,
    excerpt::{ExcerptBoundary, TokenizedText},
    modality::{ModalityCue, Sentence, is_in_word_list},
};
use crate::{
    detect::event_summary::DecodedTweet,
    text::{Tag, TokenKind},
};

/// The penalty per token, and the additional penalty per hashtag or mention.
const TOKEN_PENALTY: f32 = 0.005;
const TAG_PENALTY: f32 = 0.03;

/// Returns the source tweet and the text of the highest-scoring headline.
pub(super) fn select_headline<'a>(
    cluster_sample: &'a ClusterSample,
) -> Option<(&'a DecodedTweet<'a>, String)> {
    let (mut best, mut best_score) = (None, f32::MIN);
    for (index, tweet) in cluster_sample.tweets.iter().enumerate() {
        let tokenized = TokenizedText { text: tweet.text, tokens: &tweet.analysis.tokens };
        let coverage = |tokens: &Range<usize>| {
            cluster_sample.compute_coverage(cluster_sample.get_keyword_mask(index, tokens.clone()))
        };
        for sentence in &cluster_sample.modalities[index].sentences {
            if coverage(&sentence.tokens) <= best_score {
                continue;
            }
            for (tokens, boundary) in tokenized.iter_excerpts(sentence) {
                let (coverage, excerpt) = (
                    coverage(&tokens),
                    HeadlineCandidate {
                        cluster_sample,
                        index,
                        sentence,
                        tokenized,
                        tokens,
                        boundary,
                    },
                );
                if coverage > best_score
                    && let score = coverage - excerpt.compute_penalty()
                    && score > best_score
                {
                    (best, best_score) = (Some((tweet, excerpt.tokens)), score);
                }
            }
        }
    }
    let (tweet, tokens) = best?;
    Some((
        tweet,
        casing::format_truecased(&cluster_sample.day.models, tweet, tokens, &cluster_sample.tweets),
    ))
}

struct HeadlineCandidate<'a> {
    cluster_sample: &'a ClusterSample<'a>,
    /// The index of the excerpt's tweet in the sample.
    index: usize,
    sentence: &'a Sentence,
    tokenized: TokenizedText<'a>,
    tokens: Range<usize>,
    boundary: ExcerptBoundary,
}

impl HeadlineCandidate<'_> {
    fn compute_penalty(&self) -> f32 {
        let Self { tokenized, boundary, .. } = *self;
        let count_tokens = |predicate: &dyn Fn(usize) -> bool| {
            self.tokens.clone().filter(|&index| predicate(index)).count()
        };
        let first = &tokenized.tokens[self.tokens.start];
        let is_shortened = boundary != ExcerptBoundary::Sentence;
        let has_frame = self.has_complete_frame();
        let is_unbalanced = count_tokens(&|index| tokenized.is_quote(index)) % 2 == 1
            || count_tokens(&|index| tokenized.get_token_text(index) == "(")
                != count_tokens(&|index| tokenized.get_token_text(index) == ")");
        let has_negation = self.cluster_sample.modalities[self.index].has_negation_in(&self.tokens);
        let penalties = [
            (self.is_misleading(has_frame), 2.0),
            (self.cluster_sample.is_disputed && !has_negation && !self.sentence.is_question, 0.8),
            (self.sentence.is_question, 0.4),
            (is_unbalanced, 0.3),
            (!has_frame, if is_shortened { 0.35 } else { 0.15 }),
            (is_shortened && first.tag == Tag::Preposition, 0.2),
            // The main clause usually follows a relative clause, so a shortened excerpt may omit it.
            (
                is_shortened
                    && count_tokens(&|index| {
                        is_in_word_list(tokenized.get_token_text(index), "who which whose")
                    }) > 0,
                0.25,
            ),
            (boundary == ExcerptBoundary::Clause, 0.03),
            (boundary == ExcerptBoundary::Phrase, 0.09),
            (boundary == ExcerptBoundary::Noun, 0.3),
            (count_tokens(&|index| self.is_personal_pronoun(index)) > 0, 0.12),
            (
                matches!(
                    first.tag,
                    Tag::Pronoun | Tag::Conjunction | Tag::Interjection | Tag::Verb
                ),
                0.06,
            ),
            (self.tokens.len() < 5, 0.1),
            (!casing::is_mixed_case(tokenized.text, &tokenized.tokens[self.tokens.clone()]), 0.05),
        ];
        let penalties: f32 =
            penalties.iter().map(|&(applies, penalty)| f32::from(applies) * penalty).sum();
        penalties
            + TAG_PENALTY * count_tokens(&|index| tokenized.is_hashtag_or_mention(index)) as f32
            + TOKEN_PENALTY * self.tokens.len() as f32
    }

    /// Returns `true` if the excerpt contains a complete frame whose subject is not a pronoun.
    fn has_complete_frame(&self) -> bool {
        self.cluster_sample.tweets[self.index].analysis.frames.iter().any(|frame| {
            let end = frame.object.as_ref().map_or(frame.verb.end, |object| object.end);
            let subject =
                frame.subject.as_ref().filter(|subject| subject.start >= self.tokens.start);
            let tag = subject.map(|subject| self.tokenized.tokens[subject.end - 1].tag);
            end <= self.tokens.end
                && tag.is_some_and(|tag| tag != Tag::Pronoun && tag != Tag::NominalVerb)
        })
    }

    /// Returns `true` if the excerpt omits a question mark, denial or condition that affects its meaning.
    fn is_misleading(&self, has_frame: bool) -> bool {
        let modality = &self.cluster_sample.modalities[self.index];
        let mut omitted_cues =
            modality.cues.iter().filter(|(index, _)| !self.tokens.contains(index));
        let omits_cue = omitted_cues.any(|&(index, cue)| match cue {
            ModalityCue::Denial => !modality.has_negation_in(&self.tokens),
            ModalityCue::Negation => self.sentence.tokens.contains(&index) && !has_frame,
            ModalityCue::Hedge => {
                self.sentence.tokens.contains(&index)
                    && is_in_word_list(self.tokenized.get_token_text(index), "if unless claims")
            }
        });
        omits_cue
            || self.sentence.is_question
                && !self.tokenized.get_token_text(self.tokens.end - 1).contains('?')
    }

    fn is_personal_pronoun(&self, index: usize) -> bool {
        let token = &self.tokenized.tokens[index];
        let stem =
            || self.tokenized.get_token_text(index).split(['\'', '’']).next().unwrap_or_default();
        token.kind == TokenKind::Word
            && matches!(token.tag, Tag::Pronoun | Tag::Determiner | Tag::NominalVerb)
            && is_in_word_list(stem(), "i im me my we our us you your")
    }
}
