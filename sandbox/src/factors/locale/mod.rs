//! `locale`: the language, the collation, and the formats of dates and numbers.
//!
//! Few build machines have any locale but C, so we bring our own and have glibc's `localedef` compile it for the root's
//! libc. It bears a real name, so that gettext finds its translations.

mod source;

use std::ffi::CStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use samebits_model::outcome::Exit;
use samebits_model::{Setting, text};

use self::source::{LANGUAGES, LATIN1_LANGUAGE, Language};
use super::{Definition, Stage, choose};
use crate::cache::stamp;
use crate::error::{Doing, Error, Result};
use crate::root::Node;
use crate::{Cancel, Conditions, Image, Launch, Sandbox, Scratch, Supervision};

const HELD: &str = "C.UTF-8";
const LOCALES: &str = "/usr/lib/locale";
const LOCALEDEF: &str = "/usr/bin/localedef";
const REMEDY: &str = "it needs glibc and its localedef (Debian: libc-bin; Fedora: glibc-common)";

pub(super) struct Locale;

fn get_language(value: u32) -> Option<&'static Language> {
    match value {
        Setting::NO_LOCALE => None,
        Setting::LATIN1_LOCALE => Some(&LATIN1_LANGUAGE),
        _ => choose(value, &LANGUAGES),
    }
}

fn name(value: u32) -> String {
    get_language(value).map_or(HELD.to_owned(), |language| format!("{}.{}", language.name, language.charset.name()))
}

/// Status 1 stands for warnings, here about the categories that the definition leaves to their defaults. Which
/// characters are letters is the same in the baseline as in a real locale, so a UTF-8 locale takes the baseline's.
const COMPILE: &str = r#"
localedef --force --quiet -f ./charmap -i ./definition ./locale || [ $? = 1 ] || exit
read -r _ charset <charmap
[ "$charset" = UTF-8 ] || exit 0
for held in /usr/lib/locale/C.UTF-8/LC_CTYPE /usr/lib/locale/C.utf8/LC_CTYPE; do
    [ ! -e $held ] || cp $held locale
done
"#;

/// Runs the root's own `localedef`, since the format follows its libc.
fn compile(sandbox: &Sandbox, base: Option<Image>, language: &Language, into: &Path) -> Result<()> {
    let conditions = Conditions::new(Setting::BASELINE, 0);
    let scratch = Scratch::new(sandbox.cache.path(), &conditions)?;
    let folder = scratch.host_path(&conditions.places.source).unwrap_or_default();
    for (name, text) in [("charmap", language.charset.format_charmap()), ("definition", language.definition())] {
        fs::write(folder.join(name), text).doing("write the locale's source")?;
    }
    let mut launch = Launch::shell(&conditions, &scratch, COMPILE, into.with_extension("log"));
    (launch.image, launch.supervision) = (base, Supervision::Off);
    if sandbox.run(&launch, &Cancel::default())?.exit != Exit::SUCCESS {
        let said = text::printable(fs::read_to_string(&launch.log).unwrap_or_default().trim());
        return Err(Error::Setup(format!("cannot make a locale: {said}; {REMEDY}")));
    }
    copy_plain(&folder.join("locale"), into).doing("keep the locale")
}

/// Follows no link, since an image's programs made the files. The build may be another user than we are.
fn copy_plain(from: &Path, to: &Path) -> io::Result<()> {
    let meta = from.symlink_metadata()?;
    if meta.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_plain(&from.join(&name), &to.join(name))?;
        }
    } else if meta.is_file() {
        fs::copy(from, to)?;
    }
    fs::set_permissions(to, Permissions::from_mode(0o755))
}

impl Definition for Locale {
    fn describe(&self, value: u32, conditions: &mut Conditions) {
        if value == Setting::NO_LOCALE {
            return;
        }
        conditions.set("LANG", name(value));
        conditions.set("LC_ALL", name(value));
        if let Some(language) = get_language(value) {
            conditions.set("LANGUAGE", format!("{}:{}", language.name, &language.name[..2]));
        }
    }

    fn telltales(&self, value: u32) -> Vec<String> {
        vec![name(value)]
    }

    fn apply(&self, value: u32, stage: &mut Stage) -> Result<()> {
        if let Some(language) = get_language(value) {
            let base = stage.launch.image.as_ref().map(Image::base);
            let key = (
                source::REVISION,
                name(value),
                base.as_ref().map(|base| base.layers.clone()).ok_or_else(|| stamp(LOCALEDEF)),
            );
            let compiled =
                stage.sandbox.cache.entry("locale", &key, |into| compile(stage.sandbox, base, language, into))?;
            // LOCPATH would do without a mount, but it hides the host's own locales from a build that asks for one.
            let directory = format!("{}.{}", language.name, language.charset.name().replace('-', "").to_lowercase());
            stage.root.graft(&Path::new(LOCALES).join(directory), Node::Host(compiled));
        }
        Ok(())
    }

    fn observe(&self) -> io::Result<Vec<String>> {
        // SAFETY: the probe has one thread, every argument is a C string, and `nl_langinfo` always returns one.
        unsafe {
            libc::setlocale(libc::LC_ALL, c"".as_ptr());
            let order = if libc::strcoll(c"a".as_ptr(), c"B".as_ptr()) < 0 { "a before B" } else { "B before a" };
            Ok(vec![order.to_owned(), CStr::from_ptr(libc::nl_langinfo(libc::D_FMT)).to_string_lossy().into_owned()])
        }
    }

    fn remedy(&self) -> &'static str {
        REMEDY
    }
}
