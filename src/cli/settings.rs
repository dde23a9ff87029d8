//! The flags that lead to a node. A flag wins over its variable, and that over the file.

use std::path::PathBuf;

use crate::config::{Config, Secret};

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
