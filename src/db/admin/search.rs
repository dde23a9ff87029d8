//! Lists of series. A page starts where the last one ended, so its cost does not grow with its depth.

use std::ops::Range;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, FromRow, Postgres, QueryBuilder};
use uuid::Uuid;

use super::Page;
use crate::db::{Db, Result, text};
use crate::outcome::Reason;

/// The columns of [`Listed`]. A delivery is as far as its slowest object.
pub(super) const LISTED: &str = "
    shown.series_id, shown.series_uid, shown.study_uid, shown.patient_id, shown.accession,
    shown.sender_ae_title, host(shown.sender_address) as sender_address, shown.instances,
    shown.state, shown.outcome, shown.reason, shown.detail,
    shown.first_received_at, shown.last_received_at, shown.decided_at, shown.purged_at,
    (select state from ctscribe.deliveries join ctscribe.analyses on analyses.id = report_id
     where analyses.series_id = shown.series_id and (state = 'pending'
        or not exists (select from ctscribe.reports where predecessor_id = report_id))
     order by array_position(array['failed', 'pending'], state) limit 1) as delivery";

/// The reports that have not reached a destination, by the state of the delivery. One that was
/// given up matters only until a later report replaces it.
const PENDING: &str = "select report_id from ctscribe.deliveries where state = 'pending'";
const FAILED: &str = "
    select report_id from ctscribe.deliveries where state = 'failed'
        and not exists (select from ctscribe.reports where predecessor_id = report_id)";

/// Which series to list. Whatever is set must hold.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// The accession number, the patient ID, the study's UID or the series' UID.
    pub any_id: Option<String>,
    /// The times that `any_id` could also mean. A series that first came in one matches too.
    pub or_received: Vec<Range<DateTime<Utc>>>,
    /// The accession number.
    pub accession: Option<String>,
    /// The patient ID.
    pub patient_id: Option<String>,
    /// It first came at this time or later.
    pub from: Option<DateTime<Utc>>,
    /// It first came before this time.
    pub until: Option<DateTime<Utc>>,
    /// How it stands.
    pub standing: Option<Standing>,
}

/// How a series stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Standing {
    InProgress,
    Reported,
    Declined,
    DeclinedAs(Reason),
    DeliveryPending,
    DeliveryFailed,
}

/// A series as `audit.series` has it, and the state of its reports' deliveries.
#[derive(Debug, Serialize, FromRow)]
#[allow(missing_docs)]
pub struct Listed {
    pub series_id: i64,
    pub series_uid: String,
    pub study_uid: String,
    pub patient_id: String,
    pub accession: String,
    pub sender_ae_title: String,
    pub sender_address: String,
    pub instances: i64,
    pub state: String,
    pub outcome: Option<String>,
    pub reason: Option<String>,
    pub detail: Option<String>,
    pub first_received_at: DateTime<Utc>,
    pub last_received_at: DateTime<Utc>,
    pub decided_at: Option<DateTime<Utc>>,
    pub purged_at: Option<DateTime<Utc>>,
    pub delivery: Option<String>,
}

/// A series, with its report if it is reported.
#[derive(Debug, FromRow)]
#[allow(missing_docs)]
pub struct Exported {
    #[sqlx(flatten)]
    pub series: Listed,
    pub report_id: Option<Uuid>,
    pub model: Option<String>,
    pub measurements: Option<serde_json::Value>,
    pub flagged: Vec<String>,
    pub impression: Option<String>,
}

/// One of the ways in which a series can match. Each has its own index.
enum Way<'a> {
    All,
    Study(&'a str),
    Series(&'a str),
    Received(&'a Range<DateTime<Utc>>),
}

type Sql = QueryBuilder<Postgres>;

impl Filter {
    /// Adds the query for the ids of up to `limit` series that follow the series `before`.
    fn push_ids(&self, sql: &mut Sql, before: Option<i64>, limit: i64) {
        let mut ways = match &self.any_id {
            Some(id) => vec![Way::Study(id), Way::Series(id)],
            None => vec![Way::All],
        };
        ways.extend(self.or_received.iter().map(Way::Received));
        let newest = format!(" order by first_received_at desc, id desc limit {limit}");
        for (index, way) in ways.into_iter().enumerate() {
            sql.push(if index == 0 { "" } else { " union " });
            sql.push("(select id, first_received_at from ctscribe.series where true");
            match way {
                Way::All => {}
                Way::Study(id) => push_study(sql, &["accession", "patient_id", "study_uid"], id),
                Way::Series(uid) => _ = sql.push(" and series_uid = ").push_bind(text(uid)),
                Way::Received(times) => push_received(sql, Some(times.start), Some(times.end)),
            }
            self.push_conditions(sql);
            if let Some(before) = before {
                sql.push(" and (first_received_at, id) < ");
                sql.push("(select first_received_at, id from ctscribe.series where id = ");
                sql.push_bind(before).push(")");
            }
            sql.push(&newest).push(")");
        }
    }

    fn push_conditions(&self, sql: &mut Sql) {
        for (column, id) in [("accession", &self.accession), ("patient_id", &self.patient_id)] {
            id.iter().for_each(|id| push_study(sql, &[column], id));
        }
        push_received(sql, self.from, self.until);
        // As an array, since the planner would hope to meet these few soon among all the others.
        let with_delivery = |reports| {
            format!(
                " and id = any (array(
                    select series_id from ctscribe.analyses where id = any (array({reports}))))"
            )
        };
        match self.standing {
            None => sql,
            Some(Standing::InProgress) => sql.push(" and outcome is null"),
            Some(Standing::Reported) => sql.push(" and outcome = 'reported'"),
            Some(Standing::Declined) => sql.push(" and outcome = 'declined'"),
            Some(Standing::DeclinedAs(it)) => sql.push(" and reason = ").push_bind(it.to_string()),
            Some(Standing::DeliveryPending) => sql.push(with_delivery(PENDING)),
            Some(Standing::DeliveryFailed) => sql.push(with_delivery(FAILED)),
        };
    }
}

