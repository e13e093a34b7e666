//! From our SSA to Cranelift's.
//!
//! A reference becomes a 64-bit integer, so that it can be part of an address as it is. When the heap's base is low
//! enough, that base is just the address's displacement.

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
use vm_interp::compiler::layout;

pub use self::objects::SizeTable;
use self::sites::Sites;
use crate::backend::{self, Backend};
use crate::code_cache::CodeCache;
use crate::compiled::{Tables, Unit};
use crate::flow::Flow;
use crate::ir::{Block, ENTRY, Graph, Op, Value};
use crate::runtime::stubs::{self, REGISTER_ARGUMENTS};

const TRUSTED: MemFlagsData = MemFlagsData::new().with_notrap();

/// What all code of one VM is generated for.
pub struct Target<'a> {
    pub cache: &'a CodeCache,
    /// The offset in the cache of the request stub.
    pub request_stub: u32,
    pub sizes: &'static SizeTable,
    /// The class word of `Object[]`.
    pub object_array: u32,
    pub drops_barriers: bool,
    pub reports_locks: bool,
}

struct Lowering<'a> {
    graph: &'a Graph,
    flow: &'a Flow<Block>,
    unit: Unit,
    target: &'a Target<'a>,
    code: FuncCursor<'a>,
    values: SecondaryMap<Value, Option<clif::Value>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    /// The block that is being lowered.
    current: Block,
    floats: EntitySet<Value>,
    use_counts: SecondaryMap<Value, u32>,
    /// What each call or request threw, where the code goes on to look at that.
    thrown: FxHashMap<Value, clif::Value>,
    /// An object that was allocated in this block, since the last safepoint, and has not been stored anywhere. The
    /// collector cannot have seen it, so stores into it need no card.
    unseen: Option<Value>,
    sites: Sites,
}

