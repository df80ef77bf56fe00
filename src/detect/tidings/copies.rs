//! Separates a day's independent reports from the shares and retweets that copy them.
//!
//! A copy repeats a run of an earlier report's words verbatim, with at most a short comment. Only
//! reports are indexed here and read by later stages, so a copy changes no burst, cluster or
//! description. It joins its report's event afterwards.

use foldhash::HashMap;

use super::{terms::DayTerms, words::TokenWord};
use crate::{
    detect::{interner::hash_key_pair, tweets::DayTweetTable},
    text::{Token, TokenKind},
};

/// The minimum length of a copied run, unless it is the whole of both texts.
const SHINGLE_WORDS: usize = 4;
const MIN_RUN_CONTENT_WORDS: usize = 3;
/// The minimum length of a run to which a copy adds a comment, if the run is only part of a clause
/// of the report. A shorter one can be a name with a title, which independent reports share.
const MIN_COMMENTED_FRAGMENT_WORDS: usize = 7;
/// The maximum number of content words that a copy adds to the run.
const MAX_COMMENT_WORDS: usize = 6;
/// The number of shingle offsets, from the start of each clause, at which a report is indexed.
const INDEXED_OFFSETS: usize = 2;
/// The maximum number of reports that are compared through one shingle, latest first.
const MAX_CANDIDATES: usize = 32;

/// A word's hash and three flags. Stop words are included, and all numbers have one hash.
#[derive(Clone, Copy)]
pub(super) struct PackedWord(u32);

impl PackedWord {
    const STARTS_CLAUSE: u32 = 1;
    /// The word has a term, and is not a number or part of a hashtag or mention.
    const CONTENT: u32 = 2;
    const NAME: u32 = 4;
    const FLAG_BITS: u32 = 3;

    pub fn new(token: &Token, word: &TokenWord, starts_clause: bool) -> Self {
        let hash = if token.kind == TokenKind::Number { 0 } else { word.key as u32 };
        let has_term = word.term_key().is_some();
        // The tagger misclassifies capitalized comments such as "Huge" as names.
        let is_name = token.kind == TokenKind::Mention || token.tag.is_name() && !word.is_common;
        let flags = [
            (Self::STARTS_CLAUSE, starts_clause),
            (Self::CONTENT, has_term && token.kind == TokenKind::Word),
            (Self::NAME, has_term && is_name),
        ];
        let flags: u32 = flags.iter().map(|&(flag, is_set)| flag * u32::from(is_set)).sum();
        Self(hash << Self::FLAG_BITS | flags)
    }

    fn has_flags(self, flags: u32) -> bool {
        self.0 & flags == flags
    }

    fn get_hash(self) -> u32 {
        self.0 >> Self::FLAG_BITS
    }
}

/// The independent reports of a day, among the tweets that the default method processes.
#[derive(Default)]
pub(super) struct Reports {
    /// The position of each report's first tweet, ascending.
    pub positions: Vec<u32>,
    /// For each text, the index into `positions` of the report that it is or copies.
    pub index_by_text: Vec<Option<u32>>,
}

impl Reports {
    pub fn from_tweets(tweets: &DayTweetTable, terms: &DayTerms) -> Self {
        let mut index = ShingleIndex::default();
        let (mut positions, mut index_by_text) = (Vec::new(), vec![None; tweets.text_id_bound()]);
        let mut report_words = Vec::new();
        for (position, post) in (0..).zip(tweets.posts()) {
            if index_by_text[post.text_id as usize].is_some() || !terms.is_eligible(post) {
                continue;
            }
            let words = terms.get_words(post.text_id);
            // An author counts once anyway, and may reuse boilerplate for different news.
            let is_own = |report: u32| {
                post.author == post.poster
                    && post.author == tweets.posts()[positions[report as usize] as usize].author
            };
            let runs = index.find_candidates(words).filter_map(|(offset, posting)| {
                let source = report_words[posting.report as usize];
                let length = measure_copied_run(source, posting.offset.into(), words, offset)?;
                (!is_own(posting.report)).then_some((length, posting.report))
            });
            let longest = runs.min_by_key(|&(length, report)| (std::cmp::Reverse(length), report));
            let report = longest.map_or(positions.len() as u32, |(_, report)| report);
            if longest.is_none() {
                index.insert_report(report, words);
                report_words.push(words);
                positions.push(position);
            }
            index_by_text[post.text_id as usize] = Some(report);
        }
        Self { positions, index_by_text }
    }
}

/// Maps runs of `SHINGLE_WORDS` words to the reports that contain them near the start of a clause.
#[derive(Default)]
struct ShingleIndex {
    /// For each shingle's hash, the index of its latest posting.
    heads: HashMap<u32, u32>,
    postings: Vec<Posting>,
}

#[derive(Clone, Copy)]
struct Posting {
    report: u32,
    offset: u16,
    /// The index of the previous posting of the same shingle, or `u32::MAX`.
    previous: u32,
}

impl ShingleIndex {
    fn insert_report(&mut self, report_index: u32, words: &[PackedWord]) {
        for (offset, hash) in hash_shingles(words) {
            let mut preceding = words[..=offset].iter().rev().take(INDEXED_OFFSETS);
            if offset < SHINGLE_WORDS
                || preceding.any(|word| word.has_flags(PackedWord::STARTS_CLAUSE))
            {
                let previous = self.heads.insert(hash, self.postings.len() as u32);
                let previous = previous.unwrap_or(u32::MAX);
                self.postings.push(Posting {
                    report: report_index,
                    offset: offset as u16,
                    previous,
                });
            }
        }
    }

