//! `ctscribe admin`. A secret goes to standard output alone, and all else to standard error.

use std::io;

use anyhow::ensure;
use chrono::Local;
use itertools::Itertools;

use super::settings::{Location, user};
use crate::admin::accounts;
use crate::db::Db;
use crate::db::admin::Account;
use crate::node::Database;
use crate::secret::Secret;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add a user, and print their password
    Add {
        #[command(flatten)]
        login: Login,
        /// The user may look, but not rerun or resend
        #[arg(long)]
        read_only: bool,
    },
    /// Print a new password for a user, and end their sessions
    Reset(Login),
    /// Remove a user, with their sessions and tokens
    Remove(Named),
    /// Print a new token that stands for a user in the JSON API
    Token {
        #[command(flatten)]
        user: Named,
        /// How long it holds
        #[arg(long, value_name = "N", default_value_t = 365, value_parser = clap::value_parser!(u16).range(1..))]
        days: u16,
    },
    /// End all of a user's tokens
    Revoke(Named),
    /// Show the users
    List(Location),
}

#[derive(clap::Args)]
pub struct Named {
    /// The user's name, which the audit records
    name: String,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct Login {
    #[command(flatten)]
    user: Named,
    /// Take the password from the first line of standard input, and print none
    #[arg(long)]
    password_stdin: bool,
}

pub fn run(action: Action) -> anyhow::Result<()> {
    let by = &user();
    match action {
        Action::Add { login, read_only } => with_password(login, async |db, name, password| {
            accounts::add_user(db, name, password, read_only, by).await
        }),
        Action::Reset(login) => with_password(login, async |db, name, password| {
            accounts::set_password(db, name, password, by).await
        }),
        Action::Remove(Named { name, location }) => {
            with_db(location, async |db| accounts::remove_user(db, &name, by).await)
        }
        Action::Token { user: Named { name, location }, days } => with_db(location, async |db| {
            println!("{}", accounts::add_token(db, &name, days, by).await?.0);
            Ok(())
        }),
        Action::Revoke(Named { name, location }) => {
            with_db(location, async |db| accounts::revoke_tokens(db, &name, by).await)
        }
        Action::List(location) => with_db(location, list),
    }
}

fn with_db(
    location: Location,
    work: impl AsyncFnOnce(&Db) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let config = location.into_config()?;
    super::block_on(async { work(&Database::reach(&config).await?.db).await })
}

fn with_password(
    Login { user: Named { name, location }, password_stdin }: Login,
    work: impl AsyncFnOnce(&Db, &str, &Secret) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let password = match password_stdin {
        true => Secret(io::stdin().lines().next().transpose()?.unwrap_or_default()),
        false => accounts::generate_password(),
    };
    with_db(location, async |db| work(db, &name, &password).await)?;
    if !password_stdin {
        eprintln!("{name} can log in to the admin page with this password, and change it there:");
        println!("{}", password.0);
    }
    Ok(())
}

async fn list(db: &Db) -> anyhow::Result<()> {
    let accounts = db.accounts().await?;
    ensure!(!accounts.is_empty(), "there is no user yet; `ctscribe admin add NAME` adds one");
    for Account { user, tokens } in accounts {
        let days = tokens.iter().map(|it| it.with_timezone(&Local).date_naive());
        let notes = days.map(|day| format!(", a token until {day}")).join("");
        println!("{}{}{notes}", user.name, if user.read_only { ", read-only" } else { "" });
    }
    Ok(())
}
