//! A pool of text processing stages, which reuses their scratch buffers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::text::Models;

/// An object pool that creates a stage when none is idle.
pub struct StagePool<T> {
    models: Arc<Models>,
    factory: fn(Arc<Models>) -> T,
    idle_stages: Mutex<Vec<T>>,
}

impl<T> StagePool<T> {
    pub fn new(models: Arc<Models>, factory: fn(Arc<Models>) -> T) -> Self {
        Self { models, factory, idle_stages: Mutex::default() }
    }

    pub fn with_stage<R>(&self, operation: impl FnOnce(&mut T) -> R) -> R {
        let idle_stage = lock_ignoring_poison(&self.idle_stages).pop();
        let mut stage = idle_stage.unwrap_or_else(|| (self.factory)(self.models.clone()));
        let result = operation(&mut stage);
        let mut idle_stages = lock_ignoring_poison(&self.idle_stages);
        if idle_stages.len() <= rayon::current_num_threads() {
            idle_stages.push(stage);
        }
        result
    }
}

/// Locks `mutex`, ignoring poisoning. Its value must remain valid if a thread panics.
pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
