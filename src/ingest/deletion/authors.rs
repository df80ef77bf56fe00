//! Selects the tweets of one author, and the retweets of them.
//!
//! An account id identifies an author. A handle identifies the author of a tweet that has no account
//! id, and belongs to an account only if no other account was seen with it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{
    reference::SealedIndexKey, sealed_index::hash_author_fields, selection::TweetSelection,
};
use crate::{
    model::{Author, DateRange, Error, ErrorKind, Result},
    store::{Db, StreamRow, TweetFilter, TweetLookup, TweetScan, format_author_key},
};

const MAX_LISTED_ACCOUNTS: usize = 10;

/// One occurrence of an author in a tweet, as its author or as the author of its original.
struct AuthorOccurrence {
    handle_hash: Option<i64>,
    account_hash: Option<i64>,
    source: OccurrenceSource,
}

enum OccurrenceSource {
    Stored { key: String, author: Author },
    Sealed { row_id: i64 },
}

/// The handles and account ids to search for.
#[derive(Clone, Default, PartialEq)]
struct SearchTerms {
    /// Handles in lower case, and account ids. A sealed day stores only their hashes.
    names: BTreeSet<String>,
    handle_hashes: BTreeSet<i64>,
    account_hashes: BTreeSet<i64>,
}

/// Selects the tweets of `user`: an account id, or else a handle. With `@` it is always a handle.
/// `db` must be a snapshot.
pub(super) async fn select_author(
    db: &mut Db,
    stream: &StreamRow,
    user: &str,
) -> Result<TweetSelection> {
    let handle = user.trim_start_matches('@');
    let handle_hash = SealedIndexKey::Handle(handle).to_hash();
    let requested_account = (handle == user).then(|| SealedIndexKey::AccountId(user).to_hash());
    let mut terms = SearchTerms {
        names: [handle.to_owned(), handle.to_lowercase()].into(),
        handle_hashes: [handle_hash].into(),
        account_hashes: requested_account.into_iter().collect(),
    };
    // Iterates to a fixed point: a handle resolves to its account, and the account to its other handles.
    let (occurrences, account_hash) = loop {
        let occurrences = find_occurrences(db, stream, &terms).await?;
        let account_hash = match requested_account {
            Some(_)
                if occurrences
                    .iter()
                    .any(|occurrence| occurrence.account_hash == requested_account) =>
            {
                requested_account
            }
            _ => find_unique_account(&occurrences, handle, handle_hash)?,
        };
        let previous_terms = terms.clone();
        for occurrence in
            occurrences.iter().filter(|occurrence| occurrence.has_account(account_hash))
        {
            terms.handle_hashes.extend(occurrence.handle_hash);
            terms.account_hashes.extend(occurrence.account_hash);
            if let OccurrenceSource::Stored { author, .. } = &occurrence.source {
                terms.names.extend(author.name.as_deref().map(str::to_lowercase));
                terms.names.extend(author.id.clone());
            }
        }
        if terms == previous_terms {
            break (occurrences, account_hash);
        }
    };

    let (own_occurrences, other_occurrences): (Vec<_>, Vec<_>) =
        occurrences.iter().partition(|occurrence| occurrence.has_account(account_hash));
    let mut own_handles: HashSet<_> =
        own_occurrences.iter().filter_map(|occurrence| occurrence.handle_hash).collect();
    own_handles.extend(account_hash.is_none().then_some(handle_hash));
    for occurrence in
        other_occurrences.iter().filter(|occurrence| occurrence.account_hash.is_some())
    {
        occurrence.handle_hash.inspect(|hash| _ = own_handles.remove(hash));
    }
    let has_own_handle = |occurrence: &&AuthorOccurrence| {
        occurrence.account_hash.is_none()
            && occurrence.handle_hash.is_some_and(|hash| own_handles.contains(&hash))
    };
    let mut selection = TweetSelection::default();
    for occurrence in
        own_occurrences.into_iter().chain(other_occurrences.into_iter().filter(has_own_handle))
    {
        match &occurrence.source {
            OccurrenceSource::Stored { key, .. } => selection.keys.push(key.clone()),
            OccurrenceSource::Sealed { row_id } => selection.sealed_row_ids.push(*row_id),
        }
    }
    let own_names = terms.names.iter().filter(|name| {
        own_handles.contains(&SealedIndexKey::Handle(name).to_hash())
            || account_hash == Some(SealedIndexKey::AccountId(name).to_hash())
    });
    selection.quote_sources = own_names.map(|name| format_author_key(name)).collect();
    Ok(selection)
}

