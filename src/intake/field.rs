//! The recognized field and column names. All other fields of an input are ignored.

/// Declares [`Field`], each variant with its spellings in lower-case letters and digits.
macro_rules! fields {
    ($($field:ident: $($name:literal)|+,)+) => {
        /// A field of a supported format. Aliases that never occur in one record share a variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Field {
            // Fields mapped by the `columns` option. They take precedence over all other fields.
            ChosenText,
            ChosenTime,
            ChosenClock,
            ChosenId,
            ChosenUser,
            /// Marks a single-object input, whose timestamp defaults to the time of arrival.
            Now,
            /// Marks an entry of an RSS or Atom feed.
            FeedEntry,
            /// A database's own `_id`.
            RowId,
            /// The value inside a MongoDB extended JSON wrapper such as `{"$date": …}`.
            Wrapped,
            $($field,)+
        }

        impl Field {
                        fn from_normalized_name(name: &[u8]) -> Option<Self> {
                match name {
                    $($($name)|+ => Some(Self::$field),)+
                    _ => None,
                }
            }
        }
    };
}

fields! {
    // Text
    Extended: b"notetweet" | b"notetweettext" | b"extendedtweet" | b"extendedtweetfulltext",
    FullText: b"fulltext" | b"rawcontent" | b"tweetfulltext",
    Text: b"text" | b"tweettext" | b"tweetcontent" | b"originaltweet" | b"posttext"
        | b"statustext",
    Tweet: b"tweet" | b"tweets" | b"json",
    Content: b"content",
    Body: b"body" | b"message" | b"articlebody" | b"maintext",

    // Time
    TweetDate: b"tweetcreatedat" | b"tweetcreated" | b"tweetdate" | b"tweetdatetime" | b"tweetat"
        | b"tweettimestamp" | b"tweetedat",
    TweetTime: b"tweettime",
    CreatedAt: b"createdat" | b"createdtime" | b"createddate" | b"datecreated" | b"creationdate",
    Published: b"published" | b"publishedat" | b"publisheddate" | b"publishdate" | b"pubdate"
        | b"datepublished" | b"publicationdate" | b"postedat" | b"postedtime" | b"postdate",
    Timestamp: b"timestamp" | b"timestampms" | b"datetime" | b"createdutc" | b"ts",
    Date: b"date",
    Time: b"time",
    Created: b"created" | b"datemodified",
    Zone: b"timezone" | b"tz" | b"zone",

    // Identity
    IdStr: b"idstr",
    TweetId: b"tweetid" | b"statusid" | b"postid" | b"articleid" | b"guid",
    Id: b"id" | b"ids",
    Uri: b"uri",
    Url: b"url" | b"link" | b"permalink" | b"tweeturl" | b"statusurl" | b"weburl",
    EditHistory: b"edithistorytweetids" | b"edittweetids",
    EditInfo: b"edithistory" | b"editinfo",
    Edit: b"edit" | b"initial" | b"editcontrolinitial",
    InitialId: b"initialtweetid",
    EditedAt: b"editedat",

    // Author
    ScreenName: b"screenname" | b"userscreenname" | b"authorscreenname" | b"authorusername"
        | b"userusername" | b"handle" | b"userhandle" | b"authorhandle" | b"twitterhandle"
        | b"fromuser" | b"acct",
    Username: b"username",
    User: b"user" | b"author" | b"by",
    Account: b"account",
    Name: b"name" | b"authorname",
    UserId: b"userid" | b"useridstr" | b"authorid" | b"accountid" | b"fromuserid",
    Did: b"did",

    // Visibility
    Protected: b"protected" | b"isprotected" | b"userprotected" | b"authorprotected"
        | b"localonly",
    Visibility: b"visibility",
    WithheldCountries: b"withheldincountries" | b"withheldcountrycodes" | b"countrycodes",
    Labels: b"labels",
    LabelValues: b"values",
    LabelValue: b"val",
    Negated: b"neg",

    // Language
    Lang: b"lang" | b"language" | b"tweetlang" | b"tweetlanguage",
    Langs: b"langs",

    // Relations
    Retweeted: b"retweetedstatus" | b"retweetedtweet" | b"reblog",
    RetweetedText: b"retweetedstatusfulltext" | b"retweetedstatusextendedtweetfulltext"
        | b"retweettext",
    RetweetedId: b"retweetedstatusid" | b"retweetedstatusidstr" | b"referencedtweetsretweetedid"
        | b"retweetstatusid" | b"retweettweetid",
    RetweetedName: b"retweetedusername" | b"retweetscreenname" | b"retweetedstatususerscreenname",
    RetweetedUserId: b"retweeteduserid" | b"retweetuserid" | b"retweetedstatususerid",
    Quoted: b"quotedstatusid" | b"quotedstatusidstr" | b"quotedtweet" | b"quoteurl" | b"quote"
        | b"referencedtweetsquotedid" | b"quotedtweettweetid",
    IsQuote: b"isquotestatus" | b"isquote",
    ReplyToId: b"inreplytostatusid" | b"inreplytostatusidstr" | b"inreplytotweetid"
        | b"inreplytoid" | b"replytostatusid" | b"referencedtweetsrepliedtoid",
    ReplyToUserId: b"inreplytouserid" | b"inreplytouseridstr" | b"inreplytoaccountid"
        | b"replytouserid",
    ReplyToUser: b"inreplytoscreenname" | b"inreplytousername" | b"inreplytouser"
        | b"replytoscreenname",
    References: b"referencedtweets",
    Type: b"type",

    // Links
    Entities: b"entities",
    Urls: b"urls" | b"entitiesurls" | b"outlinks" | b"links" | b"urlsexpandedurl",
    UnwoundUrl: b"unwoundurl",
    ExpandedUrl: b"expandedurl",

    // Twitter API responses and notices
    Data: b"data" | b"results" | b"records" | b"items",
    Includes: b"includes",
    Users: b"users",
    Meta: b"meta",
    Errors: b"errors",
    Delete: b"delete",
    Status: b"status",
    Action: b"action",
    Notice: b"limit" | b"disconnect" | b"warning" | b"scrubgeo" | b"friends" | b"control"
        | b"tweetedit" | b"userprofilemodification",
    EventAt: b"eventat" | b"redactedat",
    Drop: b"drop",
    Undrop: b"undrop",
    Withheld: b"withheld" | b"statuswithheld",
    UserDelete: b"userdelete",
    UserUndelete: b"userundelete",
    UserProtect: b"userprotect",
    UserUnprotect: b"userunprotect",
    UserSuspend: b"usersuspend",
    UserUnsuspend: b"userunsuspend",
    UserWithheld: b"userwithheld",
    Core: b"core",

    // Bluesky
    TimeUs: b"timeus",
    Kind: b"kind",
    Commit: b"commit",
    Operation: b"operation",
    Collection: b"collection",
    Rkey: b"rkey",
    Record: b"record",
    Post: b"post",
    Reason: b"reason",
    IndexedAt: b"indexedat",
    Reply: b"reply",
    Parent: b"parent",
    Embed: b"embed",
    External: b"external",
    Media: b"media",
    Facets: b"facets",
    Features: b"features",
    Subject: b"subject",
    Active: b"active",

    // Mastodon
    Spoiler: b"spoilertext",
    Event: b"event",
    Payload: b"payload",

    // Articles
    Title: b"title" | b"headline",
    Summary: b"summary" | b"description" | b"abstract" | b"snippet" | b"shortdescription",
    FeedText: b"contenttext",
    FeedHtml: b"contenthtml",
}

