//! Times a training step of each stage beside PyTorch, on the CPU in f32, and prints a table.
//!
//! `cargo bench --bench training -- BUNDLE SERIES [SCANS]` takes the sizes from a bundle's manifest,
//! and a batch of SCANS copies of a series. The first step of each side is a warm-up.

#[path = "../it/model/lesson.rs"]
mod lesson;

use std::path::Path;

use ctscribe::input::{self, Scan};
use ctscribe::model::Bundle;
use ctscribe::nn::{CtVitConfig, EncoderConfig, Stage};
use ctscribe::volume::Volume;
use ctscribe::{lungs, series};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const STEPS: usize = 3;
/// The paper's batch, at a usual length.
const SENTENCES: [usize; 64] = [20; 64];
const PAPERS_CT_VIT: CtVitConfig = CtVitConfig {
    patch: [12, 24, 24],
    width: 512,
    spatial_layers: 4,
    axial_layers: 4,
    heads: 8,
    head_width: 32,
    codes: 8192,
};

fn main() -> anyhow::Result<()> {
    ctscribe::allocator::keep_freed_memory();
    let args: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let [bundle, folder, rest @ ..] = &args[..] else {
        anyhow::bail!("give BUNDLE SERIES [SCANS]")
    };
    let scans = rest.first().map_or(Ok(1), |it| it.parse())?;
    let manifest = Bundle::open(Path::new(bundle))?.manifest;
    let Scan::Dicom(files) = input::discover(&[folder.into()])?[0].load()? else {
        anyhow::bail!("give DICOM")
    };
    let volume = Volume::from_series(&series::assemble(files)?)?;
    let input = volume.resample(&manifest.preprocessing, &lungs::Lungs::find(&volume)?.bounds);

    let ctscribe::model::Network::CtAgrg(network) = manifest.network else {
        anyhow::bail!("give a bundle of CT-AGRG")
    };
    let own = network.encoder;
    let rows = [
        ("Pre-training", own, Stage::Pretrain),
        ("Heads", own, Stage::Heads),
        ("Pre-training, the paper's CT-ViT", EncoderConfig::CtVit(PAPERS_CT_VIT), Stage::Pretrain),
        ("Decoder, fine-tuned", own, Stage::Decoder { frozen: false }),
        ("Decoder, frozen", own, Stage::Decoder { frozen: true }),
    ];
    println!(
        "| Seconds a step | PyTorch | ctscribe | Times faster | First loss, theirs and ours |\n|---|---|---|---|---|"
    );
    for (name, encoder, stage) in rows {
        let architecture = ctscribe::nn::Architecture { encoder, ..network.clone() };
        let (grid, volumes) = (manifest.preprocessing.clone(), vec![input.clone(); scans]);
        let lesson =
            lesson::Lesson { architecture, grid, stage, volumes, sentences: SENTENCES.into() };
        let scratch = tempfile::tempdir()?;
        let mut learner = lesson.learner(scratch.path());
        let ours: Vec<_> = (0..STEPS).map(|_| lesson.step(&mut learner)).collect();
        drop(learner);
        let theirs = lesson.in_pytorch(scratch.path(), STEPS, false);
        let losses = format!("{:.4}, {:.4}", theirs[0][0], ours[0][0]);
        let [theirs, ours] =
            [theirs, ours].map(|steps| steps[1..].iter().map(|it| it[1]).fold(f64::MAX, f64::min));
        println!("| {name} | {theirs:.3} | {ours:.3} | {:.1} | {losses} |", theirs / ours);
    }
    Ok(())
}