/// Selects the tweets of each of `account_ids` that has any, by index.
pub(super) async fn select_accounts(
    db: &mut Db,
    stream: &StreamRow,
    account_ids: Vec<String>,
) -> Result<HashMap<String, TweetSelection>> {
    let mut selections = HashMap::<_, TweetSelection>::default();
    if account_ids.is_empty() {
        return Ok(selections);
    }
    let authored = db.find_tweets(stream.id, TweetLookup::AuthorIds(account_ids.clone())).await?;
    let retweeted = TweetLookup::OriginalAuthorIds(account_ids.clone());
    let retweets = db.find_tweets(stream.id, retweeted).await?;
    let authored = authored.decode_rows()?.into_iter().map(|row| (row.author_id, row));
    let retweets = retweets.decode_rows()?.into_iter().map(|row| (row.original_author_id, row));
    for (account_id, row) in authored.chain(retweets) {
        let selection = selections.entry(account_id.unwrap_or_default().to_owned()).or_default();
        selection.keys.push(row.key.to_owned());
    }
    let ids_by_hash: HashMap<_, _> =
        account_ids.iter().map(|id| (SealedIndexKey::AccountId(id).to_hash(), id)).collect();
    let hashes = ids_by_hash.keys().copied().collect();
    for reference in db.find_sealed_references(stream.id, hashes).await? {
        let selection = selections.entry(ids_by_hash[&reference.hash].clone()).or_default();
        selection.sealed_row_ids.push(reference.row_id);
    }
    Ok(selections)
}

impl AuthorOccurrence {
    fn has_account(&self, account_hash: Option<i64>) -> bool {
        account_hash.is_some() && self.account_hash == account_hash
    }
}

/// Returns the account that was seen with `handle`, if any. Several accounts are an error.
fn find_unique_account(
    occurrences: &[AuthorOccurrence],
    handle: &str,
    handle_hash: i64,
) -> Result<Option<i64>> {
    let matches =
        || occurrences.iter().filter(|occurrence| occurrence.handle_hash == Some(handle_hash));
    let account_hashes: BTreeSet<_> =
        matches().filter_map(|occurrence| occurrence.account_hash).collect();
    if account_hashes.len() <= 1 {
        return Ok(account_hashes.first().copied());
    }
    let account_ids = matches().filter_map(|occurrence| match &occurrence.source {
        OccurrenceSource::Stored { author, .. } => author.id.as_deref(),
        OccurrenceSource::Sealed { .. } => None,
    });
    let account_ids = BTreeSet::from_iter(account_ids).into_iter().take(MAX_LISTED_ACCOUNTS);
    let detail = format!(
        "`user` is `{handle}`, which {} accounts have used, so nothing was deleted; pass one account id: {}",
        account_hashes.len(),
        account_ids.collect::<Vec<_>>().join(", ")
    );
    Err(Error::new(ErrorKind::Conflict, "ambiguous_user", detail))
}

async fn find_occurrences(
    db: &mut Db,
    stream: &StreamRow,
    terms: &SearchTerms,
) -> Result<Vec<AuthorOccurrence>> {
    let mut occurrences = Vec::new();
    for day in db.list_days(stream.id, DateRange::ALL).await? {
        // The databases agree on the lower case of ASCII only, so other handles need a full scan.
        let filter = match terms.names.iter().all(|name| name.is_ascii()) {
            true => TweetFilter::Authors(Vec::from_iter(terms.names.clone())),
            false => TweetFilter::All,
        };
        let mut scan = TweetScan::new(day.get_assigned_row_ids(), filter);
        while let Some(page) = scan.fetch_next_page(db).await? {
            for tweet in page.decode_rows()?.into_iter().map(|row| row.to_tweet()) {
                occurrences.extend(tweet.iter_authors().filter_map(|author| {
                    let (handle_hash, account_hash) = hash_author_fields(author);
                    let is_match = handle_hash
                        .is_some_and(|hash| terms.handle_hashes.contains(&hash))
                        || account_hash.is_some_and(|hash| terms.account_hashes.contains(&hash));
                    let source = is_match.then(|| OccurrenceSource::Stored {
                        key: tweet.key.clone(),
                        author: author.clone(),
                    })?;
                    Some(AuthorOccurrence { handle_hash, account_hash, source })
                }));
            }
        }
    }
    let hashes = terms.handle_hashes.union(&terms.account_hashes).copied().collect();
    for reference in db.find_sealed_references(stream.id, hashes).await? {
        let (handle_hash, account_hash) = match terms.handle_hashes.contains(&reference.hash) {
            true => (Some(reference.hash), reference.alias),
            false => (reference.alias, Some(reference.hash)),
        };
        let source = OccurrenceSource::Sealed { row_id: reference.row_id };
        occurrences.push(AuthorOccurrence { handle_hash, account_hash, source });
    }
    Ok(occurrences)
}
