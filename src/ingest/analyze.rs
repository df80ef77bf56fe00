//! Analyzes records and builds a batch that is ready to commit.

use foldhash::HashMap;
use rayon::prelude::*;

use super::Checkpoint;
use crate::{
    context::AppContext,
    model::{
        DateRange, IngestReport, InputRecord, LanguageLabel, Notice, NoticeAction, RecordContent,
        Tweet,
    },
    store::AnalyzedTweet,
    text::{Analysis, Models},
};

const TEXTS_PER_TASK: usize = 512;

/// Records that are committed together.
#[derive(Default)]
pub(super) struct TweetBatch {
    pub tweets: Vec<IncomingTweet>,
    pub notices: Vec<IncomingNotice>,
    /// Before the commit, counts only the records whose outcome does not depend on the database.
    pub report: IngestReport,
    /// `true` if more batches of the upload follow immediately, so workers should defer its days.
    pub is_bulk: bool,
    /// The date range that the upload's previous batches wrote to.
    pub previous_date_range: Option<DateRange>,
    pub checkpoint: Option<Checkpoint>,
}

pub(super) struct IncomingTweet {
    pub line: u64,
    /// Boxed, because it is moved several times before it is inserted.
    pub analyzed: Box<AnalyzedTweet>,
}

pub(super) struct IncomingNotice {
    pub notice: Notice,
    /// The index in [`TweetBatch::tweets`] of the first tweet after the notice.
    pub next_tweet_index: usize,
    /// `None` if the record is already counted as a skipped tweet.
    line: Option<u64>,
}

/// The error code of a notice whose id matches several tweets.
pub(super) const AMBIGUOUS_ID: &str = "ambiguous_id";

impl IncomingNotice {
    /// Counts the notice in `report`. `ambiguity` is the error detail of a notice that was ambiguous.
    pub fn record_outcome(&self, report: &mut IngestReport, ambiguity: Option<String>) {
        match (self.line, ambiguity, self.notice.action) {
            (None, ..) => {}
            (Some(line), Some(detail), _) => report.record_rejection(line, AMBIGUOUS_ID, detail),
            (Some(line), None, NoticeAction::Lift(_)) => report.record_skip(line, "stream_notice"),
            (Some(line), None, NoticeAction::Hide(reason)) => report.record_skip(line, reason),
            (Some(_), None, _) => report.deleted += 1,
        }
    }
}

/// Counts a skipped or rejected record, passes a notice to `add_notice`, and returns an item.
pub(super) fn extract_item<T>(
    record: InputRecord<T>,
    report: &mut IngestReport,
    add_notice: impl FnOnce(Notice),
) -> Option<T> {
    report.line_reached = record.line;
    match record.content {
        RecordContent::Item(item) => return Some(item),
        RecordContent::Deletion(notice) => add_notice(notice),
        RecordContent::Skipped(reason) => report.record_skip(record.line, reason),
        RecordContent::Rejected { code, detail } => {
            report.record_rejection(record.line, code, detail)
        }
    }
    None
}

/// The number of CPU cores that an analysis may use.
#[derive(Clone, Copy)]
pub(super) enum Parallelism {
    AllCores,
    /// Reserves one core for a running commit, which is single-threaded and would stall the pipeline.
    ReserveOneCore,
}

pub(super) fn prepare_batch(
    context: &AppContext,
    records: Vec<InputRecord<Tweet>>,
    parallelism: Parallelism,
) -> TweetBatch {
    let texts = records.iter().filter_map(|record| match &record.content {
        RecordContent::Item(tweet) if !tweet.is_bare_repost() => {
            Some((tweet.text.as_str(), tweet.language))
        }
        _ => None,
    });
    let mut analyses = analyze_texts(context, texts, parallelism).into_iter();
    let mut batch =
        TweetBatch { tweets: Vec::with_capacity(records.len()), ..TweetBatch::default() };
    for record in records {
        let line = record.line;
        let next_tweet_index = batch.tweets.len();
        let mut add_notice =
            |notice, line| batch.notices.push(IncomingNotice { notice, next_tweet_index, line });
        let item = extract_item(record, &mut batch.report, |notice| add_notice(notice, Some(line)));
        let Some(tweet) = item else { continue };
        // A bare repost is analyzed once it has its original's text.
        let analysis = if tweet.is_bare_repost() {
            Some(Default::default())
        } else {
            analyses.next().flatten()
        };
        match analysis {
            Some((analysis, frames)) => {
                let analyzed = Box::new(AnalyzedTweet { tweet, analysis, frames });
                batch.tweets.push(IncomingTweet { line, analyzed });
            }
            None => {
                batch.report.record_skip(line, "not_english");
                if tweet.edit > 0 {
                    add_notice(Notice::retract_post(tweet.key, tweet.edit), None);
                }
            }
        }
    }
    batch
}

