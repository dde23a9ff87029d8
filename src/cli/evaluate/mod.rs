//! `ctscribe evaluate`.

mod impression;
mod scans;

use std::path::PathBuf;

use crate::eval::Ratings;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    subject: Option<Subject>,
    #[command(flatten)]
    scans: scans::Args,
    #[command(flatten)]
    judging: Judging,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Compare generated Impressions with those in a table of reports
    #[command(alias = "impressions")]
    Impression {
        #[command(flatten)]
        args: impression::Args,
        #[command(flatten)]
        judging: Judging,
    },
}

/// What both kinds of evaluation take.
#[derive(clap::Args)]
struct Judging {
    #[command(flatten)]
    scorers: crate::eval::ScorerChoice,
    /// A CSV of readers' scores, to correlate each metric with: a column of ids and one for each
    /// reader, or the columns id, reader and score
    #[arg(long, value_name = "FILE")]
    readers: Option<PathBuf>,
    /// Take only this reader of that table. Repeat it for several [default: each column of numbers]
    #[arg(long, value_name = "NAME", requires = "readers")]
    reader: Vec<String>,
    #[command(flatten)]
    options: crate::model::Options,
}

impl Judging {
    /// The readers' scores, if they fit these ids. Their table calls its ids by one of `id_names`.
    fn ratings(&self, id_names: &[&str], ids: &[&str]) -> anyhow::Result<Ratings> {
        let Some(path) = &self.readers else { return Ok(Ratings::default()) };
        let ratings = Ratings::read(path, id_names, &self.reader)?;
        ratings.check(ids)?;
        Ok(ratings)
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.subject {
        Some(Subject::Impression { args, judging }) => impression::run(args, &judging),
        None => scans::run(args.scans, &args.judging),
    }
}
