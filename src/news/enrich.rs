//! Extracts the events of a tweet and of an article, and merges them.

use std::{ops::Range, sync::Arc};

use jiff::{civil::Date, tz::TimeZone};

use super::{
    ArticleIndex,
    analyzed_text::AnalyzedText,
    excerpt::{MAX_TEXT_BYTES, iter_title_and_lead, truncate_text},
    extract::EventMention,
    merge::{OTHER_TYPE_PREFIX, merge_mentions},
};
use crate::{
    model::{Article, Enrichment, EventTuple, ItemSource, to_local_date},
    text::{Analysis, Analyzer, Models, Tag, extract::phrases, is_stop_word},
};

/// Minimum log odds for a non-ACE phrase to produce a separate event.
const MIN_PHRASE_LOG_ODDS: f32 = 1.0;
const STATEMENT_TYPE: &str = "Other.Statement";

/// Extracts and merges tweet and article events. Each thread needs its own instance.
pub struct Enricher {
    models: Arc<Models>,
    analyzer: Analyzer,
    analysis: Analysis,
}

impl Enricher {
    /// Creates an enricher that analyzes text with `models`.
    pub fn new(models: Arc<Models>) -> Self {
        Self { analyzer: Analyzer::new(models.clone()), models, analysis: Analysis::default() }
    }

    /// Extracts the events of the tweet `text` and merges them with those of `article`.
    /// `posted_date` is the tweet's date in its stream's time zone.
    pub fn enrich_tweet(
        &mut self,
        text: &str,
        posted_date: Option<Date>,
        article: Option<&Article>,
    ) -> Enrichment {
        let news_events =
            article.map_or_else(Vec::new, |article| self.extract_news_events(article));
        Enrichment::from_events(
            self.extract_tweet_events_with_fallback(text, posted_date),
            news_events,
        )
    }

    /// Like [`Self::enrich_tweet`], with the article at `linked_index` in `article_index`, which
    /// caches the article's events.
    pub fn enrich_from_index(
        &mut self,
        text: &str,
        posted_date: Option<Date>,
        article_index: &ArticleIndex,
        linked_index: Option<usize>,
    ) -> Enrichment {
        let news_events = linked_index.map(|index| {
            article_index
                .get_or_extract_events(index, |article| self.extract_news_events(article))
                .to_vec()
        });
        Enrichment::from_events(
            self.extract_tweet_events_with_fallback(text, posted_date),
            news_events.unwrap_or_default(),
        )
    }

    /// Extracts TwiCal's four-tuples (event phrases, named entities, date, type), plus the common
    /// nouns that the joint model predicts as arguments.
    pub(super) fn extract_tweet_events(
        &mut self,
        text: &str,
        posted_date: Option<Date>,
    ) -> Vec<EventTuple> {
        let analyzed =
            self.analyze_text(truncate_text(text, MAX_TEXT_BYTES), posted_date, ItemSource::Tweet);
        let mut phrase_tuples: Vec<(Range<usize>, EventTuple)> = vec![];
        let mut role_assigned = vec![false; analyzed.entities.len()];
        for mention in analyzed.predict_mentions() {
            for filler in analyzed.iter_non_pronoun_fillers(&mention) {
                if let Some(entity) = analyzed.find_entity_index(filler.tokens.start) {
                    role_assigned[entity] = true;
                }
            }
            phrase_tuples.push((mention.trigger.clone(), analyzed.build_mention_tuple(&mention)));
        }
        for phrase in
            phrases::find_event_phrases(&analyzed.words, &analyzed.entities, MIN_PHRASE_LOG_ODDS)
        {
            if !phrase_tuples.iter().any(|(trigger, _)| trigger.contains(&phrase.start)) {
                phrase_tuples.push((phrase.clone(), analyzed.build_phrase_tuple(&phrase)));
            }
        }
        // In "20 dead, police say", the statement is only an attribution, not a separate event.
        if phrase_tuples.iter().any(|(_, tuple)| !tuple.kind.starts_with(OTHER_TYPE_PREFIX)) {
            phrase_tuples.retain(|(_, tuple)| tuple.kind != STATEMENT_TYPE);
        }
        phrase_tuples.sort_by_key(|(phrase, _)| phrase.start);
        for (entity, has_role) in analyzed.entities.iter().zip(role_assigned) {
            if has_role || !analyzed.is_participant(entity) {
                continue;
            }
            let nearest = phrase_tuples
                .iter_mut()
                .min_by_key(|(phrase, _)| phrase.start.abs_diff(entity.tokens.start));
            if let Some((_, tuple)) = nearest {
                tuple.add_argument(analyzed.build_participant(entity));
            }
        }
        merge_mentions(
            phrase_tuples
                .into_iter()
                .map(|(_, tuple)| EventTuple { date: tuple.date.or(posted_date), ..tuple }),
        )
    }

