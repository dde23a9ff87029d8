//! `ctscribe db`.

use super::settings::{Location, user};
use crate::data_dir::DataDir;
use crate::db::{AUDITOR, Cluster};
use crate::node::Database;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the database's URL, as in: psql "$(ctscribe db url)"
    Url {
        #[command(flatten)]
        location: Location,
        /// As the private database's role that sees the audit's views alone
        #[arg(long)]
        read_only: bool,
    },
    /// Let a role of your Postgres read the audit's views, and nothing else
    Grant {
        #[command(flatten)]
        location: Location,
        /// A role that exists
        role: String,
    },
}

pub fn run(Args { action }: Args) -> anyhow::Result<()> {
    match action {
        Action::Url { location, read_only } => print_url(location, read_only),
        Action::Grant { location, role } => super::block_on(async {
            let database = Database::reach(&location.into_config()?).await?;
            database.db.grant_reading(&role, &user()).await?;
            println!("{role} may read the views in the schema audit.");
            Ok(())
        }),
    }
}

fn print_url(location: Location, is_read_only: bool) -> anyhow::Result<()> {
    let config = location.into_config()?;
    let url = match (config.database_url, is_read_only) {
        (Some(url), false) => without_password(&url.0)?,
        (Some(_), true) => anyhow::bail!(
            "--read-only is for the private database. In your own Postgres, make a role and run \
             `ctscribe db grant ROLE`"
        ),
        (None, false) => DataDir::published_url(&config.data_dir)?,
        (None, true) => Cluster::url_for(&DataDir::published_url(&config.data_dir)?, AUDITOR),
    };
    println!("{url}");
    Ok(())
}

/// psql asks for it.
fn without_password(url: &str) -> anyhow::Result<String> {
    let mut url = url::Url::parse(url)?;
    // That fails only for a URL with no host, which has no password there.
    url.set_password(None).ok();
    let kept = url.query().unwrap_or_default().split('&').filter(|it| !it.starts_with("password="));
    let query = kept.collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Ok(url.into())
}
