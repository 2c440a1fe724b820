//! Simulated agents, which answer each job at once.

use std::collections::BTreeMap;
use std::time::Duration;

use samebits_model::job::{Job, Task};
use samebits_model::matrix::{
    Applies, Axis, Cell, CellState, Check, CheckOutcome, CheckRun, CheckTask, Compare, Cpuid, Equipment, Level, Matrix,
    Mismatch, Survey, Tool,
};
use samebits_model::outcome::{Built, Exit, Failure, JobResult, Outcome, Usage};
use samebits_model::planner::{Plan, Record, plan};
use samebits_model::platform::{Machine, Platform, Root};
use samebits_model::recipe::Recipe;
use samebits_model::report::Report;
use samebits_model::study::{Effort, Limits, Source, Study};
use samebits_model::{Digest, Factor};

/// A job's cell, as the simulated build or check sees it.
pub struct Here<'a> {
    pub cell: &'a Cell,
    pub agent: &'a str,
    pub repeat: u32,
}

pub struct World<'a> {
    pub matrix: Matrix,
    /// Each agent is named after its CPU.
    pub platforms: Vec<Platform>,
    /// The contents of the only artifact, or None for a build that fails.
    pub build: &'a dyn Fn(&Here) -> Option<String>,
    pub check: &'a dyn Fn(&Here) -> CheckRun,
}

impl Here<'_> {
    pub fn has(&self, axis: &str, levels: &[&str]) -> bool {
        self.cell.level(axis).is_some_and(|level| levels.contains(&level))
    }
}

pub fn axis(name: &str, levels: &[&str]) -> Axis {
    let level = |&level: &&str| {
        let env = (!["compiler", "cpu"].contains(&name)).then(|| (name.to_uppercase(), level.to_owned()));
        Level { name: level.to_owned(), env: env.into_iter().collect(), ..Level::default() }
    };
    Axis { name: name.to_owned(), applies: Applies::Build, levels: levels.iter().map(level).collect() }
}

pub fn matrix(axes: Vec<Axis>, compare: Compare) -> Matrix {
    let check = Check { name: "suite".into(), run: "./suite".into(), compare, ..Check::default() };
    Matrix { axes, checks: vec![check], ..Matrix::default() }
}

/// `gcc-12` is gcc 12.2.0.
pub fn tool(name: &str, like: &str) -> Tool {
    let (family, major) = like.split_once('-').unwrap();
    let (version, digest) = (format!("{major}.2.0"), Digest::of(like.as_bytes()));
    Tool { name: name.into(), family: family.into(), version, digest, path: format!("/usr/bin/{name}"), cxx: None }
}

/// The first compiler is the default one.
pub fn platform(name: &str, compilers: &[&str]) -> Platform {
    let equipment = Equipment {
        toolchain: vec![tool("cc", compilers[0]), tool("gcc", compilers[0])],
        compilers: compilers.iter().map(|name| tool(name, name)).collect(),
        ..Equipment::default()
    };
    Platform {
        machine: Machine { architecture: "x86_64".into(), cpu_model: name.into(), ..Machine::default() },
        root: Root { release: "debian 12".into(), digest: equipment.toolchain_digest() },
        unavailable: BTreeMap::new(),
        equipment,
    }
}

pub fn exits(fails: bool) -> CheckRun {
    CheckRun { exit: Some(Exit::Code(fails.into())), output: None, reference: None, suite: None, tail: Vec::new() }
}

/// Two outputs first differ at the line that the later number gives.
pub fn prints(number: u8) -> CheckRun {
    CheckRun { output: Some(Digest([number; 32])), ..exits(false) }
}

pub fn when(report: &Report) -> Vec<String> {
    let text = |(axis, levels): (&String, &Vec<String>)| format!("{axis}={}", levels.join("|"));
    let findings = report.findings.iter().map(|finding| finding.divergence.when.iter().map(text));
    findings.map(|axes| axes.collect::<Vec<_>>().join(" ")).collect()
}

pub fn count(report: &Report, state: CellState) -> usize {
    report.cells.iter().filter(|cell| cell.state == state).count()
}

impl World<'_> {
    pub fn new(matrix: Matrix) -> Self {
        let compilers = ["gcc-12", "clang-13", "clang-14", "clang-15", "clang-16", "clang-19"];
        let platforms = vec![platform("a1", &compilers)];
        Self { matrix, platforms, build: &|here| Some(here.cell.to_string()), check: &|_| exits(false) }
    }

    pub fn report(&self) -> Report {
        self.run().0
    }

    pub fn run(&self) -> (Report, Vec<Record>) {
        let study = Study {
            recipe: Recipe { matrix: self.matrix.clone(), hold: Factor::CpuModel.into(), ..Recipe::default() },
            source: Source::new(Digest::of(b"")),
            dependencies: None,
            toolchains: Vec::new(),
            against: Vec::new(),
            emulate_everything: false,
            effort: Effort::Trials(2),
            limits: Limits::default(),
            seed: 1,
            epoch: 0,
            earlier: Vec::new(),
        };
        let mut records = Vec::new();
        loop {
            match plan(&study, &self.platforms, &records) {
                Plan::Done(report) => return (*report, records),
                Plan::Prepared(_) => unreachable!("the recipe has nothing to prepare"),
                Plan::Run { jobs, .. } => {
                    assert!(!jobs.is_empty(), "the planner waits for nothing");
                    records.extend(jobs.into_iter().map(|job| Record { result: self.answer(&job), job }));
                }
            }
        }
    }

    fn answer(&self, job: &Job) -> JobResult {
        let platform = self.platforms.iter().find(|platform| platform.id() == job.platform).unwrap();
        let agent = &platform.machine.cpu_model;
        let outcome = match &job.task {
            Task::Trial(trial) => match (self.build)(&Here { cell: &trial.cell, agent, repeat: trial.repeat }) {
                Some(bytes) => {
                    let artifacts = [("out".to_owned(), Digest::of(bytes.as_bytes()))].into();
                    Outcome::Built(Built { artifacts, ..Built::default() })
                }
                None => Outcome::BuildFailed(Failure { exit: Exit::Code(2), log_tail: vec![], hidden: vec![] }),
            },
            Task::Check(CheckTask::Run { cell, repeat, .. }) => {
                Outcome::Checked(CheckOutcome::Ran((self.check)(&Here { cell, agent, repeat: *repeat })))
            }
            Task::Check(CheckTask::Compare { expected, actual, .. }) => {
                let line = expected.0[0].max(actual.0[0]).into();
                Outcome::Checked(CheckOutcome::Compared(Some(Mismatch { line, ..Mismatch::default() })))
            }
            // The emulator stops at Nehalem's instructions.
            Task::Check(CheckTask::Survey { .. }) => {
                let features = ["pni", "ssse3", "sse4_1", "sse4_2", "popcnt"].map(String::from).into();
                let cpuid = Some(Cpuid { features, ..Cpuid::default() });
                Outcome::Checked(CheckOutcome::Surveyed(Survey { cpuid, drivers: None }))
            }
            other => panic!("a stable build needs no {}", other.kind()),
        };
        let usage = Usage { cpu: Duration::from_secs(1), ..Usage::default() };
        JobResult { agent: agent.clone(), outcome, usage, log: None }
    }
}
