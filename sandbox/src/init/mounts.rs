//! The mount namespace: builds the root from its description and leaves the host's behind.
//!
//! Everything that comes from the host is picked up first, as detached mounts. They are attached only after the host's
//! root has gone, so that no link, whoever made it, can lead a mount point out of the sandbox.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, UtimensatFlags, umask, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{chdir, fchdir, pivot_root};

use super::detached::{Detached, NO_DEVICES, READ_ONLY};
use crate::advice::refused;
use crate::error::{Doing, Error, Result};
use crate::plan::Plan;
use crate::root::Node;
use crate::scratch::{LAYER, PLACES, made_at};

/// Holds the files that are mounted over others.
const COVERS: &str = "/.samebits/covers";
const BINFMT: &str = "/proc/sys/fs/binfmt_misc";

pub(super) fn enter(plan: &Plan) -> Result<()> {
    umask(Mode::from_bits_truncate(0o022));
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .doing("make the mounts private")
        .map_err(refused)?;
    let places = match plan.discard_writes {
        true => overlay(plan).doing("mount an overlay on the scratch folder")?,
        false => plan.scratch.join(PLACES),
    };
    let picked: Vec<_> = plan.root.nodes.iter().map(|(_, node)| pick_up(node, &places)).collect::<Result<_>>()?;
    let is_image = !plan.root.layers.is_empty();
    let root = if is_image { image(plan).doing("mount the root's layers") } else { blank().doing("mount a tmpfs") };
    let root = root.and_then(|root| pivot(root, &plan.scratch).doing("change the root")).map_err(refused)?;
    for (index, ((path, node), tree)) in plan.root.nodes.iter().zip(&picked).enumerate() {
        if is_image && matches!(node, Node::File(_) | Node::Script(_) | Node::Link(_) | Node::Host(_)) {
            // The image may have a file of its own there, or a link that leads elsewhere.
            let _ = fs::remove_file(path);
        }
        put(path, node, tree.as_ref(), index).doing(format_args!("put {} into the sandbox", path.display()))?;
    }
    if let Some((rule, folder)) = &plan.world.binfmt {
        register(rule, folder).map_err(|error| Error::Refused {
            cause: format!("cannot emulate a CPU for every program: {error}"),
            advice: "that needs Linux 6.7 or later with the binfmt_misc module loaded".to_owned(),
        })?;
    }
    backdate(plan).doing("set the times of the root's files")?;
    let blanks = plan
        .root
        .nodes
        .iter()
        .zip(&picked)
        .filter(|((path, node), _)| matches!(node, Node::Blank) && !path.starts_with(crate::TARGET));
    let mut ours = blanks.filter_map(|(_, tree)| tree.as_ref()).chain([&root]);
    ours.try_for_each(Detached::make_read_only).doing("make the root read-only")
}

fn blank() -> io::Result<Detached> {
    Detached::new(c"tmpfs", &["mode=755"], NO_DEVICES)
}

/// Returns the folder in which the places lie, with their writes going to memory.
fn overlay(plan: &Plan) -> io::Result<PathBuf> {
    let lower = [File::open(plan.scratch.join(PLACES))?];
    // Slightly more than the limit, so that the keeper sees it passed.
    let size = format!("size={}", plan.limits.disk.min(plan.limits.memory).min(1 << 60) + (1 << 20));
    Detached::new(c"tmpfs", &[&size], NO_DEVICES)?.attach(&plan.scratch)?;
    chdir(&plan.scratch)?;
    ["upper", "work", PLACES].iter().try_for_each(fs::create_dir)?;
    stack(&lower, ["upper", "work"].map(PathBuf::from))?.attach(Path::new(PLACES))?;
    Ok(PLACES.into())
}

/// An image, with what is put into it going to memory.
fn image(plan: &Plan) -> io::Result<Detached> {
    blank()?.attach(&plan.scratch)?;
    let own = LAYER.map(|name| plan.scratch.join(name));
    own.iter().try_for_each(fs::create_dir)?;
    stack(&open_all(&plan.root.layers)?, own)
}

fn open_all(folders: &[PathBuf]) -> io::Result<Vec<File>> {
    folders.iter().map(File::open).collect()
}

/// An overlay. Its folders are named by descriptor, since the options cannot carry every path.
fn stack(lowest_first: &[File], upper_and_work: [PathBuf; 2]) -> io::Result<Detached> {
    let name = |folder: &File| format!("/proc/self/fd/{}", folder.as_raw_fd());
    let lower = format!("lowerdir={}", lowest_first.iter().rev().map(name).collect::<Vec<_>>().join(":"));
    let own = open_all(&upper_and_work)?;
    let (upper, work) = (format!("upperdir={}", name(&own[0])), format!("workdir={}", name(&own[1])));
    // Without `volatile`, the end of the mount would wait for the whole disk to be written.
    Detached::new(c"overlay", &[&lower, &upper, &work, "userxattr", "volatile"], NO_DEVICES)
}

