//! Prints a graph for people to read. `docs/internals/tour.md` explains the notation.
//!
//! Unlike the graph's `Display`, which is for debugging the compiler, the text is the same in every
//! run. Values and blocks are numbered in the order in which they are first printed. Classes,
//! fields and methods appear by name, although the graph holds their IDs, offsets and addresses. An
//! instruction that a pass has replaced ([`Op::Alias`]) is left out, and the instructions that use
//! it show its replacement.

use rustc_hash::FxHashMap;
use vm_interp::api::{ClassRef, Vm};

use crate::ir::{Block, Cc, FieldSlot, Graph, Inst, Op, Place, RuntimeCall, Value};

/// Prints the successive graphs of one compilation, and keeps their numbering consistent.
pub struct Printer {
    /// The loaded classes, among which names are looked up.
    classes: Vec<ClassRef>,
    values: FxHashMap<Value, usize>,
    blocks: FxHashMap<Block, usize>,
}

impl Printer {
    pub fn new(vm: &'static Vm) -> Printer {
        Printer {
            classes: vm.loaded_classes(),
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
        }
    }

    /// Returns the reachable blocks as text, in reverse postorder.
    pub fn print(&mut self, graph: &Graph) -> String {
        let order = graph.flow().order;
        let listed = |block| {
            graph
                .values(block)
                .filter(|&value| graph[value].op != Op::Alias)
        };

        // Number the definitions first, because a phi or a jump can name one that comes later.
        for &block in &order {
            self.block(block);
            for value in listed(block).filter(|&value| graph[value].kind.is_some()) {
                self.value(value);
            }
        }

        let mut text = String::new();
        for &block in &order {
            let cold = if graph.blocks[block].cold {
                " cold"
            } else {
                ""
            };
            text += &format!("{}:{cold}\n", self.block(block));
            for value in listed(block) {
                text += "  ";
                if graph[value].kind.is_some() {
                    text += &format!("{} = ", self.value(value));
                }
                text += self.operation(graph, block, &graph[value]).trim_end();
                text += &self.state(graph, &graph[value]);
                text += "\n";
            }
        }
        text
    }

    /// Returns the block's name, and gives it the next number if it has none yet.
    fn block(&mut self, block: Block) -> String {
        let next = self.blocks.len();
        format!("b{}", self.blocks.entry(block).or_insert(next))
    }

    /// Returns the value's name, and gives it the next number if it has none yet.
    fn value(&mut self, value: Value) -> String {
        let next = self.values.len();
        format!("%{}", self.values.entry(value).or_insert(next))
    }

    /// Returns an instruction's operation with its arguments. `block` holds the instruction.
    fn operation(&mut self, graph: &Graph, block: Block, inst: &Inst) -> String {
        let args = self.arguments(graph, inst);
        let all = args.join(", ");
        let condition = |cc| format!("{} {} {}", args[0], symbol(cc), args[1]);
        let edges = &graph.blocks[block];
        let successors: Vec<String> = edges.successors.iter().map(|&to| self.block(to)).collect();

        match inst.op {
            Op::Parameter(index) => format!("parameter {index}"),
            Op::Phi => {
                let mut inputs = Vec::new();
                for (&from, input) in edges.predecessors.iter().zip(&args) {
                    inputs.push(format!("{}: {input}", self.block(from)));
                }
                format!("phi {}", inputs.join(", "))
            }
            Op::Binary(op, num) => format!("{}-{} {all}", lowercase(op), lowercase(num)),
            Op::Unary(op, num) => format!("{}-{} {all}", lowercase(op), lowercase(num)),
            Op::Math(op, num) => format!("{}-{} {all}", lowercase(op), lowercase(num)),
            Op::Convert(from, to) => format!("{}-to-{} {all}", lowercase(from), lowercase(to)),
            Op::Select(cc) => format!("select {} ? {} : {}", condition(cc), args[2], args[3]),
            Op::Load(place) => format!("load {}", self.place(graph, inst, place, &args)),
            Op::Store(place) => {
                let stored = &args[args.len() - 1];
                format!("store {} = {stored}", self.place(graph, inst, place, &args))
            }
            Op::New(class) | Op::NewArray(class) => format!("new {class:?} {all}"),
            Op::InstanceOf(class) => format!("instance-of {all}, {class:?}"),
            Op::Castable(class) => format!("castable {all}, {class:?}"),
            Op::InterfaceMethod(method) => format!("interface-method {all}, {method:?}"),
            Op::Guard(cc) => format!("guard {} else {}", condition(cc), failure(graph, inst)),
            Op::Trap => format!("trap {}", failure(graph, inst)),
            Op::Jump => format!("jump {}", successors[0]),
            Op::Branch(cc) => {
                format!(
                    "if {} then {} else {}",
                    condition(cc),
                    successors[0],
                    successors[1]
                )
            }
            Op::Switch(_) => format!("switch {all} to {}", successors.join(", ")),
            op => format!("{} {all}", lowercase(op)),
        }
    }

