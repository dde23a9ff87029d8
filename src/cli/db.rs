//! `ctscribe db`.

use super::settings::Location;
use crate::data_dir::DataDir;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the database's URL, as in: psql "$(ctscribe db url)"
    Url(Location),
}

pub fn run(Args { action: Action::Url(location) }: Args) -> anyhow::Result<()> {
    let config = location.into_config()?;
    let url = match config.database_url {
        Some(url) => without_password(&url.0)?,
        None => DataDir::published_url(&config.data_dir)?,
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
