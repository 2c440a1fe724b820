//! One whole build.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use samebits_model::job::{Mode, Trial};
use samebits_model::outcome::{Built, Exit, JobResult, Outcome};
use samebits_model::study::Study;
use samebits_sandbox::{Cancel, Conditions, Scratch, Supervision};
use tempfile::TempDir;

use crate::artifacts::{Collected, Globs};
use crate::checkout::Checkout;
use crate::unpack::{unpack, unpack_source};
use crate::{Error, Worker, failure, prepare, toolchain_paths};

/// What a trial left behind.
#[derive(Debug)]
pub struct Tree {
    pub conditions: Conditions,
    pub scratch: Scratch,
    pub checkout: Option<Checkout>,
    pub artifacts: Vec<String>,
    records: TempDir,
}

impl Tree {
    pub fn trace(&self) -> PathBuf {
        self.records.path().join("trace")
    }

    /// The folder of what the steps read, by hash.
    pub fn contents(&self) -> PathBuf {
        self.records.path().join("contents")
    }

    pub fn log(&self) -> PathBuf {
        self.records.path().join("log")
    }
}

/// Where one of the sandbox's writable paths lies on the host.
pub fn on_host(scratch: &Scratch, inside: impl AsRef<Path>) -> io::Result<PathBuf> {
    let inside = inside.as_ref();
    scratch.host_path(inside).ok_or_else(|| io::Error::other(format!("{} is not a writable place", inside.display())))
}

impl Worker {
    pub(crate) fn trial(&self, study: &Study, trial: &Trial, cancel: &Cancel) -> Result<JobResult, Error> {
        let (result, tree) = self.build(study, trial, cancel)?;
        if trial.is_baseline() && result.manifest().is_some() {
            self.keep(study, trial, tree);
        }
        Ok(result)
    }

    pub(crate) fn build(&self, study: &Study, trial: &Trial, cancel: &Cancel) -> Result<(JobResult, Tree), Error> {
        let tree = self.lay_out(study, trial)?;
        let Tree { conditions, scratch, .. } = &tree;
        let globs = Globs::new(
            &study.recipe.artifacts,
            on_host(scratch, &conditions.places.source)?,
            &conditions.places.source,
        )?;
        let before = globs.survey()?;

        let mut launch = self.launch(study, &trial.cell, conditions, scratch, &study.recipe.build, tree.log())?;
        launch.supervision = match trial.mode {
            Mode::Kept => Supervision::Traced { trace: tree.trace(), contents: Some(tree.contents()) },
            Mode::Traced => Supervision::Traced { trace: tree.trace(), contents: None },
            Mode::Supervised => Supervision::On,
            Mode::Unsupervised => Supervision::Off,
        };
        let finished = self.sandbox().run(&launch, cancel)?;

        let is_traced = matches!(trial.mode, Mode::Kept | Mode::Traced);
        let outcome = match finished.limit {
            Some(limit) => Outcome::LimitHit(limit),
            None if finished.exit != Exit::SUCCESS => {
                Outcome::BuildFailed(failure::examine(self.sandbox(), study, &tree, finished.exit)?)
            }
            // Once the baseline has matched every glob, a file that is missing is a difference like any other.
            None => match globs.collect_artifacts(
                &before,
                is_traced.then(|| tree.trace()).as_deref(),
                trial.is_baseline(),
                self.store(),
            )? {
                Collected::NoMatch(message) => Outcome::NoArtifacts(message),
                Collected::Artifacts { made, executables, untouched } => {
                    let trace = (trial.mode == Mode::Traced).then(|| self.store().insert(File::open(tree.trace())?));
                    let rpms = made.iter().filter(|(path, _)| path.ends_with(".rpm")).map(|(_, blob)| *blob);
                    Outcome::Built(Built {
                        unsigned: prepare::unsigned(self.store(), rpms)?,
                        toolchain_paths: match trial.mode {
                            Mode::Kept => toolchain_paths::find_in_artifacts(study, &tree, &made, self.store())?,
                            _ => BTreeMap::new(),
                        },
                        artifacts: made,
                        executables: Some(executables),
                        // In any other trial, a file that is not rebuilt is a difference from the baseline.
                        untouched: if trial.is_baseline() { untouched } else { Vec::new() },
                        trace: trace.transpose()?,
                        emulated: finished.emulated,
                        escaped: finished.escaped,
                    })
                }
            },
        };
        let log = Some(self.store().insert(File::open(tree.log())?)?);
        let result = JobResult { log, ..self.result(outcome, finished.usage) };
        let artifacts = result.manifest().into_iter().flat_map(|manifest| manifest.keys().cloned()).collect();
        Ok((result, Tree { artifacts, ..tree }))
    }

    fn lay_out(&self, study: &Study, trial: &Trial) -> Result<Tree, Error> {
        let conditions = Conditions::after(study.recipe.original.as_ref(), trial.setting, study.epoch);
        let scratch = Scratch::new(self.folder(), &conditions)?;
        let places = &conditions.places;
        // Without the supervisor the clock is the real one, to which the study's times would lie in the future.
        let mut checkout = conditions.clone();
        if trial.mode == Mode::Unsupervised {
            checkout.clock = study.recipe.source_date_epoch.unwrap_or(study.epoch - 2 * 86_400);
        }
        let (archive, directory) = (self.store().path(study.source.tree), on_host(&scratch, &places.source)?);
        let checkout = unpack_source(&archive, &directory, &study.source, &checkout)?;
        if let Some(dependencies) = study.dependencies {
            unpack(&self.store().path(dependencies), &on_host(&scratch, &places.dependencies)?)?;
        }
        let tree = Tree { conditions, scratch, checkout, artifacts: Vec::new(), records: self.temporary()? };
        std::fs::create_dir(tree.contents())?;
        Ok(tree)
    }
}
