//! The list of series. What was typed stays in the database, and the URL holds an id for it. So no
//! history and no proxy's log gets patient data, and the browser's back button still works.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use itertools::Itertools;
use serde::Deserialize;
use uuid::Uuid;

use super::pager::Pager;
use super::reasons::ADVICE;
use super::show::{Show, badge, standing, words};
use super::{PAGE_SIZE, page};
use crate::admin::Site;
use crate::admin::failure::{Failure, Result};
use crate::admin::terms::{STANDINGS, Terms};
use crate::admin::visit::Visit;
use crate::db::admin::{Listed, Page};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Address {
    search: Option<Uuid>,
    #[serde(default)]
    status: String,
    before: Option<i64>,
}

impl Address {
    async fn terms(&self, site: &Site, visit: &Visit) -> Result<Terms> {
        let Some(id) = self.search else {
            return Ok(Terms { status: self.status.clone(), ..Terms::default() });
        };
        let message = "This search has expired, or is another user's. Search again.";
        let terms = site.db.saved_search(&visit.user.name, id).await?;
        terms.ok_or(Failure::new(StatusCode::NOT_FOUND, message))
    }

    fn pager(&self, page: &Page<Listed>) -> Pager {
        Pager { query: self.query(), is_first: self.before.is_none(), next: page.next }
    }

    /// The query that leads to the same search.
    fn query(&self) -> String {
        let (name, value) =
            self.search.map_or(("status", self.status.clone()), |id| ("search", id.to_string()));
        url::form_urlencoded::Serializer::new(String::new()).append_pair(name, &value).finish()
    }
}

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/search.html" %}"#, ext = "html")]
struct Search<'a> {
    terms: &'a Terms,
    found: Result<(&'a Page<Listed>, &'a Address), &'a str>,
}

impl Search<'_> {
    fn is_narrowed(&self) -> bool {
        *self.terms != Terms::default()
    }

    /// How the text was read, if it could be a date.
    fn days(&self) -> String {
        let days = self.terms.days_in_text().into_iter();
        let is_day =
            |days: &std::ops::Range<chrono::NaiveDate>| days.start.succ_opt() == Some(days.end);
        days.map(|it| it.start.format(if is_day(&it) { "on %-d %B %Y" } else { "in %B %Y" }))
            .join(" or ")
    }
}

pub async fn show(
    site: State<Arc<Site>>,
    visit: Extension<Visit>,
    address: Query<Address>,
) -> Result<impl IntoResponse> {
    let terms = address.terms(&site, &visit).await?;
    let found = visit.search(&terms, address.before, PAGE_SIZE).await?;
    page(Some(&visit), "Series", Search { terms: &terms, found: Ok((&found, &address)) })
}

pub async fn submit(
    site: State<Arc<Site>>,
    visit: Extension<Visit>,
    Form(terms): Form<Terms>,
) -> Result<Response> {
    if let Err(Failure { status, message }) = terms.filter() {
        let search = Search { terms: &terms, found: Err(&message) };
        return Ok((status, page(Some(&visit), "Series", search)?).into_response());
    }
    let id = site.db.save_search(&visit.user.name, &terms).await?;
    Ok(Redirect::to(&format!("/series?search={id}")).into_response())
}

pub async fn export(
    site: State<Arc<Site>>,
    visit: Extension<Visit>,
    address: Query<Address>,
) -> Result<Response> {
    visit.export(&address.terms(&site, &visit).await?).await
}
