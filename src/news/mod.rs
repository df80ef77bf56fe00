//! Links tweets to news articles and extracts events from both. See `docs/news.md` for the method.
//!
//! ```
//! use tidings::model::Article;
//! use tidings::news::{ArticleIndex, Enricher, LinkOptions, LinkQuery};
//! use tidings::text::Models;
//!
//! let mut article_index = ArticleIndex::new(Models::embedded());
//! let title = "Activist Aaron Swartz dies at 26".into();
//! article_index.add_article(Article { title, ..Article::default() });
//!
//! let text = "#AaronSwartz, dead at 26";
//! let query = LinkQuery { text, ..LinkQuery::default() };
//! let linked_index = article_index.link_tweet(&query, &LinkOptions::default()).get_linked_index();
//! let mut enricher = Enricher::new(Models::embedded());
//! let enriched = enricher.enrich_from_index(text, None, &article_index, linked_index);
//! assert_eq!(enriched.events[0].kind, "Life.Die");
//! assert_eq!(enriched.events[0].phrases, ["dead", "dies"]);
//! ```

mod analyzed_text;
mod enrich;
mod event_articles;
mod excerpt;
pub(crate) mod extract;
pub(crate) mod link;
mod merge;

use std::sync::LazyLock;

pub use enrich::Enricher;
pub use link::{
    ArticleIndex, InvalidLatentModel, LatentModel, LinkOptions, LinkQuery, LinkResult, Linker,
};
use xxhash_rust::xxh3::xxh3_64;

/// Returns the name and content hash of each embedded linking and event extraction model.
pub fn get_model_hashes() -> [(&'static str, u64); 5] {
    static HASHES: LazyLock<[(&str, u64); 5]> = LazyLock::new(|| {
        let files = [
            ("news-events", extract::EVENT_MODEL.0),
            ("news-lexicon", extract::lexicon::LEXICON_FILE.as_bytes()),
            ("news-linker", link::reranker::RERANKER_FILE),
            ("news-vectors", link::embeddings::EMBEDDINGS_FILE),
            ("news-rarities", link::terms::BACKGROUND_IDF_FILE),
        ];
        files.map(|(name, bytes)| (name, xxh3_64(bytes)))
    });
    *HASHES
}
