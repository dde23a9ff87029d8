//! Logging in and out, and a user's own password.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use serde::Deserialize;

use super::page;
use crate::admin::Site;
use crate::admin::accounts::{self, MIN_PASSWORD_CHARS};
use crate::admin::door::Client;
use crate::admin::failure::{Failure, Result};
use crate::admin::visit::Visit;
use crate::secret::Secret;

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/login.html" %}"#, ext = "html")]
struct Login<'a> {
    next: &'a str,
    error: Option<&'a str>,
    /// Set while there is no user.
    first_step: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    next: String,
}

pub async fn ask(site: State<Arc<Site>>, wanted: Query<Wanted>) -> Result<impl IntoResponse> {
    login_page(&site, &wanted.next, None).await
}

async fn login_page(site: &Site, next: &str, error: Option<&str>) -> Result<Response> {
    let first_step = site.db.accounts().await?.is_empty().then_some(&*site.add_user_command);
    Ok(page(None, "Log in", Login { next, error, first_step })?.into_response())
}

#[derive(Deserialize)]
pub struct Credentials {
    name: String,
    password: Secret,
    #[serde(default)]
    next: String,
}

pub async fn log_in(
    site: State<Arc<Site>>,
    client: Client,
    form: Form<Credentials>,
) -> Result<Response> {
    Ok(match accounts::log_in(&site.db, &form.name, &form.password, client.address).await {
        Ok(session) => {
            (client.set_session(Some(&session)), Redirect::to(own_path(&form.next))).into_response()
        }
        Err(Failure { status, message }) => {
            (status, login_page(&site, &form.next, Some(&message)).await?).into_response()
        }
    })
}

/// A link must not use the login to lead a user to another site.
fn own_path(wanted: &str) -> &str {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/?&=-_".contains(it);
    let is_own =
        wanted.starts_with('/') && !wanted.starts_with("//") && wanted.chars().all(is_plain);
    if is_own { wanted } else { "/" }
}

pub async fn log_out(
    site: State<Arc<Site>>,
    client: Client,
    visit: Extension<Visit>,
) -> Result<impl IntoResponse> {
    if let Some(session) = &client.session {
        site.db.close_session(&session.0, visit.event("logged-out", "")).await?;
    }
    Ok((client.set_session(None), Redirect::to("/login")))
}

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/account.html" %}"#, ext = "html")]
struct Account<'a> {
    visit: &'a Visit,
    error: Option<&'a str>,
    is_changed: bool,
}

#[derive(Deserialize)]
pub struct Done {
    changed: Option<String>,
}

pub async fn show(visit: Extension<Visit>, done: Query<Done>) -> Result<impl IntoResponse> {
    page(
        Some(&visit),
        "Account",
        Account { visit: &visit, error: None, is_changed: done.changed.is_some() },
    )
}

#[derive(Deserialize)]
pub struct Change {
    old: Secret,
    new: Secret,
    again: Secret,
}

pub async fn change_password(
    site: State<Arc<Site>>,
    client: Client,
    visit: Extension<Visit>,
    Form(Change { old, new, again }): Form<Change>,
) -> Result<Response> {
    let changed = match new == again {
        true => {
            accounts::change_password(&site.db, &visit.user.name, &old, &new, client.address).await
        }
        false => Err(Failure::bad_request("The two new passwords differ.")),
    };
    Ok(match changed {
        Ok(session) => {
            (client.set_session(Some(&session)), Redirect::to("/account?changed")).into_response()
        }
        Err(Failure { status, message }) => {
            let account = Account { visit: &visit, error: Some(&message), is_changed: false };
            (status, page(Some(&visit), "Account", account)?).into_response()
        }
    })
}
