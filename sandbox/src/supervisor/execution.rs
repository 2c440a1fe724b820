//! Begins a step when a task has executed a program.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::ptrace;
use nix::unistd::Pid;
use samebits_model::Factor;
use samebits_model::outcome::Exit;
use samebits_model::setting::mix;

use super::events::Supervisor;
use super::family::Running;
use super::image::{Command, Image};
use super::recorder::Caller;
use super::shortcuts::Shortcuts;
use super::stat::Status;
use super::tracee::{Tracee, as_path};
use super::waits::Spin;
use super::{emulation, layout, unseeded};
use crate::trace::Step;

impl Supervisor {
    pub fn executed(&mut self, id: Pid) -> Option<()> {
        // A thread that executes takes the id of its group's leader.
        let former = Pid::from_raw(ptrace::getevent(id).ok()? as i32);
        self.heard_from(former);
        if former != id {
            let task = self.family.tasks.remove(&former)?;
            self.family.tasks.insert(id, task);
            self.schedule.renamed(former, id);
        }
        let (_, process) = self.family.member(id)?;
        process.shortcuts = None;
        let mut image = Image::read(Tracee(id))?;
        if !std::mem::take(&mut process.entering_emulator) {
            let command = image.command()?;
            let asks = self.begin_step(&image, &command)?;
            self.schedule.executed(&self.family, id);
            self.escaped.extend(image.registers.is_legacy().then(|| command.program.to_string()));
            if let Some(emulator) = self.config.shown.emulator.as_ref().filter(|_| asks && !self.config.all_emulated)
                && !image.registers.is_legacy()
                && emulation::enter(&mut image, emulator).is_some()
            {
                self.emulated.insert(command.program.to_string());
                self.family.member(id)?.1.entering_emulator = true;
                return Some(());
            }
        }
        if image.registers.is_legacy() {
            return Some(());
        }
        let identity = self.family.steps.get(&self.family.step_of(id)?)?.identity;
        let (task, process) = self.family.member(id)?;
        let random = self.random.bytes(task.draw());
        let extras = process.go.start(&image, random);
        // Detours overwrite the vDSO, so the program must have no use for it and no way to find it.
        let is_free = !extras.vdso && layout::can_describe_memory();
        let seed = mix(identity, self.config.shown.setting.get(Factor::Aslr).into());
        layout::arrange(&mut image, &self.address_space, seed, random, extras)?;

        process.shortcuts = Shortcuts::new(image.stub()?, self.address_space.get_loader_range()).filter(|_| is_free);
        Some(())
    }

    /// Returns whether the step is likely to ask which CPU it runs on.
    fn begin_step(&mut self, image: &Image, command: &Command) -> Option<bool> {
        let tracee = image.tracee;
        let cwd = tracee.fd_target(libc::AT_FDCWD).unwrap_or_default();
        let parent = self.family.step_of(tracee.0);
        // Only a redirection by the parent tells siblings apart. What a replay is given may be another file.
        let status = Status::of_path(tracee.fd_path(1).as_bytes(), true);
        let output = status.map(|status| status.id());
        let is_redirected =
            parent.and_then(|parent| self.family.steps.get(&parent)).is_some_and(|parent| parent.output != output)
                && status.is_some_and(|status| self.places.hold(&status));
        let target = is_redirected.then(|| tracee.fd_target(1)).flatten().unwrap_or_default();
        let (ancestry, offspring) = match parent.and_then(|parent| self.family.steps.get_mut(&parent)) {
            Some(parent) => (parent.identity, &mut parent.offspring),
            None => (0, &mut self.offspring),
        };

        let (named, repeated) = offspring.name(ancestry, &self.places, &[&command.path, &cwd, &target], &command.argv);
        let identity = self.config.identity.take().unwrap_or(named);
        if let Some(parent) = parent.and_then(|parent| self.family.steps.get_mut(&parent)).filter(|_| !repeated) {
            parent.spin = Spin::default();
        }

        let step = self.next_step;
        self.next_step += 1;
        let running = Running {
            identity,
            parent,
            repeated,
            output,
            processes: 1,
            offspring: Default::default(),
            spin: Spin::default(),
        };
        self.family.steps.insert(step, running);
        let (task, process) = self.family.member(tracee.0)?;
        task.begin_step(identity);
        self.clock.advance(task.patience.slept);
        let replaces_parent = std::mem::replace(&mut process.leads, true);
        (process.step, process.drift, process.has_threads) = (Some(step), 0, false);

        let resolved;
        let executable = if image.has_emulator() {
            resolved = as_path(&tracee.reach(libc::AT_FDCWD, &command.program)).canonicalize().unwrap_or_default();
            resolved.as_os_str().as_encoded_bytes()
        } else {
            image.executable()
        };
        if self.config.watches_unseeded {
            self.unseeded.extend(unseeded::scan_executable(as_path(executable)));
        }
        let asks = emulation::is_likely_to_ask(tracee, command, executable, &self.places);
        let draft = || Step {
            parent,
            identity,
            path: command.path.clone(),
            program: command.program.clone(),
            argv: command.argv.clone(),
            env: Arc::new(image.strings(&image.env)),
            cwd: cwd.into(),
            umask: tracee.status("Umask").and_then(|mask| u32::from_str_radix(&mask, 8).ok()).unwrap_or_default(),
            streams: Vec::new(),
            started: 0,
            ended: 0,
            cpu: Duration::ZERO,
            exit: Some(Exit::Signal(libc::SIGKILL)),
            reads_cpu: asks,
            draws: false,
            accesses: Vec::new(),
        };
        if let Some(recorder) = &mut self.recorder {
            if let Some(parent) = parent.filter(|_| replaces_parent) {
                let cpu = tracee.cpu().saturating_sub(process.cpu_before);
                process.cpu_before += cpu;
                recorder.spent(parent, cpu);
                recorder.exited(parent, None);
            }
            recorder.begin(Caller { tracee, step, clock: &self.clock }, draft(), self.family.descriptors(tracee.0));
        }
        if let Some(parent) = parent {
            self.leave_step(parent);
        }
        Some(asks)
    }
}
