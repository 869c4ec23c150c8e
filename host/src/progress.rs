//! Shows the progress of long work, if standard error is a terminal.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Work that ends sooner shows nothing, so that a quick command does not flicker.
const DELAY: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(120);

/// Work can be nested, as when an audit compiles a policy.
static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// One line of progress, which is removed when this is dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    /// The thread that shows the line after the delay, unless the sender is dropped first.
    timer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// Starts work on a number of sessions.
    pub(crate) fn bar(label: &str, sessions: usize) -> Self {
        let progress =
            Self::start(label, "{spinner} {msg} {wide_bar} {pos}/{len} sessions, {elapsed}");
        progress.bar.set_length(sessions as u64);
        progress
    }

    /// Starts work whose size is not known.
    pub(crate) fn spinner(label: &str) -> Self {
        Self::start(label, "{spinner} {msg}, {elapsed}")
    }

    pub(crate) fn advance(&self) {
        self.bar.inc(1);
    }

    pub(crate) fn restart(&self) {
        self.bar.set_position(0);
    }

    fn start(label: &str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::hidden().with_style(style).with_message(label.to_owned());
        let timer = io::stderr().is_terminal().then(|| {
            let ((sender, receiver), bar) = (mpsc::channel(), bar.clone());
            let show = move || {
                if receiver.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                    LINES.add(bar).enable_steady_tick(TICK);
                }
            };
            (sender, thread::spawn(show))
        });
        Self { bar, timer }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, timer)) = self.timer.take() {
            drop(sender);
            timer.join().ok();
        }
        self.bar.finish_and_clear();
    }
}

/// Hides all progress while `print` writes to the terminal.
pub(crate) fn suspend<T>(print: impl FnOnce() -> T) -> T {
    LINES.suspend(print)
}
