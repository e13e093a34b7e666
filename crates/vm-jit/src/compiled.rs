//! What the runtime knows of a piece of compiled code.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use cranelift_codegen::entity::PrimaryMap;
use vm_dex::{DexPc, Kind};
use vm_interp::Method;

use crate::ir::{Action, FrameRegister, Layout, OnThrow, Point, Scope, ScopeId};

/// The start of the *scratch* area of a compiled frame, through which the code and the runtime talk. The rest of the
/// area holds references across safepoints, and the state for the interpreter.
#[repr(C)]
pub struct Scratch {
    pub site: u32,
    pub exception: u32,
    pub result: u64,
    pub operands: [u32; 3],
}

/// A place in a frame's scratch area, in bytes.
pub type Cell = u16;

/// Where a value of a state is.
#[derive(Clone, Copy)]
pub enum Source {
    Cell(Cell),
    /// An index into [`Tables::constants`].
    Constant(u32),
    /// An index into [`Tables::objects`].
    Object(u32),
}

#[derive(Clone, Copy)]
pub struct StateEntry {
    pub register: FrameRegister,
    pub kind: Kind,
    pub source: Source,
}

/// An object that the code never allocated.
pub struct VirtualObject {
    /// An index into [`Tables::layouts`].
    pub layout: u32,
    pub fields: Box<[Source]>,
}

pub struct CompiledSite {
    pub point: Point,
    pub action: Action,
    pub on_throw: OnThrow,
    /// At a safepoint, a range of [`Tables::roots`].
    pub roots: Range<u32>,
    /// Where the code leaves for the interpreter, a range of [`Tables::state`].
    pub state: Range<u32>,
}

#[derive(Default)]
pub struct Tables {
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub sites: Vec<CompiledSite>,
    /// The return address of each Java call, as an ascending offset into the code, and its site.
    pub returns: Vec<(u32, u32)>,
    pub roots: Vec<Cell>,
    pub state: Vec<StateEntry>,
    pub constants: Vec<i64>,
    pub objects: Vec<VirtualObject>,
    pub layouts: Vec<Layout>,
    /// How far below the frame pointer the scratch area starts.
    pub scratch_depth: u32,
}

impl Tables {
    pub fn roots_at(&self, site: &CompiledSite) -> &[Cell] {
        &self.roots[site.roots.start as usize..site.roots.end as usize]
    }

    pub fn state_at(&self, site: &CompiledSite) -> &[StateEntry] {
        &self.state[site.state.start as usize..site.state.end as usize]
    }

    pub fn call_returning_to(&self, offset: u32) -> Option<&CompiledSite> {
        let index = self
            .returns
            .binary_search_by_key(&offset, |call| call.0)
            .ok()?;
        Some(&self.sites[self.returns[index].1 as usize])
    }

    pub fn innermost(&self, point: Point) -> (&'static Method, DexPc) {
        (self.scopes[point.scope].method, point.pc)
    }

    /// The Java frames that a point stands for, innermost first.
    pub fn frames(&self, point: Point) -> impl Iterator<Item = (&'static Method, DexPc)> {
        let points = std::iter::successors(Some(point), |point| self.scopes[point.scope].caller);
        points.map(|point| (self.scopes[point.scope].method, point.pc))
    }

    /// They last as long as the VM.
    pub fn shrink(&mut self) {
        self.sites.shrink_to_fit();
        self.returns.shrink_to_fit();
        self.roots.shrink_to_fit();
        self.state.shrink_to_fit();
        self.constants.shrink_to_fit();
    }
}

/// What is compiled: a method, or the rest of one from the loop that starts at a pc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub method: crate::ir::Id<Method>,
    pub loop_pc: Option<DexPc>,
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.method.0.fmt(f)?;
        self.loop_pc
            .map_or(Ok(()), |pc| write!(f, " from {pc:#06x}"))
    }
}

pub struct Compiled {
    pub unit: Unit,
    /// Its addresses.
    pub code: Range<usize>,
    pub tables: Tables,
    /// How many more times it may leave for the interpreter before it is compiled again.
    pub patience: AtomicU32,
}
