//! A SQLite database that is deleted when its command exits, even on SIGKILL.

use std::{
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::Context;
use tempfile::TempDir;

use crate::config::Config;

/// Deletes the database's directory when it is dropped.
///
/// SQLite's connections share a database by its path, so the files cannot be unlinked in advance.
/// Instead a child process deletes them when its standard input closes, which it does however this
/// process ends.
pub struct TemporaryDatabase {
    _directory: TempDir,
    cleanup_process: Option<Child>,
}

impl TemporaryDatabase {
    /// Creates the directory, and sets `config.database` to a file in it.
    pub fn create_and_configure(config: &mut Config) -> anyhow::Result<Self> {
        let directory =
            TempDir::with_prefix("tidings-").context("cannot create a temporary directory")?;
        let cleanup_process =
            cfg!(unix).then(|| spawn_cleanup_process(directory.path())).transpose();
        let cleanup_process =
            cleanup_process.context("cannot start /bin/sh to delete the temporary database")?;
        let file = directory.path().join("tidings.db");
        let escaped_path = file.to_string_lossy().replace('%', "%25").replace('?', "%3F");
        config.database = format!("sqlite://{escaped_path}").into();
        Ok(Self { _directory: directory, cleanup_process })
    }
}

impl Drop for TemporaryDatabase {
    fn drop(&mut self) {
        // `wait` closes the child's standard input first.
        _ = self.cleanup_process.as_mut().map(Child::wait);
    }
}

fn spawn_cleanup_process(directory: &Path) -> std::io::Result<Child> {
    let script = r#"trap '' HUP INT TERM; read -r line; command -p rm -rf -- "$DIRECTORY""#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env_clear().env("DIRECTORY", directory);
    // A signal to this command's process group must not reach the child.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
