//! The compiler's intermediate representation: a control-flow graph in static single assignment
//! (SSA) form.
//!
//! A [`Graph`] holds the code of one compilation, inlined methods included. Each instruction
//! defines at most one value, so a [`Value`] names both the instruction and its result.
//!
//! As in dex, a value has one of three *kinds*: 32 bits, 64 bits or a reference. The operation that
//! reads the bits decides whether they are an integer or a floating-point number.
//!
//! `op` lists the operations, `site` describes the places where compiled code calls out or
//! deoptimises, and `check` lists the rules that hold between passes.

mod check;
mod display;
mod op;
mod site;

use cranelift_codegen::entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::Kind;
use vm_heap::{Memory, ObjRef, ShapeKind};
use vm_interp::api::{ClassId, ClassRef, Method};

pub use self::op::{Atomic, Cc, FieldSlot, Id, Leaf, Math, Op, Place};
pub use self::site::{
    DeoptReason, Fault, FrameRegister, InlineScope, InlineScopeId, OnThrow, Point, RuntimeCall,
    Site, SiteId,
};
use crate::flow::FlowAnalysis;
use crate::folded::FoldedObjects;

/// Names an instruction, and also the result of that instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// Names a basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// The block in which the compiled code starts.
pub const ENTRY: Block = Block(0);

/// The arguments of an instruction.
pub type Args = SmallVec<[Value; 4]>;

/// An instruction.
#[derive(Clone)]
pub struct Inst {
    pub op: Op,
    pub args: Args,
    /// The kind of the result, or `None` if there is no result.
    pub kind: Option<Kind>,
    /// The block that holds the instruction. A constant is in no block, and has [`ENTRY`] here.
    pub block: Block,
    /// What the runtime must know about the instruction, if it can call Java code or the runtime.
    pub site: Option<SiteId>,
    /// The deoptimisation state: the values that the interpreter needs in order to take over here.
    /// There is one for each of [`Site::registers`], in the same order.
    pub state: Vec<Value>,
}

impl Inst {
    /// Makes an instruction that has no site and is not yet in a block.
    pub fn new(op: Op, args: &[Value], kind: Option<Kind>) -> Inst {
        Inst {
            op,
            args: args.into(),
            kind,
            block: ENTRY,
            site: None,
            state: Vec::new(),
        }
    }
}

/// The contents and edges of a basic block.
#[derive(Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    /// The instructions other than phis. The last one is the terminator.
    pub insts: Vec<Value>,
    /// The blocks that lead to this one. Each phi has its inputs in the same order.
    pub predecessors: SmallVec<[Block; 2]>,
    pub successors: SmallVec<[Block; 2]>,
    /// Whether the block is expected to run seldom. Cold blocks are placed after the rest of the
    /// code.
    pub cold: bool,
}

/// The class of an [`Op::Virtual`] object, and the fields for which it has values. All its other
/// fields are zero.
pub struct Layout {
    pub class: ClassRef,
    pub slots: Vec<FieldSlot>,
}

/// The code of one compilation.
pub struct Graph {
    /// Every instruction that was ever made, including those that passes have since removed.
    pub insts: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The compiled method, and each copy of a method that was inlined into it.
    pub scopes: PrimaryMap<InlineScopeId, InlineScope>,
    pub sites: PrimaryMap<SiteId, Site>,
    /// The layouts that [`Op::Virtual`] refers to by index.
    pub layouts: Vec<Layout>,
    /// The cases of each [`Op::Switch`], sorted by key. A case is a key and an index into the
    /// successors of the switch's block.
    pub switches: Vec<Vec<(i32, u32)>>,
    /// The parameter that holds `this`, which is never null.
    pub receiver: Option<Value>,
    /// The heap, from which constant objects are read.
    pub memory: Memory,
    /// Reads the references that become constants, and keeps their objects alive.
    pub folded: &'static FoldedObjects,
    /// The constants made so far, by their bits and kind. Each exists once, so that equal constants
    /// are the same [`Value`].
    constants: FxHashMap<(i64, Kind), Value>,
}

impl std::ops::Index<Value> for Graph {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl std::ops::IndexMut<Value> for Graph {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Graph {
    pub fn new(memory: Memory, folded: &'static FoldedObjects) -> Graph {
        Graph {
            insts: PrimaryMap::new(),
            blocks: [BlockData::default()].into_iter().collect(),
            scopes: PrimaryMap::new(),
            sites: PrimaryMap::new(),
            layouts: Vec::new(),
            switches: Vec::new(),
            receiver: None,
            memory,
            folded,
            constants: FxHashMap::default(),
        }
    }

