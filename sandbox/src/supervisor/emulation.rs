//! Picks the programs that are likely to ask which CPU they run on, and starts them under the emulator.

use std::fs::File;
use std::io::Read;

use bstr::{BString, ByteSlice};

use super::image::{Command, Image, injected};
use super::places::Places;
use super::stat::Status;
use super::tracee::{Tracee, as_path, bytes_of_words};

/// The parts of a driver's name, such as `x86_64-linux-gnu-g++-12`, that say what it is.
const DRIVERS: [&str; 19] = [
    "cc", "c++", "cpp", "c89", "c99", "gcc", "g++", "gfortran", "f95", "gdc", "gccgo", "clang", "clang++", "flang",
    "icx", "icpx", "ldc2", "rustc", "zig",
];
const NATIVE: [&str; 5] = ["march=native", "mtune=native", "mcpu=native", "target-cpu=native", "target_cpu=native"];
/// Far above the longest real file of arguments.
const ARGUMENT_FILE_LIMIT: u64 = 16 << 20;

/// `executable` has its links resolved.
pub fn is_likely_to_ask(tracee: Tracee, command: &Command, executable: &[u8], places: &Places) -> bool {
    let is_driver = |path: &[u8]| {
        let name = path.rsplit_str("/").next().unwrap_or_default();
        name.split_str("-").any(|part| DRIVERS.iter().any(|driver| driver.as_bytes() == part))
    };
    places.contain(executable)
        || (!command.is_script
            && (is_driver(&command.program) || is_driver(executable))
            && command.argv.iter().any(|arg| asks(tracee, arg, 4)))
}

fn asks(tracee: Tracee, arg: &[u8], depth: u32) -> bool {
    let Some(path) = arg.strip_prefix(b"@").filter(|_| depth > 0) else {
        return NATIVE.iter().any(|option| arg.ends_with(option.as_bytes()));
    };
    let path = tracee.reach(libc::AT_FDCWD, path);
    let mut text = Vec::new();
    // Reading a pipe would take the arguments from the driver.
    Status::of_path(&path, true).is_some_and(|status| status.kind() == libc::S_IFREG)
        && File::open(as_path(&path)).and_then(|file| file.take(ARGUMENT_FILE_LIMIT).read_to_end(&mut text)).is_ok()
        && text
            .fields_with(|letter| letter.is_whitespace() || "\"'".contains(letter))
            .any(|arg| asks(tracee, arg, depth - 1))
}

/// Has a program that was just loaded execute the emulator on itself.
pub fn enter(image: &mut Image, emulator: &[String]) -> Option<()> {
    let executable = BString::from(image.executable());
    // The emulator opens the program by name, which one that is deleted or only in memory no longer has.
    Status::of_path(&executable, true)?;
    let first = image.string(*image.argv.first()?).into();
    let added: Vec<BString> =
        emulator.iter().map(|word| word.as_str().into()).chain(["-0".into(), first, executable]).collect();

    let pointers = added.len() + image.argv.len() + image.env.len() + 1;
    let size = pointers * 8 + added.iter().map(|word| word.len() + 1).sum::<usize>();
    let address = (image.stack_span().start - size as u64) / 16 * 16;
    let (mut words, mut text) = (Vec::new(), Vec::new());
    for word in added {
        words.push(address + (pointers * 8 + text.len()) as u64);
        text.extend(word.iter().chain(&[0]));
    }
    words.extend(image.argv[1..].iter().chain(&[0]));
    let env = address + words.len() as u64 * 8;
    words.extend(image.env.iter().chain(&[0]));
    // Running on without the emulator would pass for a build on another CPU.
    let calls = [injected(libc::SYS_execve, &[words[0], address, env]), injected(libc::SYS_exit_group, &[127])];
    image.launch(address, &[bytes_of_words(&words), text].concat(), &calls, 0, address)
}
