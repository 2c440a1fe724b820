//! The filesystem that a build sees, as a list of what to put into an empty one. `init::mounts` carries it out.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::scratch::LAYER;
use crate::{Image, Launch, TARGET};

/// The front of `PATH`.
pub(crate) const LINKS: &str = "/.samebits/bin";

const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// What tools need from the rest of the system. A final `*` stands for any ending. Nothing here may hold a password
/// or a token, which is why `apt`, `gitconfig`, `pip.conf`, `ssl/private` and Maven's settings are missing.
#[rustfmt::skip]
const EXTRAS: [(&str, &[&str]); 9] = [
    ("/etc", &[
        "alternatives", "ld.so.*", "ld-musl-*", "os-release", "debian_version", "lsb-release", "redhat-release",
        "fedora-release", "dpkg", "rpm", "debconf.conf", "perl", "python*", "java*", "jvm*", "mono", "R", "ghc*",
        "php*", "clang", "emacs", "fonts", "OpenCL", "vulkan", "glvnd", "groff", "texmf", "sgml", "xml", "asciidoc",
        "ImageMagick-*", "ghostscript", "papersize", "manpath.config", "magic", "mime.types", "locale.alias",
        "terminfo", "protocols", "services", "crypto-policies",
    ]),
    ("/etc/ssl", &["certs", "cert.pem", "openssl.cnf"]),
    ("/etc/pki", &["ca-trust", "java"]),
    ("/etc/pki/tls", &["certs", "cert.pem", "openssl.cnf"]),
    ("/etc/ca-certificates", &["extracted"]),
    ("/etc/maven", &["m2.conf", "logging"]),
    ("/var/lib", &["dpkg", "rpm", "texmf", "tex-common", "sgml-base", "xml-core", "ghc", "gems", "aspell"]),
    ("/var/lib/pacman", &["local"]),
    ("/var/cache", &["fontconfig"]),
];

/// Settings inside the system's folders that may hold a registry's token.
const SECRETS: [&str; 3] = ["/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/pip.conf"];

const MAVEN_SETTINGS: &str = "/etc/maven/settings.xml";

