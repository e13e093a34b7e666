//! The compiler's SSA form.
//!
//! Like a dex register, a value is 32 bits, 64 bits or a reference; whether bits are a number in floating point is up
//! to the operation that reads them. The module `check` lists the rules that hold between passes.

mod check;
mod display;
mod op;
mod site;

use cranelift_codegen::entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vm_dex::Kind;
use vm_heap::{Memory, ObjRef, ShapeKind};
use vm_interp::{Class, Method};

pub use self::op::{Atomic, Cc, Id, Leaf, Math, Op, Place, Slot};
pub use self::site::{
    Action, Exit, Fault, FrameRegister, OnThrow, Point, Scope, ScopeId, Site, SiteId,
};
use crate::flow::Flow;
use crate::folded::FoldedObjects;

/// An instruction, and its result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

pub const ENTRY: Block = Block(0);

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub struct Inst {
    pub op: Op,
    pub args: Args,
    pub kind: Option<Kind>,
    pub block: Block,
    pub site: Option<SiteId>,
    /// What the interpreter needs in order to take over here, in the order of the site's registers.
    pub state: Vec<Value>,
}

impl Inst {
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

#[derive(Default)]
pub struct BlockData {
    pub phis: Vec<Value>,
    pub insts: Vec<Value>,
    pub predecessors: SmallVec<[Block; 2]>,
    pub successors: SmallVec<[Block; 2]>,
    /// It is expected to run seldom.
    pub cold: bool,
}

/// The fields that an [`Op::Virtual`] has values for. The others are zero.
pub struct Layout {
    pub class: &'static Class,
    pub slots: Vec<Slot>,
}

pub struct Graph {
    pub insts: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub sites: PrimaryMap<SiteId, Site>,
    pub layouts: Vec<Layout>,
    /// For each switch its keys, ascending, each with an index into the block's successors.
    pub switches: Vec<Vec<(i32, u32)>>,
    /// The parameter that is `this`.
    pub receiver: Option<Value>,
    pub memory: Memory,
    /// Reads the references that become constants, and keeps their objects alive.
    pub folded: &'static FoldedObjects,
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

    pub fn flow(&self) -> Flow<Block> {
        Flow::compute(ENTRY, |block| &self.blocks[block].successors)
    }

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

    /// The object must never die: it is a permanent root, or [`FoldedObjects::read`] has returned it.
    pub fn object(&mut self, object: ObjRef) -> Value {
        self.constant(object.bits().into(), Kind::Object)
    }

    pub fn class_word(&mut self, class: &Class) -> Value {
        self.int(class.word() as i32)
    }

    pub fn method(&mut self, method: &'static Method) -> Value {
        self.constant(std::ptr::from_ref(method).addr() as i64, Kind::Wide)
    }

    pub fn bits(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn constant_object(&self, value: Value) -> Option<ObjRef> {
        self.bits(value)
            .filter(|_| self.is_reference(value))
            .and_then(|bits| ObjRef::from_bits(bits as u32))
    }

    /// The class that `value`, a class word, names if it is constant.
    pub fn constant_class(&self, value: Value) -> Option<&'static Class> {
        // SAFETY: a constant that stands for a class word was made from a class, or is the 0 that null has.
        self.bits(value)
            .filter(|&word| word != 0)
            .map(|word| unsafe { Class::from_word(self.memory, word as u32) })
    }

    /// The class that `value` stands for, if it is a constant `Class` object.
    pub fn mirrored_class(&self, value: Value) -> Option<&'static Class> {
        let is_mirror = self.exact_class(value)?.shape().kind() == ShapeKind::Mirror;
        // SAFETY: a constant object is alive, and a mirror keeps the word of its class.
        self.constant_object(value)
            .filter(|_| is_mirror)
            .map(|it| unsafe { Class::from_word(self.memory, self.memory.mirror_word(it)) })
    }

    /// The class of an object that is new or constant.
    pub fn exact_class(&self, value: Value) -> Option<&'static Class> {
        match self[value].op {
            Op::New(class) | Op::NewArray(class) => Some(class.0),
            // SAFETY: a constant object is alive, and its header names its class.
            _ => self
                .constant_object(value)
                .map(|it| unsafe { Class::from_word(self.memory, self.memory.shape_word(it)) }),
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

    /// Makes an instruction for `block`, which the caller puts in its list.
    pub fn create(&mut self, block: Block, inst: Inst) -> Value {
        self.insts.push(Inst { block, ..inst })
    }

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

    pub fn connect(&mut self, from: Block, to: Block) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
    }

    pub fn jump(&mut self, from: Block, to: Block) {
        self.append(from, Inst::new(Op::Jump, &[], None));
        self.connect(from, to);
    }

    /// Removes an edge from its target's side: the predecessor, and its value in each phi.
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

    /// Makes every use of `old` a use of `new`, lazily: see [`Graph::resolve_operands`].
    pub fn replace(&mut self, old: Value, new: Value) {
        self[old] = Inst {
            block: self[old].block,
            ..Inst::new(Op::Alias, &[new], self[old].kind)
        };
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Alias {
            value = self[value].args[0];
        }
        value
    }

    pub fn resolve_operands(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = self.resolve(self[value].args[index]);
        }
        for index in 0..self[value].state.len() {
            self[value].state[index] = self.resolve(self[value].state[index]);
        }
    }

    /// Visits the operands, looking through virtual objects to their fields.
    pub fn for_each_in(&self, operands: &[Value], visit: &mut impl FnMut(Value)) {
        for &operand in operands {
            match self[operand].op {
                Op::Virtual(_) => self.for_each_in(&self[operand].args, visit),
                _ => visit(operand),
            }
        }
    }

    pub fn use_counts(&self, flow: &Flow<Block>) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.insts.len());
        for value in flow.order.iter().flat_map(|&block| self.values(block)) {
            self.for_each_in(&self[value].args, &mut |operand| counts[operand] += 1);
            self.for_each_in(&self[value].state, &mut |operand| counts[operand] += 1);
        }
        counts
    }

    /// Whether the block only stands on the way from a branch to a block without phis.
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

    /// The phis, then the instructions.
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> {
        self.blocks[block]
            .phis
            .iter()
            .chain(&self.blocks[block].insts)
            .copied()
    }

    /// The condition that holds throughout `block` because of the branch that leads to it.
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
        Some((
            if self.blocks[from].successors[0] == block {
                cc
            } else {
                cc.complement()
            },
            args[0],
            args[1],
        ))
    }
}
