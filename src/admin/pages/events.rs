//! The audit's events, the newest first.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use axum::response::IntoResponse;

use super::pager::Pager;
use super::show::{Show, words};
use super::{PAGE_SIZE, page};
use crate::admin::Site;
use crate::admin::failure::Result;
use crate::admin::visit::Visit;
use crate::db::admin::{EventFilter, Logged, Page};

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/events.html" %}"#, ext = "html")]
struct Events {
    filter: EventFilter,
    kinds: Vec<String>,
    found: Page<Logged>,
}

impl Events {
    fn pager(&self) -> Pager {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.filter.series_id.map(|id| ("series_id", id.to_string())));
        let query = query.append_pair("kind", &self.filter.kind).finish();
        Pager { query, is_first: self.filter.before.is_none(), next: self.found.next }
    }
}

pub async fn show(
    site: State<Arc<Site>>,
    visit: Extension<Visit>,
    Query(filter): Query<EventFilter>,
) -> Result<impl IntoResponse> {
    let (found, kinds) = (visit.events(&filter, PAGE_SIZE).await?, site.db.event_kinds().await?);
    page(Some(&visit), "Events", Events { filter, kinds, found })
}
