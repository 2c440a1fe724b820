//! A program as the kernel has just laid it out, before its first instruction.

use std::fs::File;
use std::io::Read;

use bstr::{BString, ByteSlice};
use nix::sys::ptrace;

use super::arch::{Registers, STUB};
use super::call::Address;
use super::tracee::{Tracee, as_path, bytes_of_words};

/// Says that the kernel gave an emulator both the program's path and its first argument.
const PRESERVED_ARGV0: u64 = 1;

pub struct Mapping {
    pub start: Address,
    pub end: Address,
    /// A path, a name in brackets, or nothing.
    pub name: Vec<u8>,
}

pub struct Image {
    pub tracee: Tracee,
    pub registers: Registers,
    pub mappings: Vec<Mapping>,
    /// The stack, from the stack pointer up.
    stack: Vec<u8>,
    pub argv: Vec<Address>,
    pub env: Vec<Address>,
    pub auxv: Vec<[u64; 2]>,
}

/// What was asked of `exec`.
pub struct Command {
    pub path: BString,
    /// The interpreter, for a script.
    pub program: BString,
    pub argv: Vec<BString>,
    pub is_script: bool,
}

/// A system call for a new program to make: its number and its arguments.
pub type Injected = [u64; 7];

impl Image {
    pub fn read(tracee: Tracee) -> Option<Self> {
        let registers = Registers::of(tracee.0).ok()?;
        let mappings: Vec<_> = tracee.proc_file("maps")?.lines().filter_map(Mapping::parse).collect();
        let bottom = registers.stack();
        let top = mappings.iter().find(|mapping| (mapping.start..mapping.end).contains(&bottom))?.end;
        let stack = tracee.read(bottom, (top - bottom) as usize)?;

        let width = if registers.is_legacy() { 4 } else { 8 };
        let mut words = stack.chunks_exact(width).skip(1).map(|bytes| {
            let mut word = [0; 8];
            word[..width].copy_from_slice(bytes);
            u64::from_le_bytes(word)
        });
        let argv = words.by_ref().take_while(|word| *word != 0).collect();
        let env = words.by_ref().take_while(|word| *word != 0).collect();
        let auxv =
            std::iter::from_fn(|| Some([words.next()?, words.next()?])).take_while(|[key, _]| *key != 0).collect();
        Some(Self { tracee, registers, mappings, stack, argv, env, auxv })
    }

    pub fn aux(&self, key: u64) -> Option<u64> {
        self.auxv.iter().find(|entry| entry[0] == key).map(|entry| entry[1])
    }

    pub fn stack_span(&self) -> std::ops::Range<Address> {
        self.registers.stack()..self.registers.stack() + self.stack.len() as u64
    }

    /// A string on the stack.
    pub fn string(&self, address: Address) -> &[u8] {
        let rest = self.stack.get(address.wrapping_sub(self.registers.stack()) as usize..).unwrap_or_default();
        &rest[..rest.find_byte(0).unwrap_or(0)]
    }

    pub fn strings(&self, addresses: &[Address]) -> Vec<BString> {
        addresses.iter().map(|address| self.string(*address).into()).collect()
    }

    /// The path of the file that the kernel loaded, with links resolved.
    pub fn executable(&self) -> &[u8] {
        let entry = self.aux(libc::AT_ENTRY).unwrap_or_default();
        self.mappings
            .iter()
            .find(|mapping| (mapping.start..mapping.end).contains(&entry))
            .map_or(&[], |found| &found.name)
    }

    /// Undoes what the kernel put before the arguments for an emulator or an interpreter, which spares a trap on
    /// every `exec`. A script's own first argument is lost, as it is to the script.
    pub fn command(&self) -> Option<Command> {
        let path = BString::from(self.string(self.aux(libc::AT_EXECFN)?));
        let mut argv = self.strings(&self.argv);
        let mut program = path.clone();
        let mut is_script = false;
        // The emulator's own words are its name and perhaps a model. The program's path follows them.
        let own = if argv.get(1).is_some_and(|word| word == "-cpu") { 3 } else { 1 };
        if self.has_emulator() && argv.len() > own + 1 {
            program = argv.drain(..=own).next_back()?;
        }
        // An interpreter may have one argument, and be a script itself, four deep.
        if let Some(before) = argv.iter().skip(1).take(8).position(|arg| *arg == path)
            && self.begins_with(&path, b"#!")
        {
            program = argv.drain(..=before).next()?;
            is_script = true;
        }
        Some(Command { path, program, argv, is_script })
    }

    /// Whether the kernel started an emulator in the program's place.
    pub fn has_emulator(&self) -> bool {
        self.aux(libc::AT_FLAGS).is_some_and(|flags| flags & PRESERVED_ARGV0 != 0)
    }

    fn begins_with(&self, path: &[u8], magic: &[u8; 2]) -> bool {
        let mut first = [0; 2];
        let file = File::open(as_path(&self.tracee.reach(libc::AT_FDCWD, path)));
        file.and_then(|mut file| file.read_exact(&mut first)).is_ok() && first == *magic
    }

    /// The end of the vDSO is padding, and the only executable memory that the program will not miss.
    pub fn stub(&self) -> Option<Address> {
        Some(self.mappings.iter().find(|mapping| mapping.name == b"[vdso]")?.end - STUB.len() as u64)
    }

    /// Has the task put `block` on its stack at `address`, make `calls`, and go on at `entry` with `stack_pointer`.
    /// The task does this by itself once it is resumed, so it costs no further stop.
    pub fn launch(
        &mut self,
        address: Address,
        block: &[u8],
        calls: &[Injected],
        entry: Address,
        stack_pointer: Address,
    ) -> Option<()> {
        let task = self.tracee.0;
        let stub = self.stub()?;
        for (index, word) in STUB.as_chunks::<8>().0.iter().enumerate() {
            ptrace::write(task, (stub as usize + index * 8) as _, i64::from_ne_bytes(*word)).ok()?;
        }
        let mut bytes = bytes_of_words(&[calls.as_flattened(), &[u64::MAX, entry, stack_pointer]].concat());
        let bottom = address - bytes.len() as u64;
        bytes.extend_from_slice(block);
        // Only this way of writing makes the stack grow.
        ptrace::write(task, bottom as _, 0).ok()?;
        self.tracee.write(bottom, &bytes)?;
        self.registers.jump(stub, bottom);
        self.registers.store(task).ok()
    }
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn_str(6, " ");
        let (start, end) = fields.next()?.to_str().ok()?.split_once('-')?;
        let name = fields.nth(4).unwrap_or_default().trim_ascii_start().to_vec();
        Some(Self { start: u64::from_str_radix(start, 16).ok()?, end: u64::from_str_radix(end, 16).ok()?, name })
    }
}

pub fn injected(number: i64, args: &[u64]) -> Injected {
    let mut call = [number as u64, 0, 0, 0, 0, 0, 0];
    call[1..=args.len()].copy_from_slice(args);
    call
}
