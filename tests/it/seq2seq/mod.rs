//! Encoder-decoders: parity with transformers, and fine-tuning.

mod command;
mod parity;
mod tuning;

use std::path::{Path, PathBuf};
use std::process::Command;

use ctscribe::nn::{Device, Options, Precision};

/// `tests/python/make_seq2seq.py` writes these.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/seq2seq").join(name)
}

fn exact() -> Options {
    Options { device: Device::Cpu, precision: Precision::F32, ..Options::default() }
}

fn python(script: &str) -> Command {
    let mut command = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(script));
    command
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
