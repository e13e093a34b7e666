//! Lowering: translates the optimised graph into Cranelift's intermediate representation, and
//! builds the tables that the runtime needs for the resulting code.
//!
//! A reference is a 32-bit offset from the heap's base. It is held zero-extended in a 64-bit
//! register, so that it can be used in an address as it is. If the heap's base lies below 2 GiB,
//! the base is simply the displacement of each access.
//!
//! Java's operations become an inline *fast path* for the common case, and a *slow path* in a cold
//! block that calls the runtime. In this module and its children, `Value` and `Block` belong to our
//! graph, and `clif::Value` and `clif::Block` to Cranelift's.
//!
//! A *site* is the runtime's record of one place where the code calls out. The *spill area* is the
//! part of the stack frame in which the code leaves values for the runtime and the collector.

mod arithmetic;
mod calls;
mod control;
mod floats;
mod liveness;
mod memory;
mod objects;
mod sites;
mod type_tests;

use std::io;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{
    self as clif, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Type,
};
use cranelift_codegen::ir::{immediates::Ieee32, immediates::Ieee64};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::Kind;
use vm_interp::abi::layout;

pub use self::objects::SizeTable;
use self::sites::Sites;
use crate::backend::{self, Backend};
use crate::code_cache::CodeCache;
use crate::compiled::{CompilationUnit, Tables};
use crate::flow::FlowAnalysis;
use crate::ir::{Block, ENTRY, Graph, Op, Value};
use crate::runtime::stubs::{self, REGISTER_ARGUMENTS};

/// The flags for a memory access that cannot fault, because the code has made all the checks that
/// it needs.
const TRUSTED: MemFlagsData = MemFlagsData::new().with_notrap();
/// The base-2 logarithm of the spill area's alignment, which is 8 bytes.
const SPILL_AREA_ALIGN_SHIFT: u8 = 3;

/// The facts about the VM that are built into its compiled code.
pub struct Target<'a> {
    pub cache: &'a CodeCache,
    /// The offset in the code cache of the stub through which code calls the runtime.
    pub runtime_call_stub: u32,
    /// The table from which code finds the size class for an array.
    pub sizes: &'static SizeTable,
    /// The class ID of `Object[]`.
    pub object_array: u32,
    /// Whether locking must go through the runtime, which reports it to diagnostic tools.
    pub reports_locks: bool,
}

/// The state of lowering one graph.
struct Lowering<'a> {
    graph: &'a Graph,
    flow: &'a FlowAnalysis<Block>,
    unit: CompilationUnit,
    target: &'a Target<'a>,
    /// The position in Cranelift's function at which instructions are added.
    code: FuncCursor<'a>,
    /// Cranelift's value for each value that has been lowered. A constant has none, and neither has
    /// a type test that is *fused* with the branch that uses it.
    values: SecondaryMap<Value, Option<clif::Value>>,
    /// Cranelift's block for each block. A block that does nothing but jump to its successor has
    /// none.
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    /// The block that is being lowered.
    current: Block,
    /// The values that are kept in floating-point registers.
    floats: EntitySet<Value>,
    use_counts: SecondaryMap<Value, u32>,
    /// The exception of each call whose handlers are compiled, for [`Op::Thrown`] to pick up.
    thrown: FxHashMap<Value, clif::Value>,
    /// An object that is still *unpublished*: it was allocated in this block since the last
    /// safepoint, and has not been stored anywhere. The collector cannot have seen it, so stores
    /// into it need no write barrier.
    unpublished: Option<Value>,
    sites: Sites,
}

