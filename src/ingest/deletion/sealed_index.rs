//! Builds the index that deletion uses for a day after retention has dropped its tweets.
//!
//! Every word and element that the day retains is tied to tweets of up to three authors. It is deleted
//! with the last of those tweets, so retained text always has a source that was not deleted.

use aho_corasick::AhoCorasick;
use foldhash::{HashMap, HashSet};
use jiff::civil::Date;

use super::{
    copies::{compute_copy_key, compute_original_key},
    invalidation::list_words,
    lookup::get_sent_id_reference,
    redaction::{fold_text, list_quoted_keys},
    reference::{SealedIndexKey, to_retweet_hash},
};
use crate::{
    model::{Author, Element, Error, Result, Tweet},
    store::{Db, ElementRun, SealedReference, SealedTweet, StoredEvent, TweetRow},
};

/// The number of authors that are recorded for a word or an element. An element with fewer authors is
/// their own wording, and is not retained.
const SOURCE_AUTHOR_COUNT: usize = 3;
/// The counts of a larger event are not reduced when one of its later tweets is deleted.
const MAX_INDEXED_TWEETS_PER_EVENT: usize = 256;

/// The author hash and the row id of each tweet that is recorded for one word or element.
type SourceTweets = Vec<(i64, i64)>;

/// Collects the index of one day from a scan of its tweets.
pub struct SealedIndexBuilder {
    date: Date,
    event_row_ids: HashSet<i64>,
    quoted_keys: HashSet<String>,
    /// Matches `words` by index.
    word_matcher: AhoCorasick,
    words: Vec<(String, SourceTweets)>,
    elements: HashMap<String, SourceTweets>,
    element_runs: Vec<ElementRun>,
    tweets: Vec<SealedTweet>,
    references: Vec<SealedReference>,
}

impl SealedIndexBuilder {
    /// Starts the index of the day `date`, whose stored results are the other parameters.
    pub fn new(
        date: Date,
        events: &[StoredEvent],
        bursts: &[Element],
        element_runs: Vec<ElementRun>,
    ) -> Result<Self> {
        let row_ids = events
            .iter()
            .flat_map(|stored| stored.row_ids.iter().take(MAX_INDEXED_TWEETS_PER_EVENT));
        let keys = events.iter().flat_map(|stored| list_quoted_keys(&stored.event.report));
        let words = Vec::from_iter(list_words(events, bursts));
        let mut elements = HashMap::default();
        for run in &element_runs {
            let counts = run.parse_counts()?.into_iter();
            let repeated = counts.filter(|&(_, count)| count as usize >= SOURCE_AUTHOR_COUNT);
            elements.extend(repeated.map(|(element, _)| (element, SourceTweets::new())));
        }
        Ok(Self {
            date,
            event_row_ids: row_ids.copied().collect(),
            quoted_keys: keys.map(str::to_owned).collect(),
            word_matcher: AhoCorasick::new(&words).map_err(Error::internal)?,
            words: words.into_iter().map(|word| (word, SourceTweets::new())).collect(),
            elements,
            element_runs,
            tweets: Vec::new(),
            references: Vec::new(),
        })
    }

    pub fn add_tweet(&mut self, row: &TweetRow<'_>) -> Result<()> {
        let tweet = row.to_tweet();
        let key_hash = SealedIndexKey::Key(row.key).to_hash();
        let author_hash = tweet.iter_authors().filter_map(hash_author).last().unwrap_or(key_hash);
        let mut is_indexed =
            self.event_row_ids.contains(&row.row_id) || self.quoted_keys.contains(row.key);
        let mut add_source = |sources: &mut SourceTweets| {
            let is_new_author = sources.iter().all(|&(other_hash, _)| other_hash != author_hash);
            if sources.len() < SOURCE_AUTHOR_COUNT && is_new_author {
                sources.push((author_hash, row.row_id));
                is_indexed = true;
            }
        };
        // The frames have the normalized spelling of the words.
        let frames = row.frames.unwrap_or("[]");
        let text = fold_text(&[row.text, row.links, frames].concat());
        for word in self.word_matcher.find_overlapping_iter(&text) {
            add_source(&mut self.words[word.pattern()].1);
        }
        let frames: Vec<[Option<String>; 3]> = serde_json::from_str(frames)?;
        for element in frames.as_flattened().iter().flatten() {
            self.elements.get_mut(element).into_iter().for_each(&mut add_source);
        }
        if is_indexed {
            let copy_hash = compute_copy_key(&tweet).map(|key| SealedIndexKey::Key(&key).to_hash());
            let (row_id, created_at) = (row.row_id, row.created_at);
            self.tweets.push(SealedTweet { row_id, created_at, key_hash, copy_hash, author_hash });
            let references = list_references(&tweet).into_iter();
            self.references.extend(references.map(|(hash, alias)| SealedReference {
                hash,
                row_id,
                alias,
            }));
        }
        Ok(())
    }

    /// Stores the index, and returns the element counts that the day may retain.
    pub async fn store_index(mut self, db: &mut Db, stream_id: i64) -> Result<Vec<ElementRun>> {
        self.elements.retain(|_, sources| sources.len() == SOURCE_AUTHOR_COUNT);
        let date = self.date;
        let words =
            self.words.iter().map(|(word, sources)| (SealedIndexKey::Word(date, word), sources));
        let elements = self.elements.iter();
        let elements =
            elements.map(|(element, sources)| (SealedIndexKey::Element(date, element), sources));
        for (reference, sources) in words.chain(elements) {
            let hash = reference.to_hash();
            let row_ids = sources.iter().map(|&(_, row_id)| row_id);
            self.references.extend(row_ids.map(|row_id| SealedReference {
                hash,
                row_id,
                alias: None,
            }));
        }
        self.references.sort_unstable();
        self.references.dedup_by_key(|reference| (reference.hash, reference.row_id));
        db.insert_sealed_index(stream_id, &self.tweets, &self.references).await?;
        for run in &mut self.element_runs {
            run.retain_elements(|element| self.elements.contains_key(element))?;
        }
        Ok(self.element_runs)
    }
}

/// The hashes of the handle and of the account id.
pub(super) fn hash_author_fields(author: &Author) -> (Option<i64>, Option<i64>) {
    let handle_hash = author.name.as_deref().map(|handle| SealedIndexKey::Handle(handle).to_hash());
    (handle_hash, author.id.as_deref().map(|id| SealedIndexKey::AccountId(id).to_hash()))
}

fn hash_author(author: &Author) -> Option<i64> {
    let (handle_hash, account_hash) = hash_author_fields(author);
    account_hash.or(handle_hash)
}

/// The hash and the alias of each id and author by which a deletion can name `tweet`.
fn list_references(tweet: &Tweet) -> Vec<(i64, Option<i64>)> {
    let original_hash = compute_original_key(tweet).map(|key| SealedIndexKey::Key(&key).to_hash());
    let ids = [
        Some(SealedIndexKey::Key(&tweet.key).to_hash()),
        get_sent_id_reference(tweet).map(SealedIndexKey::to_hash),
        original_hash.map(to_retweet_hash),
    ];
    let authors = tweet.iter_authors().map(hash_author_fields);
    let authors = authors.flat_map(|(handle, account)| [(handle, account), (account, handle)]);
    let references = ids.map(|hash| (hash, None)).into_iter().chain(authors);
    references.filter_map(|(hash, alias)| Some((hash?, alias))).collect()
}
