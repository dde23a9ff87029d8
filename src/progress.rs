//! The progress bar of long offline work.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, which shows only on a terminal and clears itself when dropped.
pub fn bar(task: impl Into<String>, length: usize) -> ProgressBar {
    let template = "{prefix} {wide_bar} {human_pos}/{human_len}, {eta} left {msg}";
    ProgressBar::new(length as u64)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_prefix(task.into())
        .with_finish(ProgressFinish::AndClear)
}