/// Compiles the graph into the cache, and returns the code's addresses and its tables.
pub fn compile(
    graph: Graph,
    flow: &FlowAnalysis<Block>,
    unit: CompilationUnit,
    target: &Target,
    backend: &mut Backend,
) -> io::Result<(std::ops::Range<usize>, Tables)> {
    // Code for on-stack replacement has one argument: the address of the interpreter's registers.
    let arguments = if unit.osr_pc.is_some() {
        1
    } else {
        unit.method.argument_kinds().count()
    };
    let function = backend.begin(stubs::method_signature(arguments));
    // The spill area's size is known only after lowering, when `finish_sites` sets it.
    let empty_slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, SPILL_AREA_ALIGN_SHIFT);
    let spill_area = function.create_sized_stack_slot(empty_slot);
    let runtime_call_stub = backend::import(
        function,
        stubs::runtime_call_signature(),
        target.runtime_call_stub,
    );

    let mut lowering = Lowering {
        sites: Sites::new(
            spill_area,
            runtime_call_stub,
            liveness::at_safepoints(&graph, flow),
        ),
        floats: floats::choose(&graph, flow),
        use_counts: graph.use_counts(flow),
        code: FuncCursor::new(function),
        values: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        thrown: FxHashMap::default(),
        current: ENTRY,
        unpublished: None,
        graph: &graph,
        flow,
        unit,
        target,
    };
    lowering.run();
    let mut tables = lowering.finish_sites()?;

    let (address, compiled) = backend.install(target.cache)?;
    let frame = compiled
        .buffer
        .frame_layout()
        .expect("a compiled function has a frame");
    tables.spill_area_depth = frame.frame_to_fp_offset - frame.stackslots[spill_area].offset;
    tables.returns = return_addresses(compiled);
    tables.scopes = graph.scopes;
    tables.layouts = graph.layouts;
    tables.shrink();
    Ok((address..address + compiled.code_buffer().len(), tables))
}

/// Pairs the return address of each Java call with the index of its site. Lowering stores that
/// index as the call's source location, and gives no other instruction one.
fn return_addresses(compiled: &cranelift_codegen::CompiledCode) -> Vec<(u32, u32)> {
    let ranges = compiled.buffer.get_srclocs_sorted().iter();
    let mut java_calls = ranges.filter(|range| !range.loc.is_default()).peekable();
    let mut returns = Vec::new();
    for call in compiled.buffer.call_sites() {
        // Both lists are sorted by address. Skip the ranges that end before this call.
        while java_calls
            .next_if(|range| range.end < call.ret_addr)
            .is_some()
        {}
        if let Some(range) = java_calls.peek()
            && range.start < call.ret_addr
        {
            returns.push((call.ret_addr, range.loc.bits()));
        }
    }
    returns
}

impl<'a> Lowering<'a> {
    /// Lowers every block of the graph.
    fn run(&mut self) {
        let graph = self.graph;
        let flow = self.flow;

        // Create the blocks first, so that forward jumps have a target. Phis become block
        // parameters.
        for &block in flow
            .order
            .iter()
            .filter(|&&block| !graph.is_bare_edge(block))
        {
            let lowered = self.code.func.dfg.make_block();
            self.blocks[block] = Some(lowered);
            for &phi in &graph.blocks[block].phis {
                let ty = self.type_of(phi);
                self.values[phi] = Some(self.code.func.dfg.append_block_param(lowered, ty));
            }
        }
        for _ in 0..self.code.func.signature.params.len() {
            self.code.func.dfg.append_block_param(
                self.blocks[ENTRY].expect("the entry block is always lowered"),
                I64,
            );
        }

        // In reverse postorder, each value is lowered before its uses.
        for &block in &flow.order {
            let Some(lowered) = self.blocks[block] else {
                continue;
            };
            self.start_block(lowered, graph.blocks[block].cold);
            self.current = block;
            self.unpublished = None;
            let insts = &graph.blocks[block].insts;
            for (index, &value) in insts.iter().enumerate() {
                if !self.is_fused(value, insts.get(index + 1).copied()) {
                    self.values[value] = self.lower(value);
                }
            }
        }
    }

