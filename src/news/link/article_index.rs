//! Indexes the articles of one stream and ranks them for a tweet.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use jiff::Timestamp;
use nalgebra::DVector;

use super::{
    LatentModel, LinkOptions, LinkQuery, LinkResult, Linker,
    index::InvertedIndex,
    latent::{LatentSpace, extract_topics},
    names::{are_names_absent, extract_name_terms},
    reranker::{ArticleProfile, CandidateFeatures, LinkFeatures, RERANKER, TweetMatcher},
    select_top_scores,
    terms::{ArticleTerms, StemExtractor, StemHash, count_terms},
};
use crate::{
    model::{Article, EventTuple, canonicalize_url},
    news::excerpt::{MAX_TEXT_BYTES, iter_title_and_lead, truncate_text},
    text::{Analyzer, Models},
};

/// Minimum number of top BM25F candidates that the hybrid linker reranks.
const RERANK_CANDIDATE_COUNT: usize = 25;
/// The time difference at which the temporal proximity of a tweet and an article is 0.5.
const HALF_PROXIMITY_DAYS: f32 = 3.0;
/// Minimum hybrid score for a link. It limits false links to under 15% on the hardest development
/// set, in which every story has a similar distractor.
pub const MIN_LINK_SCORE: f32 = 0.85;

struct IndexedArticle {
    article: Article,
    terms: ArticleTerms,
    profile: ArticleProfile,
    /// The unit vector in each latent space, folded in on first use.
    vectors: [OnceLock<Option<DVector<f32>>>; 2],
    events: OnceLock<Vec<EventTuple>>,
    /// The names in the title and the lead, found on first use.
    names: OnceLock<Vec<StemHash>>,
}

/// The articles of one stream, indexed for linking.
pub struct ArticleIndex {
    models: Arc<Models>,
    extractor: StemExtractor,
    entries: Vec<IndexedArticle>,
    /// Each article's time in days since the Unix epoch. Stored separately: every search scans it.
    times_in_days: Vec<Option<f32>>,
    inverted_index: InvertedIndex,
    by_url: HashMap<String, usize>,
    latent_model: Option<Arc<LatentModel>>,
}

impl ArticleIndex {
    /// Creates an empty index that analyzes text with `models`.
    pub fn new(models: Arc<Models>) -> Self {
        Self {
            extractor: StemExtractor::new(models.clone()),
            models,
            entries: vec![],
            times_in_days: vec![],
            inverted_index: InvertedIndex::default(),
            by_url: HashMap::default(),
            latent_model: None,
        }
    }

    /// Appends `article` at the next index. The caller must exclude duplicates.
    pub fn add_article(&mut self, article: Article) {
        let terms = self.extractor.extract_article_terms(&article);
        self.inverted_index.add_article(&terms);
        self.times_in_days.push(article.time.map(to_epoch_days));
        // Skip a site's home page URL: many tweets link to it, and it identifies no single article.
        let url = article.url.as_deref().and_then(canonicalize_url);
        if let Some(url) = url.filter(|url| url.contains(['/', '?'])) {
            self.by_url.insert(url, self.entries.len());
        }
        let profile = ArticleProfile::from_terms(&terms);
        self.entries.push(IndexedArticle {
            article,
            terms,
            profile,
            vectors: Default::default(),
            events: OnceLock::new(),
            names: OnceLock::new(),
        });
    }

    /// Returns the number of articles.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Returns `true` if there are no articles.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the article at `index`. Panics unless `index` is less than [`Self::len`].
    pub fn get_article(&self, index: usize) -> &Article {
        &self.entries[index].article
    }

    /// Replaces the latent model. Until there is one, `wtmf` and `wtmf-g` rank by BM25.
    pub fn set_model(&mut self, model: Arc<LatentModel>) {
        self.latent_model = Some(model);
        self.entries.iter_mut().for_each(|entry| entry.vectors = Default::default());
    }