    /// Computes the block order, dominators and loops of the graph as it is now.
    pub fn flow(&self) -> FlowAnalysis<Block> {
        FlowAnalysis::compute(ENTRY, |block| &self.blocks[block].successors)
    }

    /// Returns the constant with these bits. Null and the int 0 are one constant, as they are in
    /// dex.
    pub fn constant(&mut self, bits: i64, kind: Kind) -> Value {
        let bits = if kind == Kind::Wide {
            bits
        } else {
            (bits as i32).into()
        };
        let kind = if bits == 0 && kind == Kind::Object {
            Kind::Single
        } else {
            kind
        };
        let inst = || Inst::new(Op::Const(bits), &[], Some(kind));
        *self
            .constants
            .entry((bits, kind))
            .or_insert_with(|| self.insts.push(inst()))
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(value.into(), Kind::Single)
    }

    /// Returns the constant for an object. The object must never die: it must be a permanent root,
    /// or [`FoldedObjects::read`] must have returned it.
    pub fn object(&mut self, object: ObjRef) -> Value {
        self.constant(object.bits().into(), Kind::Object)
    }

    /// Returns the constant for the class's ID, which is what [`Op::ClassOf`] yields for its
    /// instances.
    pub fn class_id(&mut self, class: ClassRef) -> Value {
        self.int(class.id().bits() as i32)
    }

    /// Returns the constant for the address of the [`Method`], which is what [`Op::Call`] takes.
    pub fn method(&mut self, method: &'static Method) -> Value {
        self.constant(std::ptr::from_ref(method).addr() as i64, Kind::Wide)
    }

    /// Returns the bits of `value` if it is a constant.
    pub fn bits(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Returns the object that `value` refers to, if it is a constant reference other than null.
    pub fn constant_object(&self, value: Value) -> Option<ObjRef> {
        if !self.is_reference(value) {
            return None;
        }
        ObjRef::from_bits(self.bits(value)? as u32)
    }

    /// Returns the class that `value` names, if it is constant and not 0. `value` must stand for a
    /// class ID.
    pub fn constant_class(&self, value: Value) -> Option<ClassRef> {
        let id = self.bits(value).filter(|&id| id != 0)?;
        // SAFETY: a constant that stands for a class ID was made from a class by `class_id`, or is
        // 0, which was excluded above.
        Some(unsafe { ClassRef::from_id(self.memory, ClassId::from_bits(id as u32)) })
    }

    /// Returns the class that `value` stands for, if it is a constant mirror (a `java.lang.Class`
    /// object).
    pub fn mirrored_class(&self, value: Value) -> Option<ClassRef> {
        if self.exact_class(value)?.shape().kind() != ShapeKind::Mirror {
            return None;
        }
        let mirror = self.constant_object(value)?;
        // SAFETY: a constant object never dies, and a mirror holds the ID of the class that it
        // stands for.
        Some(unsafe {
            ClassRef::from_id(
                self.memory,
                ClassId::from_bits(self.memory.mirror_word(mirror)),
            )
        })
    }

    /// Returns the class of an object that is allocated in this graph or is a constant.
    pub fn exact_class(&self, value: Value) -> Option<ClassRef> {
        match self[value].op {
            Op::New(class) | Op::NewArray(class) => Some(class.0),
            _ => {
                let object = self.constant_object(value)?;
                // SAFETY: a constant object never dies, and its header holds the ID of its class.
                Some(unsafe {
                    ClassRef::from_id(
                        self.memory,
                        ClassId::from_bits(self.memory.shape_word(object)),
                    )
                })
            }
        }
    }

    pub fn is_reference(&self, value: Value) -> bool {
        self[value].kind == Some(Kind::Object)
    }

    pub fn is_wide(&self, value: Value) -> bool {
        self[value].kind == Some(Kind::Wide)
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Makes an instruction that belongs to `block`. The caller must add it to the block's list.
    pub fn create(&mut self, block: Block, inst: Inst) -> Value {
        self.insts.push(Inst { block, ..inst })
    }

    /// Adds an instruction to the end of `block`.
    pub fn append(&mut self, block: Block, inst: Inst) -> Value {
        let value = self.create(block, inst);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn add_phi(&mut self, block: Block, kind: Kind, args: &[Value]) -> Value {
        let phi = self.create(block, Inst::new(Op::Phi, args, Some(kind)));
        self.blocks[block].phis.push(phi);
        phi
    }

    /// Adds an edge. The caller must give each phi of `to` an input for it.
    pub fn connect(&mut self, from: Block, to: Block) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
    }

    /// Ends the block `from` with a jump to `to`.
    pub fn jump(&mut self, from: Block, to: Block) {
        self.append(from, Inst::new(Op::Jump, &[], None));
        self.connect(from, to);
    }

    /// Removes `from` from the predecessors of `block`, and its input from each phi. The successors
    /// of `from` are left as they are.
    pub fn forget_predecessor(&mut self, block: Block, from: Block) {
        let index = self.predecessor_index(block, from);
        self.blocks[block].predecessors.remove(index);
        for &phi in &self.blocks[block].phis {
            // A phi that has been replaced stays in the list, as an alias, until the next cleanup.
            if self.insts[phi].op == Op::Phi {
                self.insts[phi].args.remove(index);
            }
        }
    }

    /// Returns the position of `from` among the predecessors of `block`, which is also the position
    /// of its input in each phi.
    pub fn predecessor_index(&self, block: Block, from: Block) -> usize {
        self.blocks[block]
            .predecessors
            .iter()
            .position(|&other| other == from)
            .expect("edges are in both lists")
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self.blocks[block]
            .insts
            .last()
            .expect("a finished block has a terminator")
    }

    /// Makes every use of `old` a use of `new`. The graph keeps no lists of uses, so `old` becomes
    /// an [`Op::Alias`], and each user is updated later by [`Graph::resolve_operands`].
    pub fn replace(&mut self, old: Value, new: Value) {
        self[old] = Inst {
            block: self[old].block,
            ..Inst::new(Op::Alias, &[new], self[old].kind)
        };
    }

    /// Follows aliases to the value that has replaced `value`. Returns `value` itself if it was not
    /// replaced.
    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Alias {
            value = self[value].args[0];
        }
        value
    }

    /// Replaces each alias among the instruction's arguments and state by the value that it stands
    /// for.
    pub fn resolve_operands(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = self.resolve(self[value].args[index]);
        }
        for index in 0..self[value].state.len() {
            self[value].state[index] = self.resolve(self[value].state[index]);
        }
    }