    /// Lowers one instruction, and returns its result if it has one.
    fn lower(&mut self, value: Value) -> Option<clif::Value> {
        let inst = &self.graph[value];
        let args = &inst.args[..];
        if inst.op.is_safepoint() || matches!(inst.op, Op::Leaf(_)) {
            self.unpublished = None;
        }

        let result = match inst.op {
            Op::Parameter(index) => self.parameter(value, index),
            Op::Binary(op, num) => self.binary(op, num, args[0], args[1]),
            Op::Unary(op, num) => self.unary(op, num, args[0]),
            Op::Convert(from, to) => self.convert(from, to, args[0]),
            Op::Compare(num, bias) => self.three_way(num, bias, args[0], args[1]),
            Op::Math(op, num) => self.math(op, num, args),
            Op::Select(cc) => self.select(value, cc),
            Op::ClassOf | Op::Length => self.header_word(inst.op, args[0]),
            Op::Mirror => {
                let class = self.get(args[0], I64);
                self.metadata_word(class, layout::CLASS_MIRROR)
            }
            Op::InstanceOf(_) | Op::Castable(_) | Op::Storable => self.type_test_value(value),
            Op::VirtualMethod(index) => self.virtual_method(args[0], index),
            Op::InterfaceMethod(method) => self.interface_method(value, method.0),
            Op::Load(place) => self.load(value, place),
            Op::Atomic(op, place) => self.atomic(value, op, place),
            Op::ThreadWord(offset) => self.thread_word(value, offset),
            Op::New(class) => self.new_instance(value, class.0),
            Op::NewArray(class) => self.new_array(value, class.0),
            Op::Thrown => self.thrown[&args[0]],
            Op::Call => return self.call(value),
            Op::Leaf(leaf) => return self.call_leaf(value, leaf),
            Op::CallRuntime => return self.call_runtime(value),
            _ => {
                self.lower_statement(value);
                return None;
            }
        };
        Some(result)
    }

    /// Lowers an instruction that never has a result.
    fn lower_statement(&mut self, value: Value) {
        match self.graph[value].op {
            Op::Store(place) => self.store(value, place),
            // These need no code. x86-64 keeps loads in order and stores in order, and Cranelift
            // does not reorder them either.
            Op::Barrier | Op::KeepAlive => {}
            Op::Fence => drop(self.code.ins().fence()),
            Op::Lock => self.lock(value),
            Op::Unlock => self.unlock(value),
            Op::Poll => self.poll(value),
            Op::Enter => self.enter(value),
            Op::Guard(cc) => self.guard(value, cc),
            Op::Jump => self.jump(self.graph[value].block),
            Op::Branch(cc) => self.branch(value, cc),
            Op::Switch(table) => self.switch(value, table),
            Op::Return => self.return_value(value),
            Op::Throw => {
                let exception = self.get(self.graph[value].args[0], I64);
                self.throw(value, exception);
            }
            Op::Trap => self.trap(value, &self.graph[value].args),
            op => unreachable!("{op:?} is in no block's list of instructions by now"),
        }
    }

    /// Fetches an argument from its register or from the thread's argument area. For on-stack
    /// replacement, it loads a register of the interpreted frame instead.
    fn parameter(&mut self, value: Value, index: u16) -> clif::Value {
        let registers = self
            .code
            .func
            .dfg
            .block_params(self.blocks[ENTRY].expect("the entry is lowered"))
            .to_vec();
        // `registers[0]` is the method's address, so the arguments start at index 1. A register of
        // an interpreted frame takes 4 bytes.
        if self.unit.osr_pc.is_some() {
            return self.load_value(value, registers[1], 4 * i32::from(index));
        }
        let word = match usize::from(index) {
            index @ ..REGISTER_ARGUMENTS => registers[1 + index],
            index => {
                let thread = self.thread();
                self.code
                    .ins()
                    .load(I64, TRUSTED, thread, stubs::argument_offset(index))
            }
        };
        self.cast(word, self.type_of(value))
    }

