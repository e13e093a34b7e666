//! A look at a library before the system's loader gets it. That one calls a library for another machine "not found",
//! asks for `libc.so` when it meets one for Android, and dies of one that is cut short.

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, header};

const HOST: u16 = if cfg!(target_arch = "x86_64") {
    header::EM_X86_64
} else {
    header::EM_AARCH64
};

/// Linux has these only with a version in their names, or not at all.
const ANDROID_LIBRARIES: [&str; 5] = [
    "libc.so",
    "libm.so",
    "libdl.so",
    "liblog.so",
    "libandroid.so",
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("it is not a shared library for Linux (an ELF file)")]
    NotElf,
    #[error("it is damaged or cut short")]
    Damaged,
    #[error("it is built for {}, and this machine is {}", machine_name(*.0), machine_name(HOST))]
    OtherMachine(u16),
    #[error("it is built for Android's C library (it needs {0}), not for that of this Linux")]
    Android(&'static str),
}

/// Android's names for them come second.
fn machine_name(machine: u16) -> &'static str {
    match machine {
        header::EM_X86_64 => "x86-64",
        header::EM_386 => "32-bit x86",
        header::EM_AARCH64 => "AArch64 (arm64-v8a)",
        header::EM_ARM => "32-bit ARM (armeabi)",
        other => header::machine_to_str(other),
    }
}

pub fn check(file: &[u8]) -> Result<(), Unfit> {
    if !file.starts_with(header::ELFMAG) {
        return Err(Unfit::NotElf);
    }
    let header = Elf::parse_header(file).map_err(|_| Unfit::Damaged)?;
    if header.e_machine != HOST {
        return Err(Unfit::OtherMachine(header.e_machine));
    }
    let elf = Elf::parse(file).map_err(|_| Unfit::Damaged)?;
    let mut loaded = elf
        .program_headers
        .iter()
        .filter(|segment| segment.p_type == PT_LOAD);
    if loaded.any(|segment| segment.p_offset.saturating_add(segment.p_filesz) > file.len() as u64) {
        return Err(Unfit::Damaged);
    }
    // musl's own name is `libc.so` too.
    let is_foreign = |name: &&str| {
        elf.libraries.contains(name) && !(cfg!(target_env = "musl") && *name == "libc.so")
    };
    ANDROID_LIBRARIES
        .into_iter()
        .find(is_foreign)
        .map_or(Ok(()), |name| Err(Unfit::Android(name)))
}
