//! `ctscribe train`, briefly, on a few phantoms.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use ctscribe::dataset::{Cache, Dataset};
use ctscribe::label::Label;
use ctscribe::model::{Bundle, Model, Network, Options, REV_CT, Scope, Subjects};
use ctscribe::nn::EncoderConfig;
use ctscribe::phantom::Phantom;
use ctscribe::train::Config;
use itertools::Itertools;
use safetensors::SafeTensors;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::model::small_rev_ct;

/// It asks for the widest scope, which no data here supports.
const CONFIG: &str = r#"
name = "Tiny"
seed = 1
checkpoint_seconds = 0
scope = { subjects = "patients", contrast = true, min_age_years = 0, max_slice_spacing_mm = 5.0 }
heads = { embedding = 8, hidden = 8, conditioning = [8, 8], multi_task = true }
decoder = { kind = "scratch", layers = 1, width = 16, heads = 2, vocabulary = 400 }

[preprocessing]
axes = ["superior", "left", "posterior"]
shape = [6, 40, 40]
spacing_mm = [48.0, 9.0, 9.0]
window_hu = [-1000.0, 200.0]
range = [-1.0, 1.0]

[encoder]
kind = "ct-net"
trunk_widths = [4, 4, 8, 27]
reduction_widths = [8, 8, 16]
reduction_padding = 1
features = 16

[stages]
pretrain = { epochs = 2, batch = 2, accumulation = 2, learning_rate = 3e-3, dropout = 0.2 }
heads = { epochs = 1, batch = 4, learning_rate = 1e-3, dropout = 0.2 }
decoder = { epochs = 3, batch = 8, learning_rate = 1e-2, warmup_steps = 2, cosine = true }
"#;
const TRAIN: &str = "train --device cpu --config config.toml --cache cache --data";