    /// Extracts a tweet's events, falling back to its first frame with a named subject.
    fn extract_tweet_events_with_fallback(
        &mut self,
        text: &str,
        posted_date: Option<Date>,
    ) -> Vec<EventTuple> {
        let events = self.extract_tweet_events(text, posted_date);
        if events.is_empty() {
            Vec::from_iter(self.extract_frame_event(text, posted_date))
        } else {
            events
        }
    }

    fn extract_frame_event(&mut self, text: &str, posted_date: Option<Date>) -> Option<EventTuple> {
        let analyzed =
            self.analyze_text(truncate_text(text, MAX_TEXT_BYTES), posted_date, ItemSource::Tweet);
        let words = &analyzed.words;
        let participants =
            || analyzed.entities.iter().filter(|entity| analyzed.is_participant(entity));
        let verb_index = analyzed.frames.iter().find_map(|frame| {
            let subject = frame.subject.as_ref()?;
            participants().find(|entity| entity.tokens.end == subject.end)?;
            let is_content_verb = |&token_index: &usize| {
                words.tokens[token_index].tag == Tag::Verb
                    && !is_stop_word(words.get_folded_word(token_index))
            };
            frame.verb.clone().find(is_content_verb)
        })?;
        let (sentence, mut tuple) = (
            analyzed.find_sentence(verb_index),
            analyzed.build_phrase_tuple(&(verb_index..verb_index + 1)),
        );
        for entity in participants().filter(|entity| sentence.contains(&entity.tokens.start)) {
            tuple.add_argument(analyzed.build_participant(entity));
        }
        Some(EventTuple { date: tuple.date.or(posted_date), ..tuple })
    }

    /// Extracts the ACE events of the title and lead of `article`. If the model predicts none,
    /// falls back to the lexicon's unambiguous triggers.
    pub(super) fn extract_news_events(&mut self, article: &Article) -> Vec<EventTuple> {
        let events = self.extract_news_events_with(article, |analyzed| analyzed.predict_mentions());
        if events.is_empty() {
            self.extract_news_events_with(article, |analyzed| analyzed.find_lexicon_mentions())
        } else {
            events
        }
    }

    fn extract_news_events_with(
        &mut self,
        article: &Article,
        find_mentions: fn(&AnalyzedText) -> Vec<EventMention>,
    ) -> Vec<EventTuple> {
        let published_date = article.time.map(|time| to_local_date(time, &TimeZone::UTC));
        let mut tuples = vec![];
        for text in iter_title_and_lead(article) {
            let analyzed = self.analyze_text(text, published_date, ItemSource::News);
            tuples.extend(
                find_mentions(&analyzed)
                    .iter()
                    .map(|mention| analyzed.build_mention_tuple(mention)),
            );
        }
        merge_mentions(tuples)
    }

    fn analyze_text<'a>(
        &'a mut self,
        text: &'a str,
        reference_date: Option<Date>,
        source: ItemSource,
    ) -> AnalyzedText<'a> {
        self.analyzer.analyze_text(text, &mut self.analysis);
        AnalyzedText::new(&self.models, text, &self.analysis, reference_date, source)
    }
}

