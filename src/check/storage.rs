//! Whether the node can keep what it receives.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::DecimalBytes;
use nix::unistd::{AccessFlags, access};

use super::Verdict;
use crate::causes::Causes;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::db::{self, Cluster};
use crate::node::Database;
use crate::spool::Watermark;

pub fn data_folder(config: &Config) -> anyhow::Result<Verdict> {
    writable(&config.data_dir, "data_dir")?;
    let state = if config.data_dir.exists() { "can be written" } else { "can be made" };
    Ok(Verdict::ok(format!("{} {state}", config.data_dir.display())))
}

/// The folder itself, or the nearest above it that exists.
fn writable(folder: &Path, setting: &str) -> anyhow::Result<PathBuf> {
    let folder = path::absolute(folder)?;
    let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(&folder);
    ensure!(nearest.is_dir(), "{} is not a folder: set another `{setting}`", nearest.display());
    access(nearest, AccessFlags::W_OK | AccessFlags::X_OK).with_context(|| {
        format!(
            "this user cannot write in {}. Run the check as the node's user, give the folder to \
             that user, or set another `{setting}`",
            nearest.display()
        )
    })?;
    Ok(nearest.into())
}

pub async fn database(config: &Config) -> anyhow::Result<Verdict> {
    if config.database_url.is_none() && DataDir::published_url(&config.data_dir).is_err() {
        return Ok(match Cluster::installed(&config.postgres_folder())? {
            Some(programs) => Verdict::ok(format!(
                "the node starts its own, with the Postgres in {}",
                programs.display()
            )),
            None => Verdict::warning(
                "no Postgres that suits is installed, so the node will download one. To spare it \
                 that, install the server's package, or set `database_url`",
            ),
        });
    }
    let database = match Database::running(config).await {
        Err(error) if matches!(error.downcast_ref(), Some(db::Error::Outdated)) => {
            return Ok(Verdict::warning(format!("it answers, but {error}")));
        }
        Err(error) if !matches!(error.downcast_ref(), Some(db::Error::Newer)) => {
            let advice =
                "Check `database_url`, its password, and that the server admits this machine";
            return Ok(Verdict::failure(format!("{}. {advice}", Causes(error.as_ref()))));
        }
        database => database.context("install the version that the other processes run")?,
    };
    Ok(match &database.db.status().await?.problems()[..] {
        [] => Verdict::ok("it answers, and its schema is up to date"),
        _ => Verdict::warning("it answers, and `ctscribe status` has problems to show"),
    })
}

pub async fn spool(config: &Config) -> anyhow::Result<Verdict> {
    let name = config.spool_folder().map_or("the bucket".into(), |it| it.display().to_string());
    let min_free_bytes = u64::from(config.min_free_megabytes) * 1_000_000;
    let (state, free_bytes) = match config.spool_folder().filter(|folder| !folder.is_dir()) {
        Some(folder) => {
            let setting = if config.spool_dir.is_some() { "spool_dir" } else { "data_dir" };
            let watermark =
                Watermark { folders: vec![writable(&folder, setting)?], min_free_bytes };
            ("can be made", watermark.free_bytes())
        }
        None => {
            let spool = config.open_spool()?;
            let remedy = match config.s3 {
                Some(_) => "check `[s3]`, and that its key may put, get and delete",
                None => "give it to the node's user, and run the check as that user",
            };
            spool.probe().await.with_context(|| format!("cannot use {name}; {remedy}"))?;
            ("can be written and read", spool.free_bytes())
        }
    };
    Ok(match free_bytes {
        Some(free) if free < min_free_bytes => Verdict::failure(format!(
            "only {} is free, so images are refused. Make room, set `keep_reported_days`, or lower \
             `min_free_megabytes`",
            DecimalBytes(free)
        )),
        Some(free) => Verdict::ok(format!("{name} {state}, with {} free", DecimalBytes(free))),
        None => Verdict::ok(format!("{name} {state}")),
    })
}
