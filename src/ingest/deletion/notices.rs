//! Applies platforms' removal notices to a locked stream.

use foldhash::{HashMap, HashSet};

use super::{
    authors::select_accounts,
    filter::format_account_subject,
    lookup::{CandidatesById, IdCandidate, IdField, describe_ambiguous_id, find_candidates},
    selection::{Permanence, TweetSelection, delete_selection},
};
use crate::{
    model::{Notice, NoticeAction, NoticeSubject, Restriction, RestrictionReason, Result},
    store::{Db, RestrictionRow, StreamRow, format_author_key},
};

/// The stored data that a set of notices may refer to.
struct NoticeMatches {
    posts: CandidatesById,
    accounts: HashMap<String, TweetSelection>,
    /// The ids of previously deleted posts. A repeated notice must not match another tweet.
    tombstones: HashSet<String>,
}

/// The tweets that one notice refers to.
struct NoticeTarget {
    /// The value of `restriction.subject`.
    subject: String,
    selection: TweetSelection,
    /// `false` if no stored tweet is known to match.
    is_matched: bool,
    /// The `edit` of the stored post; 0 for an account.
    edit: i64,
}

/// Applies `notices` in order. Returns the index and the error detail of each ambiguous notice, which
/// has no effect.
pub(in crate::ingest) async fn apply_notices(
    db: &mut Db,
    stream: &StreamRow,
    notices: &[&Notice],
) -> Result<Vec<(usize, String)>> {
    let matches = NoticeMatches::load_matches(db, stream, notices).await?;
    let (mut ambiguous, mut permanent, mut changes) =
        (Vec::new(), TweetSelection::default(), Vec::new());
    let mut hidden = TweetSelection::default();
    for (index, notice) in notices.iter().enumerate() {
        match (matches.resolve_subject(&notice.subject), notice.action) {
            (_, NoticeAction::Hide(_)) => {
                hidden.keys.extend(matches.find_stored_key(&notice.subject))
            }
            (Err(detail), _) => ambiguous.push((index, detail)),
            (Ok(None), _) => {}
            (Ok(Some(target)), NoticeAction::Delete) => permanent.merge_selection(target.selection),
            (Ok(Some(target)), NoticeAction::Restrict(restriction)) => {
                changes.push(RestrictionChange { notice, target, restriction, is_active: true });
            }
            (Ok(Some(target)), NoticeAction::Lift(restriction)) => {
                changes.push(RestrictionChange { notice, target, restriction, is_active: false });
            }
        }
    }
    let mut reversible = update_restrictions(db, stream, changes).await?;
    reversible.merge_selection(hidden);
    delete_selection(db, stream, permanent, Permanence::Permanent).await?;
    delete_selection(db, stream, reversible, Permanence::Reversible).await?;
    Ok(ambiguous)
}

struct RestrictionChange<'a> {
    notice: &'a Notice,
    target: NoticeTarget,
    restriction: Restriction,
    is_active: bool,
}

/// Stores the changes that are newer than the stored restrictions. Returns the tweets of the changed
/// restrictions that are active afterwards.
async fn update_restrictions(
    db: &mut Db,
    stream: &StreamRow,
    changes: Vec<RestrictionChange<'_>>,
) -> Result<TweetSelection> {
    if changes.is_empty() {
        return Ok(TweetSelection::default());
    }
    let subjects = changes.iter().map(|change| change.target.subject.clone()).collect();
    let stored = db.find_restrictions(stream.id, subjects).await?.into_iter();
    let mut rows: HashMap<(String, RestrictionReason), _> =
        stored.map(|row| ((row.subject.clone(), row.restriction.reason), row)).collect();
    let mut selections = HashMap::default();
    for RestrictionChange { notice, target, restriction, is_active } in changes {
        let row_key = (target.subject.clone(), restriction.reason);
        let is_new = match rows.get(&row_key) {
            Some(row) if row.restriction.sequence == restriction.sequence => {
                row.is_active != is_active
            }
            Some(row) => row.restriction.sequence < restriction.sequence,
            None => true,
        };
        if is_new {
            let is_removed = is_active && restriction.covers_version(target.edit);
            selections.insert(row_key.clone(), is_removed.then_some(target.selection));
            if !notice.is_ordered || (is_active && target.is_matched) || rows.contains_key(&row_key)
            {
                rows.insert(
                    row_key,
                    RestrictionRow { subject: target.subject, restriction, is_active },
                );
            }
        }
    }
    if !selections.is_empty() {
        db.replace_restrictions(stream.id, rows.into_values().collect()).await?;
    }
    let mut selection = TweetSelection::default();
    selections.into_values().flatten().for_each(|other| selection.merge_selection(other));
    Ok(selection)
}

