//! Creates, lists and caches API keys.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Service;
use crate::{
    config::Secret,
    context::lock_ignoring_poison,
    model::{Error, ErrorKind, Result, Scope, check_name},
    store::{Db, KeyRow},
};

/// The maximum time for which a server uses its cached keys after they have changed.
pub const KEY_CACHE_TTL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct KeyCache(Mutex<Option<(Instant, KeyState)>>);

/// The stored keys, and whether requests need one.
#[derive(Clone)]
pub struct KeyState {
    pub keys: Arc<[KeyRow]>,
    pub revoked_digests: Arc<[String]>,
    /// `true` if the database has ever had a key.
    pub is_key_required: bool,
}

/// Returns the SHA-256 digest of `key`. Keys have 256 random bits, so a fast hash suffices.
pub fn compute_key_digest(key: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(key))
}

/// Generates a key, stores its digest and returns the key, which cannot be recovered later.
pub async fn create_key(db: &mut Db, name: &str, scope: Scope) -> Result<Secret> {
    check_name("name", name)?;
    let mut random_bytes = [0; 32];
    getrandom::fill(&mut random_bytes).map_err(Error::internal)?;
    let key = format!("tidings_{}", URL_SAFE_NO_PAD.encode(random_bytes));
    let row = KeyRow {
        name: name.to_owned(),
        digest: compute_key_digest(&key),
        scope,
        created_at: Timestamp::now(),
    };
    if !db.add_key(row).await? {
        return Err(Error::new(
            ErrorKind::Conflict,
            "key_exists",
            format!("there is already a key named `{name}`"),
        ));
    }
    Ok(key.into())
}

impl Service {
    /// Returns the stored keys, at most [`KEY_CACHE_TTL`] out of date.
    pub async fn list_keys(&self) -> Result<Arc<[KeyRow]>> {
        Ok(self.get_key_state().await?.keys)
    }

    /// Returns the key state, at most [`KEY_CACHE_TTL`] out of date.
    pub async fn get_key_state(&self) -> Result<KeyState> {
        if let Some((_, state)) = lock_ignoring_poison(&self.key_cache.0)
            .as_ref()
            .filter(|(read_at, _)| read_at.elapsed() < KEY_CACHE_TTL)
        {
            return Ok(state.clone());
        }
        let read_at = Instant::now();
        let mut db = self.context.store.acquire_reader().await?;
        // In this order, a revocation that commits between the two reads cannot look like a
        // database that has never had a key.
        let keys: Arc<[KeyRow]> = db.list_keys().await?.into();
        let is_key_required = !keys.is_empty() || db.has_key_requirement().await?;
        let state = KeyState {
            keys,
            revoked_digests: db.list_revoked_digests().await?.into(),
            is_key_required,
        };
        *lock_ignoring_poison(&self.key_cache.0) = Some((read_at, state.clone()));
        Ok(state)
    }
}
