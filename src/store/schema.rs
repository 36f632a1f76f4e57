//! Makes a database fit for this release: checks it, and creates, moves or migrates the schema `hooke`.

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqlStr};

use super::{Result, SchemaError};

/// The newest stored format that this release reads, and the one that it writes.
pub const FORMAT: i32 = 2;

/// In order, each with its description. One that has been released never changes.
const MIGRATIONS: [(&str, &str); 10] = [
    ("schema", include_str!("../../migrations/0001_schema.sql")),
    ("commit round", include_str!("../../migrations/0002_commit_round.sql")),
    ("format version", include_str!("../../migrations/0003_format_version.sql")),
    ("commit round", include_str!("../../migrations/0004_commit_round.sql")),
    ("engine headers", include_str!("../../migrations/0005_engine_headers.sql")),
    ("workers", include_str!("../../migrations/0006_workers.sql")),
    ("calendars and schedules", include_str!("../../migrations/0007_calendars_and_schedules.sql")),
    ("slas and reports", include_str!("../../migrations/0008_slas_and_reports.sql")),
    ("tenants", include_str!("../../migrations/0009_tenants.sql")),
    ("operators", include_str!("../../migrations/0012_operators.sql")),
];

/// What format 1 created, in whichever schema came first on the search path.
const FORMAT_1_OBJECTS: [(&str, &[&str]); 3] = [
    (
        "TABLE",
        &[
            "installation",
            "workflows",
            "versions",
            "engines",
            "subscriptions",
            "api_keys",
            "heartbeats",
            "replicas",
            "pools",
            "tickets",
            "ticket_tags",
            "journal",
            "work",
            "inbox",
            "messages",
            "deliveries",
        ],
    ),
    ("TYPE", &["ticket_mark", "new_notice", "new_message", "new_delivery"]),
    ("FUNCTION", &["now_micros", "revise_catalog", "index_tags", "commit_round"]),
];

pub(super) fn check_format(stored: i32) -> Result<(), SchemaError> {
    if stored > FORMAT { Err(SchemaError::NewerFormat(stored, FORMAT)) } else { Ok(()) }
}

/// Replicas that start together take turns. The lock goes with the connection.
pub(super) async fn prepare(mut connection: PgConnection) -> Result<()> {
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection).await?;
    if encoding != "UTF8" {
        return Err(SchemaError::Encoding(encoding).into());
    }
    connection.lock().await.map_err(SchemaError::Migration)?;
    let format_1 = find_format_1(&mut connection).await?;

    // One transaction, so that an upgrade that fails leaves the database as the last release had it.
    let mut upgrade = connection.begin().await?;
    create_schema(&mut upgrade).await?;
    upgrade.execute("SET search_path = hooke").await?;
    if let Some(schema) = format_1 {
        move_format_1(&mut upgrade, &schema).await?;
    }
    migrator().run(&mut *upgrade).await.map_err(|error| match error {
        MigrateError::VersionMissing(version) => SchemaError::NewerSchema(version),
        other => SchemaError::Migration(other),
    })?;
    check_format(sqlx::query_scalar("SELECT format FROM installation").fetch_one(&mut *upgrade).await?)?;
    upgrade.commit().await?;
    Ok(connection.close().await?)
}

fn migrator() -> Migrator {
    let migration = |(version, (description, sql)): (i64, (&'static str, &'static str))| {
        Migration::new(version, description.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    };
    Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect())
}

/// The quoted name of the schema on the search path that holds an installation in format 1.
async fn find_format_1(connection: &mut PgConnection) -> Result<Option<String>> {
    const FIND: &str = "
        SELECT quote_ident(name) FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, position)
        WHERE EXISTS (
            SELECT FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
            WHERE nspname = name AND proname = 'commit_round'
                AND proargnames[1:4] = '{replica, its_session, its_catalog, created}'
        )
        ORDER BY position LIMIT 1";
    Ok(sqlx::query_scalar(FIND).fetch_optional(connection).await?)
}

async fn create_schema(connection: &mut PgConnection) -> Result<()> {
    // `IF NOT EXISTS` would need the right to create it even if it exists.
    let exists = sqlx::query("SELECT FROM pg_namespace WHERE nspname = 'hooke'");
    if exists.fetch_optional(&mut *connection).await?.is_none() {
        connection.execute("CREATE SCHEMA hooke").await.map_err(SchemaError::NoSchema)?;
    }
    Ok(())
}

async fn move_format_1(connection: &mut PgConnection, from: &str) -> Result<()> {
    // Every replica holds an advisory lock that is named after this table.
    const REPLICAS_RUN: &str = "
        SELECT EXISTS (
            SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = ($1 || '.replicas')::regclass
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        )";
    if sqlx::query_scalar(REPLICAS_RUN).bind(from).fetch_one(&mut *connection).await? {
        return Err(SchemaError::OldReplicas.into());
    }
    if from == "hooke" {
        return Ok(());
    }
    if sqlx::query_scalar("SELECT to_regclass('hooke.installation') IS NOT NULL").fetch_one(&mut *connection).await? {
        return Err(SchemaError::TwoInstallations(from.into()).into());
    }
    let mut statements = String::new();
    for (kind, names) in FORMAT_1_OBJECTS {
        statements.extend(names.iter().map(|name| format!("ALTER {kind} {from}.{name} SET SCHEMA hooke;")));
    }
    // The old list of migrations stays, and gains one that Hooke 0.1 does not know. That release then refuses to
    // start, where it would otherwise set up an empty installation beside this one.
    statements += &format!(
        "CREATE TABLE hooke._sqlx_migrations (LIKE {from}._sqlx_migrations INCLUDING ALL);
         INSERT INTO hooke._sqlx_migrations SELECT * FROM {from}._sqlx_migrations WHERE version IN (1, 2);
         INSERT INTO {from}._sqlx_migrations (version, description, success, checksum, execution_time)
         VALUES (3, 'Hooke has moved to the schema hooke', true, '', 0) ON CONFLICT DO NOTHING"
    );
    connection.execute(AssertSqlSafe(statements)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_migration_is_listed() {
        assert_eq!(std::fs::read_dir("migrations").unwrap().count(), super::MIGRATIONS.len());
    }
}
