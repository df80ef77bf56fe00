//! Exposes the text pipeline's output for one text, with offsets in code points.

use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use super::Service;
use crate::{
    model::{Error, ErrorKind, Frame, Result},
    text::{Analysis, Models, tokenize},
};

/// Limits one request's response to about 200 MB. A body of 8 MiB of tweets has fewer tokens.
const MAX_TOKEN_COUNT: usize = 2_500_000;

/// Rejects `texts` before the analysis, which costs far more than counting their tokens.
pub fn check_token_count(texts: &[String]) -> Result<()> {
    // A token has at least one byte.
    if texts.iter().map(String::len).sum::<usize>() <= MAX_TOKEN_COUNT {
        return Ok(());
    }
    let (mut tokens, mut token_count) = (Vec::new(), 0);
    for (index, text) in texts.iter().enumerate() {
        tokenize(text, &mut tokens);
        token_count += tokens.len();
        if token_count > MAX_TOKEN_COUNT {
            let detail = format!(
                "`texts` exceeds the limit of {MAX_TOKEN_COUNT} tokens at `texts[{index}]`"
            );
            return Err(Error::new(ErrorKind::TooLarge, "too_many_tokens", detail));
        }
    }
    Ok(())
}

/// The analysis of one text.
#[derive(Debug, Serialize, ToSchema)]
pub struct TextAnalysis {
    /// An ISO 639-1 code, or `und`.
    pub language: &'static str,
    pub tokens: Vec<TokenView>,
    /// Noun phrases.
    pub chunks: Vec<TextSpan>,
    pub frames: Vec<FrameView>,
}

/// A token and its tag.
#[derive(Debug, Serialize, ToSchema)]
pub struct TokenView {
    #[serde(flatten)]
    pub span: TextSpan,
    /// One of the 25 ARK tags.
    pub tag: &'static str,
    /// The form that detection uses.
    pub normal: String,
}

/// A part of a text. Offsets count code points, and the end is exclusive.
#[derive(Debug, Serialize, ToSchema)]
pub struct TextSpan {
    pub text: String,
    pub start: u32,
    pub end: u32,
}

/// A frame and the spans of its slots in the text.
#[derive(Debug, Serialize, ToSchema)]
pub struct FrameView {
    #[serde(flatten)]
    pub frame: Frame,
    pub subject_span: Option<TextSpan>,
    pub verb_span: TextSpan,
    pub object_span: Option<TextSpan>,
}

/// An analyzed text, with a table that converts byte offsets to code point offsets.
pub(super) struct AnnotatedText<'a> {
    text: &'a str,
    analysis: &'a Analysis,
    /// For each byte offset, the number of code points before it.
    code_point_offsets: Vec<u32>,
}

impl<'a> AnnotatedText<'a> {
    pub fn new(text: &'a str, analysis: &'a Analysis) -> Self {
        let offsets = (0..=text.len()).scan(0, |boundary_count, byte_offset| {
            *boundary_count += u32::from(text.is_char_boundary(byte_offset));
            Some(*boundary_count - 1)
        });
        Self { text, analysis, code_point_offsets: offsets.collect() }
    }

    fn build_span(&self, token_range: Range<usize>) -> TextSpan {
        let all_tokens = &self.analysis.tokens;
        let (start, end) = (
            all_tokens[token_range.start].start as usize,
            all_tokens[token_range.end - 1].end as usize,
        );
        TextSpan {
            text: self.text[start..end].to_owned(),
            start: self.code_point_offsets[start],
            end: self.code_point_offsets[end],
        }
    }

    pub fn build_frame_views(&self, models: &Models) -> Vec<FrameView> {
        let frames = self.analysis.frames.iter().map(|span| FrameView {
            frame: models.build_frame(self.text, self.analysis, span),
            subject_span: span.subject.clone().map(|token_range| self.build_span(token_range)),
            verb_span: self.build_span(span.verb.clone()),
            object_span: span.object.clone().map(|token_range| self.build_span(token_range)),
        });
        frames.collect()
    }
}

impl Service {
    /// Analyzes `text` as English, regardless of its detected language.
    pub fn analyze_text(&self, text: &str) -> TextAnalysis {
        let (models, mut analysis) = (&self.context.models, Analysis::default());
        let language = self.context.analyzers.with_stage(|analyzer| {
            analyzer.analyze_text(text, &mut analysis);
            analyzer.detect_language(text)
        });
        let annotated = AnnotatedText::new(text, &analysis);
        let tokens = analysis.tokens.iter().enumerate().map(|(index, token)| {
            let mut normalized = String::new();
            models.normalize_token(text, token, &mut normalized);
            TokenView {
                span: annotated.build_span(index..index + 1),
                tag: token.tag.symbol(),
                normal: normalized,
            }
        });
        TextAnalysis {
            language,
            tokens: tokens.collect(),
            chunks: analysis.iter_chunks().map(|chunk| annotated.build_span(chunk)).collect(),
            frames: annotated.build_frame_views(models),
        }
    }
}
