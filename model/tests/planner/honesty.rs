//! No pass that was not earned, and no failure of ours shown as the package's.

use samebits_model::job::{Job, Mode, Task, Trial};
use samebits_model::outcome::{JobResult, Limit, Outcome};
use samebits_model::report::{FindingKind, Gap, Report, Verdict};
use samebits_model::study::{Effort, Release};
use samebits_model::{Digest, Factor, FactorSet, Setting};

use crate::simulation::{Fault, World, blamed, failed, platform};

fn sound() -> World {
    World::new(7, vec![vec![], vec![]])
}

/// A study in which trials end as `outcome` says, where it says anything.
fn with_outcomes(mut world: World, outcome: impl Fn(&Trial) -> Option<Outcome> + 'static) -> Report {
    world.quirk = Box::new(move |job, result| {
        if let Task::Trial(trial) = &job.task
            && let Some(outcome) = outcome(trial)
        {
            result.outcome = outcome;
        }
    });
    world.report()
}

fn tamper(result: &mut JobResult) {
    if let Outcome::Built(built) = &mut result.outcome {
        built.artifacts.insert("out/0".to_owned(), Digest::of(b"other"));
    }
}

#[test]
fn a_factor_that_cannot_move_is_inconclusive_until_the_user_holds_it() {
    let mut world = sound();
    world.platforms[0].unavailable.insert(Factor::Locale, "no locale".to_owned());
    let report = world.report();
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.gaps[0].contains("no locale") && report.gaps[0].contains("--hold locale"));
    world.study.recipe.hold = Factor::Locale.into();
    assert_eq!(world.report().verdict, Verdict::Reproducible);
}

#[test]
fn a_held_factor_never_moves() {
    let mut world = World::new(3, vec![vec![Fault::Always(Factor::BuildPath.into())]]);
    world.study.recipe.hold = Factor::BuildPath.into();
    assert_eq!(world.report().verdict, Verdict::Reproducible);
}

#[test]
fn the_number_of_trials_asked_for_is_the_number_run() {
    let mut world = sound();
    world.study.effort = Effort::Trials(7);
    let report = world.report();
    assert_eq!((report.builds, report.replays), (7, 0));
}

#[test]
fn our_faults_and_limits_are_never_a_verdict_on_the_package() {
    for outcome in [Outcome::AgentFault("disk full".to_owned()), Outcome::LimitHit(Limit::Time)] {
        for baseline in [true, false] {
            let outcome = outcome.clone();
            let report =
                with_outcomes(sound(), move |trial| (trial.is_baseline() == baseline).then(|| outcome.clone()));
            assert_eq!((report.verdict, report.findings.len()), (Verdict::Inconclusive, 0));
        }
    }
}

#[test]
fn a_build_fails_only_if_it_fails_without_the_supervisor_too() {
    assert_eq!(with_outcomes(sound(), |_| Some(failed())).verdict, Verdict::BuildFailed);
    let report = with_outcomes(sound(), |trial| (trial.mode != Mode::Unsupervised).then(failed));
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(report.gaps[0].contains("--hold clock,file-order,random,scheduling,filesystem,resources"));
}

#[test]
fn a_build_that_breaks_when_a_factor_moves_is_fragile_and_is_studied_on() {
    let expires = |trial: &Trial| (trial.setting.get(Factor::Clock) != Setting::HELD).then(failed);
    let report = with_outcomes(sound(), expires);
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Fragile, Factor::Clock.into()));
    let report = with_outcomes(World::new(7, vec![vec![Fault::Always(Factor::User.into())]]), expires);
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Unstable, FactorSet::of(&[Factor::Clock, Factor::User])));
}

#[test]
fn a_difference_that_never_comes_again_is_still_reported() {
    let mut world = sound();
    let seen = std::cell::Cell::new(false);
    world.quirk = Box::new(move |job, result| {
        if matches!(&job.task, Task::Trial(trial) if !trial.is_baseline()) && !seen.replace(true) {
            tamper(result);
        }
    });
    let report = world.report();
    assert_eq!((report.verdict, blamed(&report)), (Verdict::Unstable, FactorSet::NONE));
}

#[test]
fn another_class_of_machine_is_not_mistaken_for_a_factor() {
    let mut world = sound();
    world.platforms.push(platform("two"));
    let other = world.platforms[1].id();
    world.quirk = Box::new(move |job: &Job, result| {
        let native = matches!(&job.task, Task::Trial(trial) if trial.setting.get(Factor::CpuModel) == Setting::HELD);
        if job.platform == other && native {
            tamper(result);
        }
    });
    let findings = world.report().findings;
    assert_eq!(
        findings.iter().map(|it| (it.kind, it.factors)).collect::<Vec<_>>(),
        [(FindingKind::Machine, Factor::CpuModel.into())]
    );
}

fn create_world_with_bad_agent(seed: u64, agents: Vec<&'static str>, replayable: bool) -> World {
    let mut world = World { agents, replayable, ..World::new(seed, vec![vec![]]) };
    world.quirk = Box::new(|_, result| {
        if result.agent == "bad" {
            tamper(result);
        }
    });
    world
}

#[test]
fn third_agent_identifies_the_faulty_one() {
    for (seed, agents) in (0..12).zip([["good", "bad", "fine"], ["bad", "good", "fine"]].into_iter().cycle()) {
        let report = create_world_with_bad_agent(seed, agents.into(), seed > 5).report();
        assert_eq!(report.verdict, Verdict::Inconclusive, "seed {seed}");
        assert!(report.gap_details.iter().any(|gap| matches!(gap, Gap::AgentsDisagree { .. })), "seed {seed}");
        assert!(
            report.findings.iter().all(|it| it.kind == FindingKind::Agent && it.machines[1] == "bad"),
            "seed {seed}"
        );
        assert!(!report.findings.is_empty());
    }
}

#[test]
fn two_agents_that_disagree_neither_pass_nor_blame_a_factor() {
    for seed in 0..12 {
        let report = create_world_with_bad_agent(seed, vec!["good", "bad"], seed > 5).report();
        let findings: Vec<_> = report.findings.iter().map(|finding| (finding.kind, finding.factors)).collect();
        assert_eq!((report.verdict, findings), (Verdict::Unstable, vec![(FindingKind::Machine, FactorSet::NONE)]));
    }
}

#[test]
fn difference_on_a_platform_that_left_is_never_a_pass() {
    for (record_count, has_both) in (1..12).flat_map(|count| [(count, false), (count, true)]) {
        let mut world = World { later_platforms: Some((record_count, vec![platform("two")])), ..sound() };
        world.platforms.extend(has_both.then(|| platform("two")));
        assert_eq!(world.report().verdict, Verdict::Reproducible);
        let first = world.platforms[0].id();
        world.quirk = Box::new(move |job, result| {
            if job.platform == first {
                tamper(result);
            }
        });
        assert_ne!(world.report().verdict, Verdict::Reproducible, "after {record_count} records");
    }
}

#[test]
fn a_stable_build_that_is_not_the_release_is_a_mismatch() {
    let mut world = sound();
    let built = world.report().artifacts[0].variants[0].blake3.unwrap();
    world.study.against = vec![Release { name: "0".to_owned(), contents: built }];
    assert_eq!(world.report().verdict, Verdict::Reproducible);
    world.study.against[0].contents = Digest::of(b"released");
    assert_eq!(world.report().verdict, Verdict::Mismatch);
}