    /// Ranks the articles for `query` and decides whether to link the top one.
    pub fn link_tweet(&self, query: &LinkQuery, options: &LinkOptions) -> LinkResult {
        if self.is_empty() {
            return LinkResult::default();
        }
        let limit = options.limit.max(1);
        let terms = self.extractor.extract_tweet_terms(query.text);
        let score_hybrid = |limit| {
            let candidates = self.retrieve_candidates(query, &terms, limit).into_iter();
            candidates.map(|(index, features)| (index, RERANKER.compute_score(&features)))
        };
        let mut articles = match options.linker {
            Linker::Hybrid => select_top_scores(score_hybrid(limit), limit),
            Linker::Bm25 => self.rank_by_bm25(&terms, limit),
            Linker::Wtmf => self.rank_by_cosine(LatentSpace::Plain, &terms, &[], limit),
            Linker::WtmfG => {
                let topics = extract_topics(
                    &self.extractor,
                    &mut Analyzer::new(self.models.clone()),
                    query.text,
                );
                self.rank_by_cosine(LatentSpace::Graph, &terms, &topics, limit)
            }
        };
        if let Some(cited_index) = self.find_cited_article(query) {
            articles.retain(|&(index, _)| index != cited_index);
            articles.insert(0, (cited_index, 1.0));
            articles.truncate(limit);
            return LinkResult { articles, linked: true };
        }
        if articles.is_empty() && options.min_score == Some(0.0) {
            articles.push((self.len() - 1, 0.0));
        }
        let meets_hybrid_threshold = |top_index, score| match options.linker {
            Linker::Hybrid => score >= MIN_LINK_SCORE,
            _ => score_hybrid(limit)
                .any(|(index, score)| index == top_index && score >= MIN_LINK_SCORE),
        };
        let linked = articles.first().is_some_and(|&(top_index, score)| match options.min_score {
            Some(min_score) => score >= min_score,
            None => {
                meets_hybrid_threshold(top_index, score)
                    && !self.has_disjoint_names(query.text, top_index)
            }
        });
        LinkResult { articles, linked }
    }

    /// Returns `true` if `tweet` and the article at `index` both contain names but share none.
    pub(in crate::news) fn has_disjoint_names(&self, tweet: &str, index: usize) -> bool {
        let entry = &self.entries[index];
        let mut analyzer = Analyzer::new(self.models.clone());
        let mut extract_names = |text| extract_name_terms(&self.extractor, &mut analyzer, text);
        if !are_names_absent(
            &extract_names(truncate_text(tweet, MAX_TEXT_BYTES)),
            entry.terms.as_slice(),
        ) {
            return false;
        }
        let find_names = || iter_title_and_lead(&entry.article).flat_map(extract_names).collect();
        are_names_absent(
            entry.names.get_or_init(find_names),
            &self.extractor.extract_tweet_terms(tweet),
        )
    }

    /// Returns the hybrid linker's candidates for `query` with their features, for training.
    pub(crate) fn compute_training_candidates(
        &self,
        query: &LinkQuery,
    ) -> Vec<(usize, LinkFeatures)> {
        self.retrieve_candidates(query, &self.extractor.extract_tweet_terms(query.text), 0)
    }

    /// Returns the events of the article at `index`. Calls `extract` on first use and caches the
    /// result.
    pub(in crate::news) fn get_or_extract_events(
        &self,
        index: usize,
        extract: impl FnOnce(&Article) -> Vec<EventTuple>,
    ) -> &[EventTuple] {
        let entry = &self.entries[index];
        entry.events.get_or_init(|| extract(&entry.article))
    }

    /// Returns the index of the article whose URL occurs in the links or text of `query`.
    pub(in crate::news) fn find_cited_article(&self, query: &LinkQuery) -> Option<usize> {
        let inline_urls =
            query.text.split_whitespace().filter_map(|token| Some(&token[token.find("http")?..]));
        let mut links = query.links.iter().copied().chain(inline_urls).flat_map(|link| {
            [link, link.trim_end_matches(|character| ".,;:!?)]\"'”’".contains(character))]
        });
        links.find_map(|link| {
            self.by_url.get(&canonicalize_url(&link.replace("&amp;", "&"))?).copied()
        })
    }

    fn rank_by_bm25(&self, terms: &[StemHash], limit: usize) -> Vec<(usize, f32)> {
        let distinct = count_terms(terms).into_iter().map(|(term, _)| term);
        select_top_scores(
            self.inverted_index.compute_bm25_scores(distinct).into_iter().enumerate(),
            limit,
        )
    }

