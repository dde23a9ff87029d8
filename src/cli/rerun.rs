//! `ctscribe rerun`.

use anyhow::ensure;

use super::settings::{Location, user};
use crate::db::{Rerun, Selection};
use crate::node::Database;
use crate::outcome::Reason;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    location: Location,
    /// Series Instance UIDs, or the ids that the log shows
    #[arg(group = "which")]
    series: Vec<String>,
    /// The series of the study with this Accession Number
    #[arg(long, value_name = "NUMBER", group = "which")]
    accession: Option<String>,
    /// The series that were declined for this reason, such as analysis-failed
    #[arg(long, group = "which", value_parser = reason)]
    reason: Option<Reason>,
}

fn reason(text: &str) -> serde_json::Result<Reason> {
    serde_json::from_value(text.into())
}

pub fn run(Args { location, series, accession, reason }: Args) -> anyhow::Result<()> {
    let config = location.into_config()?;
    super::block_on(async {
        let database = Database::reach(&config).await?;
        let db = &database.db;
        for name in &series {
            let named = Selection { series: vec![name.clone()], ..Selection::default() };
            ensure!(!db.select_series(&named).await?.is_empty(), "there is no series {name}");
        }
        let selection = Selection { series, accession, reason: reason.map(|it| it.to_string()) };
        let ids = db.select_series(&selection).await?;
        ensure!(!ids.is_empty(), "no series matches");
        let mut refused = 0;
        for &id in &ids {
            let rerun = db.rerun(id, &user()).await?;
            println!("series {id}: {rerun}");
            refused += usize::from(rerun != Rerun::Queued);
        }
        ensure!(refused == 0, "{refused} of {} series cannot be rerun", ids.len());
        Ok(())
    })
}