fn push_received(sql: &mut Sql, from: Option<DateTime<Utc>>, until: Option<DateTime<Utc>>) {
    for (operator, time) in [(">=", from), ("<", until)] {
        if let Some(time) = time {
            sql.push(format_args!(" and first_received_at {operator} ")).push_bind(time);
        }
    }
}

fn push_study(sql: &mut Sql, columns: &[&str], id: &str) {
    // In the C locale, Postgres knows the case of ASCII alone.
    let spellings = [text(id), text(id).to_uppercase(), text(id).to_lowercase()];
    let spellings = &spellings[..if id.is_ascii() { 1 } else { 3 }];
    sql.push(" and study_id in (select id from ctscribe.studies where false");
    for (&column, id) in itertools::iproduct!(columns, spellings) {
        match column {
            "study_uid" => sql.push(" or study_uid = ("),
            _ => sql.push(format_args!(" or ctscribe.folded({column}) = ctscribe.folded(")),
        };
        sql.push_bind(id).push(")");
    }
    sql.push(")");
}

impl Db {
    /// A page of the series that match.
    pub async fn search(
        &self,
        filter: &Filter,
        before: Option<i64>,
        size: u16,
    ) -> Result<Page<Listed>> {
        let rows = self.list(["", ""], filter, before, size).await?;
        Ok(Page::new(rows, size, |it| it.series_id))
    }

    /// The same, with their reports.
    pub async fn export(
        &self,
        filter: &Filter,
        before: Option<i64>,
        size: u16,
    ) -> Result<Page<Exported>> {
        let columns = ",
            report.id as report_id, model_name || ' ' || model_version as model, measurements, impression,
            array(
                select label from ctscribe.findings where analysis_id = report.id and present order by 1
            ) as flagged";
        let report = "
            left join lateral (
                select id, model_name, model_version, measurements, impression
                from ctscribe.analyses join ctscribe.reports using (id)
                where analyses.series_id = shown.series_id and shown.outcome = 'reported'
                order by revision desc limit 1
            ) as report on true";
        let rows = self.list([columns, report], filter, before, size).await?;
        Ok(Page::new(rows, size, |it| it.series.series_id))
    }

    async fn list<T: for<'r> FromRow<'r, PgRow> + Send + Unpin>(
        &self,
        [columns, joins]: [&str; 2],
        filter: &Filter,
        before: Option<i64>,
        size: u16,
    ) -> Result<Vec<T>> {
        let limit = i64::from(size) + 1;
        let mut sql = Sql::new(format!("select {LISTED} {columns} from (select * from ("));
        filter.push_ids(&mut sql, before, limit);
        // `offset 0` has each row looked up by its id, whatever the planner guesses of the view.
        sql.push(format_args!(
            ") as matches order by first_received_at desc, id desc limit {limit}) as page
            cross join lateral (select * from audit.series where series_id = page.id offset 0) as shown
            {joins}
            order by page.first_received_at desc, page.id desc"
        ));
        // The best plan depends on the values, so none is kept.
        Ok(sql.build_query_as().persistent(false).fetch_all(&self.pool).await?)
    }

    /// Up to `limit` current reports that a destination was given up on, the oldest first.
    pub async fn given_up(&self, destination: &str, limit: i32) -> Result<Vec<Uuid>> {
        let sql = format!("{FAILED} and destination = $1 group by 1 order by min(id) limit $2");
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(text(destination)).bind(limit);
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Keeps what a user typed into the search form, and returns its id.
    pub async fn save_search(&self, user: &str, terms: &(impl Serialize + Sync)) -> Result<Uuid> {
        let sql = "insert into ctscribe.searches (user_name, terms) values ($1, $2) returning id";
        Ok(sqlx::query_scalar(sql).bind(user).bind(Json(terms)).fetch_one(&self.pool).await?)
    }

    /// What was kept, if this user typed it.
    pub async fn saved_search<T>(&self, user: &str, id: Uuid) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        let sql = "select terms from ctscribe.searches where user_name = $1 and id = $2";
        let terms = sqlx::query_scalar(sql).bind(user).bind(id).fetch_optional(&self.pool).await?;
        Ok(terms.map(|Json(terms)| terms))
    }
}
