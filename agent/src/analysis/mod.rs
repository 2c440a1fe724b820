//! Reads two traces, and records the steps that the planner may want to replay.

mod align;
pub mod build;
mod candidates;
mod origins;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use samebits_model::job::Analysis;
use samebits_model::outcome::{Exit, JobResult, Outcome, Usage};
use samebits_model::recipe::Root;
use samebits_model::step::{Analysed, StepKind, Suspect};
use samebits_model::study::Study;
use samebits_sandbox::trace::{Node, Trace};
use samebits_sandbox::{Cancel, Conditions};

use self::build::{Build, base_name};
pub use self::origins::Pair;
use self::origins::{Role, Trail};
use crate::recording::Recorder;
use crate::{Error, Worker};

/// More origins than this are grouped by program alone, and only so many groups are replayed.
const MOST_ORIGINS: usize = 12;
/// Beyond this many, a whole trial is the cheaper way to check the followers or the CPU's readers.
const MOST_STAND_INS: usize = 48;
const MOST_CANDIDATES: usize = 48;
/// Beyond this many, whole trials are the cheaper way to try the alternate values.
const MAX_VALUE_READERS: usize = 128;
/// Runs of one program or script beyond these seldom show anything new.
const MOST_OF_ONE_PROGRAM: usize = 12;
/// A dearer step cannot be run often enough to show a rare fault.
const DEAREST_CANDIDATE: Duration = Duration::from_secs(2);

pub fn run(worker: &Worker, study: &Study, analysis: &Analysis, cancel: &Cancel) -> Result<JobResult, Error> {
    let tree = worker.built_tree(study, &analysis.baseline, cancel)?;
    let moved = Conditions::after(study.recipe.original.as_ref(), analysis.other.setting, study.epoch);
    let traces = (Trace::read(tree.trace())?, Trace::read(worker.store().path(analysis.other.trace))?);
    let ours = Build::new(&traces.0, &tree.conditions, &tree.conditions);
    let theirs = Build::new(&traces.1, &moved, &tree.conditions);
    let pair = Pair { twins: align::align(&ours, &theirs), ours: &ours, theirs: &theirs, contents: tree.contents() };

    let recorder = Recorder { worker, study, cell: &analysis.baseline.cell, pair: &pair, checkout: tree.checkout };
    let artifacts = &analysis.other.artifacts;
    let survey = Survey { trail: pair.trail(artifacts, false), build: &ours, pair: &pair, recorder, artifacts };
    let mut analysed = Analysed { complete: !survey.trail.broken, ..Analysed::default() };
    survey.origins_and_followers(&mut analysed)?;
    survey.cpu_readers(&mut analysed)?;
    survey.candidates(&tree.artifacts, &mut analysed)?;
    if artifacts.is_empty() {
        analysed.value_readers = survey.record_value_readers(&tree.artifacts, study.recipe.root == Root::Host)?;
    }
    let direct: BTreeSet<usize> = survey.trail.links.keys().copied().collect();
    let survey = Survey { trail: pair.trail(artifacts, true), ..survey };
    for (step, link) in survey.trail.links.iter().filter(|(step, _)| !direct.contains(step)).take(MOST_ORIGINS) {
        if let Role::Origin { root } = link.role {
            let suspect = survey.suspect(*step, Some(root), &link.outputs)?;
            analysed.indirect.push(Suspect { artifacts: survey.names(&[*step]), ..suspect });
        }
    }
    Ok(worker.result(Outcome::Analysed(analysed), Usage::default()))
}

/// Whether `/bin/sh` is dash in a clean root of `release`.
fn has_dash(release: &str) -> bool {
    release.starts_with("debian") || release.starts_with("ubuntu")
}

struct Survey<'a> {
    build: &'a Build<'a>,
    pair: &'a Pair<'a>,
    trail: Trail,
    recorder: Recorder<'a>,
    artifacts: &'a [String],
}

