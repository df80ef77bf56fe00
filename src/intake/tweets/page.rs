//! The `includes` object of a Twitter API v2 response.

use foldhash::HashMap;

use crate::intake::field::Field;
use crate::intake::record_value::RecordValue;

/// The users and tweets that a page's own tweets refer to, by id.
#[derive(Default)]
pub(super) struct PageIncludes<'a>(Option<[RecordsById<'a>; 2]>);

type RecordsById<'a> = HashMap<&'a str, &'a RecordValue<'a>>;

impl<'a> PageIncludes<'a> {
    pub fn from_page(page: &'a RecordValue<'a>) -> Self {
        let includes = page.get_field(Field::Includes);
        let index_by_id = |field| {
            let items = includes.get_field(field).as_slice().iter();
            items.filter_map(|item| Some((item.get_field(Field::Id).as_scalar()?, item))).collect()
        };
        Self(includes.is_object().then(|| [index_by_id(Field::Users), index_by_id(Field::Tweet)]))
    }

    /// Returns `true` if the page has `includes`, which only Twitter pages do.
    pub fn is_present(&self) -> bool {
        self.0.is_some()
    }

    pub fn get_user(&self, id: &str) -> Option<&'a RecordValue<'a>> {
        self.0.as_ref().and_then(|[users, _]| users.get(id).copied())
    }

    /// Returns the user that the `author_id` of `post` refers to.
    pub fn get_author(&self, post: &RecordValue) -> Option<&'a RecordValue<'a>> {
        self.get_user(post.get_field(Field::UserId).as_scalar()?)
    }

    pub fn get_tweet(&self, id: &str) -> Option<&'a RecordValue<'a>> {
        self.0.as_ref().and_then(|[_, tweets]| tweets.get(id).copied())
    }
}
