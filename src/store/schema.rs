//! The files in `migrations`, embedded and applied in order.
//!
//! They are listed here because `sqlx::migrate!` would compile both drivers a second time.

use anyhow::{anyhow, bail};
use sqlx::{
    SqlStr,
    migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator},
};

/// The name and the statements of each migration. The first has version 1.
type MigrationList = &'static [(&'static str, &'static str)];

pub(super) const SQLITE_MIGRATIONS: MigrationList = &[
    ("schema", include_str!("../../migrations/sqlite/0001_schema.sql")),
    ("release 0.2", include_str!("../../migrations/sqlite/0002_release_0_2.sql")),
];
pub(super) const POSTGRES_MIGRATIONS: MigrationList = &[
    ("schema", include_str!("../../migrations/postgres/0001_schema.sql")),
    ("release 0.2", include_str!("../../migrations/postgres/0002_release_0_2.sql")),
];

/// Applies the pending migrations of `schema`.
pub(super) async fn apply_migrations(
    schema: MigrationList,
    connection: &mut impl Migrate,
) -> anyhow::Result<()> {
    let migrations = (1..).zip(schema).map(|(version, &(name, statements))| {
        let statements = SqlStr::from_static(statements);
        Migration::new(version, name.into(), MigrationType::Simple, statements, false)
    });
    let migrator = Migrator::with_migrations(migrations.collect());
    match migrator.run_direct(None, connection, false).await {
        Err(MigrateError::VersionMissing(version)) => bail!(
            "the database was written by a newer release of Tidings (schema {version}); \
             this is release {}, so upgrade it",
            env!("CARGO_PKG_VERSION")
        ),
        result => result.map_err(|error| anyhow!("cannot migrate the database: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_migration_file_is_listed() {
        for (directory, schema) in
            [("migrations/sqlite", SQLITE_MIGRATIONS), ("migrations/postgres", POSTGRES_MIGRATIONS)]
        {
            assert_eq!(std::fs::read_dir(directory).unwrap().count(), schema.len(), "{directory}");
        }
    }
}