    fn rank_by_cosine(
        &self,
        space: LatentSpace,
        terms: &[StemHash],
        topics: &[StemHash],
        limit: usize,
    ) -> Vec<(usize, f32)> {
        let Some(tweet_vector) =
            self.latent_model.as_ref().and_then(|model| model.fold_in_text(space, terms, topics))
        else {
            return self.rank_by_bm25(terms, limit);
        };
        select_top_scores(
            (0..self.len()).map(|index| (index, self.compute_cosine(space, index, &tweet_vector))),
            limit,
        )
    }

    fn compute_cosine(&self, space: LatentSpace, index: usize, tweet_vector: &DVector<f32>) -> f32 {
        let entry = &self.entries[index];
        let fold_in = || {
            self.latent_model.as_ref()?.fold_in_text(
                space,
                entry.terms.get_latent_input_terms(),
                &[],
            )
        };
        let vector = entry.vectors[space as usize].get_or_init(fold_in);
        vector.as_ref().map_or(0.0, |vector| vector.dot(tweet_vector).min(1.0))
    }

    fn retrieve_candidates(
        &self,
        query: &LinkQuery,
        terms: &[StemHash],
        min_count: usize,
    ) -> Vec<(usize, LinkFeatures)> {
        let matcher = TweetMatcher::new(terms, &self.inverted_index);
        let scores = self.inverted_index.compute_bm25f_scores(&matcher.terms);
        let tweet_day = query.created_at.map(to_epoch_days);
        let proximities: Vec<Option<f32>> = self
            .times_in_days
            .iter()
            .map(|&day| {
                Some(HALF_PROXIMITY_DAYS / (HALF_PROXIMITY_DAYS + (tweet_day? - day?).abs()))
            })
            .collect();
        let mean_proximity =
            proximities.iter().flatten().sum::<f32>() / proximities.iter().flatten().count() as f32;
        // Boost by temporal proximity, so that a long-running story yields its closest reports.
        let boosted_scores = scores
            .iter()
            .zip(&proximities)
            .map(|(score, proximity)| score * (1.0 + proximity.unwrap_or(0.0) / 2.0));
        let candidates =
            select_top_scores(boosted_scores.enumerate(), min_count.max(RERANK_CANDIDATE_COUNT));

        let tweet_vector = self
            .latent_model
            .as_ref()
            .and_then(|model| model.fold_in_text(LatentSpace::Graph, terms, &[]));
        let cosine = |index| {
            tweet_vector.as_ref().map_or(0.0, |tweet_vector| {
                self.compute_cosine(LatentSpace::Graph, index, tweet_vector)
            })
        };
        let cosines: Vec<f32> = candidates.iter().map(|&(index, _)| cosine(index)).collect();
        let top_cosines = &cosines[..cosines.len().min(RERANK_CANDIDATE_COUNT)];
        let mean_cosine = top_cosines.iter().sum::<f32>() / top_cosines.len() as f32;

        let candidate_features = candidates.iter().zip(cosines).map(|(&(index, _), cosine)| {
            let IndexedArticle { terms, profile, .. } = &self.entries[index];
            let features = CandidateFeatures {
                score: scores[index],
                article_count: self.len(),
                log_proximity_ratio: proximities[index]
                    .map_or(0.0, |proximity| (proximity / mean_proximity).ln()),
                centered_cosine: cosine - mean_cosine,
            };
            (index, matcher.compute_features(terms, profile, &features))
        });
        candidate_features.collect()
    }
}