/// Where the sandbox puts files of its own in place of the host's.
#[rustfmt::skip]
const REPLACED: [&str; 11] = [
    "/proc", "/sys", "/dev", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/hostname", "/etc/localtime",
    "/etc/timezone", "/etc/nsswitch.conf", "/etc/mtab",
];

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("ptmx", "pts/ptmx"),
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Node {
    Folder,
    File(BString),
    /// An executable file.
    Script(String),
    Link(PathBuf),
    /// A file or folder of the host, read-only.
    Host(PathBuf),
    Device(PathBuf),
    /// A writable folder, by its name in the scratch.
    Place(PathBuf),
    /// Layers, the base first, under the scratch's own writable one.
    Overlay(Vec<PathBuf>),
    /// A file mounted over one that is there already.
    Cover(BString),
    /// A symbolic link mounted over a link or a file that exists.
    LinkCover(PathBuf),
    /// An empty folder mounted over one that is there already, to take the nodes that follow.
    Blank,
    Terminals,
    Proc,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Root {
    /// What is there to begin with: the layers of an image, or nothing.
    pub layers: Vec<PathBuf>,
    /// By their paths, in the order in which they are made.
    pub nodes: Vec<(PathBuf, Node)>,
}

impl Root {
    pub fn of(image: Option<&Image>) -> Self {
        image.map_or_else(Self::host, |image| Self { layers: image.layers.clone(), nodes: Vec::new() })
    }

    /// The host's system folders.
    fn host() -> Self {
        let mut root = Self::default();
        for folder in SYSTEM {
            root.mirror(Path::new(folder));
        }
        for (folder, patterns) in EXTRAS {
            // A link among these may lead to something that is not shown, so its target is mounted in its place.
            for path in entries(Path::new(folder), patterns).into_iter().filter(|path| path.exists()) {
                root.add(&path, Node::Host(path.clone()));
            }
        }
        if Path::new("/etc/maven").exists() {
            root.file(MAVEN_SETTINGS, "<settings/>\n");
        }
        for secret in SECRETS.into_iter().filter(|path| fs::symlink_metadata(path).is_ok_and(|meta| meta.is_file())) {
            root.add(secret, Node::Cover(BString::default()));
        }
        root
    }

    /// Whether [`Self::host`] has this path, going by its name alone.
    pub fn host_has(path: &Path) -> bool {
        let listed = |(folder, patterns): &(&str, &[&str])| {
            path.strip_prefix(folder)
                .ok()
                .and_then(|rest| rest.iter().next())
                .is_some_and(|name| matches(patterns, name))
        };
        Self::is_system_path(path) || EXTRAS.iter().any(listed)
    }

    pub fn is_system_path(path: &Path) -> bool {
        SYSTEM.iter().any(|directory| path.starts_with(directory))
    }

    pub fn has_node(&self, path: &Path) -> bool {
        self.nodes.iter().any(|(other, _)| other == path)
    }

    /// The paths whose contents the sandbox or a factor decides.
    pub fn list_generated_paths(&self) -> impl Iterator<Item = &Path> {
        let is_generated = |(path, node): &&(PathBuf, Node)| match node {
            Node::Host(source) => source != path,
            Node::Folder | Node::Blank | Node::Device(_) => false,
            // A placeholder that keeps credentials out. The caller may grant the real file.
            _ => path != Path::new(MAVEN_SETTINGS),
        };
        self.nodes.iter().filter(is_generated).map(|(path, _)| path.as_path())
    }

    pub fn replaces(path: &Path) -> bool {
        REPLACED.iter().any(|own| path.starts_with(own))
    }

    /// Adds what every root has: devices, `/proc` and the writable places.
    pub fn furnish(&mut self, launch: &Launch) {
        self.add_devices(Path::new("/dev"));
        self.add("/etc/mtab", Node::Link("/proc/self/mounts".into()));
        self.add("/run", Node::Folder);
        self.add(LINKS, Node::Folder);
        self.file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
        self.add("/proc", Node::Proc);
        if Path::new("/proc/keys").exists() {
            self.add("/proc/keys", Node::Cover(BString::default()));
        }
        let [area, source, others @ ..] = launch.scratch.layout(&launch.conditions.places);
        // Where it can, the source shares the area's mount, so that a build can rename its packages into `..`.
        let apart = Path::new(source.0).file_name() != source.1.file_name();
        let mut places: Vec<_> = others.into_iter().chain([area]).chain(apart.then_some(source)).collect();
        // A recorded build path may put one place inside another.
        places.sort_by_key(|(inside, _)| inside.matches('/').count());
        for (inside, name) in places {
            self.add(inside, Node::Place(name));
        }
        if let Some(image) = &launch.making {
            self.add_target(image);
        }
    }

    fn add_devices(&mut self, folder: &Path) {
        for device in DEVICES {
            self.add(folder.join(device), Node::Device(Path::new("/dev").join(device)));
        }
        self.add(folder.join("pts"), Node::Terminals);
        for (link, target) in DEVICE_LINKS {
            self.add(folder.join(link), Node::Link(target.into()));
        }
    }

    /// Makes an image ready for `chroot`. What is mounted there leaves no trace in the new layer.
    fn add_target(&mut self, image: &Image) {
        let target = Path::new(TARGET);
        let is_new = image.layers.is_empty();
        self.add(target, if is_new { Node::Place(LAYER[0].into()) } else { Node::Overlay(image.layers.clone()) });
        self.add(target.join("dev"), Node::Blank);
        self.add_devices(&target.join("dev"));
        // Unpacking a base system sets the mode of `proc`, which a mounted one refuses.
        if !is_new {
            self.add(target.join("proc"), Node::Proc);
        }
    }

    pub fn add(&mut self, inside: impl AsRef<Path>, node: Node) {
        self.nodes.push((inside.as_ref().to_owned(), node));
    }

    pub fn file(&mut self, inside: impl AsRef<Path>, contents: impl Into<BString>) {
        self.add(inside, Node::File(contents.into()));
    }

    /// Adds a node inside a read-only system folder, by rebuilding the nearest folder above it that exists.
    pub fn graft(&mut self, inside: &Path, node: Node) {
        // An image is writable until it has been furnished, and a folder that is there already can be mounted over.
        if !self.layers.is_empty() || fs::symlink_metadata(inside).is_ok_and(|meta| meta.is_dir()) {
            return self.add(inside, node);
        }
        let above = inside.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(inside);
        self.add(above, Node::Blank);
        for path in entries(above, &["*"]).iter().filter(|path| !inside.starts_with(path)) {
            self.mirror(path);
        }
        self.add(inside, node);
    }

    fn mirror(&mut self, path: &Path) {
        match fs::read_link(path) {
            Ok(target) => self.add(path, Node::Link(target)),
            Err(_) if path.exists() => self.add(path, Node::Host(path.to_owned())),
            Err(_) => {}
        }
    }
}

fn matches(patterns: &[&str], name: &OsStr) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.as_bytes().starts_with(start.as_bytes()),
        None => name == *pattern,
    })
}

/// Sorted, so that the order of mounts is the same on every machine.
fn entries(folder: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut paths: Vec<_> = names.filter(|name| matches(patterns, name)).map(|name| folder.join(name)).collect();
    paths.sort();
    paths
}