/// Upper bound on the length of a normalized field name, in bytes.
const MAX_FIELD_NAME_BYTES: usize = 40;

impl Field {
    /// Returns the field for `name`, ignoring case, spaces and punctuation.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "_id" => return Some(Self::RowId),
            "_source" => return Some(Self::Tweet),
            "$date" | "$numberLong" | "$numberInt" | "$oid" => return Some(Self::Wrapped),
            _ => {}
        }
        let mut normalized = [0; MAX_FIELD_NAME_BYTES];
        let mut length = 0;
        for byte in normalize_name(name) {
            *normalized.get_mut(length)? = byte;
            length += 1;
        }
        Self::from_normalized_name(&normalized[..length])
    }
}

/// A set of fields, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct FieldSet([u64; 2]);

impl FieldSet {
    pub const fn from_fields(mut fields: &[Field]) -> Self {
        let mut set = Self([0; 2]);
        while let [field, rest @ ..] = fields {
            set.set_membership(*field, true);
            fields = rest;
        }
        set
    }

    pub const fn set_membership(&mut self, field: Field, is_member: bool) {
        let (word, bit) = (&mut self.0[field as usize / 64], field as usize % 64);
        *word = *word & !(1 << bit) | (is_member as u64) << bit;
    }

    pub const fn contains(self, field: Field) -> bool {
        self.0[field as usize / 64] >> (field as usize % 64) & 1 == 1
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

/// Returns the bytes of `name` in lower case, without ASCII punctuation or whitespace.
fn normalize_name(name: &str) -> impl Iterator<Item = u8> {
    let is_significant = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    name.bytes().filter(is_significant).map(|byte| byte.to_ascii_lowercase())
}

/// Returns `true` if `a` and `b` differ only in case, spaces and punctuation.
pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    normalize_name(a).eq(normalize_name(b))
}

#[cfg(test)]
mod tests {
    use super::Field;

    #[test]
    fn field_lookup_ignores_case_and_punctuation() {
        for name in ["created_at", "createdAt", " Created At ", "CREATED-AT"] {
            assert_eq!(Field::from_name(name), Some(Field::CreatedAt), "{name}");
        }
    }

    #[test]
    fn account_creation_date_and_time_zone_are_not_fields() {
        for name in ["user_created", "author.created_at", "account_creation_date", "user_timezone"]
        {
            assert_eq!(Field::from_name(name), None, "{name}");
        }
    }
}
