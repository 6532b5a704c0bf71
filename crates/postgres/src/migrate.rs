//! The format check, and forward-only migrations.

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use stepgate_core::store::StoreError;

use crate::pool::Settings;
use crate::statement::{Statement, int};

/// The format of a schema is the number of these that it has had. Never edit a released one.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_initial.sql")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Create,
    Write,
    Read,
}

/// What is found under the schema's name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Nothing,
    Empty,
    Foreign,
    Format(i64),
}

/// Brings the schema to this version's format, as far as the store's access allows.
pub(crate) async fn prepare(
    connection: &mut PgConnection,
    settings: &Settings,
) -> Result<(), StoreError> {
    let failure = |error: sqlx::Error| settings.failure(&error);
    // Under any other, a label or a key that it cannot spell would fail its run's every commit.
    let encoding = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut *connection);
    let encoding: String = encoding.await.map_err(failure)?;
    if encoding != "UTF8" {
        return Err(StoreError::Format(format!(
            "{} is encoded in {encoding}: use a database that was created with ENCODING 'UTF8'",
            settings.place
        )));
    }
    let found = look(connection, settings).await.map_err(failure)?;
    if first_needed(found, settings)?.is_none() {
        return Ok(());
    }

    // The lock comes before the transaction, which then starts with no stale view of the catalog. It
    // goes with the connection, which is dropped after any error.
    let locking = |sql| Statement::new(sql).with(format!("stepgate {}", settings.schema));
    let lock = locking(
        "SELECT set_config('lock_timeout', '0', true), pg_advisory_lock(hashtextextended($1, 0))",
    );
    lock.fetch(connection).await.map_err(failure)?;
    let found = look(connection, settings).await.map_err(failure)?;
    if let Some(first) = first_needed(found, settings)? {
        migrate(connection, &settings.schema, found, first)
            .await
            .map_err(failure)?;
    }
    let unlock = locking("SELECT pg_advisory_unlock(hashtextextended($1, 0))");
    unlock.fetch(connection).await.map(drop).map_err(failure)
}

async fn look(connection: &mut PgConnection, settings: &Settings) -> sqlx::Result<Found> {
    let tables = Statement::new(
        "SELECT count(relname), count(*) FILTER (WHERE relname = 'stepgate_format')
         FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
         WHERE nspname = $1 GROUP BY nspname",
    );
    let Some(counts) = tables.with(&settings.schema).fetch(connection).await?.pop() else {
        return Ok(Found::Nothing);
    };
    Ok(match (counts.try_get(0)?, counts.try_get(1)?) {
        (0_i64, _) => Found::Empty,
        (_, 0_i64) => Found::Foreign,
        _ => Found::Format(
            sqlx::query_scalar("SELECT version FROM stepgate_format")
                .fetch_one(connection)
                .await?,
        ),
    })
}

/// The place in [`MIGRATIONS`] to go on from, unless the schema is up to date.
fn first_needed(found: Found, settings: &Settings) -> Result<Option<usize>, StoreError> {
    let (place, newest) = (&settings.place, int(MIGRATIONS.len()));
    let refused = |why: String| Err(StoreError::Format(format!("{place} {why}")));
    match (found, settings.access) {
        (Found::Nothing | Found::Empty, Access::Create) => Ok(Some(0)),
        (Found::Nothing | Found::Empty, _) => Err(StoreError::Missing(place.clone())),
        (Found::Foreign | Found::Format(..1), _) => {
            refused("holds tables that are not Stepgate's: give it a schema of its own".to_owned())
        }
        (Found::Format(format), _) if format == newest => Ok(None),
        (Found::Format(format), _) if format > newest => refused(format!(
            "has format {format} and this version reads up to {newest}: upgrade Stepgate"
        )),
        (Found::Format(format), Access::Read) => refused(format!(
            "has the older format {format}: opening it for writing will upgrade it"
        )),
        (Found::Format(format), _) => Ok(format.try_into().ok()),
    }
}

async fn migrate(
    connection: &mut PgConnection,
    schema: &str,
    found: Found,
    first: usize,
) -> sqlx::Result<()> {
    let mut sql = "SET LOCAL lock_timeout = 0;\n".to_owned();
    // Not `IF NOT EXISTS`, which needs the right to create schemas even where there is one.
    if found == Found::Nothing {
        sql += &format!("CREATE SCHEMA \"{schema}\";\n");
    }
    if first == 0 {
        sql += "CREATE TABLE stepgate_format (version bigint NOT NULL); INSERT INTO stepgate_format VALUES (0);\n";
    }
    sql.extend(MIGRATIONS.iter().skip(first).copied());
    sql += &format!("UPDATE stepgate_format SET version = {};", MIGRATIONS.len());

    let mut migration = connection.begin().await?;
    // The builder has let only letters, digits and `_` into the schema's name.
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(&mut *migration)
        .await?;
    migration.commit().await
}
