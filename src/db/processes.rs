//! The processes that share the database, and their signs of life.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use super::{Db, Result};

/// A process that has given no sign of life for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(15);
/// How long a dead process is still shown.
const MOURNING: Duration = Duration::from_secs(24 * 3600);

/// What a process says of itself.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow)]
pub struct Process {
    /// The same after a restart.
    pub id: Uuid,
    /// Its machine and its data folder.
    pub name: String,
    /// `all`, `receiver` or `worker`.
    pub role: String,
    /// Of ctscribe.
    pub version: String,
    /// The name and version of the model that it has loaded.
    pub model: Option<String>,
    /// The names of those that it delivers to.
    pub destinations: Vec<String>,
    /// When it started.
    pub started_at: DateTime<Utc>,
    /// When it last gave a sign of life, by the database's clock.
    pub seen_at: DateTime<Utc>,
    /// Whether that was a moment ago.
    pub is_alive: bool,
    /// On the fullest of the disks that it writes to, if it writes to any.
    pub free_bytes: Option<i64>,
    /// Whether that is under the watermark.
    pub is_disk_low: bool,
}

impl Db {
    /// Gives a sign of life.
    pub async fn show_up(&self, process: &Process) -> Result<()> {
        let sql = "
            with forgotten as (
                delete from ctscribe.processes where id <> $1 and seen_at < now() - $10
            )
            insert into ctscribe.processes values ($1, $2, $3, $4, $5, $6, $7, now(), $8, $9)
            on conflict (id) do update set
                role = $3, version = $4, model = $5, destinations = $6, started_at = $7,
                seen_at = now(), free_bytes = $8, is_disk_low = $9";
        let query = sqlx::query(sql)
            .bind(process.id)
            .bind(&process.name)
            .bind(&process.role)
            .bind(&process.version)
            .bind(&process.model)
            .bind(&process.destinations)
            .bind(process.started_at)
            .bind(process.free_bytes)
            .bind(process.is_disk_low)
            .bind(MOURNING);
        query.execute(&self.pool).await?;
        Ok(())
    }

    /// Removes a process that stops in good order.
    pub async fn sign_off(&self, id: Uuid) -> Result<()> {
        let sql = "delete from ctscribe.processes where id = $1";
        sqlx::query(sql).bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Those that run, and those that died in the last day.
    pub async fn processes(&self) -> Result<Vec<Process>> {
        let sql =
            "select *, seen_at > now() - $1 as is_alive from ctscribe.processes order by name";
        Ok(sqlx::query_as(sql).bind(SILENCE).fetch_all(&self.pool).await?)
    }
}
