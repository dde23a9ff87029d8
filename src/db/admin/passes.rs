//! Logins, sessions and tokens. They are in the database, so that all nodes over it share them.

use std::net::IpAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::User;
use crate::db::{Db, Event, Result, text};

const SESSION_IDLE: Duration = Duration::from_secs(30 * 60);
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
/// Within this time, only so many logins may fail: for one name from one address, for one name,
/// and from one address. The first is the lowest, so that a guesser seldom locks the user out.
const LOGIN_WINDOW: Duration = Duration::from_secs(5 * 60);
const MAX_TRIES: [i64; 3] = [5, 20, 30];

/// A secret that stands for a user.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    /// A browser's cookie. It opens the pages.
    Session(&'a str),
    /// A bearer token. It opens the API.
    Token(&'a str),
}

impl Pass<'_> {
    fn kind(self) -> &'static str {
        match self {
            Self::Session(_) => "session",
            Self::Token(_) => "token",
        }
    }

    /// The secret is random and long, so a quick hash hides it.
    fn digest(self) -> Vec<u8> {
        let (Self::Session(secret) | Self::Token(secret)) = self;
        Sha256::digest(secret).to_vec()
    }
}

impl Db {
    /// Whom a pass stands for, if it still holds. A session's idle time starts again.
    pub async fn holder(&self, pass: Pass<'_>) -> Result<Option<User>> {
        let sql = "
            update ctscribe.passes set used_at = now() from ctscribe.users
            where name = user_name and digest = $1 and kind = $2 and expires_at > now()
                and (kind = 'token' or used_at > now() - $3)
            returning name, read_only";
        let query = sqlx::query_as(sql).bind(pass.digest()).bind(pass.kind()).bind(SESSION_IDLE);
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// Counts a try before the password is checked, so that tries made at once count too. Returns
    /// false if there have been too many.
    pub async fn try_login(&self, name: &str, address: IpAddr) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        let sql = "lock ctscribe.login_tries in share row exclusive mode";
        sqlx::query(sql).execute(&mut *transaction).await?;
        let sql = "
            insert into ctscribe.login_tries (name_digest, address)
            select this.* from (values (sha256(convert_to($1, 'UTF8')), $2::inet)) as this (name, peer)
            where (
                select count(*) filter (where name_digest = name and address = peer) < ($4)[1]
                    and count(*) filter (where name_digest = name) < ($4)[2]
                    and count(*) filter (where address = peer) < ($4)[3]
                from ctscribe.login_tries where at > now() - $3)";
        let query = sqlx::query(sql).bind(text(name)).bind(address.to_string());
        let counted = query.bind(LOGIN_WINDOW).bind(MAX_TRIES).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(counted.rows_affected() == 1)
    }

    /// Opens a session, unless the password that was checked has been changed since.
    pub async fn open_session(
        &self,
        name: &str,
        password_hash: &str,
        secret: &str,
        address: IpAddr,
    ) -> Result<bool> {
        let sql = "
            with forgiven as (
                delete from ctscribe.login_tries
                where name_digest = sha256(convert_to($1, 'UTF8')) and address = $5::inet)
            insert into ctscribe.passes (digest, user_name, kind, expires_at)
            select $3, name, 'session', now() + $4 from ctscribe.users
            where name = $1 and password_hash = $2 for share";
        let query = sqlx::query(sql).bind(name).bind(password_hash);
        let query = query.bind(Pass::Session(secret).digest()).bind(SESSION_LIFE);
        let event = Event::new("logged-in", format!("from {address}")).by(name);
        self.audited(query.bind(address.to_string()), event).await
    }

    /// Ends a session.
    pub async fn close_session(&self, secret: &str, event: Event) -> Result<()> {
        let query = sqlx::query("delete from ctscribe.passes where digest = $1");
        self.audited(query.bind(Pass::Session(secret).digest()), event).await.map(drop)
    }

    /// Returns whether the user exists.
    pub async fn add_token(&self, name: &str, secret: &str, days: u16, by: &str) -> Result<bool> {
        let sql = "
            insert into ctscribe.passes (digest, user_name, kind, expires_at)
            select $2, name, 'token', now() + $3 * interval '1 day' from ctscribe.users where name = $1";
        let query = sqlx::query(sql).bind(name).bind(Pass::Token(secret).digest());
        let event = Event::new("token-added", format!("for {name}, for {days} days")).by(by);
        self.audited(query.bind(i32::from(days)), event).await
    }

    /// Ends all of a user's tokens. Returns whether they had any.
    pub async fn revoke_tokens(&self, name: &str, by: &str) -> Result<bool> {
        let sql = "delete from ctscribe.passes where user_name = $1 and kind = 'token'";
        self.audited(sqlx::query(sql).bind(name), Event::new("tokens-revoked", name).by(by)).await
    }

    /// Removes the passes, tries and searches that are of no more use.
    pub async fn forget_expired(&self) -> Result<()> {
        let sql = "
            with passes as (delete from ctscribe.passes where expires_at < now()),
            tries as (delete from ctscribe.login_tries where at < now() - $1)
            delete from ctscribe.searches where at < now() - $2";
        sqlx::query(sql).bind(LOGIN_WINDOW).bind(SESSION_LIFE).execute(&self.pool).await?;
        Ok(())
    }
}
