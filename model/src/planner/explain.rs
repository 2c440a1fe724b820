//! From a trial that differs to findings: by replaying the origins, or else with whole trials.

use std::collections::BTreeSet;
use std::time::Duration;

use super::causes::{Causes, Inquiry};
use super::inquest::Inquest;
use super::lab::{Answer, all};
use super::site::{Replays, Trials, Watch};
use super::subject::{Allowance, attempt, both};
use super::values::CHANCE;
use crate::difference::Comparison;
use crate::job::{Aim, Analysis, Compared, Replay, Task};
use crate::outcome::{JobResult, Outcome, differing};
use crate::report::{Finding, FindingKind};
use crate::step::{Analysed, StepKind, Suspect};
use crate::{Factor, FactorSet, Setting};

const MIN_EXPENSIVE_COST: Duration = Duration::from_secs(2);

impl<'a> Inquest<'a> {
    /// Aligns the trace of a trial with the baseline's.
    pub fn analyse(&self, setting: Setting, result: &JobResult) -> Answer<Option<&'a Analysed>> {
        let Outcome::Built(built) = &result.outcome else { return Ok(None) };
        let Some(trace) = built.trace else { return Ok(None) };
        let artifacts = differing(self.reference, &built.artifacts).into_iter().collect();
        let analysis =
            Analysis { baseline: self.site.trial(self.base, 0), other: Compared { setting, trace, artifacts } };
        Ok(match &self.site.ask(Task::Analysis(analysis), Some(&self.baseline.agent))?.outcome {
            Outcome::Analysed(analysed) => Some(analysed),
            _ => None,
        })
    }

    /// What differs between the baseline and a trial.
    pub fn compare_with(&self, setting: Setting, result: &JobResult) -> Answer<Option<&'a Comparison>> {
        let Some(manifest) = result.manifest() else { return Ok(None) };
        self.site.compare([(self.base, self.reference), (setting, manifest)])
    }

    pub fn explain(&mut self, witness: Setting, result: &'a JobResult) -> Answer<()> {
        let changed = self.changed(result);
        let (analysed, comparison) = both(self.analyse(witness, result), self.compare_with(witness, result))?;
        let reaching = |suspects: &'a [Suspect]| -> Vec<&'a Suspect> {
            suspects.iter().filter(|origin| origin.artifacts.iter().any(|path| changed.contains(path))).collect()
        };
        let (origins, indirect) =
            analysed.map(|it| (reaching(&it.origins), reaching(&it.indirect))).unwrap_or_default();
        let replay = |origin: &&Suspect| {
            let diff = comparison.map(|comparison| comparison.about(&origin.artifacts));
            let found =
                self.replay_origin(origin, witness, &diff.as_ref().map(Comparison::hints).unwrap_or_default())?;
            Ok(found.map(|(finding, causes)| (Finding { diff, ..finding }, causes)))
        };
        // The steps that read an origin's output have faults of their own if they differ on the baseline's inputs.
        let replay_followers = || {
            let followers = analysed.map(|it| reaching(&it.followers)).unwrap_or_default();
            let is_affected = |follower: &&Suspect| match self.is_expensive(follower) {
                true => Ok(false),
                false => Ok(self.compare_replays(follower, &[witness])?.is_some_and(|(is_stable, ..)| !is_stable)),
            };
            let affected = followers.iter().zip(all(followers.iter().map(is_affected))?).filter(|(_, it)| *it);
            all(affected.map(|(follower, _)| replay(follower)))
        };
        // A search on an expensive origin, such as a configure script, costs several builds, and its difference is often
        // harmless. So it waits for a trial that holds what the cheap steps show.
        let has_expensive = origins.iter().any(|origin| self.is_expensive(origin));
        let mut explained = all(origins.iter().map(|it| if self.is_expensive(it) { Ok(None) } else { replay(it) }))?;
        let mut hidden = if has_expensive { replay_followers()? } else { Vec::new() };
        let is_new = |(_, causes): &(Finding, Causes)| !(causes.factors() & witness.differences(&self.base)).is_empty();
        // Several of them cost as much as a search by whole trials, which no harmless difference can mislead.
        let costs: Vec<Duration> = origins.iter().filter(|it| self.is_expensive(it)).map(|it| it.cost()).collect();
        let is_affordable = costs.len() == 1 || costs.iter().sum::<Duration>() < self.cost / 2;
        if has_expensive && is_affordable && !explained.iter().chain(&hidden).flatten().any(is_new) {
            explained = all(origins.iter().map(replay))?;
        }
        let complete = !explained.is_empty() && explained.iter().all(Option::is_some);
        if !complete {
            explained.extend(all(indirect.iter().filter(|it| !(has_expensive && self.is_expensive(it))).map(replay))?);
        }
        // A step that depends on its process id, say, differs under any factor that changes how many processes start
        // before it. Its replays do not, and a search by whole trials would blame that factor.
        let is_perturbed = |origin: &Suspect| {
            let is_own =
                |claim: &&Finding| claim.step.as_ref().is_some_and(|step| step.identity == origin.step.identity);
            self.claims.iter().filter(is_own).any(|claim| !(claim.factors & CHANCE).is_empty())
        };
        let unexplained =
            origins.iter().zip(&explained).filter(|(origin, found)| found.is_none() && is_perturbed(origin));
        let perturbed: BTreeSet<&String> = unexplained.flat_map(|(origin, _)| &origin.artifacts).collect();
        // Such a step hides the faults of its followers, and so does an origin whose difference is harmless.
        if !has_expensive && (explained.iter().all(Option::is_none) || origins.iter().any(|it| is_perturbed(it))) {
            hidden = replay_followers()?;
        }
        explained.extend(hidden);

        self.origins_explained &= complete;
        self.withdraw_refuted(witness, result);
        let earlier = self.claims.len();
        let (mut settled, mut unreached) = (FactorSet::NONE, changed.clone());
        for (finding, causes) in explained.into_iter().flatten() {
            settled = settled | causes.factors() | causes.discounted;
            unreached.retain(|path| !finding.artifacts.contains(path));
            self.claim(finding);
        }
        let steps = self.claims[earlier..].iter().filter_map(|claim| Some(claim.step.as_ref()?.identity)).collect();
        self.last_witness = result.manifest().map(|manifest| (manifest, steps));
        if (settled & witness.differences(&self.base)).is_empty() {
            unreached = changed;
        }
        unreached.retain(|path| !perturbed.contains(path) && !self.unexplained.contains(path));
        if !unreached.is_empty() && !self.is_odd_agent(result)? {
            self.origins_explained = false;
            settled = settled | self.search_trials(witness, unreached, &origins, comparison)?;
        }
        self.settle(settled)
    }

    fn is_expensive(&self, step: &Suspect) -> bool {
        step.cost() > MIN_EXPENSIVE_COST.max(self.cost / 8)
    }

    /// A trial that holds a claim's factors, and still gives the very bytes that the claim was to explain, refutes it.
    fn withdraw_refuted(&mut self, witness: Setting, result: &JobResult) {
        let (Some((before, steps)), Some(now)) = (self.last_witness.take(), result.manifest()) else { return };
        let moved = witness.differences(&self.base);
        // A fault of chance has few outputs, which another cause may well give too.
        self.claims.retain(|claim| {
            !(claim.step.as_ref().is_some_and(|step| steps.contains(&step.identity))
                && (claim.factors & (moved | Factor::Aslr | Factor::Random | Factor::Scheduling)).is_empty()
                && claim.artifacts.iter().all(|path| before.get(path) == now.get(path)))
        });
    }

    /// Finds the causes of one step's difference by replaying it.
    pub fn replay_origin(
        &self,
        origin: &Suspect,
        witness: Setting,
        hints: &[Factor],
    ) -> Answer<Option<(Finding, Causes)>> {
        let (site, allowance) = (self.get_search_site(), Allowance::for_trials_costing(self.cost));
        let replays = Replays { site: &site, suspect: origin, allowance: &allowance };
        let inquiry = self.inquiry(&replays, origin.kind != StepKind::Common);
        let Some(causes) = attempt(inquiry.causes(witness, hints))? else { return Ok(None) };
        let pack =
            |recording| Replay { recording, settings: vec![causes.base, causes.moved], repeat: 0, aim: Aim::Bundle };
        // Nothing that follows depends on the bundle, so the study does not wait for it here.
        let packed = origin.recording.and_then(|recording| self.site.replay(pack(recording)).ok().flatten());
        let finding = Finding {
            artifacts: origin.artifacts.clone(),
            step: Some(origin.step.clone()),
            alike: origin.alike,
            bundle: packed.and_then(|(replayed, _)| replayed.bundle).map(|bundle| bundle.to_string()),
            ..self.unstable(&inquiry, &causes)
        };
        Ok(Some((finding, causes)))
    }

    /// Nothing that follows depends on the rate, so the study does not wait for it here.
    fn unstable(&self, inquiry: &Inquiry, causes: &Causes) -> Finding {
        let measured = inquiry.rate(causes).ok();
        Finding {
            factors: causes.factors(),
            together: causes.together(),
            rate: measured.map(|(rate, _)| rate),
            runs: measured.map_or(0, |(_, runs)| runs),
            setting: Some(causes.moved),
            unseeded_input: causes.unseeded_input,
            ..self.finding(FindingKind::Unstable)
        }
    }

    /// One step is one finding, however many trials showed it.
    pub fn claim(&mut self, finding: Finding) {
        // No setting makes these artifacts steady, so later trials can show nothing about them.
        if finding.unseeded_input.is_some() {
            self.unexplained.extend(finding.artifacts.iter().cloned());
        }
        let identity = |finding: &Finding| finding.step.as_ref().map(|step| step.identity);
        let racy = |finding: &Finding| finding.factors.contains(Factor::Scheduling);
        match self
            .claims
            .iter_mut()
            .find(|claim| identity(claim) == identity(&finding) && (racy(claim) || !racy(&finding)))
        {
            Some(claim) => claim.absorb(finding),
            None => self.claims.push(finding),
        }
    }

    /// Returns the factors that need not move again.
    fn search_trials(
        &mut self,
        witness: Setting,
        changed: BTreeSet<String>,
        origins: &[&Suspect],
        comparison: Option<&Comparison>,
    ) -> Answer<FactorSet> {
        let (site, allowance) = (self.get_search_site(), Allowance::for_trials_costing(self.cost));
        let trials =
            |paths| Trials { site: &site, watch: Watch::Artifacts(paths), cost: self.cost, allowance: &allowance };
        let hints = comparison.map(Comparison::hints).unwrap_or_default();
        let locate = |finding: Finding, paths: &BTreeSet<String>| {
            let artifacts: Vec<String> = paths.iter().cloned().collect();
            let reaching = origins.iter().find(|origin| origin.artifacts.iter().any(|path| paths.contains(path)));
            let diff = finding.diff.or_else(|| comparison.map(|comparison| comparison.about(&artifacts)));
            Finding { step: reaching.map(|origin| origin.step.clone()), diff, artifacts, ..finding }
        };
        let Some(causes) = attempt(self.inquiry(&trials(&changed), true).causes(witness, &hints))? else {
            // Artifacts that differ even between two baselines are set aside, so that they hide no other's cause.
            let restless = Some(&self.changed(site.build(self.base, 1)?) & &changed).filter(|paths| !paths.is_empty());
            let restless = restless.unwrap_or_else(|| changed.clone());
            let finding = locate(Finding { setting: Some(witness), ..self.finding(FindingKind::Unstable) }, &restless);
            self.study.findings.push(finding);
            let rest = &changed - &restless;
            self.unexplained.extend(restless);
            return if rest.is_empty() {
                Ok(FactorSet::NONE)
            } else {
                self.search_trials(witness, rest, origins, comparison)
            };
        };

        let steady = site.build(causes.base, 0)?.manifest().unwrap_or(self.reference);
        let mut findings: Vec<Finding> = Vec::new();
        for set in &causes.sets {
            let alone = Causes { sets: vec![*set], moved: causes.base.taking(*set, &causes.moved), ..causes.clone() };
            let shown = site.build(alone.moved, 0)?.manifest().filter(|manifest| *manifest != steady);
            let own = shown.map(|manifest| &differing(steady, manifest) & &changed).filter(|own| !own.is_empty());
            let paths = own.unwrap_or_else(|| changed.clone());
            let diff =
                shown.and_then(|shown| site.compare([(causes.base, steady), (alone.moved, shown)]).ok().flatten());
            let subject = Trials { watch: Watch::Artifacts(&paths), ..trials(&changed) };
            let mut finding =
                locate(Finding { diff: diff.cloned(), ..self.unstable(&self.inquiry(&subject, true), &alone) }, &paths);
            // The trial that varies this cause alone has none of the origins that other factors make.
            if shown.is_some()
                && let Some(analysed) = self.analyse(alone.moved, site.build(alone.moved, 0)?)?
                && let Some(origin) =
                    analysed.origins.iter().find(|it| it.artifacts.iter().any(|path| paths.contains(path)))
            {
                finding.step = Some(origin.step.clone());
            }
            match findings.iter_mut().find(|other| other.artifacts == finding.artifacts) {
                Some(other) => other.absorb(finding),
                None => findings.push(finding),
            }
        }
        // A sweep may have come upon a cause that is known already.
        let known = |new: &Finding| {
            let mut earlier = self.claims.iter().chain(&self.study.findings);
            earlier.any(|old| old.factors == new.factors && old.artifacts == new.artifacts)
        };
        findings.retain(|finding| !known(finding));
        self.study.findings.extend(findings);
        Ok(causes.factors() | causes.discounted)
    }

    /// A step's output can differ and yet leave the artifacts alone. Where all the claims on some artifact name the
    /// same factors, holding those made it stable, which bears them out. Any other claim gets a trial of its own.
    pub fn bear_out_claims(&mut self) -> Answer<()> {
        let claims = std::mem::take(&mut self.claims);
        let implied = |claim: &Finding| {
            claim.artifacts.iter().any(|path| {
                let mut rivals =
                    claims.iter().chain(&self.study.findings).filter(|other| other.artifacts.contains(path));
                rivals.all(|other| other.factors == claim.factors)
            })
        };
        let borne_out = all(claims.iter().map(|claim| {
            // A race cannot be had again at will.
            let doubtful =
                !implied(claim) && !claim.factors.contains(Factor::Scheduling) && claim.unseeded_input.is_none();
            let Some(moved) = claim.setting.filter(|_| doubtful) else { return Ok(Some(claim.clone())) };
            let sets: Vec<FactorSet> =
                if claim.together { vec![claim.factors] } else { claim.factors.iter().map(FactorSet::from).collect() };
            let trials = all(sets.iter().map(|set| self.site.build(self.base.taking(*set, &moved), 0)))?;
            let mut borne = Finding { factors: FactorSet::NONE, artifacts: Vec::new(), ..claim.clone() };
            for (set, result) in sets.into_iter().zip(trials) {
                let Some(manifest) = result.manifest() else { return Ok(Some(claim.clone())) };
                let changed = differing(self.reference, manifest);
                let artifacts: Vec<String> =
                    claim.artifacts.iter().filter(|path| changed.contains(*path)).cloned().collect();
                if !artifacts.is_empty() {
                    borne.diff =
                        self.compare_with(self.base.taking(set, &moved), result)?.map(|it| it.about(&artifacts));
                    borne.absorb(Finding { factors: set, artifacts, ..claim.clone() });
                }
            }
            Ok((!borne.factors.is_empty()).then_some(Finding { together: claim.together, ..borne }))
        }))?;
        self.study.findings.splice(..0, borne_out.into_iter().flatten());
        Ok(())
    }
}

impl Finding {
    /// Adds another cause of the same fault.
    fn absorb(&mut self, other: Self) {
        let new = other.factors - self.factors;
        self.together &= new.is_empty();
        self.factors = self.factors | new;
        self.setting = self.setting.zip(other.setting).map(|(own, other)| own.taking(new, &other));
        self.artifacts.extend(other.artifacts);
        self.artifacts.sort();
        self.artifacts.dedup();
        if !new.is_empty() && other.rate > self.rate {
            (self.rate, self.runs) = (other.rate, other.runs);
        }
    }
}
