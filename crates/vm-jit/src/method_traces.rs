//! Finds out whether the program can start a method trace while compiled code is running.
//!
//! A *method trace* is a log of calls, and must see every call, but compiled code does not report
//! the calls that were inlined. The code can test for a trace before each call and deoptimise if
//! one has started, but that costs time. The test is therefore emitted only if one of the program's
//! dex files contains the string `startMethodTracing`, which a program needs in order to call that
//! method, whether directly or by reflection.

use vm_dex::{Dex, StringIdx};
use vm_interp::api::Vm;

/// The name of the method of `android.os.Debug` that starts a trace.
const START: &[u8] = b"startMethodTracing";

/// An incremental search of the loaded classes for code that may start a trace.
#[derive(Default)]
pub struct TraceCallers {
    /// How many of the loaded classes have been searched. The VM only appends to its list of loaded
    /// classes, so the next search can start at this index.
    searched: usize,
    found: bool,
}

impl TraceCallers {
    /// Returns whether a class of the program has been loaded from a file that names
    /// `startMethodTracing`.
    pub fn any_loaded(&mut self, vm: &'static Vm) -> bool {
        let classes = vm.loaded_classes();
        let unsearched = classes[self.searched..]
            .iter()
            .filter(|class| !class.is_boot());
        if !self.found {
            self.found = unsearched
                .filter_map(|class| class.methods().first())
                .any(|method| names_start(method.dex()));
        }
        self.searched = classes.len();
        self.found
    }
}

/// Returns whether the file has the string [`START`]. A dex file's strings are sorted, which allows
/// a binary search.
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
