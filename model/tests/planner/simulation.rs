//! A package whose every artifact is made by one step, and agents that pretend to build it.

use std::time::Duration;

use samebits_model::job::{Aim, Job, Mode, Task};
use samebits_model::outcome::{Built, Exit, Failure, JobResult, Manifest, Outcome, Replayed, Run, Usage};
use samebits_model::planner::{Plan, Record, plan};
use samebits_model::platform::{Machine, Platform, Root};
use samebits_model::recipe::Recipe;
use samebits_model::report::{Report, Verdict};
use samebits_model::setting::mix;
use samebits_model::step::{Analysed, Step, StepKind, Suspect};
use samebits_model::study::{Effort, Limits, Source, Study};
use samebits_model::{Digest, Factor, FactorSet, Setting};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The output follows the values, when all these factors move.
    Always(FactorSet),
    /// This share of the factor's values gives another output, every time.
    Seeded(Factor, f64),
    /// When the factor moves, this share of runs gives another output, and no seed brings it back.
    Sometimes(Factor, f64),
    /// This share of runs gives another output, unless one task runs at a time.
    Race(f64),
    /// Every run gives another output.
    Noise,
}

/// What the agents do besides building.
pub type Quirk = Box<dyn Fn(&Job, &mut JobResult)>;

pub struct World {
    pub study: Study,
    pub platforms: Vec<Platform>,
    /// The faults of each step. Step `n` makes `out/n`.
    pub steps: Vec<Vec<Fault>>,
    pub replayable: bool,
    pub trial_cost: Duration,
    pub agents: Vec<&'static str>,
    /// From this number of records on, these platforms replace the first ones.
    pub later_platforms: Option<(usize, Vec<Platform>)>,
    pub quirk: Quirk,
}

pub fn platform(cpu: &str) -> Platform {
    Platform {
        machine: Machine { cpu_model: cpu.to_owned(), ..Machine::default() },
        root: Root { release: "test 1".to_owned(), digest: Digest::of(b"root") },
        unavailable: Default::default(),
        equipment: Default::default(),
    }
}

pub fn failed() -> Outcome {
    Outcome::BuildFailed(Failure { exit: Exit::Code(2), log_tail: vec!["error".to_owned()], hidden: Vec::new() })
}

fn chance(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1_u64 << 53) as f64
}

impl World {
    pub fn new(seed: u64, steps: Vec<Vec<Fault>>) -> Self {
        let study = Study {
            recipe: Recipe { name: "simulated".to_owned(), ..Recipe::default() },
            source: Source::new(Digest::of(b"source")),
            dependencies: None,
            toolchains: Vec::new(),
            against: Vec::new(),
            emulate_everything: false,
            effort: Effort::Default,
            limits: Limits::default(),
            seed,
            epoch: 0,
            earlier: Vec::new(),
        };
        let (trial_cost, quirk) = (Duration::from_millis(250), Box::new(|_: &Job, _: &mut JobResult| {}));
        Self {
            study,
            platforms: vec![platform("one")],
            steps,
            replayable: false,
            trial_cost,
            agents: vec!["a"],
            later_platforms: None,
            quirk,
        }
    }

    /// Runs the study to its end, finishing the jobs of each round in a shuffled order.
    pub fn report(&self) -> Report {
        let mut records: Vec<Record> = Vec::new();
        loop {
            let later = self.later_platforms.as_ref().filter(|(record_count, _)| records.len() >= *record_count);
            let platforms = later.map_or(&self.platforms, |(_, platforms)| platforms);
            let mut jobs = match plan(&self.study, platforms, &records) {
                Plan::Done(report) => {
                    self.assert_invariants(&report, &records);
                    return *report;
                }
                Plan::Prepared(_) => unreachable!("the recipe has nothing to prepare"),
                Plan::Run { jobs, .. } => jobs,
            };
            assert!(!jobs.is_empty() && records.len() < 5000, "the study is stuck after {} jobs", records.len());
            let turn = mix(self.study.seed, records.len() as u64) as usize % jobs.len();
            jobs.rotate_left(turn);
            for job in jobs {
                let mut result = self.run(&job, records.len());
                (self.quirk)(&job, &mut result);
                records.push(Record { job, result });
            }
        }
    }

