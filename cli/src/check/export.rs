//! `--html` and `--junit`: the report as files that CI keeps.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use samebits_agent::Store;
use samebits_model::Digest;
use samebits_model::matrix::CellState;
use samebits_model::report::{Gap, Report};

/// Together they keep a page small enough to attach to a bug.
const MOST_LOGS: usize = 16;
const LOG_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Export {
    /// Write the report as a web page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the report as JUnit XML, for a CI system's list of tests
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Export {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.html.iter().chain(&self.junit)
    }

    pub fn is_wanted(&self) -> bool {
        self.paths().next().is_some()
    }

    /// Finds a bad path before the study, and sees to it that a study that never ends leaves no earlier pass behind.
    pub fn begin(&self) -> anyhow::Result<()> {
        ensure!(self.html.is_none() || self.html != self.junit, "--html and --junit need a file each");
        for path in self.paths().filter(|path| path.is_file()) {
            // In `samebits check --html hello.dsc`, that is the package.
            let mut first = *b"<";
            File::open(path).and_then(|mut file| file.read(&mut first)).with_context(|| cannot_write(path))?;
            ensure!(first == *b"<", "{} is no earlier report, so it is left alone; name another file", path.display());
        }
        let gap = Gap::Aborted { reason: "the study did not finish; what samebits printed says why".to_owned() };
        let unfinished = Report { name: "samebits".to_owned(), ..Report::default() }.with_gaps([gap]);
        // A pipe or a terminal cannot take back what it was given.
        self.write(&unfinished, &BTreeMap::new(), |path| path.is_file() || path.is_dir() || !path.exists())
    }

    pub fn finish(&self, report: &Report, store: &Store) -> anyhow::Result<()> {
        let logs = if self.html.is_some() { logs(report, store) } else { BTreeMap::new() };
        self.write(report, &logs, |_| true)
    }

    fn write(&self, report: &Report, logs: &BTreeMap<Digest, String>, wanted: fn(&Path) -> bool) -> anyhow::Result<()> {
        let html = self.html.iter().map(|path| (path, samebits_page::single_file(report, logs)));
        let junit = self.junit.iter().map(|path| (path, samebits_page::junit(report)));
        for (path, text) in html.chain(junit).filter(|(path, _)| wanted(path)) {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            folder.and_then(|()| fs::write(path, text)).with_context(|| cannot_write(path))?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The logs of what failed come first.
fn logs(report: &Report, store: &Store) -> BTreeMap<Digest, String> {
    let trials = report.trials.iter().filter_map(|trial| Some((trial.outcome == "built", trial.log?)));
    let checks =
        report.cells.iter().flat_map(|cell| cell.logs.values().map(|log| (cell.state == CellState::Passed, *log)));
    let mut all: Vec<_> = trials.chain(checks).collect();
    all.sort_by_key(|(passed, _)| *passed);
    let mut logs = BTreeMap::new();
    for (_, digest) in all {
        if logs.len() < MOST_LOGS {
            let text = || tail(&store.path(digest)).unwrap_or_else(|error| format!("[cannot read this log: {error}]"));
            logs.entry(digest).or_insert_with(text);
        }
    }
    logs
}

fn tail(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if skipped == 0 {
        text.into_owned()
    } else {
        format!("[{skipped} bytes are left out; --keep saves all]\n{text}")
    })
}
