//! Checks a native library's ELF file before it is given to `dlopen`.
//!
//! The system's loader explains the common failures badly. It reports a library for another
//! processor as "not found", complains of a missing `libc.so` when a library was built for Android,
//! and crashes on a truncated file.

use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, header};

/// The ELF machine number of the processor that the VM runs on.
const HOST: u16 = if cfg!(target_arch = "x86_64") {
    header::EM_X86_64
} else {
    header::EM_AARCH64
};

/// A file that depends on one of these libraries was built for Android. On other Linux systems they
/// have a version in their names (`libc.so.6`), or do not exist.
const ANDROID_LIBRARIES: [&str; 5] = [
    "libc.so",
    "libm.so",
    "libdl.so",
    "liblog.so",
    "libandroid.so",
];

/// The reason why a file cannot be loaded on this machine.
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

/// Returns a processor's usual name, followed for ARM by the name of Android's ABI.
fn machine_name(machine: u16) -> &'static str {
    match machine {
        header::EM_X86_64 => "x86-64",
        header::EM_386 => "32-bit x86",
        header::EM_AARCH64 => "AArch64 (arm64-v8a)",
        header::EM_ARM => "32-bit ARM (armeabi)",
        other => header::machine_to_str(other),
    }
}

/// Checks that `file` is a complete ELF file for this processor and this C library.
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
    // The musl C library is also named `libc.so`, so on a musl host that name is no sign of
    // Android.
    let is_foreign = |name: &&str| {
        elf.libraries.contains(name) && !(cfg!(target_env = "musl") && *name == "libc.so")
    };
    ANDROID_LIBRARIES
        .into_iter()
        .find(is_foreign)
        .map_or(Ok(()), |name| Err(Unfit::Android(name)))
}
