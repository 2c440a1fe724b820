//! Process 1 of the sandbox.
//!
//! It starts as root of an outer user namespace, which owns all the other namespaces, and sets them up. Then it moves
//! into an inner one as the build's user. From there nobody, itself included, can change a mount or reach the host.

mod command;
mod detached;
mod installer;
mod line;
mod mounts;
mod network;
mod pids;
mod privileges;
mod resources;
mod sockets;
mod uptime;
mod users;

use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, sethostname, setsid};
use samebits_model::outcome::Exit;

use self::command::Ready;
pub(crate) use self::line::{Ended, Report};
use crate::advice::refused;
use crate::error::{Doing, Result};
use crate::keeper::{self, Descriptors};
use crate::plan::{Command, Plan};
use crate::{Supervision, supervisor};

impl Command {
    fn capabilities(&self) -> u32 {
        if self.is_installer { installer::CAPABILITIES } else { 0 }
    }
}

pub(crate) fn serve(plan: &Plan, descriptors: Descriptors, mut line: &UnixStream) {
    // The keeper sends a byte when it has written the id maps.
    if line.read_exact(&mut [0]).is_ok() {
        let _ = Report::Over(run(plan, descriptors, line)).send(line);
    }
}

fn run(plan: &Plan, descriptors: Descriptors, line: &UnixStream) -> Result<Ended> {
    let Descriptors { log, channels, trace, contents } = descriptors;
    isolate(plan)?;
    // A change of user clears the signal, so it is set only now. The report fails if the keeper has died meanwhile.
    prctl::set_pdeathsig(Signal::SIGKILL).doing("tie the sandbox to its keeper")?;
    File::open("/").and_then(|root| Report::Isolated(root.into()).send(line)).doing("report to the keeper")?;
    let null = File::open("/dev/null").doing("open /dev/null")?;
    dup2_stdin(null).and(dup2_stdout(&log)).and(dup2_stderr(log)).doing("leave the caller's streams")?;

    let ready = Ready::new(&plan.command, channels, line)?;
    let mut ended = match plan.supervision {
        Supervision::Off => Ended::with(run_plainly(ready)?),
        _ => {
            let config = config(plan, trace, contents);
            let summary = supervisor::supervise(config, move || ready.start()).doing("supervise the build")?;
            Ended {
                emulated: summary.emulated,
                escaped: summary.escaped,
                unseeded: summary.unseeded,
                ..Ended::with(summary.exit)
            }
        }
    };
    if ended.exit != Exit::SUCCESS {
        ended.tasks = keeper::census(Path::new("/proc")).tasks;
    }
    if plan.discard_writes {
        ended.discarded = keeper::used_space(Path::new("/tmp"));
    }
    // Our exit would end the rest too, but then their CPU time would be counted nowhere.
    while kill(Pid::from_raw(-1), Signal::SIGKILL).is_ok()
        && waitpid(None, Some(WaitPidFlag::__WALL)) != Err(Errno::ECHILD)
    {}
    ended.largest_process = getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss() as u64 * 1024);
    Ok(ended)
}

fn isolate(plan: &Plan) -> Result<()> {
    let world = &plan.world;
    setsid().doing("start a session")?;
    users::become_outer_root().doing("become root of the user namespace").map_err(refused)?;
    mounts::enter(plan)?;
    if !plan.network {
        network::raise_loopback().doing("bring up the loopback interface").map_err(refused)?;
    }
    sethostname(&world.hostname).doing("set the host name")?;
    // SAFETY: the pointer and the length are those of one string.
    Errno::result(unsafe { libc::setdomainname(world.domain.as_ptr().cast(), world.domain.len()) })
        .doing("set the domain name")?;
    // On a kernel without time namespaces, the probe reports `clock` as unavailable.
    let _ = uptime::enter_namespace(world.uptime_seconds);
    pids::skip(world.skipped_pids).doing("move the process ids")?;
    users::become_builder(world.uid, world.gid).doing("become the build's user").map_err(refused)?;
    resources::restrict(plan).doing("set the build's resource limits")?;
    privileges::seal(plan.command.capabilities()).doing("give up privileges")?;
    if plan.command.is_installer {
        installer::feign_root().doing("install a seccomp filter").map_err(refused)?;
    }
    if plan.network {
        sockets::forbid_abstract().doing("shut out the host's abstract sockets")?;
    }
    sockets::forbid_vsock().doing("install a seccomp filter").map_err(refused)
}

fn run_plainly(ready: Ready) -> Result<Exit> {
    // SAFETY: process 1 has one thread.
    let ForkResult::Parent { child } = unsafe { fork() }.doing("start the command")? else { ready.start() };
    drop(ready);
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for writing. nix's wrapper cannot report a real-time signal.
        match Errno::result(unsafe { libc::wait(&raw mut status) }) {
            Ok(pid) if pid == child.as_raw() && libc::WIFEXITED(status) => {
                return Ok(Exit::Code(libc::WEXITSTATUS(status)));
            }
            Ok(pid) if pid == child.as_raw() => return Ok(Exit::Signal(libc::WTERMSIG(status))),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error).doing("wait for the command"),
        }
    }
}

fn config(plan: &Plan, trace: Option<File>, contents: Option<OwnedFd>) -> supervisor::Config {
    supervisor::Config {
        shown: plan.world.shown.clone(),
        all_emulated: plan.world.binfmt.is_some(),
        places: plan.places.clone(),
        identity: plan.identity,
        watches_unseeded: plan.watches_unseeded,
        trace,
        contents,
    }
}
