//! `tidings keys`.

use anyhow::ensure;

use super::{output::write_stdout, settings::DatabaseArgs};
use crate::{
    model::{CREATE_KEY_HINT, Scope},
    service::{KEY_CACHE_TTL, create_key},
};

#[derive(Debug, clap::Subcommand)]
pub enum KeysCommand {
    /// Print a new key. Only its hash is stored. From then on every caller needs a key, on loopback too
    Create {
        /// The name of the key
        name: String,
        /// The permissions of the key
        #[arg(long, default_value = "read")]
        scope: Scope,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
    /// List the keys' names and scopes
    List {
        #[command(flatten)]
        settings: DatabaseArgs,
    },
    /// Revoke a key. Revoking the last one does not restore keyless access
    Revoke {
        name: String,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
}

impl KeysCommand {
    pub async fn run_keys_command(self) -> anyhow::Result<()> {
        let service = match &self {
            Self::Create { settings, .. } => settings.open_service().await?,
            Self::List { settings } | Self::Revoke { settings, .. } => {
                settings.open_existing_service().await?
            }
        };
        let mut db = service.context.store.begin_write().await?;
        let output = match self {
            Self::Create { name, scope, .. } => {
                format!("{}\n", create_key(&mut db, &name, scope).await?.expose_secret())
            }
            Self::List { .. } => {
                let keys = db.list_keys().await?.into_iter();
                keys.map(|key| format!("{}\t{}\t{:.0}\n", key.name, key.scope, key.created_at))
                    .collect()
            }
            Self::Revoke { name, .. } => {
                ensure!(db.revoke_key(&name).await?, "there is no key named `{name}`");
                if db.list_keys().await?.is_empty() {
                    eprintln!(
                        "no stored key remains, and requests still need one: {CREATE_KEY_HINT}"
                    );
                }
                String::new()
            }
        };
        db.commit().await?;
        // Waits so that running servers have applied the change when the command returns.
        tokio::time::sleep(KEY_CACHE_TTL).await;
        service.close().await;
        write_stdout(output)
    }
}
