//! The rows of `audit.events`.

use sqlx::PgExecutor;
use uuid::Uuid;

use super::{Db, Result, Transfer, text};

/// `docs/operating.md` lists the kinds.
pub(super) async fn record(
    executor: impl PgExecutor<'_>,
    kind: &str,
    series_id: Option<i64>,
    report_id: Option<Uuid>,
    detail: &str,
) -> Result<()> {
    let sql = "
        insert into ctscribe.events (kind, series_id, report_id, detail)
        values ($1, coalesce($2, (select series_id from ctscribe.analyses where id = $3)), $3, $4)";
    let query = sqlx::query(sql).bind(kind).bind(series_id).bind(report_id).bind(text(detail));
    query.execute(executor).await?;
    Ok(())
}

impl Db {
    /// Records that a node has started.
    pub async fn note_start(&self, detail: &str) -> Result<()> {
        record(&self.pool, "node-started", None, None, detail).await
    }

    /// Records that an instance was answered with a failure.
    pub async fn note_refusal(&self, transfer: Option<Transfer>, detail: &str) -> Result<()> {
        record(&self.pool, "instance-refused", transfer.map(|it| it.series_id), None, detail).await
    }
}
