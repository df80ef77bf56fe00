//! Resolves handles and account ids to authors.

use xxhash_rust::xxh3::xxh3_64;

use super::interner::KeyInterner;

/// The authors of one day.
///
/// Each handle, account id and anonymous text is interned as a *label*. Distinct account ids are
/// distinct authors. A handle without an id resolves to an id only if the day's tweets pair it with
/// exactly one, so a later tweet can change what a label resolves to.
#[derive(Debug, Default)]
pub(super) struct AuthorResolver {
    labels: KeyInterner,
    /// Indexed by label.
    states: Vec<LabelState>,
    lowercase_buffer: String,
}

/// Distinguishes a handle from an id with the same spelling.
#[derive(Clone, Copy)]
enum LabelKind {
    Handle,
    Id,
    Text,
}

#[derive(Clone, Copy, Debug, Default)]
struct LabelState {
    paired_ids: PairedIds,
    is_muted: bool,
}

/// The account ids that tweets pair with one handle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum PairedIds {
    #[default]
    None,
    One(u32),
    Several,
}

impl AuthorResolver {
    /// Each of `muted_authors` is a handle or an account id. A muted handle also mutes every id
    /// that a tweet pairs with it.
    pub fn new(muted_authors: &[String]) -> Self {
        let mut authors = Self::default();
        for muted in muted_authors {
            let muted = muted.trim().trim_start_matches('@');
            for label in [authors.intern_handle(muted), authors.intern(LabelKind::Id, muted)] {
                authors.states[label as usize].is_muted = true;
            }
        }
        authors
    }

    /// Returns the label of `id`, or else of `handle`, and records that the two are paired.
    pub fn intern_account(&mut self, handle: Option<&str>, id: Option<&str>) -> Option<u32> {
        let handle = handle.map(|handle| self.intern_handle(handle));
        let id = id.map(|id| self.intern(LabelKind::Id, id));
        if let (Some(handle), Some(id)) = (handle, id) {
            let LabelState { paired_ids, is_muted } = &mut self.states[handle as usize];
            let is_unique = [PairedIds::None, PairedIds::One(id)].contains(paired_ids);
            *paired_ids = if is_unique { PairedIds::One(id) } else { PairedIds::Several };
            self.states[id as usize].is_muted |= *is_muted;
        }
        id.or(handle)
    }

    /// Returns a label for the unknown author of `text`. Equal texts have one author.
    pub fn intern_anonymous(&mut self, text: &str) -> u32 {
        self.intern(LabelKind::Text, text)
    }

    /// Returns the author that `label` identifies, or `None` if that author is muted.
    pub fn resolve_unmuted(&self, label: u32) -> Option<u32> {
        let author = match self.states[label as usize].paired_ids {
            PairedIds::One(id) => id,
            PairedIds::None | PairedIds::Several => label,
        };
        (!self.states[author as usize].is_muted).then_some(author)
    }

    /// Returns the exclusive upper bound of labels and author ids.
    pub fn label_count(&self) -> usize {
        self.states.len()
    }

    fn intern_handle(&mut self, handle: &str) -> u32 {
        let mut lower_case = std::mem::take(&mut self.lowercase_buffer);
        lower_case.clear();
        if handle.is_ascii() {
            lower_case.push_str(handle);
            lower_case.make_ascii_lowercase();
        } else {
            lower_case.extend(handle.chars().flat_map(char::to_lowercase));
        }
        let label = self.intern(LabelKind::Handle, &lower_case);
        self.lowercase_buffer = lower_case;
        label
    }

    fn intern(&mut self, kind: LabelKind, name: &str) -> u32 {
        let (label, is_new) = self.labels.intern(xxh3_64(name.as_bytes()) ^ kind as u64);
        self.states.extend(is_new.then(LabelState::default));
        label
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handle_resolves_to_id_only_while_it_has_exactly_one() {
        let mut authors = AuthorResolver::default();
        let handle = authors.intern_account(Some("Harbour"), None).unwrap();
        let numeric_handle = authors.intern_account(Some("7"), None).unwrap();
        let first_id = authors.intern_account(Some("HARBOUR"), Some("7")).unwrap();
        assert_eq!(authors.resolve_unmuted(handle), Some(first_id));
        assert_ne!(authors.resolve_unmuted(numeric_handle), Some(first_id));

        let second_id = authors.intern_account(Some("harbour"), Some("8")).unwrap();
        authors.intern_account(Some("harbour"), Some("7"));
        let labels = [handle, first_id, second_id];
        assert_eq!(labels.map(|label| authors.resolve_unmuted(label)), labels.map(Some));
    }
}
