//! Gives a new program an address layout that depends on a seed alone.
//!
//! The kernel's own randomisation is off. The program, the heap, later mappings and the stack are each moved from
//! where that leaves them.

use std::ops::Range;

use samebits_model::setting::mix;

use super::address_space::{AddressSpace, get_stack_limit};
use super::arch::{FIXED_BELOW, LIBRARIES, LOADER, LOADER_NAME, PAGE, STACK_TOP, VDSO_STATE, vdso};
use super::call::Address;
use super::image::{Image, Injected, Mapping, injected};
use super::tracee::bytes_of_words;

/// The gap above later mappings counts towards `ulimit -v`, so it is small. [`AddressSpace`] adds the rest.
const MAPPING_GAP: u64 = 128 << 20;
/// The stack pointer starts between one and two of these below the top, which the usual 8 MiB can spare.
const STACK_GAP: u64 = 256 << 10;
/// The strings start at a multiple of this above the pointers, so that one more variable seldom moves them.
const POINTER_ROOM: u64 = 4096;

/// A file's mappings, with the zeroed memory after them.
struct Object<'a>(&'a [Mapping]);

impl Object<'_> {
    fn span(&self) -> Range<Address> {
        self.0[0].start..self.0[self.0.len() - 1].end
    }

    /// Adds the calls that move it into `range`, and returns by how much.
    fn relocate(&self, range: Range<Address>, alignment: u64, choice: u64, calls: &mut Vec<Injected>) -> u64 {
        let span = self.span();
        let target = (range.start + choice % (range.end - range.start)) / alignment * alignment;
        let shift = (target + span.start % alignment).wrapping_sub(span.start);
        for Mapping { start, end, .. } in self.0 {
            let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as u64;
            calls.push(injected(
                libc::SYS_mremap,
                &[*start, end - start, end - start, flags, start.wrapping_add(shift)],
            ));
        }
        if span.start >= LIBRARIES.start {
            // Later mappings would fill the hole, at addresses that no seed chose.
            calls.push(reserve(span));
        }
        shift
    }
}

fn reserve(span: Range<Address>) -> Injected {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    injected(libc::SYS_mmap, &[span.start, span.end - span.start, libc::PROT_NONE as u64, flags as u64, u64::MAX])
}

/// What some programs get besides.
pub struct Extras {
    /// A call to make before it starts.
    pub call: Option<Injected>,
    /// Whether to give it the supervisor's own vDSO.
    pub vdso: bool,
}

/// Also sets the bytes behind `AT_RANDOM`, and hides the vDSO so that reading the clock is a system call.
pub fn arrange(image: &mut Image, space: &AddressSpace, seed: u64, random: [u8; 16], extras: Extras) -> Option<()> {
    let mut calls = Vec::from_iter(extras.call);
    let own_vdso = image.stub().filter(|_| extras.vdso).map(|stub| stub / PAGE * PAGE);
    let choose = |salt: u64| mix(seed, salt);

    let mut entry = image.registers.instruction();

    let objects = || image.mappings.chunk_by(|last, next| next.name.is_empty() || next.name == last.name).map(Object);
    let program_entry = image.aux(libc::AT_ENTRY)?;
    let program = objects().find(|object| object.span().contains(&program_entry))?;
    let loader = objects().find(|object| object.span().contains(&entry) && entry != program_entry);
    let program_shift = match program.span().start {
        ..FIXED_BELOW => 0,
        _ => program.relocate(space.get_program_range(), alignment(image)?, choose(1), &mut calls),
    };
    let loader_shift = match &loader {
        None => program_shift,
        Some(loader) if loader.0[0].name.ends_with(LOADER_NAME) => 0,
        // The filter ignores calls from the loader's place, and this loader may be a C library too.
        Some(loader) => loader.relocate(LIBRARIES, PAGE, choose(2), &mut calls),
    };
    entry = entry.wrapping_add(loader_shift);

    let is_high = |mapping: &&Mapping| mapping.start >= LIBRARIES.start && mapping.name != b"[stack]";
    if let Some(lowest) = image.mappings.iter().find(is_high).filter(|mapping| mapping.start < STACK_TOP) {
        let gap = LOADER.end - LOADER.start + choose(3) % MAPPING_GAP / PAGE * PAGE;
        calls.push(reserve(lowest.start - gap..lowest.start));
    }

    let code = program.span().start.wrapping_add(program_shift)..program.span().end.wrapping_add(program_shift);
    let heap_gap = choose(4) % space.get_max_heap_gap() / PAGE * PAGE;
    let heap = code.end + PAGE + heap_gap;
    let old_heap = program.span().end;
    for [key, value] in &mut image.auxv {
        match *key {
            libc::AT_PHDR | libc::AT_ENTRY => *value = value.wrapping_add(program_shift),
            libc::AT_BASE if *value != 0 => *value = value.wrapping_add(loader_shift),
            libc::AT_SYSINFO_EHDR => (*key, *value) = own_vdso.map_or((libc::AT_IGNORE, 0), |page| (*key, page)),
            _ => {}
        }
    }

    // The stack stays if the mappings were not lowered, as under a hard stack limit, since they would surround it.
    let has_room = image.stub().is_some_and(|stub| space.get_loader_range().contains(&stub));
    let stack_shift = if has_room { space.stack_shift() } else { 0 };
    let stack = Stack::new(image, choose(5), stack_shift, random);
    let mut block = stack.bytes;
    if let Some(page) = own_vdso {
        image.tracee.patch(&[(page, &vdso(stack.address + block.len() as u64))])?;
        block.extend([0; VDSO_STATE]);
    }
    let last_calls = calls.len();
    if can_describe_memory() {
        // Besides placing the heap, this keeps `/proc/self/auxv` and `/proc/self/cmdline` true.
        let map = stack.address + block.len() as u64;
        let auxv_size = (image.auxv.len() as u64 + 1) * 16;
        block.extend(bytes_of_words(&[code.start, code.end, code.end, code.end, heap, heap, stack.address]));
        block.extend(bytes_of_words(&[stack.args, stack.env, stack.env, stack.env_end, stack.auxv]));
        block.extend([auxv_size as u32, u32::MAX].map(u32::to_ne_bytes).as_flattened());
        let size = stack.address + block.len() as u64 - map;
        calls.push(injected(libc::SYS_prctl, &[libc::PR_SET_MM as u64, libc::PR_SET_MM_MAP as u64, map, size]));
    } else {
        calls.push(injected(libc::SYS_brk, &[old_heap + heap_gap]));
    }
    if stack_shift == 0 {
        return image.launch(stack.address, &block, &calls, entry, stack.address);
    }
    // The block is written to the old stack, and its pages are then moved. The calls lie below those pages.
    let first_page = stack.address / PAGE * PAGE;
    block.splice(..0, std::iter::repeat_n(0, (stack.address - first_page) as usize));
    let (length, flags) = ((block.len() as u64).next_multiple_of(PAGE), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
    let arguments = [first_page + stack_shift, length, length, flags as u64, first_page];
    calls.insert(last_calls, injected(libc::SYS_mremap, &arguments));
    image.launch(first_page + stack_shift, &block, &calls, entry, stack.address)
}

/// Whether the kernel was built with checkpoint and restore.
pub fn can_describe_memory() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let mut size = 0_u32;
        // SAFETY: the kernel writes one integer.
        unsafe { libc::prctl(libc::PR_SET_MM, libc::PR_SET_MM_MAP_SIZE as u64, &raw mut size, 0_u64, 0_u64) == 0 }
    });
    *ANSWER
}

