//! Who may report a job, and what becomes of jobs and agents that fail.

use samebits_model::job::{Job, Task};
use samebits_model::outcome::{JobResult, Limit, Outcome, Usage};
use samebits_model::report::Verdict;
use samebits_proto::v1::coordinator_message::Message;
use samebits_proto::v1::report_reply::Reply;
use samebits_proto::{to_json, v1};

use crate::harness::{Crew, Farm, Puppet, Receiver, block, platform, scripted, wait_until};

const STALE: Reply = Reply::Stale(v1::Stale {});

#[test]
fn only_the_holder_reports_and_a_repeat_gets_the_same_receipt_even_after_a_restart() {
    let mut farm = Farm::start("");
    let (mut holder, other) = (Puppet::joined(&farm, "holder", 1), Puppet::new(&farm, "other", 1));
    let study = farm.submit("p", "stable");
    let report = scripted(&block(holder.take()).unwrap());
    assert_eq!(block(other.report(report.clone())).unwrap(), STALE);
    let receipt = block(holder.report(report.clone())).unwrap();
    assert_eq!(receipt, Reply::Receipt(v1::Receipt { record: 1 }));
    farm.restart();
    wait_until("the same receipt", || block(holder.report(report.clone())).is_ok_and(|again| again == receipt));
    assert_eq!(farm.records(study).iter().map(|record| record.agent.as_str()).collect::<Vec<_>>(), ["holder"]);
}

#[test]
fn a_silent_agents_job_moves_and_its_late_result_is_refused() {
    let farm = Farm::start("lease_seconds = 3");
    let mut silent = Puppet::joined(&farm, "silent", 1);
    let study = farm.submit("p", "stable");
    let order = block(silent.take()).unwrap();
    silent.fall_silent();
    let _crew = Crew::of(&farm, 1);
    assert_eq!(farm.report(study).verdict, Verdict::Reproducible);
    assert_eq!(block(silent.report(scripted(&order))).unwrap(), STALE);
    assert!(farm.records(study).iter().all(|record| record.agent == "puppet-1"));
}

#[test]
fn a_job_that_always_faults_ends_the_study_as_inconclusive_and_sends_nothing() {
    let (mut farm, receiver) = (Farm::new(), Receiver::up());
    farm.configure(&format!("lease_seconds = 4\n{}", receiver.config(&farm, "")));
    farm.restart();
    let _crew = Crew::of(&farm, 2);
    let report = farm.report(farm.submit("p", "fault"));
    assert_eq!(report.verdict, Verdict::Inconclusive);
    assert!(
        report.gaps[0].contains("gave up after 5 attempts") && report.gaps[0].contains("tangled"),
        "{:?}",
        report.gaps
    );
    assert_eq!(farm.json(&["webhook", "deliveries"]), serde_json::json!([]));
}

#[test]
fn an_agent_that_fails_everything_is_paused_and_costs_no_verdict() {
    let farm = Farm::start("");
    let mut broken = Puppet::joined(&farm, "broken", 6);
    let studies = ["a", "b", "c"].map(|name| farm.submit(name, "stable"));
    for mut order in [(); 6].map(|()| block(broken.take()).unwrap()) {
        order.study.recipe.build = "fault".to_owned();
        block(broken.report(scripted(&order))).unwrap();
    }
    assert_eq!(farm.json(&["agents"])[0]["state"], "paused");
    assert!(farm.progress(studies[0]).waits_because.contains("broken is paused"));
    let _crew = Crew::of(&farm, 1);
    assert!(studies.iter().all(|study| farm.report(*study).verdict == Verdict::Reproducible));
}

#[test]
fn a_study_whose_platform_stays_away_moves_to_another() {
    let farm = Farm::start("lease_seconds = 3\nplatform_grace_seconds = 1");
    let mut old = Puppet::new(&farm, "old", 1);
    old.inventory.platform_json = to_json(&platform("puppet 0"));
    block(old.connect()).unwrap();
    let study = farm.submit("p", "timezone");
    let order = block(old.take()).unwrap();
    block(old.report(scripted(&order))).unwrap();
    drop(old);
    let _crew = Crew::of(&farm, 1);
    assert_eq!(farm.report(study).findings[0].factors.to_string(), "timezone");
}

#[test]
fn cancelling_stops_the_jobs_and_then_has_the_files_removed() {
    let farm = Farm::start("");
    let mut puppet = Puppet::joined(&farm, "a", 1);
    let study = farm.submit("p", "stable");
    let order = block(puppet.take()).unwrap();
    assert_eq!(farm.json(&["cancel", "p"])[0]["state"], "cancelled");
    assert_eq!(block(puppet.hear()).unwrap(), Message::Revoke(order.ticket.into()));
    assert_eq!(block(puppet.hear()).unwrap(), Message::Forget(study));
    assert_eq!(block(puppet.report(scripted(&order))).unwrap(), STALE);
    assert_eq!(farm.run(&["status", "p"]).status.code(), Some(4));
}

#[test]
fn study_waits_for_a_running_trial_that_the_planner_no_longer_needs() {
    let farm = Farm::start("");
    let mut agent = Puppet::joined(&farm, "agent", 2);
    let study = farm.submit("package", "stable");
    let is_baseline = |job: &Job| matches!(&job.task, Task::Trial(trial) if trial.is_baseline());
    let mut orders = [block(agent.take()).unwrap(), block(agent.take()).unwrap()];
    orders.sort_by_key(|order| !is_baseline(&order.job));
    let [baseline, second] = orders;
    let outcome = Outcome::LimitHit(Limit::Time);
    let result = JobResult { agent: String::new(), outcome, usage: Usage::default(), log: None };
    block(agent.report(v1::JobReport { result_json: to_json(&result), ..scripted(&baseline) })).unwrap();
    assert!(farm.detail(study, 300).progress.is_some());
    block(agent.report(scripted(&second))).unwrap();
    assert_eq!(farm.report(study).trials.len(), 2);
}
