//! Who may use the admin page. Each change is made in one transaction with its audit row.

use chrono::{DateTime, Utc};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;

use crate::db::{Db, Event, Result, text};

/// Someone who has shown who they are.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct User {
    /// Their name in the audit.
    pub name: String,
    /// Whether they may not rerun or resend.
    pub read_only: bool,
}

/// A user, as `ctscribe admin list` shows them.
#[derive(Debug, sqlx::FromRow)]
pub struct Account {
    /// Who it is.
    #[sqlx(flatten)]
    pub user: User,
    /// When each of their tokens expires.
    pub tokens: Vec<DateTime<Utc>>,
}

impl Db {
    /// Every user, by name.
    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let sql = "
            select name, read_only, array(
                select expires_at from ctscribe.passes
                where user_name = name and kind = 'token' and expires_at > now() order by 1
            ) as tokens
            from ctscribe.users order by name";
        Ok(sqlx::query_as(sql).fetch_all(&self.pool).await?)
    }

    /// What a user's password is checked against, if there is such a user.
    pub async fn password_hash(&self, name: &str) -> Result<Option<String>> {
        let sql = "select password_hash from ctscribe.users where name = $1";
        Ok(sqlx::query_scalar(sql).bind(text(name)).fetch_optional(&self.pool).await?)
    }

    /// Returns false if the name is taken.
    pub async fn add_user(&self, user: &User, password_hash: &str, by: &str) -> Result<bool> {
        let sql = "
            insert into ctscribe.users (name, password_hash, read_only) values ($1, $2, $3)
            on conflict do nothing";
        let query = sqlx::query(sql).bind(&user.name).bind(password_hash).bind(user.read_only);
        let detail = format!("{}{}", user.name, if user.read_only { ", read-only" } else { "" });
        self.audited(query, Event::new("user-added", detail).by(by)).await
    }

    /// Also ends the user's sessions, and lifts a ban on their logins. Returns whether they exist.
    pub async fn set_password(&self, name: &str, password_hash: &str, by: &str) -> Result<bool> {
        let sql = "
            with ended as (delete from ctscribe.passes where user_name = $1 and kind = 'session'),
            forgiven as (
                delete from ctscribe.login_tries where name_digest = sha256(convert_to($1, 'UTF8')))
            update ctscribe.users set password_hash = $2 where name = $1";
        let query = sqlx::query(sql).bind(name).bind(password_hash);
        self.audited(query, Event::new("password-changed", name).by(by)).await
    }

    /// Their sessions and tokens go with them. Returns whether they existed.
    pub async fn remove_user(&self, name: &str, by: &str) -> Result<bool> {
        let query = sqlx::query("delete from ctscribe.users where name = $1").bind(name);
        self.audited(query, Event::new("user-removed", name).by(by)).await
    }

    /// Makes a change and records it. Returns false, and does neither, if it touches no row.
    pub(super) async fn audited(
        &self,
        change: Query<'_, Postgres, PgArguments>,
        event: Event,
    ) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        if change.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        event.record(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }
}