/// Compiles the graph into the cache, and returns the code's addresses and its tables.
pub fn compile(
    graph: Graph,
    flow: &Flow<Block>,
    unit: Unit,
    target: &Target,
    backend: &mut Backend,
) -> io::Result<(std::ops::Range<usize>, Tables)> {
    let arguments = if unit.loop_pc.is_some() {
        1
    } else {
        unit.method.argument_kinds().count()
    };
    let function = backend.begin(stubs::method_signature(arguments));
    let scratch =
        function.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let request = backend::import(function, stubs::request_signature(), target.request_stub);
    let mut lowering = Lowering {
        sites: Sites::new(scratch, request, liveness::at_safepoints(&graph, flow)),
        floats: floats::choose(&graph, flow),
        use_counts: graph.use_counts(flow),
        code: FuncCursor::new(function),
        values: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        thrown: FxHashMap::default(),
        current: ENTRY,
        unseen: None,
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
    tables.scratch_depth = frame.frame_to_fp_offset - frame.stackslots[scratch].offset;
    // Only Java calls have a source location, which is the number of their site.
    let mut calls = compiled
        .buffer
        .get_srclocs_sorted()
        .iter()
        .filter(|range| !range.loc.is_default())
        .peekable();
    for call in compiled.buffer.call_sites() {
        while calls.next_if(|range| range.end < call.ret_addr).is_some() {}
        if let Some(range) = calls.peek().filter(|range| range.start < call.ret_addr) {
            tables.returns.push((call.ret_addr, range.loc.bits()));
        }
    }
    (tables.scopes, tables.layouts) = (graph.scopes, graph.layouts);
    tables.shrink();
    Ok((address..address + compiled.code_buffer().len(), tables))
}

impl<'a> Lowering<'a> {
    fn run(&mut self) {
        let (graph, flow) = (self.graph, self.flow);
        for &block in flow
            .order
            .iter()
            .filter(|&&block| !graph.is_bare_edge(block))
        {
            let lowered = self.code.func.dfg.make_block();
            self.blocks[block] = Some(lowered);
            for &phi in &graph.blocks[block].phis {
                let of = self.type_of(phi);
                self.values[phi] = Some(self.code.func.dfg.append_block_param(lowered, of));
            }
        }
        for _ in 0..self.code.func.signature.params.len() {
            self.code
                .func
                .dfg
                .append_block_param(self.blocks[ENTRY].expect("made above"), I64);
        }
        for &block in &flow.order {
            let Some(lowered) = self.blocks[block] else {
                continue;
            };
            self.start_block(lowered, graph.blocks[block].cold);
            (self.current, self.unseen) = (block, None);
            let insts = &graph.blocks[block].insts;
            for (index, &value) in insts.iter().enumerate() {
                if !self.is_fused(value, insts.get(index + 1).copied()) {
                    self.values[value] = self.lower(value);
                }
            }
        }
    }

    fn lower(&mut self, value: Value) -> Option<clif::Value> {
        let inst = &self.graph[value];
        let args = &inst.args[..];
        if inst.op.is_safepoint() || matches!(inst.op, Op::Leaf(_)) {
            self.unseen = None;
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
            Op::Request => return self.request(value),
            _ => {
                self.lower_statement(value);
                return None;
            }
        };
        Some(result)
    }

    fn lower_statement(&mut self, value: Value) {
        match self.graph[value].op {
            Op::Store(place) => self.store(value, place),
            // The processor keeps loads in order, and stores, and Cranelift moves neither.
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
            Op::Leave => self.leave(value, &self.graph[value].args),
            op => unreachable!("{op:?} is in no block's list of instructions by now"),
        }
    }

    fn parameter(&mut self, value: Value, index: u16) -> clif::Value {
        let registers = self
            .code
            .func
            .dfg
            .block_params(self.blocks[ENTRY].expect("the entry is lowered"))
            .to_vec();
        if self.unit.loop_pc.is_some() {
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

    fn type_of(&self, value: Value) -> Type {
        match (self.graph[value].kind, self.floats.contains(value)) {
            (Some(Kind::Single), false) => I32,
            (Some(Kind::Single), true) => F32,
            (Some(Kind::Wide), true) => F64,
            _ => I64,
        }
    }

    /// The bits of `value`, in a register of type `wanted`. A constant is made afresh, so that it is an immediate.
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

    /// Keeps the bits, cutting them short or adding zeros above.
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
                let through = self.cast(
                    value,
                    if given.is_int() {
                        wanted.as_int()
                    } else {
                        given.as_int()
                    },
                );
                self.cast(through, wanted)
            }
        }
    }

    fn thread(&mut self) -> clif::Value {
        self.code.ins().get_pinned_reg(I64)
    }

    fn new_block(&mut self) -> clif::Block {
        self.code.func.dfg.make_block()
    }

    /// A block that takes one value.
    fn new_join(&mut self, of: Type) -> (clif::Block, clif::Value) {
        let block = self.new_block();
        (block, self.code.func.dfg.append_block_param(block, of))
    }

    fn goto(&mut self, block: clif::Block, values: &[clif::Value]) {
        let values: SmallVec<[BlockArg; 8]> = values.iter().copied().map(BlockArg::Value).collect();
        self.code.ins().jump(block, &values);
    }

    fn is_cold(&self) -> bool {
        self.code
            .func
            .layout
            .is_cold(self.code.current_block().expect("a block is open"))
    }

    fn start_block(&mut self, block: clif::Block, cold: bool) {
        self.code.func.layout.append_block(block);
        if cold {
            self.code.func.layout.set_cold(block);
        }
        self.code.goto_bottom(block);
    }

    /// Goes to `other` if `condition` holds, and otherwise on with a new block.
    fn leave_if(&mut self, condition: clif::Value, other: clif::Block) {
        let (next, cold) = (self.new_block(), self.is_cold());
        self.code.ins().brif(condition, other, &[], next, &[]);
        self.start_block(next, cold);
    }

    /// Fills a cold block, then goes on where the code was.
    fn aside(&mut self, block: clif::Block, fill: impl FnOnce(&mut Self)) {
        let position = self.code.position();
        self.start_block(block, true);
        fill(self);
        self.code.set_position(position);
    }
}
