//! The state shared by all components of one process.

mod cache;
mod metrics;
mod pool;

use std::{fs::File, path::Path, sync::Arc};

use anyhow::Context;
pub use cache::WeightedLruCache;
pub use metrics::Metrics;
pub use pool::{StagePool, lock_ignoring_poison};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    config::Config,
    detect, intake,
    news::{self, Enricher},
    store::Store,
    text::{Analyzer, Models, segment::LanguageModel},
};

/// The database, the settings, the models and the metrics.
pub struct AppContext {
    pub store: Store,
    pub config: Config,
    pub models: Arc<Models>,
    pub analyzers: StagePool<Analyzer>,
    pub enrichers: StagePool<Enricher>,
    pub metrics: Metrics,
}

impl AppContext {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let files = &config.models;
        let language_model = files.language_model.as_deref().map(read_arpa).transpose()?;
        let models = Models::load_with_overrides(
            files.dictionary.as_deref(),
            files.anchors.as_deref(),
            language_model,
        )?;
        Ok(Arc::new(Self {
            store: Store::open(&config.database).await?,
            analyzers: StagePool::new(models.clone(), Analyzer::new),
            enrichers: StagePool::new(models.clone(), Enricher::new),
            metrics: Metrics::new(),
            config,
            models,
        }))
    }

    /// Returns a hash of the models and the code version that produce stored analyses.
    pub fn compute_analysis_version(&self) -> i64 {
        hash_integers([self.models.compute_version() as i64])
    }

    /// Returns a hash of every input of a default list other than its stream.
    pub fn compute_detection_version(&self) -> i64 {
        let baseline_days = self.config.detection.baseline_days.into();
        let news_model_hashes = news::get_model_hashes().map(|(_, hash)| hash as i64);
        let other_inputs =
            [self.compute_analysis_version(), detect::compute_version() as i64, baseline_days];
        hash_integers(other_inputs.into_iter().chain(news_model_hashes))
    }
}

fn read_arpa(path: &Path) -> anyhow::Result<LanguageModel> {
    let load_model = || LanguageModel::from_arpa(intake::decompress(File::open(path)?)?);
    load_model().with_context(|| format!("cannot read the language model {}", path.display()))
}

/// Hashes `values`. The result is never 0, which the store uses for "none".
pub fn hash_integers(values: impl IntoIterator<Item = i64>) -> i64 {
    let bytes: Vec<u8> = values.into_iter().flat_map(i64::to_le_bytes).collect();
    xxh3_64(&bytes) as i64 | 1
}