impl Survey<'_> {
    fn cpu(&self, root: usize) -> Duration {
        self.build.subtree(root).into_iter().map(|step| self.build.steps[step].cpu).sum()
    }

    /// A step that ended by starting another in its place ended as that one did.
    fn exit(&self, root: usize) -> Exit {
        let mut successors = std::iter::successors(Some(root), |step| self.build.children[*step].last().copied());
        successors.find_map(|step| self.build.steps[step].exit).unwrap_or(Exit::SUCCESS)
    }

    /// `step` as a suspect, replayed by running `root` and judged by `outputs`.
    fn suspect(&self, step: usize, root: Option<usize>, outputs: &BTreeSet<Node>) -> Result<Suspect, Error> {
        let described = self.build.describe(step);
        let stamper = self.trail.links.get(&step).is_some_and(|link| link.by_stamps).then_some(step);
        let recording = root.map(|root| self.recorder.record(root, &described, self.exit(root), outputs, stamper));
        Ok(Suspect {
            step: described,
            artifacts: Vec::new(),
            alike: 0,
            cpu: self.cpu(root.unwrap_or(step)),
            exit: self.exit(root.unwrap_or(step)),
            recording: recording.transpose()?.flatten(),
            kind: candidates::kind(self.build, step),
            odds: candidates::odds(self.build, step),
        })
    }

    fn names(&self, steps: &[usize]) -> Vec<String> {
        self.trail.reach(steps).into_iter().map(|index| self.artifacts[index].clone()).collect()
    }

    fn origins_and_followers(&self, analysed: &mut Analysed) -> Result<(), Error> {
        let links = &self.trail.links;
        let (mut followers, origins): (Vec<usize>, Vec<usize>) =
            links.keys().partition(|step| links[step].role == Role::Follower);
        // Hundreds of compiler runs with one fault are one finding.
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for origin in &origins {
            let reach = (origins.len() <= MOST_ORIGINS).then(|| self.trail.reach(&[*origin]));
            groups.entry((self.script(*origin), reach)).or_default().push(*origin);
        }
        analysed.complete &= groups.len() <= MOST_ORIGINS;
        for mut group in groups.into_values().take(MOST_ORIGINS) {
            let root = |step: &usize| if let Role::Origin { root } = links[step].role { Some(root) } else { None };
            group.sort_by_cached_key(|step| root(step).map_or(Duration::MAX, |root| self.cpu(root)));
            let (step, root) = (group[0], root(&group[0]));
            let suspect =
                self.suspect(step, root, &self.trail.outputs(step, &self.build.subtree(root.unwrap_or(step))))?;
            analysed.origins.push(Suspect { artifacts: self.names(&group), alike: group.len() as u32 - 1, ..suspect });
            followers.extend(&group[1..]);
        }
        analysed.complete &= followers.len() <= MOST_STAND_INS;
        // The unusual ones are named in any case, since one of them may be a step that was stressed.
        followers.sort_by_key(|step| candidates::kind(self.build, *step));
        for step in followers.into_iter().take(MOST_STAND_INS) {
            let is_unusual =
                candidates::kind(self.build, step) != StepKind::Common && self.cpu(step) <= DEAREST_CANDIDATE;
            let suspect =
                self.suspect(step, (analysed.complete || is_unusual).then_some(step), &links[&step].outputs)?;
            analysed.followers.push(Suspect { artifacts: self.names(&[step]), ..suspect });
        }
        Ok(())
    }

    /// What a step runs: its program, and for an interpreter the script.
    fn script(&self, index: usize) -> (&bstr::BStr, Option<&bstr::BString>) {
        let step = &self.build.steps[index];
        let interpreted = step.path == step.program && candidates::kind(self.build, index) == StepKind::Script;
        (base_name(&step.path), step.argv.iter().skip(1).find(|argument| interpreted && !argument.starts_with(b"-")))
    }

    fn cpu_readers(&self, analysed: &mut Analysed) -> Result<(), Error> {
        let readers: Vec<usize> =
            (0..self.build.steps.len()).filter(|step| self.build.steps[*step].reads_cpu).collect();
        analysed.complete &= readers.len() <= MOST_STAND_INS;
        if analysed.complete {
            for step in readers {
                let written = self.build.subtree(step).into_iter().flat_map(|step| self.build.outputs(step));
                analysed.cpu_readers.push(self.suspect(step, Some(step), &written.map(|(node, _)| node).collect())?);
            }
        }
        Ok(())
    }

    fn record_value_readers(&self, artifacts: &[String], is_host_root: bool) -> Result<Option<Vec<Suspect>>, Error> {
        // A file without a traced writer was renamed or linked into place, or came through an untraced channel.
        if artifacts.iter().any(|artifact| !self.build.results.contains_key(artifact)) {
            return Ok(None);
        }
        let is_sh_dash = match is_host_root {
            true => Path::new("/bin/sh").canonicalize().is_ok_and(|path| path.ends_with("dash")),
            false => self.recorder.study.recipe.survey.as_ref().is_some_and(|survey| has_dash(&survey.system.release)),
        };
        let mut readers = candidates::reaching(self.build, artifacts.iter());
        readers.retain(|step, _| candidates::may_read_values(self.pair, *step, is_sh_dash));
        if readers.len() > MAX_VALUE_READERS {
            return Ok(None);
        }
        let record =
            |(step, outputs)| Ok(Some(self.suspect(step, Some(step), &outputs)?).filter(|it| it.recording.is_some()));
        readers.into_iter().map(record).collect()
    }

    fn candidates(&self, artifacts: &[String], analysed: &mut Analysed) -> Result<(), Error> {
        let mut chosen = Vec::new();
        for (step, outputs) in candidates::reaching(self.build, artifacts.iter()) {
            let kind = candidates::kind(self.build, step);
            if kind == StepKind::Common {
                continue;
            }
            let mut written = self.build.outputs(step).filter(|(node, _)| outputs.contains(node));
            let diverged =
                self.pair.twins[step].is_some() && written.any(|(_, contents)| !self.pair.repeats(step, contents));
            if diverged {
                analysed.diverged.push(self.build.steps[step].identity);
            }
            // One that differs by itself is an origin already, or was just seen to leave the artifacts alone.
            let known = diverged && self.pair.differing_inputs(step).is_empty();
            let cpu = self.cpu(step);
            if !known && cpu <= DEAREST_CANDIDATE {
                chosen.push((Reverse(candidates::odds(self.build, step)), cpu, step, outputs));
            }
        }
        // Measured times differ from run to run, and the choice should not.
        chosen.sort_by_key(|(odds, cpu, step, _)| (*odds, cpu.as_millis().max(16).ilog2(), *step));
        let mut counts = BTreeMap::new();
        chosen.retain(|(_, _, step, _)| {
            *counts.entry(self.script(*step)).and_modify(|count| *count += 1).or_insert(1) <= MOST_OF_ONE_PROGRAM
        });
        for (_, _, step, outputs) in chosen.into_iter().take(MOST_CANDIDATES) {
            analysed
                .candidates
                .extend(Some(self.suspect(step, Some(step), &outputs)?).filter(|it| it.recording.is_some()));
        }
        Ok(())
    }
}
