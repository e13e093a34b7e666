//! Where code meets the runtime: the frame's scratch area, safepoints, requests, and the ways out of a method.
//!
//! Objects do not move, so a reference need only be *seen* at a safepoint, never reloaded. Before a Java call each live
//! reference is copied to a cell of its own, once for all the calls that this one dominates. A request is rare, and
//! copies what it needs in its own cold block.

use std::io;
use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_interp::Thread;
use vm_interp::compiler::layout;

use super::{Lowering, TRUSTED};
use crate::compiled::{Cell, CompiledSite, Scratch, Source, StateEntry, Tables, VirtualObject};
use crate::ir::{Action, Block, Cc, OnThrow, Op, Point, Site, Value};

/// A frame must fit well within the room that the stack's limit leaves.
const LARGEST_SCRATCH: usize = 16 << 10;

pub struct Sites {
    scratch: clif::StackSlot,
    scratch_size: usize,
    request_stub: clif::FuncRef,
    live: FxHashMap<Value, Vec<Value>>,
    /// The cell of each reference that lives across a call, and the blocks in which it is written.
    homes: FxHashMap<Value, (Cell, SmallVec<[Block; 2]>)>,
    /// Cells of 8 bytes, which each cold block uses afresh.
    spare: Vec<Cell>,
    /// The block that has the runtime finish the method.
    leaving: Option<clif::Block>,
    /// The block that returns an exception, and that exception.
    propagating: Option<(clif::Block, clif::Value)>,
    tables: Tables,
}

impl Sites {
    pub fn new(
        scratch: clif::StackSlot,
        request_stub: clif::FuncRef,
        live: FxHashMap<Value, Vec<Value>>,
    ) -> Sites {
        let (homes, spare, leaving, propagating, tables) = Default::default();
        Sites {
            scratch,
            scratch_size: size_of::<Scratch>(),
            request_stub,
            live,
            homes,
            spare,
            leaving,
            propagating,
            tables,
        }
    }

    fn new_cell(&mut self, size: usize) -> Cell {
        self.scratch_size += size;
        (self.scratch_size - size) as Cell
    }

    fn spare_cell(&mut self, index: usize) -> Cell {
        if index == self.spare.len() {
            let cell = self.new_cell(8);
            self.spare.push(cell);
        }
        self.spare[index]
    }

    fn add(&mut self, site: CompiledSite) -> u32 {
        self.tables.sites.push(site);
        self.tables.sites.len() as u32 - 1
    }
}

/// The values that one state has placed so far.
type Placed = Vec<(Value, Source)>;