/// Analyzes previously accepted `tweets` as English, without language detection.
pub fn analyze_tweets(context: &AppContext, tweets: Vec<Tweet>) -> Vec<AnalyzedTweet> {
    let english = LanguageLabel::Detected { english: true };
    let analyses = analyze_texts(
        context,
        tweets.iter().map(|tweet| (tweet.text.as_str(), english)),
        Parallelism::AllCores,
    );
    let pairs = tweets.into_iter().zip(analyses.into_iter().map(Option::unwrap_or_default));
    pairs.map(|(tweet, (analysis, frames))| AnalyzedTweet { tweet, analysis, frames }).collect()
}

/// The encoded analysis and the frames of a text; `None` unless it is English.
type EncodedAnalysis = Option<(Vec<u8>, Option<String>)>;

/// Analyzes `texts` in parallel. Each distinct text is analyzed once.
fn analyze_texts<'a>(
    context: &AppContext,
    texts: impl Iterator<Item = (&'a str, LanguageLabel)>,
    parallelism: Parallelism,
) -> Vec<EncodedAnalysis> {
    let mut first_index_by_text = HashMap::default();
    let texts: Vec<_> = texts
        .enumerate()
        .map(|(index, text)| (text, index, *first_index_by_text.entry(text).or_insert(index)))
        .collect();
    let analyze_chunk = |texts: &[((&str, LanguageLabel), usize, usize)]| {
        let (mut analysis, mut scratch) = (Analysis::default(), FrameScratch::default());
        context.analyzers.with_stage(|analyzer| {
            let analyze_text = |&((text, label), index, first_index)| {
                (index == first_index && analyzer.analyze_english(text, label, &mut analysis)).then(
                    || {
                        let mut encoded = Vec::with_capacity(analysis.tokens.len() * 3 + 16);
                        analysis.encode_into(&mut encoded);
                        (encoded, scratch.serialize_frames(&context.models, text, &analysis))
                    },
                )
            };
            texts.iter().map(analyze_text).collect::<Vec<EncodedAnalysis>>()
        })
    };
    let chunk_size = match parallelism {
        Parallelism::AllCores => TEXTS_PER_TASK,
        Parallelism::ReserveOneCore => {
            texts.len().div_ceil((rayon::current_num_threads() - 1).max(1))
        }
    };
    let mut analyses = if texts.len() <= chunk_size {
        analyze_chunk(&texts)
    } else {
        texts.par_chunks(chunk_size).flat_map_iter(analyze_chunk).collect()
    };
    for &(_, index, first_index) in
        texts.iter().filter(|(_, index, first_index)| index != first_index)
    {
        analyses[index] = analyses[first_index].clone();
    }
    analyses
}

#[derive(Default)]
struct FrameScratch {
    slots: [String; 3],
    json: Vec<u8>,
}

impl FrameScratch {
    /// Serializes the frames as `[[subject, verb, object], …]`, with `null` for a missing argument.
    fn serialize_frames(
        &mut self,
        models: &Models,
        text: &str,
        analysis: &Analysis,
    ) -> Option<String> {
        self.json.clear();
        for frame in &analysis.frames {
            models.write_frame(text, analysis, frame, &mut self.slots);
            let slots = self.slots.each_ref().map(|slot| (!slot.is_empty()).then_some(slot));
            if slots[1].is_some() {
                self.json.push(if self.json.is_empty() { b'[' } else { b',' });
                serde_json::to_writer(&mut self.json, &slots).ok()?;
            }
        }
        let json = str::from_utf8(&self.json).ok().filter(|json| !json.is_empty())?;
        Some([json, "]"].concat())
    }
}
