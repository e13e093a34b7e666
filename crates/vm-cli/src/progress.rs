//! Progress bars for long work.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Returns a progress bar with the label `doing`. It is drawn on stderr only if that is a terminal,
/// and is erased when it is dropped.
pub fn bar(doing: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:40}] {pos}/{len}")
        .expect("the template is valid");
    ProgressBar::new(total as u64)
        .with_style(style.progress_chars("=> "))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
