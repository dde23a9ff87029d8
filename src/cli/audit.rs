//! `ctscribe audit`.

use std::collections::HashSet;

use anyhow::ensure;

use super::settings::Location;
use crate::db::{Head, Verified};
use crate::node::{Anchor, Database};

/// The first few say where to look, and a million would not fit the screen.
const MAX_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check that no audited row was changed, removed or added behind the node's back
    Verify {
        #[command(flatten)]
        location: Location,
        /// A head that was printed or logged earlier, and must still be there; can be repeated
        #[arg(long, value_name = "POSITION:HASH")]
        head: Vec<Head>,
    },
}

pub fn run(Args { action: Action::Verify { location, head } }: Args) -> anyhow::Result<()> {
    let config = location.into_config()?;
    super::block_on(async {
        // Before the snapshot, since a running node moves its head on.
        let heads = [Anchor::read(&config.data_dir)?, head].concat();
        let database = Database::reach(&config).await?;
        let (mut shown, mut has_more) = (HashSet::new(), false);
        let verifying = database.db.verify(&heads, |fault| {
            if shown.len() == MAX_SHOWN {
                has_more = true;
            } else if shown.insert(fault.to_string()) {
                println!("{fault}");
            }
        });
        let Verified { head, entries, unsealed } = verifying.await?;
        let (faults, more) = (shown.len(), if has_more { " or more" } else { "" });
        ensure!(faults == 0, "the audit does not verify; faults: {faults}{more}");

        println!("The audit verifies: {entries} sealed entries, and {unsealed} not yet sealed.");
        if let Some(head) = head {
            println!("Its head is {head}");
        }
        if heads.is_empty() {
            tracing::warn!(
                "{} has no audit-head and no --head was given, so a ledger that was cut short or \
                 rewritten would not show",
                config.data_dir.display()
            );
        }
        Ok(())
    })
}
