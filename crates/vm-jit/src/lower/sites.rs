//! Lowers the places where compiled code meets the runtime: safepoints, runtime calls, exceptions
//! and deoptimisation. Each such place is a *site*, and has a record in the [`Tables`]. This module
//! fills the tables, and lays out the *spill area*, the part of the stack frame in which the code
//! leaves values for the runtime. A *trap* is a runtime call that deoptimises or throws, and after
//! which the compiled code does not continue.
//!
//! Objects do not move, so at a safepoint the collector only has to see each live reference; the
//! code never reloads it. The code puts a reference in the spill area for the collector in one of
//! two ways:
//!
//! - Before a Java call, it is written to its *home*, a slot that belongs to it alone. The write is
//!   not repeated for a later call if every path to that call has already made it.
//! - Before a runtime call, it is written to a *temporary* slot, unless it is already in its home.
//!   Runtime calls are rare, so these writes are in the call's cold block and cost the fast path
//!   nothing.

use std::io;
use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use vm_interp::abi::layout;
use vm_interp::api::Thread;

use super::{Lowering, TRUSTED};
use crate::compiled::{
    CompiledSite, RuntimeCallArgs, Source, SpillOffset, StateEntry, Tables, VirtualObject,
};
use crate::ir::{Block, Cc, OnThrow, Op, Point, RuntimeCall, Site, Value};

/// The largest spill area. The stack check runs only after the frame has been allocated, so a frame
/// must be much smaller than the spare stack that lies beyond the stack limit.
const MAX_SPILL_AREA_BYTES: usize = 16 << 10;

/// The spill area and the tables of the function that is being lowered.
pub struct Sites {
    spill_area: clif::StackSlot,
    /// The number of bytes of the spill area that have been assigned so far.
    spill_area_size: usize,
    runtime_call_stub: clif::FuncRef,
    /// The references that are live across each safepoint that has not been lowered yet.
    live: FxHashMap<Value, Vec<Value>>,
    /// The home of each reference that is live across a Java call, and the blocks in which it is
    /// written.
    homes: FxHashMap<Value, (SpillOffset, SmallVec<[Block; 2]>)>,
    /// The temporary slots, of 8 bytes each. Every cold block reuses them.
    temporaries: Vec<SpillOffset>,
    /// The block that all traps share. It calls the runtime, and returns that call's outcome from
    /// the method.
    trap_block: Option<clif::Block>,
    /// The shared block that returns an exception to the caller, and its parameter for the
    /// exception.
    propagate_block: Option<(clif::Block, clif::Value)>,
    tables: Tables,
}

impl Sites {
    pub fn new(
        spill_area: clif::StackSlot,
        runtime_call_stub: clif::FuncRef,
        live: FxHashMap<Value, Vec<Value>>,
    ) -> Sites {
        Sites {
            spill_area,
            spill_area_size: size_of::<RuntimeCallArgs>(),
            runtime_call_stub,
            live,
            homes: FxHashMap::default(),
            temporaries: Vec::new(),
            trap_block: None,
            propagate_block: None,
            tables: Tables::default(),
        }
    }

    /// Adds a slot of `size` bytes to the spill area.
    fn new_slot(&mut self, size: usize) -> SpillOffset {
        self.spill_area_size += size;
        (self.spill_area_size - size) as SpillOffset
    }

    /// Returns the temporary slot with this index, and adds a slot if `index` is just past the last
    /// one.
    fn temporary_slot(&mut self, index: usize) -> SpillOffset {
        if index == self.temporaries.len() {
            let slot = self.new_slot(size_of::<u64>());
            self.temporaries.push(slot);
        }
        self.temporaries[index]
    }

    /// Returns the index of a constant in the tables, and adds it if it is new.
    fn constant_index(&mut self, bits: i64) -> u32 {
        let constants = &mut self.tables.constants;
        if let Some(index) = constants.iter().position(|&other| other == bits) {
            return index as u32;
        }
        constants.push(bits);
        constants.len() as u32 - 1
    }

    /// Adds a site to the tables, and returns its index.
    fn add(&mut self, site: CompiledSite) -> u32 {
        self.tables.sites.push(site);
        self.tables.sites.len() as u32 - 1
    }
}