    /// Returns the Cranelift type in which a value is kept.
    fn type_of(&self, value: Value) -> Type {
        match (self.graph[value].kind, self.floats.contains(value)) {
            (Some(Kind::Single), false) => I32,
            (Some(Kind::Single), true) => F32,
            (Some(Kind::Wide), true) => F64,
            _ => I64,
        }
    }

    /// Returns the bits of `value` as the type `wanted`. A constant is emitted again for each use,
    /// so that Cranelift can make it an immediate operand.
    fn get(&mut self, value: Value, wanted: Type) -> clif::Value {
        let Some(bits) = self.graph.bits(value) else {
            return self.cast(
                self.values[value].expect("a definition is lowered before its uses"),
                wanted,
            );
        };
        match wanted {
            F32 => self.code.ins().f32const(Ieee32::with_bits(bits as u32)),
            F64 => self.code.ins().f64const(Ieee64::with_bits(bits as u64)),
            I64 if self.graph.is_wide(value) => self.code.ins().iconst(I64, bits),
            _ => self.code.ins().iconst(wanted, i64::from(bits as u32)),
        }
    }

    /// Reinterprets the bits of a value as another type, truncating or zero-extending them as
    /// needed.
    fn cast(&mut self, value: clif::Value, wanted: Type) -> clif::Value {
        let given = self.code.func.dfg.value_type(value);
        match (given, wanted) {
            _ if given == wanted => value,
            (I64, I32) => self.code.ins().ireduce(I32, value),
            (I32, I64) => self.code.ins().uextend(I64, value),
            _ if given.bits() == wanted.bits() => {
                self.code.ins().bitcast(wanted, MemFlagsData::new(), value)
            }
            _ => {
                // Both the width and the kind of register differ, so go through an integer.
                let integer = if given.is_int() {
                    wanted.as_int()
                } else {
                    given.as_int()
                };
                let through = self.cast(value, integer);
                self.cast(through, wanted)
            }
        }
    }

    /// Returns the address of the current `Thread`, which is kept in a register that Cranelift
    /// reserves for it, the *pinned* register.
    fn thread(&mut self) -> clif::Value {
        self.code.ins().get_pinned_reg(I64)
    }

    fn new_block(&mut self) -> clif::Block {
        self.code.func.dfg.make_block()
    }

    /// Makes a block with one parameter, and returns the block and the parameter.
    fn new_join(&mut self, ty: Type) -> (clif::Block, clif::Value) {
        let block = self.new_block();
        (block, self.code.func.dfg.append_block_param(block, ty))
    }

    /// Ends the block with a jump, and passes `values` for the target's parameters.
    fn goto(&mut self, block: clif::Block, values: &[clif::Value]) {
        let values: SmallVec<[BlockArg; 8]> = values.iter().copied().map(BlockArg::Value).collect();
        self.code.ins().jump(block, &values);
    }

    /// Returns whether the block that is being filled is cold.
    fn is_cold(&self) -> bool {
        self.code
            .func
            .layout
            .is_cold(self.code.current_block().expect("a block is open"))
    }

    /// Places the block at the end of the function, and starts to fill it.
    fn start_block(&mut self, block: clif::Block, cold: bool) {
        self.code.func.layout.append_block(block);
        if cold {
            self.code.func.layout.set_cold(block);
        }
        self.code.goto_bottom(block);
    }

    /// Branches to `other` if `condition` is not zero, and otherwise continues in a new block.
    fn branch_if(&mut self, condition: clif::Value, other: clif::Block) {
        let next = self.new_block();
        let cold = self.is_cold();
        self.code.ins().brif(condition, other, &[], next, &[]);
        self.start_block(next, cold);
    }

    /// Fills `block` as a cold block, and then returns to the current position.
    fn in_cold_block(&mut self, block: clif::Block, fill: impl FnOnce(&mut Self)) {
        let position = self.code.position();
        self.start_block(block, true);
        fill(self);
        self.code.set_position(position);
    }
}