fn pick_up(node: &Node, places: &Path) -> Result<Option<Detached>> {
    let copy = |path: &Path, restrictions| {
        Detached::copy_of(path, restrictions).doing(format_args!("mount {}", path.display()))
    };
    let tree = match node {
        Node::Host(path) => copy(path, READ_ONLY | NO_DEVICES)?,
        // A device can still be written through a read-only mount; its mode and times cannot.
        Node::Device(path) => copy(path, READ_ONLY)?,
        Node::Place(name) => copy(&places.join(name), NO_DEVICES)?,
        Node::Overlay(layers) => open_all(layers)
            .and_then(|layers| stack(&layers, LAYER.map(|name| places.join(name))))
            .doing("mount an overlay in the cache; set XDG_CACHE_HOME to a folder on ext4, XFS or Btrfs")?,
        Node::Blank => blank().doing("mount a tmpfs")?,
        Node::Terminals => Detached::new(c"devpts", &["ptmxmode=666", "mode=620"], 0).doing("mount /dev/pts")?,
        // The kernel grants a new `/proc` only while the old one is in sight.
        Node::Proc => {
            Detached::new(c"proc", &[], NO_DEVICES | libc::MOUNT_ATTR_NOEXEC).doing("mount /proc").map_err(refused)?
        }
        Node::Folder | Node::File(_) | Node::Script(_) | Node::Link(_) | Node::Cover(_) | Node::LinkCover(_) => {
            return Ok(None);
        }
    };
    Ok(Some(tree))
}

/// The new root has to be attached somewhere first, and any folder will do.
fn pivot(root: Detached, through: &Path) -> io::Result<Detached> {
    root.attach(through)?;
    fchdir(root.file())?;
    pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")?;
    Ok(root)
}

fn put(path: &Path, node: &Node, tree: Option<&Detached>, index: usize) -> io::Result<()> {
    match (node, tree) {
        (_, Some(tree)) => {
            if !path.exists() {
                match tree.file().metadata()?.is_dir() {
                    true => fs::create_dir_all(path)?,
                    false => create(path, |path| File::create_new(path).map(drop))?,
                }
            }
            tree.attach(path)
        }
        (Node::File(contents), _) => create(path, |path| fs::write(path, contents)),
        (Node::Script(text), _) => {
            create(path, |path| fs::write(path, text))?;
            fs::set_permissions(path, Permissions::from_mode(0o755))
        }
        (Node::Link(target), _) => create(path, |path| symlink(target, path)),
        (Node::Cover(contents), _) => {
            let cover = Path::new(COVERS).join(index.to_string());
            create(&cover, |cover| fs::write(cover, contents))?;
            Detached::copy_of(&cover, READ_ONLY)?.attach(path)
        }
        (Node::LinkCover(target), _) => {
            let cover = Path::new(COVERS).join(index.to_string());
            create(&cover, |cover| symlink(target, cover))?;
            Detached::mount_link(&cover, path)
        }
        _ => fs::create_dir_all(path),
    }
}

/// Keeps the real time from the files and links that we made, and from every folder on the way to a node.
fn backdate(plan: &Plan) -> nix::Result<()> {
    let time = TimeSpec::new(made_at(plan.world.shown.clock) as _, 0);
    let mut done = HashSet::new();
    for (path, node) in &plan.root.nodes {
        let made = matches!(node, Node::Folder | Node::File(_) | Node::Link(_));
        for path in path.ancestors().skip(usize::from(!made)).take_while(|path| done.insert(path.as_os_str())) {
            match utimensat(AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink) {
                // Those are the host's folders and the kernel's.
                Ok(()) | Err(Errno::EROFS | Errno::EPERM) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

/// Makes the parent folders only when they turn out to be missing, which few are.
fn create(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match (make(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(parent).and_then(|()| make(path))
        }
        (made, _) => made,
    }
}

/// A `binfmt_misc` mounted in a user namespace has rules of its own, which the host never sees. They last as long as
/// the mount does.
fn register(rule: &str, folder: &Path) -> io::Result<()> {
    let rules = Detached::new(c"binfmt_misc", &[], NO_DEVICES)?;
    rules.attach(Path::new(BINFMT))?;
    chdir(folder)?;
    fs::write(Path::new(BINFMT).join("register"), rule)?;
    rules.make_read_only()
}
