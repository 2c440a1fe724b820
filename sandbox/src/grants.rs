//! What the caller lets into a root. It is added last, and never covers a file that the sandbox generates.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error, Result};
use crate::ids::HostIds;
use crate::root::{LINKS, Node, Root};
use crate::{Launch, MountKind};

const RESOLVER: [&str; 4] = ["/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/gai.conf"];

pub(crate) fn add(launch: &Launch, root: &mut Root, ids: &mut HostIds) -> Result<()> {
    for (name, target) in &launch.links {
        if name.contains('/') {
            return Err(Error::Setup(format!("{name:?} is a path, and a program's link needs a plain name")));
        }
        root.add(Path::new(LINKS).join(name), Node::Link(target.clone()));
    }
    for file in RESOLVER.into_iter().filter(|file| launch.network && Path::new(file).exists()) {
        root.add(file, Node::Host(file.into()));
    }
    let generated: Vec<PathBuf> = root.list_generated_paths().map(Path::to_owned).collect();
    let mut mounts: Vec<_> = launch.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.inside.components().count());
    for mount in mounts {
        if !mount.inside.is_absolute() || mount.inside.parent().is_none() {
            let inside = mount.inside.display();
            return Err(Error::Setup(format!("cannot mount at {inside}: give an absolute path below /")));
        }
        if mount.inside.starts_with("/proc") {
            let inside = mount.inside.display();
            return Err(Error::Setup(format!("cannot mount at {inside}: the sandbox has its own /proc")));
        }
        // The host's root has these already, with the generated files in them.
        if launch.image.is_none()
            && mount.inside == mount.host
            && Root::is_system_path(&mount.inside)
            && mount.host.is_dir()
        {
            continue;
        }
        let node = match mount.kind {
            MountKind::ReadOnly => readable(&mount.host, launch.scratch.folder(), ids).map(Node::Host),
            MountKind::Device => {
                ids.groups.extend(device_groups(&mount.host));
                mount.host.canonicalize().map(Node::Device)
            }
        };
        node.and_then(|node| add_around(root, &generated, &mount.inside, node))
            .doing(format_args!("mount {}", mount.host.display()))?;
    }
    Ok(())
}

/// Adds `node` at `inside`. A directory that would cover one of the `generated` paths is added entry by entry.
fn add_around(root: &mut Root, generated: &[PathBuf], inside: &Path, node: Node) -> io::Result<()> {
    let covered: Vec<PathBuf> = generated.iter().filter(|path| path.starts_with(inside)).cloned().collect();
    match node {
        _ if covered.is_empty() => root.add(inside, node),
        // The sandbox's own directories, such as `/tmp`, are not replaced either.
        _ if covered.iter().any(|path| path == inside) => {}
        Node::Host(ref directory) | Node::Device(ref directory) if directory.is_dir() => {
            let mut names =
                fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
            names.sort();
            for name in names {
                let (host, inside) = (directory.join(&name), inside.join(name));
                let entry = match (fs::read_link(&host), &node) {
                    _ if root.has_node(&inside) => continue,
                    (Ok(target), _) => Node::Link(target),
                    (Err(_), Node::Device(_)) => Node::Device(host),
                    (Err(_), _) => Node::Host(host),
                };
                add_around(root, &covered, &inside, entry)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// What to mount for `host`. A file is copied if root's stand-in could not use it, or if it has lost its name, as a
/// running executable does in an upgrade.
fn readable(host: &Path, scratch: &Path, ids: &HostIds) -> io::Result<PathBuf> {
    let meta = host.metadata()?;
    let needed = (meta.mode() >> 6) & 0o5;
    let usable = ids.stand_in.is_none_or(|id| meta.uid() == id) || meta.mode() & needed == needed;
    match (host.canonicalize(), usable) {
        (Ok(path), true) => Ok(path),
        _ if meta.is_file() => {
            let copy = tempfile::NamedTempFile::new_in(scratch)?.into_temp_path().keep()?;
            fs::copy(host, &copy)?;
            fs::set_permissions(&copy, Permissions::from_mode(needed * 0o111))?;
            Ok(copy)
        }
        (Err(error), _) => Err(error),
        (Ok(_), false) => Err(io::Error::other(
            "builds run as an unprivileged user, who cannot read it; open it with `chmod -R o+rX`, or run as its owner",
        )),
    }
}

/// The groups, such as `render`, that may use a device or a folder of devices.
fn device_groups(host: &Path) -> Vec<u32> {
    let inside = fs::read_dir(host).into_iter().flatten().flatten().map(|entry| entry.path());
    let devices = inside.chain([host.to_owned()]).flat_map(fs::metadata);
    devices
        .filter(|meta| meta.mode() & libc::S_IFMT == libc::S_IFCHR && meta.gid() != 0)
        .map(|meta| meta.gid())
        .collect()
}
