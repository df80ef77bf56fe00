//! Builds the files in `models/` from public data.

pub mod detect;
pub mod news;
pub mod papers;
pub mod text;

use std::{fs, path::Path};

use anyhow::Context;

/// Writes `bytes` to `path`, creating missing parent directories, and prints the path and size.
pub fn write_model(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let create_result = path.parent().map_or(Ok(()), fs::create_dir_all);
    let write_result = create_result.and_then(|()| fs::write(path, bytes));
    write_result.with_context(|| format!("cannot write {}", path.display()))?;
    println!("wrote {} ({} bytes)", path.display(), bytes.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn write_model_creates_missing_directory() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("new/model.bin");
        super::write_model(&path, b"weights").unwrap();
        assert_eq!(std::fs::read(path).unwrap(), b"weights");
    }
}