/// A folder to run commands in.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.configure(&[]);
        bench
    }

    fn with_cohort() -> Self {
        let bench = Self::new();
        bench.run("phantom data --layout ct-rate --count 12 --seed 3 --prevalence 0.4");
        bench
    }

    /// Scans that bear no phantom's mark, in `scans.csv`. Each row is a split, an age and contrast.
    fn with_site(rows: &[&str]) -> Self {
        let bench = Self::new();
        let mut table = "path,split,age,contrast,report\n".to_owned();
        for (seed, row) in (1..).zip(rows) {
            let phantom = Phantom::random(seed, 0.5);
            phantom.volume().write_nifti(&bench.at(&format!("{seed}.nii"))).unwrap();
            table += &format!("{seed}.nii,{row},\"{}\"\n", phantom.findings());
        }
        fs::write(bench.at("scans.csv"), table).unwrap();
        bench
    }

    fn configure(&self, edits: &[(&str, &str)]) {
        let config = edits.iter().fold(CONFIG.to_owned(), |config, (old, new)| {
            assert!(config.contains(old), "{old}");
            config.replace(old, new)
        });
        fs::write(self.at("config.toml"), config).unwrap();
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    fn bundle(&self, name: &str) -> Bundle {
        Bundle::open(&self.at(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = crate::node::server::ctscribe();
        command.current_dir(&self.0).args(line.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn refuse(&self, line: &str, reason: &str) {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(reason), "{message}");
    }

    /// The findings of a new phantom.
    fn report(&self, bundle: &str) -> Vec<Value> {
        if !self.at("scan").exists() {
            self.run("phantom scan --seed 99 --prevalence 0.4");
        }
        let line = self.run(&format!("report scan --json --model {bundle}"));
        serde_json::from_str::<Value>(&line).unwrap()["findings"].as_array().unwrap().clone()
    }
}

#[test]
fn the_shipped_configs_are_valid() {
    for name in ["ct-net", "ct-vit", "colipri", "phantoms", "phantoms-vit"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("config/train-{name}.toml"));
        let subjects = Config::read(&path).unwrap().scope.subjects;
        assert_eq!(subjects == Subjects::Phantoms, name.starts_with("phantoms"));
    }
}

#[test]
fn three_stages_make_a_bundle_that_reports_and_a_kill_changes_nothing() {
    let bench = Bench::with_cohort();
    let shown = bench.run(&format!("{TRAIN} data --run whole"));
    assert!(
        shown.contains("phantoms only, without contrast") && shown.contains("10 phantom scans")
    );
    let findings = bench.report("whole/bundle");
    assert_eq!(findings.len(), Label::ALL.len());
    assert!(findings.iter().any(|it| it["present"] == true && it["generated"].is_string()));
    let served = bench.run("demo scan --model whole/bundle");
    assert!(
        served.contains("PACS received 3 objects") && served.contains("the model Tiny"),
        "{served}"
    );
    let losses = bench.read("whole/decoder/loss.csv");
    let losses =
        losses.lines().skip(1).map(|row| row.split(',').nth(3).unwrap().parse::<f32>().unwrap());
    assert!(losses.tuple_windows().all(|(before, after)| after < before));
    bench.refuse(&format!("{TRAIN} data --run whole"), "already exists");

    let line = format!("{TRAIN} data --run killed");
    bench.refuse(&format!("{line} --stage heads"), "pretrain is not over");
    for stage in ["pretrain", "decoder"] {
        let mut child = bench.command(&line).stderr(Stdio::null()).spawn().unwrap();
        while !bench.at(&format!("killed/{stage}/progress.json")).exists() {
            assert_eq!(child.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        if stage == "pretrain" {
            bench.run(&format!("{line} --stage pretrain"));
            assert!(!bench.at("killed/heads").exists());
        }
    }
    bench.run(&format!("{line} --stage decoder --bundle resumed"));
    assert_eq!(bench.bundle("resumed").manifest, bench.bundle("whole/bundle").manifest);
    assert_eq!(bench.read("killed/pretrain/loss.csv"), bench.read("whole/pretrain/loss.csv"));

    bench.configure(&[("learning_rate = 1e-3", "learning_rate = 2e-3")]);
    bench.refuse(&format!("{line} --bundle other"), "heads was trained with a different schedule");
}

#[test]
fn ct_vit_trains_without_the_heads_and_again_under_a_frozen_decoder() {
    const GPT2: &str = "language_model.gpt.";
    let bench = Bench::with_cohort();
    let (_, encoder) = CONFIG.split_once("[encoder]\n").unwrap();
    let ablation = [
        (
            encoder.split_once("\n\n").unwrap().0,
            "kind = 'ct-vit'\npatch = [3, 10, 10]\nwidth = 16\nspatial_layers = 1\n\
             axial_layers = 1\nheads = 2\nhead_width = 8\ncodes = 32",
        ),
        ("multi_task = true", "multi_task = false, multi_embedding = false"),
        ("epochs = 3", "epochs = 1"),
    ];
    bench.configure(&ablation);
    bench.run(&format!("{TRAIN} data --run run --bundle first"));
    assert!(!bench.at("run/heads").exists());

    // Its decoder, as transformers would publish it.
    fs::create_dir(bench.at("gpt2")).unwrap();
    fs::copy(bench.at("first/tokenizer.json"), bench.at("gpt2/tokenizer.json")).unwrap();
    let Network::CtAgrg(network) = bench.bundle("first").manifest.network else { panic!() };
    let tokens = network.decoder.vocabulary;
    let config = json!({
        "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5,
        "n_layer": 1, "n_embd": 16, "n_head": 2, "n_positions": 60,
        "vocab_size": tokens, "bos_token_id": tokens - 1, "eos_token_id": tokens - 1,
    });
    fs::write(bench.at("gpt2/config.json"), config.to_string()).unwrap();
    let file = fs::read(bench.at("first/model.safetensors")).unwrap();
    let first = SafeTensors::deserialize(&file).unwrap();
    let tensors = first.iter().filter_map(|(name, it)| Some((name.strip_prefix(GPT2)?, it)));
    safetensors::serialize_to_file(tensors, None, &bench.at("gpt2/model.safetensors")).unwrap();

    let scratch = r#""scratch", layers = 1, width = 16, heads = 2, vocabulary = 400"#;
    let frozen = (scratch, "'pretrained', gpt2 = 'gpt2', frozen = true");
    bench.configure(&[&ablation[..], &[frozen]].concat());
    let line = format!("{TRAIN} data --run run --stage decoder --bundle second");
    bench.refuse(&line, "different decoder");
    fs::remove_dir_all(bench.at("run/decoder")).unwrap();
    assert!(bench.run(&line).contains("decoder from gpt2, frozen"));
    assert_eq!(bench.report("second").len(), Label::ALL.len());

    let file = fs::read(bench.at("second/model.safetensors")).unwrap();
    for (name, tensor) in SafeTensors::deserialize(&file).unwrap().iter() {
        let is_added = name.contains(".uk.") || name.contains(".uv.");
        if name.starts_with(GPT2) && name.ends_with("weight") {
            assert_eq!(tensor != first.tensor(name).unwrap(), is_added, "{name}");
        }
    }
}

#[test]
fn heads_and_a_decoder_learn_on_a_frozen_colipri_whose_features_are_cached_once() {
    let bench = Bench::with_cohort();
    let source = REV_CT.import(&small_rev_ct(), &bench.at("rev-ct")).unwrap();
    let mut config: toml::Table = CONFIG.parse().unwrap();
    let encoder = EncoderConfig::Colipri(source.manifest.network.colipri().unwrap());
    config["encoder"] = toml::Value::try_from(encoder).unwrap();
    config["preprocessing"] = toml::Value::try_from(&source.manifest.preprocessing).unwrap();
    let write = |config: &toml::Table| fs::write(bench.at("config.toml"), config.to_string());
    let line = |run| format!("{TRAIN} data --run {run}");
    write(&config).unwrap();
    bench.refuse(&line("run"), "no stages.pretrain");
    config["stages"].as_table_mut().unwrap().remove("pretrain");
    write(&config).unwrap();
    bench.refuse(&line("run"), "model pull rev-ct");
    config.insert("colipri".into(), "rev-ct".into());
    write(&config).unwrap();

    for (run, encoded) in [("run", "encoded 11 scans"), ("again", "encoded 0 scans")] {
        let output = bench.command(&line(run)).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && log.contains(encoded), "{log}");
    }
    let manifest = bench.bundle("run/bundle").manifest;
    assert_eq!(manifest, bench.bundle("again/bundle").manifest);
    assert!(manifest.provenance.made_by.contains(&format!("{}, frozen", source.digest)));

    // What is served from the images is what was learned from the cached features.
    let readings = fs::read_dir(bench.at("run/heads")).unwrap().map(|it| it.unwrap().path());
    let readings = readings.filter_map(|it| fs::read(it.join("valid/0.f32")).ok()).concat();
    let valid = Dataset::open(&bench.at("data"), 0).unwrap().valid;
    let cache = Cache::open(&bench.at("cache"), &manifest.preprocessing);
    let model = Model::load(&bench.at("run/bundle"), Options::default()).unwrap();
    let served = model.predict(cache.load(&cache.prepare(valid).0[0]).unwrap()).unwrap();
    let served = served.predictions.iter().map(|it| it.score).collect_vec();
    assert_eq!(served, bytemuck::pod_collect_to_vec::<u8, f32>(&readings)[..18]);
    assert!(bench.report("run/bundle").iter().any(|it| it["generated"].is_string()));

    // The classifier alone can be refitted too.
    bench.run("train thresholds --model rev-ct --data data --run refit --cache cache");
    assert_eq!(bench.bundle("refit/bundle").manifest.sha256, source.manifest.sha256);

    config["preprocessing"]["range"][0] = 0.0.into();
    write(&config).unwrap();
    bench.refuse(&line("other"), "must be those of the COLIPRI");
}

#[test]
fn the_scope_is_what_the_data_held_and_a_refit_changes_only_thresholds() {
    let rows = ["train,41,0", "train,55,0", "train,,0", "train,9,0", "valid,30,1", "valid,60,0"];
    let bench = Bench::with_site(&rows);
    bench.configure(&[("min_age_years = 0", "min_age_years = 18")]);
    bench.run(&format!("{TRAIN} scans.csv --run run"));
    let before = bench.bundle("run/bundle").manifest;
    assert_eq!(
        before.scope,
        Scope { min_age_years: 41, max_slice_spacing_mm: 4.5, ..Scope::CT_RATE }
    );
    assert!(bench.read("run/unusable.csv").contains("4.nii,it is outside the scope"));

    bench.run("phantom data --layout ct-rate --count 41 --seed 3 --prevalence 0.5");
    bench.run("train thresholds --model run/bundle --data data --run refit");
    let after = bench.bundle("refit/bundle").manifest;
    assert_eq!(after.scope, Scope { subjects: Subjects::Phantoms, ..before.scope });
    assert_eq!(after.sha256, before.sha256);
    assert_ne!(after.labels, before.labels);
    assert!(after.provenance.made_by.starts_with(&before.provenance.made_by));
    assert!(after.provenance.made_by.contains("on 3 phantom scans"));
    assert_eq!(bench.report("refit/bundle").len(), Label::ALL.len());
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let bench = Bench::with_site(&["train,50,0"]);
    let line = format!("{TRAIN} scans.csv --run run");
    bench.refuse(&line, "the valid split has no usable scan");
    bench.refuse(&line, "1 scans name no patient");
    bench.refuse("train --config config.toml", "--data");
    for (edit, reason) in [
        (("epochs = 2", "epochs = 0"), "nonzero"),
        (("epochs = 2", "epoch = 2"), "unknown field `epoch`"),
        (("learning_rate = 1e-3", "learning_rate = -1.0"), "stages.heads: learning_rate"),
        (("[6, 40, 40]", "[7, 40, 40]"), "whole triplets"),
        (("[48.0, 9.0, 9.0]", "[0.0, 9.0, 9.0]"), "`preprocessing` needs"),
        (("seed = 1", "seed = 1\nresnet = './gone'"), "neither a folder nor"),
    ] {
        bench.configure(&[edit]);
        bench.refuse(&line, reason);
    }
}

#[test]
fn a_refit_and_an_evaluation_keep_to_the_split_that_training_had() {
    let bench = Bench::with_cohort();
    bench.run(&format!("{TRAIN} data --run run --split-seed 3"));
    bench.run("train thresholds --model run/bundle --data data --run refit");
    let provenance = bench.bundle("refit/bundle").manifest.provenance;
    assert!(provenance.split_seed == Some(3) && provenance.made_by.ends_with("split seed 3"));
    let evaluate = "evaluate data --model refit/bundle --out results --record";
    bench.refuse(&format!("{evaluate} --split-seed 0"), "may have learned from these patients");
    bench.run(evaluate);
    assert_eq!(bench.bundle("refit/bundle").manifest.evaluation.unwrap().trial.seed, 3);
}

#[test]
fn an_unusable_row_still_keeps_its_patient_out_of_training() {
    let bench = Bench::new();
    let mut table = "path,patient,split,report\n".to_owned();
    for patient in 0..10 {
        fs::write(bench.at(&format!("{patient}.nii")), "").unwrap();
        table +=
            &format!("absent,{patient},test,Emphysema.\n{patient}.nii,{patient},,Emphysema.\n");
    }
    fs::write(bench.at("scans.csv"), table).unwrap();
    let dataset = Dataset::open(&bench.at("scans.csv"), 0).unwrap();
    assert_eq!((dataset.test.len(), dataset.unusable.len()), (10, 10));
}
