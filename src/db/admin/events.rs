//! Pages of the audit's events.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Page;
use crate::db::{Db, Result, text};

/// Which events to list. It holds no patient data, so it may stand in a URL.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    /// Of this kind, unless it is empty.
    #[serde(default)]
    pub kind: String,
    /// Of this series.
    pub series_id: Option<i64>,
    /// Older than this event.
    pub before: Option<i64>,
    /// Leaves out who looked at a series or a report.
    #[serde(skip)]
    pub without_views: bool,
}

/// A row of `audit.events`.
#[derive(Debug, Serialize, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct Logged {
    pub event_id: i64,
    pub at: DateTime<Utc>,
    pub kind: String,
    pub actor: Option<String>,
    pub series_id: Option<i64>,
    pub report_id: Option<Uuid>,
    pub detail: String,
}

impl Db {
    /// A page of the events that match.
    pub async fn events(&self, filter: &EventFilter, size: u16) -> Result<Page<Logged>> {
        // The planner drops the conditions that are not set, as long as no plan is kept.
        let sql = "
            select id as event_id, at, kind, actor, series_id, report_id, detail from ctscribe.events
            where ($1 = '' or kind = $1)
                and ($2::bigint is null or series_id = $2)
                and ($3::bigint is null or id < $3)
                and not ($4 and kind in ('series-viewed', 'report-viewed'))
            order by id desc limit $5 + 1";
        let query = sqlx::query_as(sql).persistent(false).bind(text(&filter.kind));
        let query = query.bind(filter.series_id).bind(filter.before).bind(filter.without_views);
        let rows = query.bind(i32::from(size)).fetch_all(&self.pool).await?;
        Ok(Page::new(rows, size, |it| it.event_id))
    }

    /// The kinds of event that have occurred, by one step through the index for each.
    pub async fn event_kinds(&self) -> Result<Vec<String>> {
        let sql = "
            with recursive kinds (name) as (
                select min(kind) from ctscribe.events
                union all
                select (select min(kind) from ctscribe.events where kind > name)
                from kinds where name is not null
            )
            select name from kinds where name is not null";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }
}
