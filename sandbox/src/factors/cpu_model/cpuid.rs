//! What the CPUID instruction says.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu {
    /// Such as `GenuineIntel`.
    pub vendor: String,
    pub family: u32,
    pub model: u32,
    pub stepping: u32,
    pub name: String,
    /// The features that programs can use, by their names in `/proc/cpuinfo`.
    pub features: BTreeSet<String>,
}

const EAX: usize = 0;
const EBX: usize = 1;
const ECX: usize = 2;
const EDX: usize = 3;
const EXTENDED: u32 = 0x8000_0000;

/// A leaf, a subleaf and a register, with the names of its bits from the lowest up. `-` is a bit of no use to a build.
const FEATURES: [(u32, u32, usize, &str); 9] = [
    (
        1,
        0,
        EDX,
        "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 - clflush - - - mmx fxsr sse sse2",
    ),
    (
        1,
        0,
        ECX,
        "pni pclmulqdq - - - - - - - ssse3 - - fma cx16 - - - - - sse4_1 sse4_2 - movbe popcnt - aes xsave - avx f16c rdrand",
    ),
    (
        7,
        0,
        EBX,
        "fsgsbase - - bmi1 hle avx2 - - bmi2 erms - rtm - - mpx - avx512f avx512dq rdseed adx - avx512ifma - \
                 clflushopt clwb - avx512pf avx512er avx512cd sha_ni avx512bw avx512vl",
    ),
    (
        7,
        0,
        ECX,
        "- avx512vbmi - pku - waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni avx512_bitalg - \
                 avx512_vpopcntdq - - - - - - - rdpid - - cldemote - movdiri movdir64b",
    ),
    (
        7,
        0,
        EDX,
        "- - avx512_4vnniw avx512_4fmaps fsrm - - - avx512_vp2intersect - - - - - serialize - tsxldtrk - - - - - \
                 amx_bf16 avx512_fp16 amx_tile amx_int8",
    ),
    (7, 1, EAX, "- - - - avx_vnni avx512_bf16"),
    (13, 1, EAX, "xsaveopt xsavec xgetbv1 xsaves"),
    (EXTENDED + 1, 0, ECX, "lahf_lm - - - - abm sse4a misalignsse 3dnowprefetch - - xop - - - - fma4 - - - - tbm"),
    (
        EXTENDED + 1,
        0,
        EDX,
        "- - - - - - - - - - - syscall - - - - - - - - nx - mmxext - - - pdpe1gb rdtscp - lm 3dnowext 3dnow",
    ),
];

/// None on another architecture. A leaf that the CPU lacks reads as zeroes.
fn cpuid(leaf: u32, subleaf: u32) -> Option<[u32; 4]> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid_count;
        let answer = __cpuid_count(leaf, subleaf);
        let known = leaf <= __cpuid_count(leaf & EXTENDED, 0).eax;
        Some(if known { [answer.eax, answer.ebx, answer.ecx, answer.edx] } else { [0; 4] })
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = (leaf, subleaf);
        None
    }
}

fn text(registers: &[u32]) -> String {
    let bytes: Vec<u8> = registers.iter().flat_map(|register| register.to_le_bytes()).collect();
    String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned()
}

impl Cpu {
    /// The CPU that this process sees, if it is an x86-64.
    pub fn current() -> Option<Self> {
        let (maker, signature) = (cpuid(0, 0)?, cpuid(1, 0)?[EAX]);
        let bits = |lowest: u32, count: u32| (signature >> lowest) & ((1 << count) - 1);
        let family = bits(8, 4) + if bits(8, 4) == 15 { bits(20, 8) } else { 0 };
        let mut features = BTreeSet::new();
        for (leaf, subleaf, register, names) in FEATURES {
            let set = cpuid(leaf, subleaf)?[register];
            let present = names.split(' ').enumerate().filter(|(bit, name)| *name != "-" && (set >> bit) & 1 == 1);
            features.extend(present.map(|(_, name)| name.to_owned()));
        }
        Some(Self {
            vendor: text(&[maker[EBX], maker[EDX], maker[ECX]]),
            family,
            model: bits(4, 4) + if family >= 6 { bits(16, 4) << 4 } else { 0 },
            stepping: bits(0, 4),
            name: text([cpuid(EXTENDED + 2, 0)?, cpuid(EXTENDED + 3, 0)?, cpuid(EXTENDED + 4, 0)?].as_flattened()),
            features,
        })
    }

    pub(crate) fn cpuinfo_field(&self, name: &str) -> Option<String> {
        Some(match name {
            "vendor_id" => self.vendor.clone(),
            "cpu family" => self.family.to_string(),
            "model" => self.model.to_string(),
            "stepping" => self.stepping.to_string(),
            "model name" => self.name.clone(),
            "flags" => self.features.iter().map(String::as_str).collect::<Vec<_>>().join(" "),
            "bugs" | "vmx flags" | "power management" => String::new(),
            // The emulator does not model these. The values are ones that few real CPUs have.
            "microcode" => "0x3".to_owned(),
            "cache size" => "1536 KB".to_owned(),
            "cpuid level" => "12".to_owned(),
            "address sizes" => "38 bits physical, 48 bits virtual".to_owned(),
            _ => return None,
        })
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn we_read_the_cpu_as_the_kernel_does() {
        let (cpu, kernel) = (Cpu::current().unwrap(), crate::factors::cpu_count::first_processor().unwrap());
        let fields: Vec<_> = kernel.lines().filter_map(|line| line.split_once(':')).collect();
        let field = |name: &str| fields.iter().find(|(label, _)| label.trim() == name).unwrap().1.trim();
        for name in ["vendor_id", "cpu family", "model", "stepping"] {
            assert_eq!(cpu.cpuinfo_field(name).unwrap(), field(name));
        }
        let named = |flag: &&str| FEATURES.iter().any(|(.., names)| names.split(' ').any(|name| name == *flag));
        for flag in field("flags").split(' ').filter(named) {
            assert!(cpu.features.contains(flag), "{flag}");
        }
    }
}
