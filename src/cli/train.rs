//! `ctscribe train`.

use std::io;
use std::path::PathBuf;

use crate::model::{Device, Options};
use crate::train::impression::Tuned;
use crate::train::{self, Config, Places, Stage};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The model and its schedules, such as config/train-ct-net.toml
    #[arg(long, value_name = "FILE", required = true)]
    config: Option<PathBuf>,
    #[command(flatten)]
    places: Option<Places>,
    /// The folder to make for the bundle [default: RUN/bundle]
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// Run this stage alone. Those before it must be over
    #[arg(long, value_enum)]
    stage: Option<Stage>,
    /// Replaces the config's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where to train
    #[arg(long, value_enum, default_value_t, env = "CTSCRIBE_DEVICE", ignore_case = true)]
    device: Device,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Fine-tune an encoder-decoder to write Impressions as a site's radiologists do
    Impression(train::impression::Course),
    /// Fit only a bundle's thresholds, on the validation split of other data
    Thresholds {
        /// The bundle to start from, which is not changed
        #[arg(long, value_name = "BUNDLE")]
        model: PathBuf,
        #[command(flatten)]
        places: Places,
        /// The folder to make for the new bundle [default: RUN/bundle]
        #[arg(long, value_name = "DIR")]
        bundle: Option<PathBuf>,
        #[command(flatten)]
        options: Options,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::allocator::keep_freed_memory();
    let folder =
        |given: Option<PathBuf>, places: &Places| given.unwrap_or(places.run.join("bundle"));
    let made = match (args.action, args.config.zip(args.places)) {
        (Some(Action::Impression(course)), _) => {
            let Tuned { model, test } = course.train()?;
            let (model, test) = (model.display(), test.display());
            println!("The model is in {model}. To measure it on the reports that were set aside:");
            println!("  ctscribe evaluate impression {test} --model {model} --out evaluation");
            None
        }
        (Some(Action::Thresholds { model, places, bundle, options }), _) => {
            Some(train::refit_thresholds(&model, &folder(bundle, &places), &places, options)?)
        }
        (None, required) => {
            let (config, places) = required.expect("clap requires these without a subcommand");
            let mut config = Config::read(&config)?;
            config.seed = args.seed.unwrap_or(config.seed);
            train::train(&config, &places, args.stage, &folder(args.bundle, &places), args.device)?
        }
    };
    Ok(made.map_or(Ok(()), |bundle| super::model::describe(&bundle, io::stdout().lock()))?)
}
