//! The ledger's head, kept where the database's users cannot reach it: in the data folder and in
//! the log. Without it, a ledger that was cut short or rewritten would look whole.
//!
//! `audit-head` has one head a line. The last moves on with the ledger. One that the ledger has
//! lost stays, so that the audit fails to verify until an admin has looked into it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::Context;
use itertools::Itertools;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::atomic;
use crate::causes::Causes;
use crate::db::{Db, Event, Fault, Head};

const FILE: &str = "audit-head";
const INTERVAL: Duration = Duration::from_secs(1);
const LOG_INTERVAL: Duration = Duration::from_secs(600);

/// Seals the ledger, and follows its head.
#[derive(Debug)]
pub struct Anchor {
    db: Db,
    data_dir: PathBuf,
    /// The head that the log has, and since when.
    logged: Option<(Head, Instant)>,
}

impl Anchor {
    /// The heads that a data folder holds.
    pub fn read(data_dir: &Path) -> anyhow::Result<Vec<Head>> {
        let path = data_dir.join(FILE);
        let read = || match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            text => {
                text?.split_whitespace().map(str::parse).try_collect().map_err(io::Error::other)
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub(super) fn new(db: Db, data_dir: &Path) -> anyhow::Result<Self> {
        Self::read(data_dir)?;
        Ok(Self { db, data_dir: data_dir.into(), logged: None })
    }

    /// Seals every second until `stop`, and once more then.
    pub(super) async fn run(mut self, stop: CancellationToken) {
        let mut was_failing = false;
        loop {
            let is_last = stop.is_cancelled();
            let advanced = self.advance(is_last).await;
            if let Err(error) = &advanced
                && !was_failing
            {
                warn!("cannot seal the audit or keep its head yet: {}", Causes(error.as_ref()));
            }
            was_failing = advanced.is_err();
            if is_last {
                return;
            }
            if !matches!(advanced, Ok(true)) {
                stop.run_until_cancelled(tokio::time::sleep(INTERVAL)).await;
            }
        }
    }

    /// Returns whether more waits to be sealed.
    async fn advance(&mut self, must_log: bool) -> anyhow::Result<bool> {
        let has_more = self.db.seal().await?;
        // The file is read anew, so that an admin can take a line out while the node runs.
        let kept = Self::read(&self.data_dir)?;
        let (head, holds) = self.db.head_after(kept.last()).await?;
        let Some(head) = head.filter(|head| Some(head) != kept.last() || must_log) else {
            return Ok(has_more);
        };
        let mut heads = kept;
        if holds {
            heads.pop();
        } else if let Some(lost) = heads.last() {
            let detail = Fault::HeadLost(lost.clone()).to_string();
            error!("{detail}");
            self.db.note(Event::new("audit-head-lost", detail)).await?;
        }
        let text: String = heads.iter().chain([&head]).map(|head| format!("{head}\n")).collect();
        let path = self.data_dir.join(FILE);
        spawn_blocking(move || atomic::write_bytes(&path, text)).await??;

        let is_due = |(last, at): &(Head, Instant)| {
            *last != head && (must_log || at.elapsed() > LOG_INTERVAL)
        };
        if self.logged.as_ref().is_none_or(is_due) {
            info!("the audit's head is {head}");
            self.logged = Some((head, Instant::now()));
        }
        Ok(has_more)
    }
}
