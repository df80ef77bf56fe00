//! Detects cues that indicate a tweet's message type, such as greeting, promotion or report.

use std::{collections::BTreeMap, sync::LazyLock};

use super::words::TokenWord;
use crate::{
    detect::interner::hash_text,
    text::{Tag, Token, TokenKind},
};

/// A lexical or syntactic indicator of a tweet's purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cue {
    /// A greeting phrase, such as "good morning".
    Greeting,
    /// An anniversary or a commemorative day, week or month.
    Observance,
    /// A retrospective phrase, such as "on this day".
    Throwback,
    /// An advertising phrase, such as "buy now".
    Promotion,
    /// A prize offered for liking, following or entering.
    Giveaway,
    /// A customer service reply.
    Service,
    /// News report vocabulary, such as "according to".
    Report,
    /// A demand or request, such as "must" or "please".
    Appeal,
    /// A reference to a recent time, such as "today".
    Recent,
    /// A first-person pronoun.
    FirstPerson,
    /// A second-person pronoun.
    SecondPerson,
    /// A question mark.
    Question,
    /// An exclamation mark.
    Exclamation,
    /// An emoji token.
    Emoji,
    /// A URL token.
    Link,
    /// A frame whose subject is a name.
    Actor,
    /// A past-tense content verb, such as "resigned".
    Past,
    /// A present-tense content verb, such as "resigns".
    Present,
}

/// The cues of one text, as a bit set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CueSet(u32);

impl CueSet {
    /// Returns `true` if the set contains `cue`.
    pub fn contains(self, cue: Cue) -> bool {
        self.0 >> cue as u32 & 1 == 1
    }

    /// Returns `true` if the set contains any of `cues`.
    pub fn contains_any(self, cues: &[Cue]) -> bool {
        cues.iter().any(|&cue| self.contains(cue))
    }

    /// Returns `true` if the text can support an event: it is not a giveaway or a service reply.
    pub fn is_eligible(self) -> bool {
        !self.contains_any(&[Cue::Giveaway, Cue::Service])
    }

    /// Returns `true` if the text uses the first or second person, or contains a question.
    pub fn is_personal(self) -> bool {
        self.contains_any(&[Cue::FirstPerson, Cue::SecondPerson, Cue::Question])
    }

    /// Returns `true` if the text states impersonally that a named subject performed an action.
    pub fn is_report(self) -> bool {
        self.contains(Cue::Actor)
            && self.contains_any(&[Cue::Past, Cue::Present, Cue::Report])
            && !self.is_personal()
            && !self.contains(Cue::Exclamation)
    }

    /// Returns `true` for greetings, throwbacks and observances. An observance with a report is news.
    pub fn is_calendar_driven(self) -> bool {
        self.contains_any(&[Cue::Greeting, Cue::Throwback])
            || self.contains(Cue::Observance) && !self.is_report()
    }
}

impl Extend<Cue> for CueSet {
    fn extend<Cues: IntoIterator<Item = Cue>>(&mut self, cues: Cues) {
        cues.into_iter().for_each(|cue| self.0 |= 1 << cue as u32);
    }
}

/// Comma-separated lower-case phrases without apostrophes, for each cue.
const CUE_PHRASES: [(Cue, &str); 11] = [
    (
        Cue::Greeting,
        "happy, merry, bday, hbd, birthday to, birthday wishes, good morning, good night, goodnight, good evening, \
         good afternoon, morning everyone, morning all, have a great, have a good, have a nice, \
         have a wonderful, have a lovely, have a safe, wishing, best wishes, blessed, mubarak, \
         greetings, good luck, tgif",
    ),
    (
        Cue::Observance,
        "anniversary, awareness, appreciation day, appreciation week, heritage month, history month, \
         pride month, national day, international day, world day, remembrance, we honor, we honour, \
         we celebrate, we remember, we recognize, we recognise, lets celebrate, to celebrate, \
         celebrating, in honor of, in honour of, today is national, today is world, \
         today is international, its national, its world, its international, this week is, \
         today marks, commemorate, commemorating",
    ),
    (
        Cue::Throwback,
        "on this day, on this date, this day in, otd, tbt, throwback, flashback, years ago, year ago, \
         remember when, look back, looking back, relive, rewind, from the archive, from the archives, \
         in history",
    ),
    (
        Cue::Promotion,
        "tune in, join us, join me, sign up, register, subscribe, buy now, shop now, order now, \
         book now, pre order, preorder, get yours, on sale, discount, promo, coupon, use code, \
         free shipping, link in bio, dont miss, check out, watch live, listen live, listen now, \
         watch now, stream now, webinar, podcast, episode, tickets, click, coming up, stay tuned, \
         learn more, find out, limited time, follow me, follow us, with code, \
         giving away, gives away, flash sale, sale ends, big sale, shop the, buy one, order today",
    ),
    (
        Cue::Giveaway,
        "giveaway, giveaways, sweepstakes, enter to win, rt to win, retweet to win, follow to win, \
         like to win, rt to enter, retweet to enter, follow to enter, for a chance to win, \
         for your chance to win, for the chance to win, a chance of winning, you could win, \
         follow and rt, follow and retweet, rt and follow, retweet and follow, follow rt, rt follow, \
         follow retweet, retweet follow, like and retweet, like and rt, tag a friend, \
         tag your friends, im giving away, were giving away, we are giving away, lucky winner, \
         lucky winners, lucky follower, follow back, entered to win, just entered the",
    ),
    (
        Cue::Service,
        "dm us, us a dm, please dm, us a direct message, us a private message, message us, \
         sorry to hear about your, sorry about your, sorry for the inconvenience, \
         sorry for any inconvenience, apologize for the inconvenience, apologise for the inconvenience, \
         for reaching out, your order number, your booking reference, your account number, \
         look into this for you, like to look into, like to help, happy to assist, \
         bringing this to our",
    ),
    (
        Cue::Report,
        "breaking, just in, announces, announced, confirms, confirmed, says, said, according to, \
         reports, reported, reportedly, officials, officially, sources, statement, reveals, revealed",
    ),
    (
        Cue::Appeal,
        "must, should, need to, needs to, its time, please, lets, deserve, deserves, urge",
    ),
    (
        Cue::Recent,
        "today, todays, yesterday, yesterdays, tonight, last night, this morning, has just",
    ),
    (Cue::FirstPerson, "i, im, ive, me, my, we, weve, our"),
    (Cue::SecondPerson, "you, your, youre, youll, youve"),
];