    /// Visits each of `operands`. For an [`Op::Virtual`] object it visits the values of the fields
    /// instead.
    pub fn for_each_in(&self, operands: &[Value], visit: &mut impl FnMut(Value)) {
        for &operand in operands {
            match self[operand].op {
                Op::Virtual(_) => self.for_each_in(&self[operand].args, visit),
                _ => visit(operand),
            }
        }
    }

    /// Counts the uses of each value in reachable blocks, both as an argument and in a
    /// deoptimisation state.
    pub fn use_counts(&self, flow: &FlowAnalysis<Block>) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.insts.len());
        for value in flow.order.iter().flat_map(|&block| self.values(block)) {
            self.for_each_in(&self[value].args, &mut |operand| counts[operand] += 1);
            self.for_each_in(&self[value].state, &mut |operand| counts[operand] += 1);
        }
        counts
    }

    /// Returns whether the block has one predecessor and does nothing but jump to a block without
    /// phis. Such a block needs no machine code.
    pub fn is_bare_edge(&self, block: Block) -> bool {
        let BlockData {
            insts,
            predecessors,
            successors,
            ..
        } = &self.blocks[block];
        let only_jumps = predecessors.len() == 1 && insts.len() == 1 && successors.len() == 1;
        only_jumps && self.blocks[successors[0]].phis.is_empty()
    }

    /// Returns the block's phis, followed by its other instructions.
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> {
        self.blocks[block]
            .phis
            .iter()
            .chain(&self.blocks[block].insts)
            .copied()
    }

    /// Returns the condition that holds throughout `block`, if the only way into the block is one
    /// arm of a branch. The result `(cc, a, b)` means that `a` and `b` satisfy the comparison `cc`.
    pub fn entry_condition(&self, block: Block) -> Option<(Cc, Value, Value)> {
        use cranelift_codegen::ir::condcodes::CondCode;
        let [from] = self.blocks[block].predecessors[..] else {
            return None;
        };
        let Inst {
            op: Op::Branch(cc),
            ref args,
            ..
        } = self[self.terminator(from)]
        else {
            return None;
        };
        let is_first_arm = self.blocks[from].successors[0] == block;
        let cc = if is_first_arm { cc } else { cc.complement() };
        Some((cc, args[0], args[1]))
    }
}