impl NoticeMatches {
    async fn load_matches(db: &mut Db, stream: &StreamRow, notices: &[&Notice]) -> Result<Self> {
        let (mut post_ids, mut account_ids) = (Vec::new(), Vec::new());
        for notice in notices {
            match &notice.subject {
                NoticeSubject::Post { id, .. } | NoticeSubject::LocalPost(id) => {
                    post_ids.push(id.clone())
                }
                NoticeSubject::Account(id) => account_ids.push(id.clone()),
                NoticeSubject::PostOrAccount(id) => {
                    post_ids.push(id.clone());
                    account_ids.push(id.clone());
                }
            }
        }
        Ok(Self {
            tombstones: db
                .find_tombstones(stream.id, post_ids.clone())
                .await?
                .into_iter()
                .collect(),
            posts: find_candidates(db, stream, post_ids).await?,
            accounts: select_accounts(db, stream, account_ids).await?,
        })
    }

    /// Returns `None` if the notice can have no effect, and an error detail if it is ambiguous.
    fn resolve_subject(&self, subject: &NoticeSubject) -> Result<Option<NoticeTarget>, String> {
        let id = subject.id();
        let candidates = self.posts.get(id).into_iter().flatten();
        let candidates: Vec<&IdCandidate> = match subject {
            NoticeSubject::Account(_) => return Ok(Some(self.resolve_account(id))),
            NoticeSubject::PostOrAccount(_) if self.accounts.contains_key(id) => {
                return Ok(Some(self.resolve_account(id)));
            }
            NoticeSubject::LocalPost(_) => {
                candidates.filter(|candidate| candidate.field == IdField::LocalId).collect()
            }
            NoticeSubject::Post { .. } | NoticeSubject::PostOrAccount(_) => {
                let matches_sent_id = !self.tombstones.contains(id);
                let is_match = |candidate: &&IdCandidate| {
                    candidate.field == IdField::Key
                        || (candidate.field == IdField::SentId && matches_sent_id)
                };
                candidates.filter(is_match).collect()
            }
        };
        let author_id = match subject {
            NoticeSubject::Post { author_id, .. } => author_id.as_ref(),
            _ => None,
        };
        let has_key_match = candidates.iter().any(|candidate| candidate.field == IdField::Key);
        // The notice's account id only separates tweets that share an id, since a sender may have
        // replaced the account ids.
        let is_by_author = |candidate: &&IdCandidate| {
            author_id
                .zip(candidate.author_id.as_ref())
                .is_none_or(|(expected, actual)| expected == actual)
        };
        let by_author: Vec<_> = candidates.iter().copied().filter(is_by_author).collect();
        let candidates = if by_author.is_empty() && has_key_match { candidates } else { by_author };
        let mut selection = TweetSelection::default();
        let (subject, is_matched, edit) = match (&candidates[..], subject) {
            ([], NoticeSubject::LocalPost(_)) => return Ok(None),
            ([], _) => {
                selection.keys.push(id.to_owned());
                (id, false, 0)
            }
            ([candidate], _) => {
                selection.add_candidate(candidate);
                (candidate.key.as_deref().unwrap_or(id), true, candidate.edit)
            }
            _ => return Err(describe_ambiguous_id(id, &candidates)),
        };
        Ok(Some(NoticeTarget { subject: subject.to_owned(), selection, is_matched, edit }))
    }

    /// Returns the id of the post `subject` if it is the key of a tweet that no other account wrote.
    fn find_stored_key(&self, subject: &NoticeSubject) -> Option<String> {
        let NoticeSubject::Post { id, author_id } = subject else { return None };
        let candidate =
            self.posts.get(id)?.iter().find(|candidate| candidate.field == IdField::Key)?;
        let account_ids = author_id.as_ref().zip(candidate.author_id.as_ref());
        account_ids.is_none_or(|(expected, actual)| expected == actual).then(|| id.clone())
    }

    fn resolve_account(&self, account_id: &str) -> NoticeTarget {
        let stored = self.accounts.get(account_id);
        let mut selection = stored.cloned().unwrap_or_default();
        selection.quote_sources.push(format_author_key(account_id));
        let subject = format_account_subject(account_id);
        NoticeTarget { subject, selection, is_matched: stored.is_some(), edit: 0 }
    }
}