    /// What must hold for every report, stated without the planner's verifier.
    fn assert_invariants(&self, report: &Report, records: &[Record]) {
        assert_eq!(report.trials.len(), records.iter().filter(|record| record.job.task.kind() == "trial").count());
        assert!(report.findings.iter().all(|finding| finding.remedy.is_some()));
        assert_eq!(report.gaps, report.gap_details.iter().map(ToString::to_string).collect::<Vec<_>>());
        if report.verdict != Verdict::Reproducible {
            return;
        }
        let manifests: Vec<&Manifest> = records.iter().filter_map(|record| record.result.manifest()).collect();
        assert!(manifests.len() >= 2 && manifests.iter().all(|manifest| *manifest == manifests[0]));
        let built = report.trials.iter().filter(|trial| trial.outcome == "built");
        let varied: FactorSet = built.map(|trial| trial.setting.differences(&Setting::BASELINE)).collect();
        // Replays of the steps that ask about the CPU can replace a trial.
        let by_replay = if self.replayable { Factor::CpuModel.into() } else { FactorSet::NONE };
        assert_eq!(varied | by_replay | self.study.recipe.hold, FactorSet::ALL);
    }

    fn run(&self, job: &Job, number: usize) -> JobResult {
        let luck = mix(!self.study.seed, number as u64);
        let (outcome, cpu) = match &job.task {
            Task::Trial(trial) => {
                let artifacts =
                    (0..self.steps.len()).flat_map(|step| self.output(step, &trial.setting, luck)).collect();
                let trace = (trial.mode == Mode::Traced).then(|| Digest::of(b"trace"));
                (Outcome::Built(Built { artifacts, trace, ..Built::default() }), self.trial_cost)
            }
            Task::Analysis(analysis) => {
                let (origins, candidates) = (0..self.steps.len())
                    .map(|step| self.suspect(step))
                    .filter(|_| self.replayable)
                    .partition(|suspect| analysis.other.artifacts.contains(&suspect.artifacts[0]));
                let analysed = Analysed { origins, candidates, complete: self.replayable, ..Analysed::default() };
                (Outcome::Analysed(analysed), Duration::ZERO)
            }
            Task::Replay(replay) => {
                let run = |(index, setting)| {
                    let outputs = self.output(replay.recording.0[0].into(), setting, mix(luck, index as u64));
                    Run { exit: Exit::SUCCESS, outputs }
                };
                let runs = replay.settings.iter().enumerate().map(run).collect();
                let replayed = Replayed {
                    runs,
                    bundle: (replay.aim == Aim::Bundle).then_some(replay.recording),
                    ..Replayed::default()
                };
                (Outcome::Replayed(replayed), Duration::from_millis(12) * replay.settings.len() as u32)
            }
            Task::Diff(_) => (Outcome::Compared(Default::default()), Duration::ZERO),
            Task::Check(_) | Task::Prepare => unreachable!("the recipe has no checks, and nothing to prepare"),
        };
        let agent = job.near.clone().unwrap_or_else(|| self.agents[number % self.agents.len()].to_owned());
        JobResult { agent, outcome, usage: Usage { cpu, ..Usage::default() }, log: None }
    }

    fn suspect(&self, step: usize) -> Suspect {
        Suspect {
            step: Step { program: format!("step{step}"), identity: step as u64, ..Step::default() },
            artifacts: vec![format!("out/{step}")],
            alike: 0,
            cpu: Duration::from_millis(6),
            exit: Exit::SUCCESS,
            recording: Some(Digest([step as u8; 32])),
            kind: StepKind::Script,
            odds: 4,
        }
    }

    fn output(&self, step: usize, setting: &Setting, luck: u64) -> Manifest {
        let moved = setting.differences(&Setting::BASELINE);
        let luck = mix(luck, step as u64);
        let effect = |fault: &Fault| match *fault {
            Fault::Always(factors) if (factors - moved).is_empty() => {
                factors.iter().fold(1, |bits, factor| mix(bits, setting.get(factor).into()))
            }
            Fault::Seeded(factor, rate) => u64::from(chance(mix(setting.get(factor).into(), self.study.seed)) < rate),
            Fault::Sometimes(factor, rate) => u64::from(moved.contains(factor) && chance(luck) < rate),
            Fault::Race(rate) => u64::from(setting.get(Factor::Scheduling) != Setting::SERIAL && chance(luck) < rate),
            Fault::Noise => luck,
            Fault::Always(_) => 0,
        };
        let bits = self.steps[step].iter().map(effect).fold(0, mix);
        Manifest::from([(format!("out/{step}"), Digest::of(&bits.to_le_bytes()))])
    }
}

/// Every factor that some finding names.
pub fn blamed(report: &Report) -> FactorSet {
    report.findings.iter().map(|finding| finding.factors).collect()
}
