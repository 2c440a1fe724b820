//! What a caller asks the sandbox to run, and what it gets back.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::BString;
use samebits_model::outcome::{Exit, Limit, UnseededInput, Usage};
use samebits_model::study::Limits;
use serde::{Deserialize, Serialize};

use crate::{Conditions, Image, Scratch};

/// Stops a run from another thread.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
    pub kind: MountKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MountKind {
    ReadOnly,
    Device,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Supervision {
    Off,
    On,
    /// Writes the trace to `trace`. With `contents`, also saves what the steps read, as files named by their hashes.
    Traced {
        trace: PathBuf,
        contents: Option<PathBuf>,
    },
}

/// Which programs see the CPU that `cpu-model` asks for.
#[derive(Clone, Debug, Default)]
pub enum Emulation {
    /// Those likely to ask: compiler drivers told to tune for this CPU, and programs in the writable places.
    #[default]
    Likely,
    Everything,
    /// Everything, on this model of qemu's, whatever the setting says.
    Model(String),
}

/// What a descriptor of the command is connected to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Channel {
    Log,
    /// A pipe that carries the contents of a file of the host.
    Feed(PathBuf),
    /// A file of the host, which is created.
    Capture(PathBuf),
    /// A path in the sandbox, opened with these `open` flags and moved to this offset.
    Inside {
        path: BString,
        flags: i32,
        offset: u64,
    },
    /// The same open file as an earlier descriptor.
    Same(i32),
    /// The caller's own standard stream, through a pseudo-terminal where that is a terminal.
    Caller,
}

#[derive(Debug)]
pub struct Launch<'a> {
    pub conditions: &'a Conditions,
    pub scratch: &'a Scratch,
    /// Given to `exec` as it is.
    pub path: BString,
    pub argv: Vec<BString>,
    /// The whole environment, as `NAME=value`.
    pub env: Vec<BString>,
    pub cwd: BString,
    pub umask: u32,
    /// Descriptors not listed: 0 is `/dev/null`, 1 and 2 are the log, and the rest are closed.
    pub channels: Vec<(i32, Channel)>,
    /// The command's identity as a step, when it is a replay.
    pub identity: Option<u64>,
    /// Whether to fill in [`Finished::unseeded`]. Every read of a timer then traps.
    pub watches_unseeded: bool,
    /// The root, if not the host's system folders.
    pub image: Option<Image>,
    /// Runs the command as a make-believe root, with a writable copy of this image at [`crate::TARGET`].
    /// [`Scratch::take_layer`] then has the changes.
    pub making: Option<Image>,
    pub mounts: Vec<Mount>,
    /// Links to show in `/.samebits/bin`, each a name and its target.
    pub links: Vec<(String, PathBuf)>,
    pub network: bool,
    /// Leaves the scratch folders as they were, by writing to an overlay.
    pub discard_writes: bool,
    pub supervision: Supervision,
    pub emulation: Emulation,
    pub limits: Limits,
    /// The host's file for the log.
    pub log: PathBuf,
}

impl<'a> Launch<'a> {
    /// Runs `script` with `/bin/sh -c` at the top of the source, supervised, with the conditions' environment.
    pub fn shell(conditions: &'a Conditions, scratch: &'a Scratch, script: &str, log: PathBuf) -> Self {
        Self {
            conditions,
            scratch,
            path: "/bin/sh".into(),
            argv: ["/bin/sh", "-c", script].map(BString::from).into(),
            env: conditions.env.iter().map(|(name, value)| format!("{name}={value}").into()).collect(),
            cwd: conditions.places.source.as_str().into(),
            umask: conditions.umask,
            channels: Vec::new(),
            identity: None,
            watches_unseeded: false,
            image: None,
            making: None,
            mounts: Vec::new(),
            links: Vec::new(),
            network: false,
            discard_writes: false,
            supervision: Supervision::On,
            emulation: Emulation::default(),
            limits: Limits::default(),
            log,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub exit: Exit,
    pub limit: Option<Limit>,
    pub usage: Usage,
    /// The programs that ran under partial emulation.
    pub emulated: Vec<String>,
    /// The 32-bit programs that ran, whose calls the supervisor does not see.
    pub escaped: Vec<String>,
    /// The inputs that the command read although no seed controls them.
    pub unseeded: BTreeSet<UnseededInput>,
}
