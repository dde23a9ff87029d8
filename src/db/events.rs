//! The rows of `audit.events`. `docs/audit.md` lists the kinds.

use sqlx::PgExecutor;
use uuid::Uuid;

use super::{Db, Result, text};

/// Something that happened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    kind: String,
    detail: String,
    actor: Option<String>,
    series_id: Option<i64>,
    report_id: Option<Uuid>,
}

impl Event {
    /// Something that the node did, about no series in particular.
    pub fn new(kind: &str, detail: impl AsRef<str>) -> Self {
        let (kind, detail) = (kind.into(), text(detail.as_ref()));
        Self { kind, detail, actor: None, series_id: None, report_id: None }
    }

    /// Names the person or the peer who did it.
    pub fn by(self, actor: impl AsRef<str>) -> Self {
        Self { actor: Some(text(actor.as_ref())), ..self }
    }

    /// Names its series.
    pub fn series(self, series_id: impl Into<Option<i64>>) -> Self {
        Self { series_id: series_id.into(), ..self }
    }

    /// Names its report, and with that its series.
    pub fn report(self, report_id: impl Into<Option<Uuid>>) -> Self {
        Self { report_id: report_id.into(), ..self }
    }

    pub(super) async fn record(self, executor: impl PgExecutor<'_>) -> Result<()> {
        let sql = "
            insert into ctscribe.events (kind, series_id, report_id, detail, actor)
            values (
                $1, coalesce($2, (select series_id from ctscribe.analyses where id = $3)), $3, $4, $5)";
        let query = sqlx::query(sql).bind(self.kind).bind(self.series_id).bind(self.report_id);
        query.bind(self.detail).bind(self.actor).execute(executor).await?;
        Ok(())
    }
}

/// Records what the node itself did to a series or a report.
pub(super) async fn record(
    executor: impl PgExecutor<'_>,
    kind: &str,
    series_id: Option<i64>,
    report_id: Option<Uuid>,
    detail: &str,
) -> Result<()> {
    Event::new(kind, detail).series(series_id).report(report_id).record(executor).await
}

impl Db {
    /// Records an event.
    pub async fn note(&self, event: Event) -> Result<()> {
        event.record(&self.pool).await
    }
}