/// The values of one deoptimisation state that have been written out so far, each with the place
/// where the runtime will find it.
type Placed = Vec<(Value, Source)>;

impl<'a> Lowering<'a> {
    fn site_of(&self, value: Value) -> &'a Site {
        &self.graph.sites[self.graph[value]
            .site
            .expect("the builder gives such an instruction a site")]
    }

    /// Emits a store of `bits` at this offset in the spill area.
    fn write_spill_area(&mut self, offset: usize, bits: clif::Value) {
        let address = self
            .code
            .ins()
            .stack_addr(I64, self.sites.spill_area, offset as i32);
        self.code.ins().store(TRUSTED, bits, address, 0);
    }

    /// Loads the result of the runtime call that has just returned.
    fn read_result(&mut self) -> clif::Value {
        self.code.ins().stack_load(
            I64,
            I64,
            self.sites.spill_area,
            offset_of!(RuntimeCallArgs, result) as i32,
        )
    }

    /// Loads the exception of the runtime call that has just returned, or null.
    fn read_exception(&mut self) -> clif::Value {
        let address = self.code.ins().stack_addr(
            I64,
            self.sites.spill_area,
            offset_of!(RuntimeCallArgs, exception) as i32,
        );
        self.code.ins().uload32(TRUSTED, address, 0)
    }

    /// Adds the site to the tables, and writes its index and the operands where the runtime reads
    /// them.
    fn write_runtime_call(&mut self, site: CompiledSite, operands: &[clif::Value]) {
        let number = self.sites.add(site);
        let number = self.code.ins().iconst(I32, i64::from(number));
        self.write_spill_area(offset_of!(RuntimeCallArgs, site), number);
        for (index, &operand) in operands.iter().enumerate() {
            let operand = self.cast(operand, I32);
            let offset = offset_of!(RuntimeCallArgs, operands) + size_of::<u32>() * index;
            self.write_spill_area(offset, operand);
        }
    }

    /// Writes the references that are live across a safepoint to the spill area, and returns their
    /// slots as a range of [`Tables::roots`]. `use_homes` chooses homes rather than temporary
    /// slots.
    fn spill_roots(&mut self, safepoint: Value, use_homes: bool) -> Range<u32> {
        let start = self.sites.tables.roots.len() as u32;
        let here = self.graph[safepoint].block;
        let live = self
            .sites
            .live
            .remove(&safepoint)
            .expect("liveness lists every safepoint");
        let mut temporaries_used = 0;
        for reference in live {
            if let Some(home) = self.written_home(reference, here) {
                self.sites.tables.roots.push(home);
                continue;
            }

            let slot = if use_homes {
                self.home_for(reference, here)
            } else {
                temporaries_used += 1;
                self.sites.temporary_slot(temporaries_used - 1)
            };
            let bits = self.get(reference, I32);
            self.write_spill_area(slot.into(), bits);
            self.sites.tables.roots.push(slot);
        }
        start..self.sites.tables.roots.len() as u32
    }

    /// Returns the value's home, if it has been written on every path to the current position in
    /// `block`.
    fn written_home(&self, value: Value, block: Block) -> Option<SpillOffset> {
        let (home, writers) = self.sites.homes.get(&value)?;
        let is_written = writers
            .iter()
            .any(|&writer| self.flow.dominates(writer, block));
        is_written.then_some(*home)
    }

    /// Returns the reference's home, which is assigned on first use, and notes that this block
    /// writes it.
    fn home_for(&mut self, reference: Value, written_in: Block) -> SpillOffset {
        if let Some((home, writers)) = self.sites.homes.get_mut(&reference) {
            writers.push(written_in);
            return *home;
        }
        let home = self.sites.new_slot(size_of::<u32>());
        self.sites
            .homes
            .insert(reference, (home, smallvec![written_in]));
        home
    }

    /// Spills the references that are live across a Java call, and returns the index of the call's
    /// site.
    pub(super) fn call_site(&mut self, call: Value) -> u32 {
        let &Site {
            point,
            runtime_call,
            on_throw,
            ..
        } = self.site_of(call);
        let roots = self.spill_roots(call, true);
        self.sites.add(CompiledSite {
            point,
            runtime_call,
            on_throw,
            roots,
            state: 0..0,
        })
    }

    /// Emits the runtime call that the instruction's site names, with the instruction's arguments
    /// as operands. The call is a safepoint and may throw. Returns its result if it has one.
    pub(super) fn call_runtime(&mut self, value: Value) -> Option<clif::Value> {
        let &Site {
            point,
            runtime_call,
            on_throw,
            ..
        } = self.site_of(value);
        let operands: SmallVec<[_; 2]> = self.graph[value]
            .args
            .iter()
            .map(|&operand| self.get(operand, I32))
            .collect();

        let roots = self.spill_roots(value, false);
        self.write_runtime_call(
            CompiledSite {
                point,
                runtime_call,
                on_throw,
                roots,
                state: 0..0,
            },
            &operands,
        );
        self.code.ins().call(self.sites.runtime_call_stub, &[]);

        if runtime_call != RuntimeCall::Poll {
            let exception = self.read_exception();
            self.check_exception(value, exception);
        }
        self.graph[value].kind.map(|_| {
            let result = self.read_result();
            self.cast(result, self.type_of(value))
        })
    }

    /// Emits a runtime call that neither collects garbage nor throws, and returns its result.
    pub(super) fn call_runtime_without_safepoint(
        &mut self,
        runtime_call: RuntimeCall,
        operands: &[clif::Value],
    ) -> clif::Value {
        let site = CompiledSite {
            point: Point::ENTRY,
            runtime_call,
            on_throw: OnThrow::Propagate,
            roots: 0..0,
            state: 0..0,
        };
        self.write_runtime_call(site, operands);
        self.code.ins().call(self.sites.runtime_call_stub, &[]);
        self.read_result()
    }

    /// Emits a safepoint poll, which calls the runtime if another thread has set a flag in this
    /// thread's status.
    pub(super) fn poll(&mut self, value: Value) {
        let thread = self.thread();
        let status = self
            .code
            .ins()
            .load(I32, TRUSTED, thread, Thread::STATUS_OFFSET as i32);
        let is_wanted = self.code.ins().icmp_imm_u(Cc::NotEqual, status, 0);
        self.call_runtime_if(is_wanted, value);
    }

    /// Emits the stack check at a method's entry. When another thread asks the running thread to
    /// stop, it also raises the running thread's stack limit, which makes the check fail, so the
    /// one comparison serves as a safepoint poll too.
    pub(super) fn enter(&mut self, value: Value) {
        let stack = self.code.ins().get_stack_pointer(I64);
        let thread = self.thread();
        let limit = self
            .code
            .ins()
            .load(I64, TRUSTED, thread, layout::THREAD_STACK_LIMIT as i32);
        let is_past = self.code.ins().icmp(Cc::UnsignedLessThan, stack, limit);
        self.call_runtime_if(is_past, value);
    }

    /// Emits the instruction's runtime call in a cold block, which runs only if `condition` holds.
    fn call_runtime_if(&mut self, condition: clif::Value, value: Value) {
        let slow = self.new_block();
        let done = self.new_block();
        let cold = self.is_cold();
        self.code.ins().brif(condition, slow, &[], done, &[]);
        self.start_block(slow, true);
        self.call_runtime(value);
        self.goto(done, &[]);
        self.start_block(done, cold);
    }

    /// Emits what follows a call that may have thrown `exception`, as the site's [`OnThrow`] says.
    /// The exception is null if the call returned normally.
    pub(super) fn check_exception(&mut self, value: Value, exception: clif::Value) {
        if self.site_of(value).on_throw == OnThrow::Continue {
            self.thrown.insert(value, exception);
        } else {
            let threw = self.new_block();
            self.branch_if(exception, threw);
            self.in_cold_block(threw, |this| this.throw(value, exception));
        }
    }

    /// Ends the block by throwing `exception` out of the compiled code: to the interpreter if the
    /// instruction is in a try range, and otherwise to the caller.
    pub(super) fn throw(&mut self, value: Value, exception: clif::Value) {
        if self.site_of(value).on_throw == OnThrow::Deoptimize {
            return self.trap_with_state(value, RuntimeCall::Rethrow, &[exception]);
        }
        let propagate_block = self
            .sites
            .propagate_block
            .unwrap_or_else(|| self.new_join(I64));
        self.sites.propagate_block = Some(propagate_block);
        self.goto(propagate_block.0, &[exception]);
    }

    /// Ends the block with the site's own runtime call, after which the compiled code does not
    /// continue.
    pub(super) fn trap(&mut self, value: Value, operands: &[Value]) {
        let operands: SmallVec<[_; 2]> = operands
            .iter()
            .map(|&operand| self.get(operand, I32))
            .collect();
        self.trap_with_state(value, self.site_of(value).runtime_call, &operands);
    }

    /// Writes out the instruction's deoptimisation state and the arguments of a runtime call, and
    /// jumps to the shared block that makes the call.
    fn trap_with_state(
        &mut self,
        value: Value,
        runtime_call: RuntimeCall,
        operands: &[clif::Value],
    ) {
        let &Site {
            point,
            on_throw,
            ref registers,
            ..
        } = self.site_of(value);
        let mut placed = Placed::new();
        let start = self.sites.tables.state.len() as u32;
        for (&register, &held) in registers.iter().zip(&self.graph[value].state) {
            let kind = self.graph[held].kind.expect("a state holds only results");
            let source = self.place(held, &mut placed);
            self.sites.tables.state.push(StateEntry {
                register,
                kind,
                source,
            });
        }
        let state = start..self.sites.tables.state.len() as u32;

        self.write_runtime_call(
            CompiledSite {
                point,
                runtime_call,
                on_throw,
                roots: 0..0,
                state,
            },
            operands,
        );
        let trap_block = self.sites.trap_block.unwrap_or_else(|| self.new_block());
        self.sites.trap_block = Some(trap_block);
        self.goto(trap_block, &[]);
    }

    /// Makes one value of a deoptimisation state available to the runtime, and returns where the
    /// runtime will find it. An object whose allocation was removed is described by its fields, so
    /// that the runtime can rebuild it.
    fn place(&mut self, value: Value, placed: &mut Placed) -> Source {
        if let Some(&(_, source)) = placed.iter().find(|entry| entry.0 == value) {
            return source;
        }
        let home = self.written_home(value, self.current);
        let source = match (self.graph[value].op, home) {
            (_, Some(home)) => Source::Spilled(home),
            (Op::Const(bits), _) => Source::Constant(self.sites.constant_index(bits)),
            (Op::Virtual(layout), _) => {
                let fields = self.graph[value]
                    .args
                    .iter()
                    .map(|&field| self.place(field, placed))
                    .collect();
                self.sites
                    .tables
                    .objects
                    .push(VirtualObject { layout, fields });
                Source::Object(self.sites.tables.objects.len() as u32 - 1)
            }
            _ => {
                // Use the first temporary slot that this state has not taken yet.
                let taken = |slot| {
                    placed
                        .iter()
                        .any(|entry| matches!(entry.1, Source::Spilled(other) if other == slot))
                };
                let index = self
                    .sites
                    .temporaries
                    .iter()
                    .take_while(|&&slot| taken(slot))
                    .count();
                let slot = self.sites.temporary_slot(index);
                let bits = self.storable_bits(value);
                self.write_spill_area(slot.into(), bits);
                Source::Spilled(slot)
            }
        };
        placed.push((value, source));
        source
    }

    /// Emits the shared blocks, fixes the size of the spill area, and returns the tables. Fails if
    /// the frame would be too large.
    pub(super) fn finish_sites(mut self) -> io::Result<Tables> {
        if let Some(trap_block) = self.sites.trap_block {
            self.start_block(trap_block, true);
            self.code.ins().call(self.sites.runtime_call_stub, &[]);
            let outcome = [self.read_result(), self.read_exception()];
            self.code.ins().return_(&outcome);
        }
        if let Some((propagate_block, exception)) = self.sites.propagate_block {
            self.start_block(propagate_block, true);
            let none = self.code.ins().iconst(I64, 0);
            self.code.ins().return_(&[none, exception]);
        }

        if self.sites.spill_area_size > MAX_SPILL_AREA_BYTES {
            return Err(io::Error::other("the frame is too large"));
        }
        if !self.sites.tables.sites.is_empty() {
            self.code.func.sized_stack_slots[self.sites.spill_area].size =
                self.sites.spill_area_size as u32;
        }
        Ok(self.sites.tables)
    }
}
