//! Users, their passwords and their tokens. `by` is who makes a change, for the audit.

use std::net::IpAddr;

use anyhow::ensure;
use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use axum::http::StatusCode;
use itertools::Itertools;
use tokio::sync::Semaphore;

use super::failure::{Failure, Result};
use crate::db::admin::User;
use crate::db::{Db, Event};
use crate::metrics::METRICS;
use crate::secret::Secret;

pub(super) const MIN_PASSWORD_CHARS: usize = 12;
/// Each hash takes a core and 19 MiB.
static HASHING: Semaphore = Semaphore::const_new(1);

/// Adds a user.
pub async fn add_user(
    db: &Db,
    name: &str,
    password: &Secret,
    read_only: bool,
    by: &str,
) -> anyhow::Result<()> {
    let user = User { name: user_name(name), read_only };
    let is_plain = |it: char| it.is_alphanumeric() || "._-@".contains(it);
    ensure!(
        (1..=64).contains(&user.name.chars().count()) && user.name.chars().all(is_plain),
        "a user's name has 1 to 64 letters, digits and . _ - @"
    );
    let is_new = db.add_user(&user, &new_hash(password).await?, by).await?;
    ensure!(
        is_new,
        "{0} is a user already; `ctscribe admin reset {0}` gives a new password",
        user.name
    );
    Ok(())
}

/// Replaces a user's password, and ends their sessions.
pub async fn set_password(db: &Db, name: &str, password: &Secret, by: &str) -> anyhow::Result<()> {
    known(db.set_password(&user_name(name), &new_hash(password).await?, by).await?, name)
}

/// Removes a user, with their sessions and tokens.
pub async fn remove_user(db: &Db, name: &str, by: &str) -> anyhow::Result<()> {
    known(db.remove_user(&user_name(name), by).await?, name)
}

/// Makes a token that stands for a user in the API.
pub async fn add_token(db: &Db, name: &str, days: u16, by: &str) -> anyhow::Result<Secret> {
    let token = format!("ctscribe_{}", random_hex::<32>());
    known(db.add_token(&user_name(name), &token, days, by).await?, name)?;
    Ok(Secret(token))
}

/// Ends all of a user's tokens.
pub async fn revoke_tokens(db: &Db, name: &str, by: &str) -> anyhow::Result<()> {
    ensure!(db.revoke_tokens(&user_name(name), by).await?, "{name:?} has no token");
    Ok(())
}

/// 96 random bits, in groups that can be typed.
pub fn generate_password() -> Secret {
    Secret(random_hex::<12>().chars().chunks(4).into_iter().map(String::from_iter).join("-"))
}

/// Returns the secret of a new session.
pub(super) async fn log_in(
    db: &Db,
    name: &str,
    password: &Secret,
    address: IpAddr,
) -> Result<Secret> {
    let name = user_name(name);
    open_session(db, &name, &check_password(db, &name, password, address).await?, address).await
}

/// A user's own change. It ends their sessions, and returns the secret of a new one.
pub(super) async fn change_password(
    db: &Db,
    name: &str,
    old: &Secret,
    new: &Secret,
    address: IpAddr,
) -> Result<Secret> {
    let hash = new_hash(new)
        .await
        .map_err(|it| Failure::bad_request(format!("That will not do: {it}.")))?;
    check_password(db, name, old, address).await?;
    db.set_password(name, &hash, name).await?;
    open_session(db, name, &hash, address).await
}

async fn open_session(db: &Db, name: &str, hash: &str, address: IpAddr) -> Result<Secret> {
    let session = random_hex::<32>();
    let is_open = db.open_session(name, hash, &session, address).await?;
    is_open.then_some(Secret(session)).ok_or_else(wrong_password)
}

/// Returns the hash that the password matches. An unknown name fares as a wrong password does.
async fn check_password(db: &Db, name: &str, password: &Secret, address: IpAddr) -> Result<String> {
    if !db.try_login(name, address).await? {
        METRICS.login(false);
        let message = "There have been too many tries. Wait five minutes.";
        return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    let stored = db.password_hash(name).await?;
    // An unknown name may be a password in the wrong field.
    let whose = if stored.is_some() { name } else { "an unknown name" };
    let password = password.clone();
    let matched = hashing(move |argon2| {
        let Some(stored) = stored else {
            // It must take as long.
            std::hint::black_box(argon2.hash_password(password.0.as_bytes()).ok());
            return None;
        };
        argon2.verify_password(password.0.as_bytes(), &PasswordHash::new(&stored).ok()?).ok()?;
        Some(stored)
    });
    let matched = matched.await;
    METRICS.login(matched.is_some());
    if matched.is_none() {
        db.note(Event::new("login-failed", format!("as {whose}, from {address}"))).await?;
    }
    matched.ok_or_else(wrong_password)
}

async fn new_hash(password: &Secret) -> anyhow::Result<String> {
    let characters = password.0.chars();
    ensure!(
        characters.clone().count() >= MIN_PASSWORD_CHARS && characters.unique().count() >= 5,
        "a password has at least {MIN_PASSWORD_CHARS} characters, and 5 different ones"
    );
    let password = password.clone();
    let hash = hashing(move |argon2| argon2.hash_password(password.0.as_bytes())).await;
    Ok(hash.map_err(anyhow::Error::msg)?.to_string())
}

/// The work keeps its turn even if its caller has gone.
async fn hashing<T: Send + 'static>(work: impl FnOnce(Argon2) -> T + Send + 'static) -> T {
    let turn = HASHING.acquire().await;
    let work = tokio::task::spawn_blocking(move || (work(Argon2::default()), drop(turn)));
    work.await.expect("hashing does not panic").0
}

fn wrong_password() -> Failure {
    Failure::new(StatusCode::FORBIDDEN, "The name or the password is wrong.")
}

fn known(exists: bool, name: &str) -> anyhow::Result<()> {
    ensure!(exists, "no user is named {name:?}; `ctscribe admin list` shows them");
    Ok(())
}

/// A name as it is stored.
fn user_name(typed: &str) -> String {
    typed.trim().to_lowercase()
}

fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    hex::encode(bytes)
}
