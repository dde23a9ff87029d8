//! `ctscribe check`. It takes the flags of `serve`.

use anyhow::ensure;

use super::serve::Args;
use crate::check::{self, Grade, Verdict};

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.into_config()?;
    super::block_on(async {
        let mut failures = 0;
        let tell = |part: &str, Verdict { grade, text }: Verdict| {
            println!("{grade:<7}  {part}: {text}");
            failures += usize::from(grade == Grade::Failure);
        };
        check::run(&config, tell).await;
        ensure!(failures == 0, "{failures} of the checks failed");
        Ok(())
    })
}
