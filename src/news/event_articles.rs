//! Links a detected event to articles and builds its merged tuple.

use jiff::{Timestamp, civil::Date};

use super::{
    ArticleIndex, Enricher, LinkOptions, LinkQuery,
    link::MIN_LINK_SCORE,
    merge::{OTHER_TYPE_PREFIX, merge_mentions},
};
use crate::model::{Coverage, EventTuple, ItemSource, LinkedArticle, Report};

const MAX_LINKED_ARTICLES: usize = 3;
/// Maximum number of an event's example tweets that are used in addition to its headline.
const MAX_EXAMPLE_TWEETS: usize = 4;
/// Maximum time between an event's peak and an article. An article outside this window reports a
/// different development of the story.
const MAX_TIME_DIFFERENCE_HOURS: i64 = 4 * 24;

impl Enricher {
    /// Finds the articles about an event that was detected on `date`, and merges the best one with
    /// the event's tweets.
    pub fn compute_coverage(
        &mut self,
        article_index: &ArticleIndex,
        report: &Report,
        date: Date,
    ) -> Coverage {
        let texts = collect_query_texts(report);
        let ranked = rank_articles(article_index, report, &texts);
        let Some(&(best_index, _)) = ranked.first() else { return Coverage::default() };

        let mut mentions: Vec<_> =
            texts.iter().flat_map(|text| self.extract_tweet_events(text, Some(date))).collect();
        mentions.extend_from_slice(
            article_index
                .get_or_extract_events(best_index, |article| self.extract_news_events(article)),
        );
        let compute_support = |event: &EventTuple| {
            let shares_phrase = |mention: &&EventTuple| {
                mention.phrases.iter().any(|phrase| event.phrases.contains(phrase))
            };
            let mention_count = mentions.iter().filter(shares_phrase).count();
            (
                event.source == ItemSource::Both,
                mention_count + usize::from(!event.kind.starts_with(OTHER_TYPE_PREFIX)),
            )
        };
        let tuple = merge_mentions(mentions.clone())
            .into_iter()
            .min_by_key(|event| std::cmp::Reverse(compute_support(event)));

        let articles = ranked
            .into_iter()
            .map(|(index, score)| LinkedArticle::new(article_index.get_article(index), score));
        Coverage { articles: articles.collect(), tuple }
    }
}

/// Returns the headline and example tweets of `report`, or its joined elements if it has neither.
fn collect_query_texts(report: &Report) -> Vec<String> {
    let non_headline_examples = report
        .examples
        .iter()
        .filter(|example| Some(&example.id) != report.headline_tweet_id.as_ref());
    let examples = non_headline_examples.take(MAX_EXAMPLE_TWEETS).map(|example| &example.text);
    let mut texts: Vec<String> = report.headline.iter().chain(examples).cloned().collect();
    if texts.is_empty() {
        texts.push(
            report.elements.iter().map(|element| &*element.text).collect::<Vec<_>>().join(", "),
        );
    }
    texts
}

/// Ranks articles for `report`. An article's score is the mean of its highest scores over half of
/// `texts`, so one outlier tweet creates no link. An article whose URL the tweets cite scores 1.
fn rank_articles(
    article_index: &ArticleIndex,
    report: &Report,
    texts: &[String],
) -> Vec<(usize, f32)> {
    let mut scores_by_article = std::collections::BTreeMap::<usize, Vec<f32>>::new();
    for text in texts {
        let query = LinkQuery { text, created_at: Some(report.peak_time), links: &[] };
        for (index, score) in article_index.link_tweet(&query, &LinkOptions::default()).articles {
            scores_by_article.entry(index).or_default().push(score);
        }
    }
    let min_text_count = texts.len().div_ceil(2);
    let is_in_time_window = |index: usize| {
        let hours_from_peak =
            |time: Timestamp| time.duration_since(report.peak_time).abs().as_hours();
        article_index
            .get_article(index)
            .time
            .is_none_or(|time| hours_from_peak(time) <= MAX_TIME_DIFFERENCE_HOURS)
    };
    let scored = scores_by_article.into_iter().filter(|&(index, _)| is_in_time_window(index)).map(
        |(index, mut scores)| {
            scores.sort_by(|a, b| b.total_cmp(a));
            (index, scores.iter().take(min_text_count).sum::<f32>() / min_text_count as f32)
        },
    );
    let has_compatible_names = |index| {
        texts.iter().filter(|text| !article_index.has_disjoint_names(text, index)).count()
            >= min_text_count
    };
    let mut scored: Vec<_> = scored
        .filter(|&(index, score)| score >= MIN_LINK_SCORE && has_compatible_names(index))
        .collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));

    let cited = report.links.iter().filter_map(|link| {
        article_index.find_cited_article(&LinkQuery { links: &[link], ..LinkQuery::default() })
    });
    let mut ranked: Vec<(usize, f32)> = vec![];
    for (index, score) in cited.map(|index| (index, 1.0)).chain(scored) {
        if ranked.len() < MAX_LINKED_ARTICLES
            && ranked.iter().all(|&(ranked_index, _)| ranked_index != index)
        {
            ranked.push((index, score));
        }
    }
    ranked
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::{model::Article, text::Models};

    #[test]
    fn event_links_only_to_matching_article_in_time_window() {
        let mut article_index = ArticleIndex::new(Models::embedded());
        for (id, title, time) in [
            ("old", "Harbor Airlines files for bankruptcy", "2019-03-01T00:00:00Z"),
            (
                "new",
                "Harbor Airlines declares insolvency, files for bankruptcy",
                "2020-06-25T09:00:00Z",
            ),
            ("quake", "Strong earthquake hits Tokyo", "2020-06-25T09:00:00Z"),
            ("other", "Storm closes the harbor", "2020-06-25T09:00:00Z"),
        ] {
            article_index.add_article(Article {
                id: id.into(),
                title: title.into(),
                time: time.parse().ok(),
                ..Article::default()
            });
        }
        let compute_coverage = |headline: &str| {
            let peak_time = "2020-06-25T10:00:00Z".parse().unwrap();
            let report = Report { headline: Some(headline.into()), peak_time, ..Report::default() };
            Enricher::new(Models::embedded()).compute_coverage(
                &article_index,
                &report,
                date(2020, 6, 25),
            )
        };
        let coverage = compute_coverage("Harbor Airlines files for bankruptcy");
        assert_eq!(
            coverage.articles.iter().map(|article| &*article.id).collect::<Vec<_>>(),
            ["new"]
        );
        let tuple = coverage.tuple.unwrap();
        assert_eq!((&*tuple.kind, tuple.source), ("Business.Declare-Bankruptcy", ItemSource::Both));
        assert_eq!(compute_coverage("Liverpool win the league"), Coverage::default());
        assert_eq!(compute_coverage("Strong earthquake hits Tokyo").articles[0].id, "quake");
        assert_eq!(compute_coverage("Strong earthquake hits Chile"), Coverage::default());
    }
}
