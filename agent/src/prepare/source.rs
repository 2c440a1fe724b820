//! Unpacks a source package with the root's own tools, in the sandbox.

use std::io::{BufRead, BufReader};

use samebits_distro::archive::mirror;
use samebits_distro::rpm::RPMBUILD;
use samebits_model::Digest;
use samebits_model::recipe::{Format, Root};
use samebits_model::study::Study;
use samebits_sandbox::{Cancel, Image};

use crate::roots::{Errand, obstacle};
use crate::unpack::unpack as untar;
use crate::{Error, Worker};

// Each script leaves the source in the current folder, and its date in `time`.
const DEBIAN: &str = r#"
dpkg-source --no-copy --extract ./*.dsc ../tree >&2
cd ../tree
time=$(dpkg-parsechangelog --show-field Timestamp)
"#;
const RPM: &str = r#"
mkdir ../tree
time=$(rpm --query --package --nosignature --queryformat '%{CHANGELOGTIME}\n%{BUILDTIME}\n' ./*.src.rpm | grep -m 1 '^[0-9]')
rpm --install --nosignature --nodeps --define "_topdir $(cd ../tree && pwd)" ./*.src.rpm >&2
cd ../tree
"#;
/// dpkg keeps the times of files older than the changelog, so they are part of what a package is built from.
const PACK: &str = r#"
echo "$time"
tar --create --sort=name --hard-dereference --clamp-mtime --mtime="@$time" --owner=0 --group=0 --numeric-owner .
"#;

/// An errand that starts among the files of the source package, if the source is one.
pub fn fetch(worker: &Worker, study: &Study) -> Result<Option<Errand>, Error> {
    let Some(packed) = &study.recipe.packed else { return Ok(None) };
    let errand = Errand::new(worker.folder())?;
    let folder = errand.folder()?;
    if packed.files.is_empty() {
        untar(&worker.store().path(study.source.tree), &folder)?;
    }
    for file in &packed.files {
        if ["", ".", ".."].contains(&file.name()) {
            return Err(obstacle(format!("{:?} is not the address of a file", file.url)));
        }
        mirror::save(file, &folder.join(file.name()))?;
    }
    Ok(Some(errand))
}

/// The source's tree and its date, where unpacking tells it.
pub fn unpack(
    worker: &Worker,
    study: &Study,
    errand: Option<Errand>,
    image: Option<Image>,
    cancel: &Cancel,
) -> Result<(Digest, Option<i64>), Error> {
    let (Some(mut errand), Some(packed)) = (errand, &study.recipe.packed) else { return Ok((study.source.tree, None)) };
    (errand.image, errand.limits) = (image, study.limits);
    errand.env = study.recipe.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    // A root that lacks a build dependency is ours to mend, so the package must not be left to fail in it.
    let script = match (packed.format, &study.recipe.root) {
        (Format::Debian, Root::Apt(_)) => [DEBIAN, PACK].concat(),
        (Format::Debian, _) => [DEBIAN, "dpkg-checkbuilddeps >&2 || exit 75", PACK].concat(),
        (Format::Rpm, _) => [RPM, PACK, RPMBUILD, " --nobuild -bc SPECS/* >&2 || exit 75"].concat(),
    };
    let mut output = BufReader::new(errand.run(worker.sandbox(), cancel, "get the source ready", &script, &[])?);
    let mut time = String::new();
    output.read_line(&mut time)?;
    Ok((worker.store().insert(output)?, time.trim().parse().ok()))
}
