//! Finds out whether the program can start a method trace while compiled code is running.
//!
//! A trace must see every call, but compiled code does not report the ones that it has inlined. Code can test for a
//! trace before each call and deoptimise, which costs time. So it does that only in a program that names the method
//! which starts one, in a call or in a string for reflection.

use vm_dex::{Dex, StringIdx};
use vm_interp::Vm;

const START: &[u8] = b"startMethodTracing";

#[derive(Default)]
pub struct TraceCallers {
    /// How many of the loaded classes have been looked at. Their list only grows.
    searched: usize,
    found: bool,
}

impl TraceCallers {
    /// Whether a class of the program has been loaded from a file that names `startMethodTracing`.
    pub fn any_loaded(&mut self, vm: &'static Vm) -> bool {
        let classes = vm.loaded_classes();
        let unsearched = classes[self.searched..]
            .iter()
            .filter(|class| !class.is_boot());
        self.found = self.found
            || unsearched
                .filter_map(|it| it.methods().first())
                .any(|it| names_start(it.dex()));
        self.searched = classes.len();
        self.found
    }
}

/// A binary search, since a dex file's strings are sorted.
fn names_start(dex: &Dex) -> bool {
    let mut range = 0..dex.string_count();
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        match dex.string(StringIdx(middle)).as_bytes().cmp(START) {
            std::cmp::Ordering::Less => range.start = middle + 1,
            std::cmp::Ordering::Equal => return true,
            std::cmp::Ordering::Greater => range.end = middle,
        }
    }
    false
}