impl<'a> Lowering<'a> {
    fn site_of(&self, value: Value) -> &'a Site {
        &self.graph.sites[self.graph[value]
            .site
            .expect("the builder gives such an instruction a site")]
    }

    fn write_scratch(&mut self, offset: usize, bits: clif::Value) {
        let address = self
            .code
            .ins()
            .stack_addr(I64, self.sites.scratch, offset as i32);
        self.code.ins().store(TRUSTED, bits, address, 0);
    }

    fn read_result(&mut self) -> clif::Value {
        self.code.ins().stack_load(
            I64,
            I64,
            self.sites.scratch,
            offset_of!(Scratch, result) as i32,
        )
    }

    fn read_exception(&mut self) -> clif::Value {
        let address = self.code.ins().stack_addr(
            I64,
            self.sites.scratch,
            offset_of!(Scratch, exception) as i32,
        );
        self.code.ins().uload32(TRUSTED, address, 0)
    }

    fn write_request(&mut self, site: CompiledSite, operands: &[clif::Value]) {
        let number = self.sites.add(site);
        let number = self.code.ins().iconst(I32, i64::from(number));
        self.write_scratch(offset_of!(Scratch, site), number);
        for (index, &operand) in operands.iter().enumerate() {
            let operand = self.cast(operand, I32);
            self.write_scratch(offset_of!(Scratch, operands) + 4 * index, operand);
        }
    }

    /// Makes the references that live across a safepoint visible, and returns their cells.
    fn show_roots(&mut self, safepoint: Value, for_good: bool) -> Range<u32> {
        let (start, here) = (
            self.sites.tables.roots.len() as u32,
            self.graph[safepoint].block,
        );
        let mut spares = 0..;
        for reference in self
            .sites
            .live
            .remove(&safepoint)
            .expect("liveness lists every safepoint")
        {
            let home = self.sites.homes.get(&reference);
            let written = home
                .filter(|(_, blocks)| blocks.iter().any(|&block| self.flow.dominates(block, here)));
            let cell = written.map(|home| home.0).unwrap_or_else(|| {
                let cell = if for_good {
                    self.home_for(reference, here)
                } else {
                    self.sites.spare_cell(spares.next().unwrap_or(0))
                };
                let bits = self.get(reference, I32);
                self.write_scratch(cell.into(), bits);
                cell
            });
            self.sites.tables.roots.push(cell);
        }
        start..self.sites.tables.roots.len() as u32
    }

    fn home_for(&mut self, reference: Value, written_in: Block) -> Cell {
        let cell = self
            .sites
            .homes
            .get(&reference)
            .map(|home| home.0)
            .unwrap_or_else(|| self.sites.new_cell(4));
        self.sites
            .homes
            .entry(reference)
            .or_insert((cell, SmallVec::new()))
            .1
            .push(written_in);
        cell
    }

    /// Prepares for a Java call, and returns the number of its site.
    pub(super) fn call_site(&mut self, call: Value) -> u32 {
        let (
            &Site {
                point,
                action,
                on_throw,
                ..
            },
            roots,
        ) = (self.site_of(call), self.show_roots(call, true));
        self.sites.add(CompiledSite {
            point,
            action,
            on_throw,
            roots,
            state: 0..0,
        })
    }

    /// Has the runtime do what the instruction's site says. The arguments are the operands.
    pub(super) fn request(&mut self, value: Value) -> Option<clif::Value> {
        let &Site {
            point,
            action,
            on_throw,
            ..
        } = self.site_of(value);
        let operands: SmallVec<[_; 2]> = self.graph[value]
            .args
            .iter()
            .map(|&operand| self.get(operand, I32))
            .collect();
        let roots = self.show_roots(value, false);
        self.write_request(
            CompiledSite {
                point,
                action,
                on_throw,
                roots,
                state: 0..0,
            },
            &operands,
        );
        self.code.ins().call(self.sites.request_stub, &[]);
        if action != Action::Poll {
            let exception = self.read_exception();
            self.check_exception(value, exception);
        }
        self.graph[value].kind.map(|_| {
            let result = self.read_result();
            self.cast(result, self.type_of(value))
        })
    }

    /// A request that is no safepoint, and does not throw.
    pub(super) fn ask(&mut self, action: Action, operands: &[clif::Value]) -> clif::Value {
        let site = CompiledSite {
            point: Point::ENTRY,
            action,
            on_throw: OnThrow::Propagate,
            roots: 0..0,
            state: 0..0,
        };
        self.write_request(site, operands);
        self.code.ins().call(self.sites.request_stub, &[]);
        self.read_result()
    }

    pub(super) fn poll(&mut self, value: Value) {
        let thread = self.thread();
        let status = self
            .code
            .ins()
            .load(I32, TRUSTED, thread, Thread::STATUS_OFFSET as i32);
        let is_wanted = self.code.ins().icmp_imm_u(Cc::NotEqual, status, 0);
        self.request_if(is_wanted, value);
    }

    /// Whoever wants the thread to stop also raises its stack's limit, so one comparison serves both.
    pub(super) fn enter(&mut self, value: Value) {
        let (stack, thread) = (self.code.ins().get_stack_pointer(I64), self.thread());
        let limit = self
            .code
            .ins()
            .load(I64, TRUSTED, thread, layout::THREAD_STACK_LIMIT as i32);
        let is_past = self.code.ins().icmp(Cc::UnsignedLessThan, stack, limit);
        self.request_if(is_past, value);
    }

    fn request_if(&mut self, condition: clif::Value, value: Value) {
        let (slow, done, cold) = (self.new_block(), self.new_block(), self.is_cold());
        self.code.ins().brif(condition, slow, &[], done, &[]);
        self.start_block(slow, true);
        self.request(value);
        self.goto(done, &[]);
        self.start_block(done, cold);
    }

    /// Sends `exception`, unless it is null, where the instruction's site says.
    pub(super) fn check_exception(&mut self, value: Value, exception: clif::Value) {
        if self.site_of(value).on_throw == OnThrow::Continue {
            self.thrown.insert(value, exception);
        } else {
            let threw = self.new_block();
            self.leave_if(exception, threw);
            self.aside(threw, |this| this.throw(value, exception));
        }
    }

    pub(super) fn throw(&mut self, value: Value, exception: clif::Value) {
        if self.site_of(value).on_throw == OnThrow::Interpret {
            return self.hand_over(value, Action::Rethrow, &[exception]);
        }
        let propagating = self.sites.propagating.unwrap_or_else(|| self.new_join(I64));
        self.sites.propagating = Some(propagating);
        self.goto(propagating.0, &[exception]);
    }

    pub(super) fn leave(&mut self, value: Value, operands: &[Value]) {
        let operands: SmallVec<[_; 2]> = operands
            .iter()
            .map(|&operand| self.get(operand, I32))
            .collect();
        self.hand_over(value, self.site_of(value).action, &operands);
    }

    fn hand_over(&mut self, value: Value, action: Action, operands: &[clif::Value]) {
        let (
            &Site {
                point,
                on_throw,
                ref registers,
                ..
            },
            mut placed,
        ) = (self.site_of(value), Placed::new());
        let start = self.sites.tables.state.len() as u32;
        for (&register, &held) in registers.iter().zip(&self.graph[value].state) {
            let (kind, source) = (
                self.graph[held].kind.expect("it is in a register"),
                self.place(held, &mut placed),
            );
            self.sites.tables.state.push(StateEntry {
                register,
                kind,
                source,
            });
        }
        let state = start..self.sites.tables.state.len() as u32;
        self.write_request(
            CompiledSite {
                point,
                action,
                on_throw,
                roots: 0..0,
                state,
            },
            operands,
        );
        let leaving = self.sites.leaving.unwrap_or_else(|| self.new_block());
        self.sites.leaving = Some(leaving);
        self.goto(leaving, &[]);
    }

    /// Puts a value of a state where the runtime can find it.
    fn place(&mut self, value: Value, placed: &mut Placed) -> Source {
        if let Some(&(_, source)) = placed.iter().find(|entry| entry.0 == value) {
            return source;
        }
        let home = self.sites.homes.get(&value).filter(|(_, blocks)| {
            blocks
                .iter()
                .any(|&block| self.flow.dominates(block, self.current))
        });
        let source = match (self.graph[value].op, home) {
            (_, Some(home)) => Source::Cell(home.0),
            (Op::Const(bits), _) => {
                let constants = &mut self.sites.tables.constants;
                Source::Constant(
                    constants
                        .iter()
                        .position(|&other| other == bits)
                        .unwrap_or_else(|| {
                            constants.push(bits);
                            constants.len() - 1
                        }) as u32,
                )
            }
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
                let taken = |cell| {
                    placed
                        .iter()
                        .any(|entry| matches!(entry.1, Source::Cell(other) if other == cell))
                };
                let index = self
                    .sites
                    .spare
                    .iter()
                    .take_while(|&&cell| taken(cell))
                    .count();
                let (cell, bits) = (self.sites.spare_cell(index), self.storable_bits(value));
                self.write_scratch(cell.into(), bits);
                Source::Cell(cell)
            }
        };
        placed.push((value, source));
        source
    }

    pub(super) fn finish_sites(mut self) -> io::Result<Tables> {
        if let Some(leaving) = self.sites.leaving {
            self.start_block(leaving, true);
            self.code.ins().call(self.sites.request_stub, &[]);
            let outcome = [self.read_result(), self.read_exception()];
            self.code.ins().return_(&outcome);
        }
        if let Some((propagating, exception)) = self.sites.propagating {
            self.start_block(propagating, true);
            let none = self.code.ins().iconst(I64, 0);
            self.code.ins().return_(&[none, exception]);
        }
        if self.sites.scratch_size > LARGEST_SCRATCH {
            return Err(io::Error::other("the frame is too large"));
        }
        if !self.sites.tables.sites.is_empty() {
            self.code.func.sized_stack_slots[self.sites.scratch].size =
                self.sites.scratch_size as u32;
        }
        Ok(self.sites.tables)
    }
}