/// The word keys of a phrase after its first word, and the phrase's cue.
type PhraseSuffix = (Vec<u64>, Cue);

/// The phrase suffixes for each first word, sorted by the first word's key.
static PHRASES_BY_FIRST_WORD: LazyLock<Vec<(u64, Vec<PhraseSuffix>)>> = LazyLock::new(|| {
    let mut by_first_word = BTreeMap::<_, Vec<_>>::new();
    for (cue, phrases) in CUE_PHRASES {
        for phrase in phrases.split(", ") {
            let mut words = Vec::from_iter(phrase.split(' ').map(hash_text));
            by_first_word.entry(words.remove(0)).or_default().push((words, cue));
        }
    }
    by_first_word.into_iter().collect()
});

/// An index into `PHRASES_BY_FIRST_WORD`. It is compact because every cached word stores one.
#[derive(Clone, Copy)]
pub(super) struct CuePhraseIndex(Option<u16>);

impl CuePhraseIndex {
    pub fn from_word(key: u64) -> Self {
        let index =
            PHRASES_BY_FIRST_WORD.binary_search_by_key(&key, |&(first_word_key, _)| first_word_key);
        Self(index.ok().map(|index| index as u16))
    }

    fn get_suffixes(self) -> &'static [PhraseSuffix] {
        self.0.map_or(&[], |index| &PHRASES_BY_FIRST_WORD[usize::from(index)].1)
    }
}

/// Returns the cue of each phrase that occurs in `words`.
pub(super) fn find_phrase_cues(words: &[TokenWord]) -> impl Iterator<Item = Cue> {
    words.iter().enumerate().flat_map(|(index, word)| {
        let following_keys = words[index + 1..].iter().map(|word| &word.key);
        let matches = word
            .phrases
            .get_suffixes()
            .iter()
            .filter(move |(suffix, _)| following_keys.clone().take(suffix.len()).eq(suffix));
        matches.map(|&(_, cue)| cue)
    })
}

/// Returns the cue indicated by the form of the last of `tokens`, if any.
pub(super) fn detect_token_cue(text: &str, tokens: &[Token], has_term: bool) -> Option<Cue> {
    let (token, preceding_tokens) = tokens.split_last()?;
    let token_text = token.text(text);
    let strip_period_suffix = || {
        token_text
            .strip_suffix("Day")
            .or_else(|| token_text.strip_suffix("Week"))
            .or_else(|| token_text.strip_suffix("Month"))
    };
    let is_name = |token: &Token| {
        !token.starts_sentence
            && token.text(text).trim_start_matches('#').starts_with(char::is_uppercase)
    };
    match token.kind {
        TokenKind::Link => Some(Cue::Link),
        TokenKind::Emoji => Some(Cue::Emoji),
        TokenKind::Punctuation if token_text.contains('?') => Some(Cue::Question),
        TokenKind::Punctuation if token_text.contains('!') => Some(Cue::Exclamation),
        TokenKind::Hashtag if strip_period_suffix().is_some() => Some(Cue::Observance),
        TokenKind::Word
            if strip_period_suffix() == Some("")
                && preceding_tokens.last().is_some_and(is_name) =>
        {
            Some(Cue::Observance)
        }
        TokenKind::Word
            if token_text.eq_ignore_ascii_case("off")
                && preceding_tokens.last().is_some_and(|last| last.text(text).ends_with('%')) =>
        {
            Some(Cue::Promotion)
        }
        _ if token.tag != Tag::Verb || !has_term => None,
        _ if token_text.ends_with("ed") => Some(Cue::Past),
        _ => token_text.ends_with('s').then_some(Cue::Present),
    }
}