    /// Returns the text of each argument. A constant is only bits, so the instruction that uses it
    /// decides whether it is shown as a number, a class or a method.
    fn arguments(&mut self, graph: &Graph, inst: &Inst) -> Vec<String> {
        let first = inst.args.first().map(|&arg| graph[graph.resolve(arg)].op);
        let mut texts = Vec::new();
        for (index, &argument) in inst.args.iter().enumerate() {
            let bits = graph.bits(graph.resolve(argument));
            // A constant is a class ID if the operation takes one, or if it is compared with an
            // object's class. It is a method's address if it is called, or if it is compared with
            // the result of a method lookup.
            let name = match (inst.op, index, first) {
                (Op::Mirror | Op::VirtualMethod(_) | Op::InterfaceMethod(_), 0, _)
                | (Op::Guard(_) | Op::Branch(_), 1, Some(Op::ClassOf)) => {
                    bits.and_then(|id| Some(self.class(id as u32)?.to_string()))
                }
                (Op::Call, 0, _) | (_, 1, Some(Op::VirtualMethod(_) | Op::InterfaceMethod(_))) => {
                    bits.and_then(|address| self.method_name(address as usize))
                }
                _ => None,
            };
            texts.push(name.unwrap_or_else(|| self.operand(graph, argument)));
        }
        texts
    }

    /// Returns the text for a value that is used as an operand: a constant or virtual object in
    /// full, and any other value by its number.
    fn operand(&mut self, graph: &Graph, value: Value) -> String {
        let value = graph.resolve(value);
        match graph[value].op {
            Op::Const(bits) => match (graph.mirrored_class(value), graph.exact_class(value)) {
                (Some(class), _) => format!("{class}.class"),
                (None, Some(class)) => format!("(a {class})"),
                (None, None) => bits.to_string(),
            },
            Op::Virtual(layout) => {
                let layout = &graph.layouts[layout as usize];
                let mut fields = Vec::new();
                for (&slot, &field) in layout.slots.iter().zip(&graph[value].args) {
                    let name = self.field_name(slot, false);
                    fields.push(format!("{name}={}", self.operand(graph, field)));
                }
                format!("virtual {}({})", layout.class, fields.join(" "))
            }
            _ => self.value(value),
        }
    }

    /// Returns the location that a load or store accesses.
    fn place(&self, graph: &Graph, inst: &Inst, place: Place, args: &[String]) -> String {
        match place {
            Place::Field(slot) => {
                // A static field is stored in its class's `java.lang.Class` object.
                let is_static = graph.mirrored_class(graph.resolve(inst.args[0])).is_some();
                format!("{}.{}", args[0], self.field_name(slot, is_static))
            }
            Place::Element(_) => format!("{}[{}]", args[0], args[1]),
            Place::Raw(_) => format!("{} + {}", args[0], args[1]),
        }
    }

    /// Returns the instruction's deoptimisation state in braces, or nothing if it has none. A dex
    /// register has one prime (`'`) for each level of inlining.
    fn state(&mut self, graph: &Graph, inst: &Inst) -> String {
        let Some(site) = inst.site.filter(|_| !inst.state.is_empty()) else {
            return String::new();
        };
        let mut entries = Vec::new();
        for (entry, &value) in graph.sites[site].registers.iter().zip(&inst.state) {
            let primes = "'".repeat(entry.depth.into());
            entries.push(format!(
                "v{}{primes}={}",
                entry.register,
                self.operand(graph, value)
            ));
        }
        format!("  {{{}}}", entries.join(" "))
    }

    fn class(&self, id: u32) -> Option<ClassRef> {
        self.classes
            .iter()
            .copied()
            .find(|class| class.id().bits() == id)
    }

    fn method_name(&self, address: usize) -> Option<String> {
        let mut methods = self.classes.iter().flat_map(|class| class.methods());
        let method = methods.find(|&method| std::ptr::from_ref(method).addr() == address)?;
        Some(format!("{}.{}", method.class(), method.name()))
    }

    /// Returns the field's name, or its offset if the class declares no field there.
    fn field_name(&self, slot: FieldSlot, is_static: bool) -> String {
        let fields = match self.class(slot.holder) {
            Some(class) if is_static => class.static_fields(),
            Some(class) => class.instance_fields(),
            None => &[],
        };
        match fields
            .iter()
            .find(|field| field.offset() == slot.offset as usize)
        {
            Some(field) => field.name().to_string(),
            None => slot.offset.to_string(),
        }
    }
}

/// Says what happens when a guard fails or a trap is reached.
fn failure(graph: &Graph, inst: &Inst) -> String {
    let site = inst.site.expect("guards and traps call the runtime");
    match graph.sites[site].runtime_call {
        RuntimeCall::Deoptimize(reason) => format!("deoptimise({reason:?})"),
        RuntimeCall::Fault(fault) => format!("throw({fault:?})"),
        other => lowercase(other),
    }
}

/// Returns the operator for a condition code. The unsigned comparisons end in `u`.
fn symbol(cc: Cc) -> &'static str {
    match cc {
        Cc::Equal => "==",
        Cc::NotEqual => "!=",
        Cc::SignedLessThan => "<",
        Cc::SignedLessThanOrEqual => "<=",
        Cc::SignedGreaterThan => ">",
        Cc::SignedGreaterThanOrEqual => ">=",
        Cc::UnsignedLessThan => "<u",
        Cc::UnsignedLessThanOrEqual => "<=u",
        Cc::UnsignedGreaterThan => ">u",
        Cc::UnsignedGreaterThanOrEqual => ">=u",
    }
}

/// Returns the name of an enum's variant without its fields, in the style of dex's mnemonics:
/// `LoopEntry` becomes `loop-entry`.
fn lowercase(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}")
        .chars()
        .take_while(char::is_ascii_alphanumeric)
    {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
