//! The metadata of compiled code: the tables from which the runtime walks a compiled frame, finds
//! its references and deoptimises it.
//!
//! A *site* is a place where compiled code calls a Java method or makes a *runtime call*, which
//! asks the VM's Rust code for a service. A site's *deoptimisation state* is the values of the dex
//! registers that the interpreter needs in order to take over there.
//!
//! Each compiled frame has a *spill area*, which is the only part of the frame that the runtime
//! reads. It starts with the [`RuntimeCallArgs`]. The rest is slots that hold references across
//! safepoints and values for deoptimisation.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use cranelift_codegen::entity::PrimaryMap;
use vm_dex::{DexPc, Kind};
use vm_interp::api::Method;

use crate::ir::{FrameRegister, InlineScope, InlineScopeId, Layout, OnThrow, Point, RuntimeCall};

/// The arguments and results of a runtime call, at the start of the calling frame's spill area.
#[repr(C)]
pub struct RuntimeCallArgs {
    /// The index in [`Tables::sites`] of the calling site, which says what the runtime is to do.
    pub site: u32,
    /// The exception that the call threw, or 0. The runtime writes it.
    pub exception: u32,
    /// The call's result. The runtime writes it.
    pub result: u64,
    /// The call's operands, as [`RuntimeCall`] lists them.
    pub operands: [u32; 3],
}

/// The offset of a slot in a frame's spill area, in bytes.
pub type SpillOffset = u16;

/// Where the runtime finds one value of a deoptimisation state.
#[derive(Clone, Copy)]
pub enum Source {
    /// The value is in this slot of the spill area.
    Spilled(SpillOffset),
    /// The value is the constant at this index of [`Tables::constants`].
    Constant(u32),
    /// The value is the virtual object at this index of [`Tables::objects`].
    Object(u32),
}

/// One dex register of a deoptimisation state, and where its value comes from.
#[derive(Clone, Copy)]
pub struct StateEntry {
    pub register: FrameRegister,
    pub kind: Kind,
    pub source: Source,
}

/// An object whose allocation the optimiser has removed (see `optimize/escape`). The interpreter
/// needs a real object, so deoptimisation allocates it.
pub struct VirtualObject {
    /// An index into [`Tables::layouts`].
    pub layout: u32,
    /// The value of each field that the layout lists.
    pub fields: Box<[Source]>,
}

/// A place in the machine code that calls a Java method or the runtime.
pub struct CompiledSite {
    /// The dex instruction that the site belongs to, with the inlined calls that led there.
    pub point: Point,
    pub runtime_call: RuntimeCall,
    pub on_throw: OnThrow,
    /// The references that are live across the call, as a range of [`Tables::roots`].
    pub roots: Range<u32>,
    /// The deoptimisation state, as a range of [`Tables::state`]. It is empty if the site does not
    /// deoptimise.
    pub state: Range<u32>,
}

/// The tables for one piece of compiled code.
#[derive(Default)]
pub struct Tables {
    /// The compiled method and the methods inlined into it.
    pub scopes: PrimaryMap<InlineScopeId, InlineScope>,
    pub sites: Vec<CompiledSite>,
    /// For each Java call, its return address as an offset into the code, and the index of its
    /// site. The list is sorted by offset.
    pub returns: Vec<(u32, u32)>,
    /// The slots that hold references. The lists of all sites are stored one after another.
    pub roots: Vec<SpillOffset>,
    /// The deoptimisation states of all sites, stored one after another.
    pub state: Vec<StateEntry>,
    /// The constants that deoptimisation states refer to.
    pub constants: Vec<i64>,
    /// The virtual objects that deoptimisation states refer to.
    pub objects: Vec<VirtualObject>,
    /// The classes of the virtual objects, and which of their fields have values.
    pub layouts: Vec<Layout>,
    /// The distance in bytes from the start of the spill area up to the frame pointer.
    pub spill_area_depth: u32,
}

impl Tables {
    pub fn roots_at(&self, site: &CompiledSite) -> &[SpillOffset] {
        &self.roots[site.roots.start as usize..site.roots.end as usize]
    }

    pub fn state_at(&self, site: &CompiledSite) -> &[StateEntry] {
        &self.state[site.state.start as usize..site.state.end as usize]
    }

    /// Returns the site of the Java call that returns to this offset in the code, if there is one.
    pub fn call_returning_to(&self, offset: u32) -> Option<&CompiledSite> {
        let index = self
            .returns
            .binary_search_by_key(&offset, |call| call.0)
            .ok()?;
        Some(&self.sites[self.returns[index].1 as usize])
    }

    /// Returns the method and the pc of the innermost Java frame at a point.
    pub fn innermost(&self, point: Point) -> (&'static Method, DexPc) {
        (self.scopes[point.scope].method, point.pc)
    }

    /// Returns the Java frames that a point stands for, innermost first.
    pub fn frames(&self, point: Point) -> impl Iterator<Item = (&'static Method, DexPc)> {
        let points = std::iter::successors(Some(point), |point| self.scopes[point.scope].caller);
        points.map(|point| (self.scopes[point.scope].method, point.pc))
    }

    /// Frees the tables' spare capacity, since they last as long as the VM.
    pub fn shrink(&mut self) {
        self.sites.shrink_to_fit();
        self.returns.shrink_to_fit();
        self.roots.shrink_to_fit();
        self.state.shrink_to_fit();
        self.constants.shrink_to_fit();
    }
}

/// What one compilation covers: a whole method, or the rest of a method from one of its loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CompilationUnit {
    pub method: crate::ir::Id<&'static Method>,
    /// For on-stack replacement (OSR), the pc of the loop at which a running interpreted frame
    /// enters the code.
    pub osr_pc: Option<DexPc>,
}

impl std::fmt::Display for CompilationUnit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.method.0.fmt(f)?;
        if let Some(pc) = self.osr_pc {
            write!(f, " from {pc:#06x}")?;
        }
        Ok(())
    }
}

/// A piece of compiled code, with its metadata. It is never freed.
pub struct Compiled {
    pub unit: CompilationUnit,
    /// The addresses of the machine code.
    pub code: Range<usize>,
    pub tables: Tables,
    /// How many more traps the code may take before its unit is compiled again. A *trap* is a
    /// deoptimisation, or a runtime call that newly compiled code would not need.
    pub traps_left: AtomicU32,
}
