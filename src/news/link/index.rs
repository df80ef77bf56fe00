//! An inverted index of articles, searched by BM25.

use foldhash::HashMap;

use super::terms::{ArticleTerms, StemHash, get_background_idf};

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// (Occurrence weight, typical length in terms) for the title, summary and body. Fixed lengths
/// allow an article's weights to be computed once, when it is added.
const FIELD_PARAMETERS: [(f32, f32); 3] = [(2.0, 8.0), (1.0, 20.0), (0.4, 400.0)];
/// Weight of a term's background IDF as a prior, expressed as a number of indexed articles.
const PRIOR_ARTICLE_COUNT: f32 = 100.0;
/// Fraction of a term's weight that comes from its background IDF, regardless of index size.
const BACKGROUND_IDF_FRACTION: f32 = 0.2;

#[derive(Clone, Copy)]
struct ArticlePosting {
    article: u32,
    count: u16,
    /// The saturated, field-weighted term frequency in fixed point: `u16::MAX` represents 1.
    saturated_frequency: u16,
}

/// Posting lists by term, and the length of each article in terms.
#[derive(Default)]
pub struct InvertedIndex {
    postings: HashMap<StemHash, Vec<ArticlePosting>>,
    lengths: Vec<f32>,
    total_length: f64,
}

impl InvertedIndex {
    pub fn add_article(&mut self, terms: &ArticleTerms) {
        let (all_terms, title_end, lead_end) =
            (terms.as_slice(), terms.get_title_terms().len(), terms.get_lead_terms().len());
        let mut counts = HashMap::<StemHash, (u16, f32)>::default();
        for (field, (weight, typical_length)) in
            [&all_terms[..title_end], &all_terms[title_end..lead_end], &all_terms[lead_end..]]
                .iter()
                .zip(FIELD_PARAMETERS)
        {
            let weight = weight / (1.0 - B + B * (field.len() as f32 / typical_length).max(0.5));
            for &term in *field {
                let (count, weighted_count) = counts.entry(term).or_default();
                *count += 1;
                *weighted_count += weight;
            }
        }
        let article = self.lengths.len() as u32;
        for (term, (count, weighted_count)) in counts {
            let saturated_frequency =
                (weighted_count / (weighted_count + K1) * f32::from(u16::MAX)) as u16;
            self.postings.entry(term).or_default().push(ArticlePosting {
                article,
                count,
                saturated_frequency,
            });
        }
        self.lengths.push(all_terms.len() as f32);
        self.total_length += all_terms.len() as f64;
    }

    /// Returns each article's BM25 score for the distinct `terms`, divided by the maximum possible.
    pub fn compute_bm25_scores(&self, terms: impl Iterator<Item = StemHash>) -> Vec<f32> {
        let article_count = self.lengths.len() as f32;
        let mean_length = self.total_length as f32 / article_count;
        let mut scores = vec![0.0; self.lengths.len()];
        let mut max_score = f32::MIN_POSITIVE;
        for postings in terms.map(|term| self.get_postings(term)) {
            let document_frequency = postings.len() as f32;
            let idf =
                ((article_count - document_frequency + 0.5) / (document_frequency + 0.5)).ln_1p();
            max_score += idf;
            for posting in postings {
                let (article, count) = (posting.article as usize, f32::from(posting.count));
                let length_normalization = K1 * (1.0 - B + B * self.lengths[article] / mean_length);
                scores[article] += idf * count / (count + length_normalization);
            }
        }
        scores.iter_mut().for_each(|score| *score /= max_score);
        scores
    }

    /// Returns each article's BM25F score for the weighted `terms`.
    pub fn compute_bm25f_scores(&self, terms: &[(StemHash, f32)]) -> Vec<f32> {
        let mut scores = vec![0.0; self.lengths.len()];
        for &(term, weight) in terms {
            let weight = weight / f32::from(u16::MAX);
            for posting in self.get_postings(term) {
                scores[posting.article as usize] += weight * f32::from(posting.saturated_frequency);
            }
        }
        scores
    }

    /// Returns the weight of `term`, a mix of its IDF in this index and its background IDF. The
    /// matching article is not counted, so the scale is the same for 1 article as for 100,000.
    pub fn compute_term_weight(&self, term: StemHash) -> f32 {
        let background_idf = get_background_idf(term);
        let other_article_count = self.get_postings(term).len().saturating_sub(1) as f32;
        let smoothed_frequency = (other_article_count
            + PRIOR_ARTICLE_COUNT * (-background_idf).exp())
            / (self.lengths.len() as f32 + PRIOR_ARTICLE_COUNT);
        BACKGROUND_IDF_FRACTION * background_idf
            + (1.0 - BACKGROUND_IDF_FRACTION) * (-smoothed_frequency.ln()).min(background_idf + 1.0)
    }

    fn get_postings(&self, term: StemHash) -> &[ArticlePosting] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::terms::StemExtractor, *};
    use crate::{model::Article, text::Models};

    #[test]
    fn bm25_matches_worked_example() {
        let extractor = StemExtractor::new(Models::embedded());
        let mut index = InvertedIndex::default();
        for title in ["flood flood town", "town"] {
            index.add_article(
                &extractor
                    .extract_article_terms(&Article { title: title.into(), ..Article::default() }),
            );
        }
        let scores =
            index.compute_bm25_scores(extractor.extract_tweet_terms("flood town").into_iter());
        let (flood, town) = (2.0_f32.ln(), 1.2_f32.ln());
        let expected = [flood * 2.0 / 3.65 + town / 2.65, town / 1.75];
        for (score, expected) in scores.iter().zip(expected) {
            assert!((score - expected / (flood + town)).abs() < 1e-6, "{scores:?}");
        }
    }
}