impl Enrichment {
    /// Merges both event lists. The joint model is trained on news and is less accurate on tweets,
    /// so a tweet's common-noun arguments are retained only if the article reports the same event.
    fn from_events(mut tweet_events: Vec<EventTuple>, news_events: Vec<EventTuple>) -> Self {
        let mut events = merge_mentions(tweet_events.iter().chain(&news_events).cloned());
        for event in tweet_events
            .iter_mut()
            .chain(&mut events)
            .filter(|event| event.source == ItemSource::Tweet)
        {
            event.arguments.retain(|argument| argument.named);
        }
        Self { tweet_events, news_events, events }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use proptest::prelude::*;

    use super::*;
    use crate::news::merge::PARTICIPANT_ROLE;

    fn enrich_with_article(tweet: &str, title: &str, body: &str) -> Enrichment {
        let article =
            Article { title: title.into(), body: Some(body.into()), ..Article::default() };
        Enricher::new(Models::embedded()).enrich_tweet(
            tweet,
            Some(date(2013, 1, 14)),
            Some(&article),
        )
    }

    fn list_roles(event: &EventTuple) -> Vec<(&str, &str, ItemSource)> {
        event
            .arguments
            .iter()
            .map(|argument| (&*argument.role, &*argument.text, argument.source))
            .collect()
    }

    #[test]
    fn article_adds_phrases_and_arguments_to_tweet_event() {
        let enriched = enrich_with_article(
            "Crowds rally in Belfast",
            "Protesters march in Northern Ireland",
            "",
        );
        let [event] = &enriched.events[..] else { panic!("{enriched:?}") };
        assert_eq!((&*event.kind, event.date), ("Conflict.Demonstrate", Some(date(2013, 1, 14))));
        assert_eq!(event.phrases, ["rally", "march"]);
        assert_eq!(
            list_roles(event),
            [
                ("Entity", "Crowds", ItemSource::Tweet),
                ("Place", "Belfast", ItemSource::Tweet),
                ("Entity", "Protesters", ItemSource::News),
                ("Place", "Northern Ireland", ItemSource::News)
            ]
        );
    }

    #[test]
    fn hashtag_name_merges_with_article_name_and_relative_date_is_resolved() {
        let enriched = enrich_with_article(
            "#AaronSwartz died on Friday",
            "Internet activist Aaron Swartz dead at 26",
            "",
        );
        let event = &enriched.events[0];
        assert_eq!((&*event.kind, event.date), ("Life.Die", Some(date(2013, 1, 11))));
        assert_eq!(list_roles(event), [("Victim", "Aaron Swartz", ItemSource::Both)]);
    }

    #[test]
    fn extraction_uses_only_lead_of_body() {
        let body = format!("The mayor resigned. {} A man was arrested.", "It rained. ".repeat(100));
        let kinds: Vec<_> = enrich_with_article("", "News", &body)
            .events
            .into_iter()
            .map(|event| event.kind)
            .collect();
        assert_eq!(kinds, ["Personnel.End-Position"]);
    }

    fn list_event_types(events: &[EventTuple]) -> Vec<&str> {
        events.iter().map(|event| &*event.kind).collect()
    }

    #[test]
    fn natural_hazard_creates_no_attack_event() {
        let quake = "A magnitude 6.8 earthquake struck Tokyo on Thursday, killing two people and shaking buildings.";
        assert_eq!(list_event_types(&enrich_with_article("", quake, "").events), ["Life.Die"]);
        for (text, is_attack) in [
            (quake, false),
            ("Tokyo was struck by a powerful typhoon", false),
            ("Hurricane Sandy batters New York", false),
            ("Tornado destroys homes in Ohio", false),
            ("Troops storm the palace", true),
            ("Missile hits Kyiv during storm", true),
        ] {
            let events = enrich_with_article(text, text, "").events;
            assert_eq!(list_event_types(&events).contains(&"Conflict.Attack"), is_attack, "{text}");
        }
    }

    #[test]
    fn unambiguous_trigger_is_fallback_when_model_predicts_no_event() {
        let lead = "State forces on Friday retook a key town in northern Mali after intense fighting \
                    that included help from French forces, a spokesman said.";
        let events = enrich_with_article("", "Mali", lead).news_events;
        assert_eq!(list_event_types(&events), ["Conflict.Attack"]);
        assert_eq!(events[0].phrases, ["fighting"]);
        for title in ["New album hits the shops", "Price war hurts supermarkets"] {
            assert_eq!(enrich_with_article("", title, "").news_events, [], "{title}");
        }
    }

    #[test]
    fn verb_with_named_subject_is_fallback_for_missing_event_phrase() {
        let (text, posted_date) = ("Apple launches iPhone on Jan 20", Some(date(2013, 1, 14)));
        let mut enricher = Enricher::new(Models::embedded());
        let event = enricher.extract_frame_event(text, posted_date).unwrap();
        assert_eq!((&*event.kind, event.date), ("Other.Release", Some(date(2013, 1, 20))));
        assert_eq!(list_roles(&event)[0], (PARTICIPANT_ROLE, "Apple", ItemSource::Tweet));
        let text_without_phrase = "Liverpool to resume title quest against Everton on June 21";
        assert_eq!(
            enrich_with_article(text_without_phrase, "", "").tweet_events[0].phrases,
            ["resume"]
        );
        for text in ["Obama is great", "my cat loves Paris"] {
            assert_eq!(enricher.extract_frame_event(text, posted_date), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(60))]
        #[test]
        fn arbitrary_text_produces_well_formed_events(text in "(killed|steps down|Obama|#İzmirParis|'s|in|Friday|@|\\PC|[ .,]| | ){0,30}") {
            for event in enrich_with_article(&text, &text, &text).events {
                prop_assert!(!event.phrases.is_empty() && event.phrases.len() == event.phrase_sources.len());
            }
        }
    }
}
