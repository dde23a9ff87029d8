//! `ctscribe abandon`.

use anyhow::ensure;

use super::settings::{Location, user};
use crate::node::Database;

#[derive(clap::Args)]
pub struct Args {
    /// The name that the destination had
    destination: String,
    #[command(flatten)]
    location: Location,
}

pub fn run(Args { destination, location }: Args) -> anyhow::Result<()> {
    let config = location.into_config()?;
    super::block_on(async {
        let database = Database::reach(&config).await?;
        let processes = database.db.processes().await?;
        let is_served =
            processes.iter().any(|it| it.is_alive && it.destinations.contains(&destination));
        ensure!(
            !is_served && !config.destinations.contains_key(&destination),
            "{destination:?} is still a destination: take it out of the settings, and restart the node"
        );
        let objects = database.db.abandon(&destination, &user()).await?;
        ensure!(objects > 0, "nothing is owed to a destination named {destination:?}");
        println!("Gave up {objects} objects for {destination}.");
        Ok(())
    })
}