    /// Yields the offset and the postings of each shingle of `words` that could follow a comment.
    fn find_candidates(&self, words: &[PackedWord]) -> impl Iterator<Item = (usize, Posting)> {
        let mut content_count = 0;
        let shingles = hash_shingles(words).take_while(move |&(offset, _)| {
            let is_in_range = content_count <= MAX_COMMENT_WORDS;
            content_count += usize::from(words[offset].has_flags(PackedWord::CONTENT));
            is_in_range
        });
        shingles.flat_map(|(offset, hash)| {
            let get_posting = |index: u32| self.postings.get(index as usize).copied();
            let latest = self.heads.get(&hash).copied().and_then(get_posting);
            let postings = std::iter::successors(latest, move |last| get_posting(last.previous));
            postings.take(MAX_CANDIDATES).map(move |posting| (offset, posting))
        })
    }
}

/// Yields each shingle's offset and hash. A text shorter than `SHINGLE_WORDS` is one shingle.
fn hash_shingles(words: &[PackedWord]) -> impl Iterator<Item = (usize, u32)> {
    let hash_shingle = |shingle: &[PackedWord]| {
        let pack = |word: &[PackedWord]| {
            word.iter().fold(0, |packed, word| packed << 32 | u64::from(word.get_hash()))
        };
        let (first, second) = shingle.split_at(shingle.len() / 2);
        hash_key_pair(pack(first), pack(second)) as u32
    };
    words.windows(words.len().clamp(1, SHINGLE_WORDS)).map(hash_shingle).enumerate()
}

/// Returns the length of the common run through `source[source_offset]` and `text[text_offset]`,
/// if that run makes `text` a copy of `source`.
fn measure_copied_run(
    source: &[PackedWord],
    source_offset: usize,
    text: &[PackedWord],
    text_offset: usize,
) -> Option<usize> {
    let is_equal = |(a, b): &(&PackedWord, &PackedWord)| a.get_hash() == b.get_hash();
    let backward = source[..source_offset].iter().rev().zip(text[..text_offset].iter().rev());
    let backward = backward.take_while(is_equal).count();
    let (source_start, text_start) = (source_offset - backward, text_offset - backward);
    let length =
        source[source_start..].iter().zip(&text[text_start..]).take_while(is_equal).count();
    if length == source.len() && length == text.len() {
        return Some(length);
    }
    let count_content = |words: &[PackedWord]| {
        words.iter().filter(|word| word.has_flags(PackedWord::CONTENT)).count()
    };
    let run_content = count_content(&text[text_start..text_start + length]);
    let comment_content = count_content(text) - run_content;
    if length < SHINGLE_WORDS
        || run_content < MIN_RUN_CONTENT_WORDS
        || comment_content > run_content.min(MAX_COMMENT_WORDS)
    {
        return None;
    }
    let before = [
        RunContext::from_words_before(source, source_start),
        RunContext::from_words_before(text, text_start),
    ];
    let after = [
        RunContext::from_words_after(source, source_start + length),
        RunContext::from_words_after(text, text_start + length),
    ];
    let is_fragment = before[0].continues_clause || after[0].continues_clause;
    // One phrase with another name in the same position describes another event.
    let replaces_name = |[source, text]: [RunContext; 2]| {
        text.has_name
            && source.continues_clause == text.continues_clause
            && (source.has_name || source.continues_clause)
    };
    let is_long_enough =
        comment_content == 0 || !is_fragment || length >= MIN_COMMENTED_FRAGMENT_WORDS;
    (is_long_enough && !replaces_name(before) && !replaces_name(after)).then_some(length)
}

/// The words between one end of a run and the next clause boundary beyond it.
#[derive(Clone, Copy)]
struct RunContext {
    has_name: bool,
    /// `true` if the words include a name or a content word and are in the same clause as the run.
    continues_clause: bool,
}

impl RunContext {
    /// A mention before the run can be its subject, and so counts as a name.
    fn from_words_before(words: &[PackedWord], start: usize) -> Self {
        let clause = split_clauses(&words[..start]).next_back();
        Self::new(clause, words.get(start), PackedWord::NAME)
    }

    /// Mentions after the run are attribution, as in "via @name".
    fn from_words_after(words: &[PackedWord], end: usize) -> Self {
        let clause = split_clauses(&words[end..]).next();
        Self::new(clause, words.get(end), PackedWord::NAME | PackedWord::CONTENT)
    }

    /// `next_word` follows the edge of the run. A word with all of `name_flags` is a name.
    fn new(clause: Option<&[PackedWord]>, next_word: Option<&PackedWord>, name_flags: u32) -> Self {
        let contains = |flags| clause.into_iter().flatten().any(|word| word.has_flags(flags));
        let is_attached = next_word.is_some_and(|word| !word.has_flags(PackedWord::STARTS_CLAUSE));
        let has_name = contains(name_flags);
        Self {
            has_name,
            continues_clause: is_attached && (has_name || contains(PackedWord::CONTENT)),
        }
    }
}

fn split_clauses(words: &[PackedWord]) -> impl DoubleEndedIterator<Item = &[PackedWord]> {
    words.chunk_by(|_, next| !next.has_flags(PackedWord::STARTS_CLAUSE))
}
