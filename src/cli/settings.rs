//! The flags that lead to a node. A flag wins over its variable, and that over the file.

use std::path::PathBuf;

use nix::unistd::{Uid, User};

use crate::config::Config;
use crate::secret::Secret;

/// Where a node keeps its state.
#[derive(clap::Args)]
pub struct Location {
    /// The configuration file
    #[arg(long, value_name = "FILE", env = "CTSCRIBE_CONFIG")]
    config: Option<PathBuf>,
    /// The folder for images, reports and the private database [default: ctscribe-data]
    #[arg(long, value_name = "DIR", env = "CTSCRIBE_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres to use in place of the private one; give a password in the variable, not the flag
    #[arg(long, value_name = "URL", env = "CTSCRIBE_DATABASE_URL", hide_env_values = true)]
    database_url: Option<Secret>,
}

impl Location {
    pub fn into_config(self) -> anyhow::Result<Config> {
        let file = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Config {
            data_dir: self.data_dir.unwrap_or(file.data_dir),
            database_url: self.database_url.or(file.database_url),
            ..file
        })
    }
}

/// Who runs this command, for the audit. Under sudo, that is the person behind the account too.
pub fn user() -> String {
    let uid = Uid::effective();
    let name = User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |it| it.name);
    match std::env::var("SUDO_USER") {
        Ok(person) => format!("shell user {person} as {name}"),
        Err(_) => format!("shell user {name}"),
    }
}
