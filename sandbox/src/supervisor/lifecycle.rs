//! Follows tasks through their ptrace stops, from fork to exit.

use std::time::Duration;

use nix::sys::ptrace;
use nix::unistd::Pid;
use samebits_model::outcome::Exit;

use super::address_space;
use super::events::Supervisor;
use super::family::Process;
use super::schedule::{Held, Resume};
use super::tracee::Tracee;
use crate::trace::StepId;

const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

impl Supervisor {
    pub fn stopped(&mut self, id: Pid, status: i32) {
        let Some(task) = self.family.tasks.get_mut(&id) else {
            self.unclaimed.insert(id, status);
            return;
        };
        let is_first = !std::mem::replace(&mut task.arrived, true);
        let signal = libc::WSTOPSIG(status);
        let mut resume = Resume::Run { signal: 0 };
        match status >> 16 {
            event @ (libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE) => {
                if let Ok(child) = ptrace::getevent(id) {
                    self.forked(id, Pid::from_raw(child as i32), event);
                }
            }
            libc::PTRACE_EVENT_EXEC => drop(self.executed(id)),
            libc::PTRACE_EVENT_SECCOMP => drop(self.translate_deadline(id)),
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => resume = Resume::Listen,
            libc::PTRACE_EVENT_STOP if is_first => self.schedule.arrived(&self.family, id),
            libc::PTRACE_EVENT_STOP => {}
            _ if signal == SYSCALL_STOP => drop(self.passed_call(id)),
            _ if signal == libc::SIGSEGV
                && self.family.member(id).and_then(|(_, process)| process.go.answer(Tracee(id))).is_some() => {}
            _ => {
                self.mend_interruption(id);
                resume = Resume::Run { signal };
            }
        }
        self.hold(id, Held::Stop(resume));
    }

    fn forked(&mut self, parent: Pid, child: Pid, event: i32) -> Option<()> {
        // After a failed `exec`, the child has inherited the raised limit.
        if let Some(limit) = self.family.tasks.get(&parent).and_then(|task| task.saved_stack_limit) {
            address_space::set_stack_limit(child, limit);
        }
        self.heard_from(parent);
        let (task, process) = self.family.member(parent)?;
        let group = task.process;
        // SAFETY: signal 0 only asks whether the thread is in the group.
        let is_thread = event == libc::PTRACE_EVENT_CLONE
            && unsafe { libc::syscall(libc::SYS_tgkill, group.as_raw(), child.as_raw(), 0) } == 0;
        if event == libc::PTRACE_EVENT_CLONE {
            (process.shortcuts, process.has_threads) = (None, true);
        }
        process.go.is_starting = false;
        let new = task.spawn(if is_thread { group } else { child });
        // One that was killed at once has been reaped already, and will not be heard of again.
        if !is_thread && !self.unclaimed.contains_key(&child) && nix::sys::signal::kill(child, None).is_err() {
            return None;
        }
        if !is_thread {
            process.children.push(child);
            process.youngest = Some(child);
            let Process { step, drift, go, .. } = *process;
            self.family.processes.insert(child, Process { parent: Some(group), step, drift, go, ..Process::default() });
            if let Some(step) = step.and_then(|step| self.family.steps.get_mut(&step)) {
                step.processes += 1;
            }
        }
        self.family.tasks.insert(child, new);
        self.schedule.forked(parent, child, event == libc::PTRACE_EVENT_VFORK);
        let status = self.unclaimed.remove(&child)?;
        self.stopped(child, status);
        Some(())
    }

    pub fn leave_step(&mut self, id: StepId) {
        if let Some(step) = self.family.steps.get_mut(&id) {
            step.processes -= 1;
            if step.processes == 0 {
                self.family.steps.remove(&id);
                self.recorder.as_mut().and_then(|recorder| recorder.end(id));
            }
        }
    }

    /// `cpu` includes that of the children that it waited for.
    pub fn exited(&mut self, id: Pid, exit: Exit, cpu: Duration) -> Option<()> {
        if id == self.command.pid {
            self.exit = Some(exit);
        }
        self.unclaimed.remove(&id);
        self.heard_from(id);
        self.adopt_strays(id);
        self.schedule.exited(id);
        let task = self.family.tasks.remove(&id)?;
        let process = self.family.processes.remove(&id)?;
        if process.has_written {
            self.clock.tick();
        }
        for child in &process.children {
            self.family.processes.entry(*child).and_modify(|child| child.parent = None);
        }
        if let Some((waiter, parent)) = process.parent.and_then(|parent| self.family.member(parent)) {
            parent.children.retain(|child| *child != id);
            parent.cpu_of_children += cpu;
            // A parent that has started something else since did not wait for this sleep.
            if parent.youngest == Some(id) {
                waiter.patience.slept = waiter.patience.slept.max(task.patience.slept);
            }
        }
        let step = process.step?;
        if let Some(recorder) = &mut self.recorder {
            recorder.spent(step, cpu.saturating_sub(process.cpu_of_children + process.cpu_before));
            if process.leads {
                recorder.exited(step, Some(exit));
            }
        }
        self.leave_step(step);
        Some(())
    }

    /// A task that is killed as it forks never reports its child, which would stay stopped for ever.
    fn adopt_strays(&mut self, dead: Pid) {
        let own = std::process::id().to_string();
        let is_stray = |task: &Pid| {
            let status = |field| Tracee(*task).status(field);
            status("PPid").as_ref() == Some(&own) && status("Tgid") == Some(task.to_string())
        };
        for stray in self.unclaimed.keys().copied().filter(is_stray).collect::<Vec<_>>() {
            self.forked(dead, stray, libc::PTRACE_EVENT_FORK);
        }
    }
}