/// The largest alignment that the program's segments ask for.
fn alignment(image: &Image) -> Option<u64> {
    const HEADER: usize = size_of::<libc::Elf64_Phdr>();
    let headers = image.tracee.read(image.aux(libc::AT_PHDR)?, image.aux(libc::AT_PHNUM)? as usize * HEADER)?;
    let loaded =
        headers.as_chunks::<HEADER>().0.iter().filter(|header| header.starts_with(&libc::PT_LOAD.to_ne_bytes()));
    let wanted = loaded.filter_map(|header| Some(u64::from_ne_bytes(*header.last_chunk()?)));
    Some(wanted.filter(|bytes| bytes.is_power_of_two() && *bytes <= 1 << 30).fold(PAGE, u64::max))
}

/// A copy of the arguments, the environment and the auxiliary vector, at an address that their size does not move.
struct Stack {
    address: Address,
    bytes: Vec<u8>,
    auxv: Address,
    args: Address,
    env: Address,
    env_end: Address,
}

impl Stack {
    fn new(image: &Image, choice: u64, shift: u64, random: [u8; 16]) -> Self {
        let original = image.stack_span();
        let pointers = (image.argv.len() + image.env.len() + 2 * image.auxv.len() + 5) as u64 * 8;
        let strings = pointers.next_multiple_of(POINTER_ROOM);
        let needed = 2 * (original.end - original.start) + POINTER_ROOM + PAGE;
        let is_small = get_stack_limit(image.tracee.0).is_some_and(|limit| limit.rlim_cur < 8 * STACK_GAP);
        let gap = if is_small { PAGE } else { STACK_GAP };
        let address = original.end - needed.next_multiple_of(gap) - choice % gap / 16 * 16 - shift;

        let mut text = random.to_vec();
        let mut words = vec![image.argv.len() as u64];
        let mut ends = [0; 2];
        for (list, end) in [&image.argv, &image.env].into_iter().zip(&mut ends) {
            for string in list {
                words.push(address + strings + text.len() as u64);
                text.extend_from_slice(image.string(*string));
                text.push(0);
            }
            words.push(0);
            *end = address + strings + text.len() as u64;
        }
        let auxv = address + words.len() as u64 * 8;
        for &[key, value] in &image.auxv {
            words.extend([key, if key == libc::AT_RANDOM { address + strings } else { value }]);
        }
        let mut bytes = bytes_of_words(&words);
        bytes.resize(strings as usize, 0);
        bytes.extend(text);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let args = address + strings + random.len() as u64;
        Self { address, bytes, auxv, args, env: ends[0], env_end: ends[1] }
    }
}
