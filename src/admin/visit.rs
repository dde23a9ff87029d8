//! All that a user can see and do. Whatever shows patient data is in the audit before it is
//! returned, so nothing is shown while the audit cannot be written.

use axum::http::StatusCode;
use axum::response::Response;
use itertools::Itertools;
use serde::Serialize;
use uuid::Uuid;

use super::export;
use super::failure::{Failure, Result};
use super::terms::Terms;
use crate::db::admin::{
    Case, EventFilter, Listed, Logged, Page, ShownReport, Statistics, Unit, User,
};
use crate::db::{Db, Event, Rerun, Status};
use crate::report::Views;

/// How many of a destination's failed reports one request sends again.
const MAX_RESENT: i32 = 500;

/// A request by a known user.
#[derive(Clone)]
pub struct Visit {
    db: Db,
    pub user: User,
    /// How and from where it came, for the audit.
    origin: String,
}

#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub status: Status,
    pub problems: Vec<String>,
}

/// A series with one of its reports.
#[derive(Serialize)]
pub struct Opened {
    #[serde(flatten)]
    pub case: Case,
    pub report: Option<ShownReport>,
}

impl Visit {
    pub fn new(db: Db, user: User, origin: String) -> Self {
        Self { db, user, origin }
    }

    pub async fn overview(&self) -> Result<Overview> {
        let status = self.db.status().await?;
        Ok(Overview { problems: status.problems(), status })
    }

    pub async fn statistics(&self, by: Unit) -> Result<Statistics> {
        Ok(self.db.statistics(by).await?)
    }

    pub async fn search(
        &self,
        terms: &Terms,
        before: Option<i64>,
        size: u16,
    ) -> Result<Page<Listed>> {
        let page = self.db.search(&terms.filter()?, before, size).await?;
        let shown = match page.items.iter().map(|it| it.series_id).join(" ") {
            ids if ids.is_empty() => "none".into(),
            ids => format!("series {ids}"),
        };
        self.note(self.event("searched", &format!("for {}, showing {shown}", terms.describe())))
            .await?;
        Ok(page)
    }

    pub async fn export(&self, terms: &Terms) -> Result<Response> {
        let filter = terms.filter()?;
        self.note(self.event("exported", &terms.describe())).await?;
        Ok(export::csv(self.db.clone(), filter))
    }

    /// A series with the report that is asked for, or else with its last.
    pub async fn series(&self, series_id: i64, report_id: Option<Uuid>) -> Result<Opened> {
        let case = self.db.case(series_id).await?.ok_or(Failure::not_found("series"))?;
        let own = case.study_reports.iter().filter(|it| it.series_id == series_id);
        let found = own.map(|it| it.report_id).find(|id| report_id.is_none_or(|it| it == *id));
        let report = match (found, report_id) {
            (Some(id), _) => Some(self.report(id).await?),
            (None, Some(_)) => return Err(Failure::not_found("report of this series")),
            (None, None) => {
                self.note(self.event("series-viewed", "").series(series_id)).await?;
                None
            }
        };
        Ok(Opened { case, report })
    }

    pub async fn report(&self, report_id: Uuid) -> Result<ShownReport> {
        let report = self.db.report(report_id).await?.ok_or(Failure::not_found("report"))?;
        self.note(self.event("report-viewed", "").report(report_id)).await?;
        Ok(report)
    }

    /// It takes a report, which shows that this view is in the audit.
    pub async fn views(&self, report: &ShownReport) -> Result<Views> {
        self.db.views(report.issued.report_id).await?.ok_or(Failure::not_found("report"))
    }

    /// An event's detail can hold what someone searched for.
    pub async fn events(&self, filter: &EventFilter, size: u16) -> Result<Page<Logged>> {
        let page = self.db.events(filter, size).await?;
        let ids = page.items.last().zip(page.items.first());
        let shown =
            ids.map_or("none".into(), |(a, b)| format!("events {} to {}", a.event_id, b.event_id));
        self.note(self.event("events-viewed", &shown)).await?;
        Ok(page)
    }

    pub async fn rerun(&self, series_id: i64) -> Result<()> {
        match self.db.rerun(series_id, self.actor()?).await? {
            Rerun::Queued => Ok(()),
            Rerun::Unknown => Err(Failure::not_found("series")),
            refused => Err(Failure::new(
                StatusCode::CONFLICT,
                format!("The series cannot be rerun: {refused}."),
            )),
        }
    }

    /// Returns how many objects are queued.
    pub async fn resend(&self, report_id: Uuid, destination: &str) -> Result<u64> {
        match self.db.resend(report_id, destination, self.actor()?).await? {
            0 => Err(Failure::not_found(
                "delivery. A report goes only to the destinations that were set when it was made; \
                 `ctscribe rerun` makes a new one",
            )),
            objects => Ok(objects),
        }
    }

    /// Resends the reports that a destination was given up on. Returns how many objects are queued.
    pub async fn resend_failed(&self, destination: &str) -> Result<u64> {
        let (actor, mut objects) = (self.actor()?, 0);
        if !self.db.status().await?.destinations.iter().any(|it| it.name == destination) {
            return Err(Failure::not_found("destination"));
        }
        for report_id in self.db.given_up(destination, MAX_RESENT).await? {
            objects += self.db.resend(report_id, destination, actor).await?;
        }
        Ok(objects)
    }

    /// Something that this user did.
    pub fn event(&self, kind: &str, what: &str) -> Event {
        let detail = [what, &self.origin].into_iter().filter(|it| !it.is_empty()).join("; ");
        Event::new(kind, detail).by(&self.user.name)
    }

    async fn note(&self, event: Event) -> Result<()> {
        Ok(self.db.note(event).await?)
    }

    /// The user's name, if they may act.
    fn actor(&self) -> Result<&str> {
        match self.user.read_only {
            true => Err(Failure::new(StatusCode::FORBIDDEN, "This user may only look.")),
            false => Ok(&self.user.name),
        }
    }
}
