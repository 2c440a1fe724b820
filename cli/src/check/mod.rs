//! `samebits check`: a whole study on this machine.

mod drive;
pub mod export;
pub mod keep;
mod progress;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use samebits_model::matrix::broken_pin;

use crate::local::{self, INCONCLUSIVE, Machine, stop};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: samebits_project::Options,
    /// How many builds and replays run at once [default: the number of CPUs, up to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Leave the differing artifacts, the bundles and the logs in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// List each build and replay on standard error as it ends
    #[arg(long, short)]
    verbose: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    export: export::Export,
    #[command(flatten)]
    machine: Machine,
}

/// Each build may use every CPU itself, so more at once would only crowd the memory.
const MOST_JOBS: usize = 8;

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.export.begin()?;
    args.project.own_folders.extend(args.export.paths().cloned());
    args.project.output_directories.extend(args.keep.iter().chain(&args.machine.work).cloned());
    let cancel = local::cancel_on_interrupt()?;
    let mut worker = match args.machine.worker(Vec::new()) {
        Ok(worker) => worker,
        Err(error) => return Ok(stop(&cancel, &error, INCONCLUSIVE)),
    };
    let say = |line: &str| eprintln!("{line}");
    let (loaded, platform) = std::thread::scope(|scope| {
        let platform = scope.spawn(|| worker.platform());
        let (blobs, scratch) = (worker.store().folder(), worker.folder());
        let loaded = samebits_project::load(&args.project, blobs, scratch, worker.sandbox(), &cancel, &say);
        (loaded, platform.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (loaded, platform) = match (loaded, platform) {
        (Ok(loaded), Ok(platform)) => (loaded, platform),
        (Err(error), _) => return Ok(stop(&cancel, &error, error.exit_code())),
        (_, Err(error)) => return Ok(stop(&cancel, &error, INCONCLUSIVE)),
    };
    if let Some(why) = broken_pin(&loaded.study, &platform.equipment) {
        anyhow::bail!(why);
    }
    if let Some(folder) = &args.keep {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {} for --keep", folder.display()))?;
    }
    worker.grant(loaded.granted);

    let progress = progress::Progress::new(&loaded.study.recipe.name, args.verbose);
    let cpus = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let jobs = args.jobs.map_or(cpus.min(MOST_JOBS), NonZeroUsize::get);
    let Some(mut report) = drive::study(&worker, &loaded.study, platform, jobs, progress, &cancel) else {
        return Ok(stop(&cancel, &"not finished", INCONCLUSIVE));
    };
    // The study's answer is worth more than its files, so it is printed whatever becomes of them.
    if let Err(error) = keep::save(&mut report, worker.store(), args.keep.as_deref()) {
        eprintln!("samebits: {error:#}");
    }
    let exported = args.export.finish(&report, worker.store());
    let status = render::show(&report, args.json, None);
    exported.and(status)
}