fn to_epoch_days(time: Timestamp) -> f32 {
    (time.as_second() as f64 / 86_400.0) as f32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TITLES: [&str; 3] = [
        "Ferry sinks off Zanzibar, 40 passengers missing",
        "Central bank of Norway raises interest rates again",
        "Volcano erupts in Iceland, Grindavik evacuated",
    ];

    fn build_index(titles: &[&str]) -> ArticleIndex {
        let mut article_index = ArticleIndex::new(Models::embedded());
        for (index, title) in titles.iter().enumerate() {
            let url = Some(format!("https://example.org/{index}"));
            article_index.add_article(Article {
                title: (*title).into(),
                url,
                ..Article::default()
            });
        }
        article_index
    }

    fn link_text(
        article_index: &ArticleIndex,
        text: &str,
        linker: Linker,
        min_score: Option<f32>,
    ) -> Option<usize> {
        let options = LinkOptions { linker, min_score, ..LinkOptions::default() };
        article_index
            .link_tweet(&LinkQuery { text, ..LinkQuery::default() }, &options)
            .get_linked_index()
    }

    #[test]
    fn every_linker_links_or_abstains_with_and_without_latent_model() {
        let mut article_index = build_index(&TITLES);
        for _ in 0..2 {
            for linker in Linker::ALL {
                assert_eq!(
                    link_text(&article_index, "#Iceland volcano is erupting!", linker, None),
                    Some(2),
                    "{linker}"
                );
                assert_eq!(
                    link_text(&article_index, "missing my dog again today", linker, None),
                    None,
                    "{linker}"
                );
                assert!(
                    link_text(&article_index, "good morning", linker, Some(0.0)).is_some(),
                    "{linker}"
                );
            }
            let articles: Vec<_> =
                (0..3).map(|index| article_index.get_article(index).clone()).collect();
            article_index.set_model(Arc::new(LatentModel::train_on_texts(
                Models::embedded(),
                &[],
                &articles,
            )));
        }
    }

    #[test]
    fn duplicate_articles_do_not_affect_linking() {
        for copy_count in [1, 60] {
            let article_index = build_index(&vec![TITLES[0]; copy_count]);
            assert_eq!(
                link_text(
                    &article_index,
                    "dozens missing as Zanzibar ferry sinks",
                    Linker::Hybrid,
                    None
                ),
                Some(0)
            );
            assert_eq!(
                link_text(&article_index, "booked my holiday in Zanzibar", Linker::Hybrid, None),
                None
            );
        }
    }

    #[test]
    fn similar_article_with_disjoint_names_ranks_but_does_not_link_by_default() {
        let article_index = build_index(&["Strong earthquake hits Tokyo"]);
        let other_location_text = "Strong earthquake hits Chile";
        for linker in Linker::ALL {
            assert_eq!(
                link_text(&article_index, other_location_text, linker, None),
                None,
                "{linker}"
            );
        }
        assert_eq!(
            link_text(&article_index, other_location_text, Linker::Hybrid, Some(MIN_LINK_SCORE)),
            Some(0)
        );
        for text in ["strong earthquake hits #tokyo", "Strong earthquake hits via @nytimes"] {
            assert!(!article_index.has_disjoint_names(text, 0), "{text}");
        }
    }

    #[test]
    fn article_url_links_regardless_of_text() {
        let article_index = build_index(&TITLES);
        let text = "Volcano erupts (http://www.example.org/1/?utm_source=x).";
        assert_eq!(link_text(&article_index, text, Linker::Hybrid, None), Some(1));
        let query = LinkQuery { text: "wow", created_at: None, links: &["https://example.org/0"] };
        assert_eq!(article_index.link_tweet(&query, &LinkOptions::default()).articles, [(0, 1.0)]);
    }

    #[test]
    fn closest_in_time_ranks_first_among_identical_articles() {
        let mut article_index = ArticleIndex::new(Models::embedded());
        let day_to_timestamp = |day: i64| Timestamp::from_second(day * 86_400).ok();
        for index in 0..100 {
            article_index.add_article(Article {
                title: TITLES[1].into(),
                time: day_to_timestamp(index * 30),
                ..Article::default()
            });
        }
        let query = LinkQuery {
            text: "Norway raises rates",
            created_at: day_to_timestamp(2101),
            links: &[],
        };
        assert_eq!(article_index.link_tweet(&query, &LinkOptions::default()).articles[0].0, 70);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(40))]
        #[test]
        fn scores_are_descending_and_in_unit_interval(titles in prop::collection::vec("(fire|#Oslo|é|http|\\PC| ){0,9}", 0..4), text in "(fire|@oslo|\\PC| ){0,9}") {
            let article_index = build_index(&titles.iter().map(String::as_str).collect::<Vec<_>>());
            for linker in Linker::ALL {
                let links = article_index.link_tweet(&LinkQuery { text: &text, ..LinkQuery::default() }, &LinkOptions { linker, ..LinkOptions::default() });
                prop_assert!(links.articles.is_sorted_by(|a, b| a.1 >= b.1));
                prop_assert!(links.articles.iter().all(|(_, score)| (0.0..=1.0).contains(score)));
            }
        }
    }
}
