//! Everything about one run, as the caller hands it to the keeper.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use bstr::BString;
use samebits_model::Factor;
use samebits_model::study::Limits;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ids::HostIds;
use crate::root::Root;
use crate::{Channel, Launch, Supervision};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub host_ids: HostIds,
    pub scratch: PathBuf,
    pub discard_writes: bool,
    pub network: bool,
    pub limits: Limits,
    pub log: PathBuf,
    pub channels: Vec<(i32, Channel)>,
    pub command: Command,
    pub supervision: Supervision,
    pub identity: Option<u64>,
    pub watches_unseeded: bool,
    pub places: Vec<PathBuf>,
    pub root: Root,
    pub world: World,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Command {
    pub path: BString,
    pub argv: Vec<BString>,
    pub env: Vec<BString>,
    pub cwd: BString,
    pub umask: u32,
    pub is_installer: bool,
    /// The value of the factor `resources`.
    pub resources: u32,
}

/// What the factors ask of process 1, besides files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct World {
    pub uid: u32,
    pub gid: u32,
    pub hostname: String,
    pub domain: String,
    /// How many process ids to pass over before the command's.
    pub skipped_pids: u32,
    /// Where the monotonic clock starts.
    pub uptime_seconds: u32,
    /// Flags for `personality`.
    pub persona: i32,
    /// How many of the real CPUs to run on, if not all.
    pub affinity: Option<u32>,
    /// A rule for `binfmt_misc`, and the folder in which its interpreter lies.
    pub binfmt: Option<(String, PathBuf)>,
    pub shown: crate::supervisor::Shown,
}

impl Plan {
    pub fn new(launch: &Launch, host_ids: HostIds, root: Root, world: World) -> Self {
        let mut places: Vec<PathBuf> =
            launch.scratch.layout(&launch.conditions.places).iter().map(|(inside, _)| inside.into()).collect();
        // The source comes before the area that holds it, so that the first match is the closest.
        places.swap(0, 1);
        Self {
            host_ids,
            scratch: launch.scratch.folder().to_owned(),
            discard_writes: launch.discard_writes,
            network: launch.network,
            limits: launch.limits,
            log: launch.log.clone(),
            channels: launch.channels.clone(),
            command: Command {
                path: launch.path.clone(),
                argv: launch.argv.clone(),
                env: launch.env.clone(),
                cwd: launch.cwd.clone(),
                umask: launch.umask,
                is_installer: launch.making.is_some(),
                resources: launch.conditions.setting.get(Factor::Resources),
            },
            supervision: launch.supervision.clone(),
            identity: launch.identity,
            watches_unseeded: launch.watches_unseeded,
            places,
            root,
            world,
        }
    }
}

/// Writes one message for another process of the same executable.
pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_vec(message).map_err(io::Error::other)?;
    to.write_all(&[&body.len().to_ne_bytes(), body.as_slice()].concat())
}

pub(crate) fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    from.read_exact(&mut length)?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    from.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}
