//! The control-flow graph of a method: its decoded instructions, grouped into basic blocks.
//!
//! Building the graph also checks the structure of the code, reachable or not. Every register must
//! be in range, every branch and handler must lead to the start of an instruction, and every
//! payload must be of the kind that its instruction needs. (A *payload* is the data table of a
//! switch or of `fill-array-data`, which is stored among the instructions.) The analyses that run
//! over a graph rely on these checks and do not repeat them.
//!
//! A *node* is one decoded instruction. Its *pc* is its offset from the start of the method's code,
//! in 16-bit code units.

use std::ops::Range;

use rustc_hash::FxHashMap;
use vm_dex::{Bytecode, CodeItem, DexPc, Flow, Handler, Instruction, Op, Opcode, Payload};

use crate::deferred::{Check, Deferred};
use crate::error::{Result, VerifyError, reject};
use crate::operands;

/// The limit on the number of instructions times the number of registers. The analyses keep tables
/// with one bit for each such pair, and the limit keeps each table within 64 MB. For scale, a
/// method with 65,536 instructions and 1,024 registers uses an eighth of the limit.
const MAX_CELLS: usize = 1 << 29;
/// The limit on the number of branch edges, and on the number of exception edges. The size of the
/// code does not limit them enough, because many switches can share one payload and many try ranges
/// can share one list of handlers.
const MAX_EDGES: usize = 1 << 24;

/// Marks a code unit in `FlowGraph::node_at` that lies inside an instruction or a payload.
const INSIDE: u32 = u32::MAX;
/// Marks a code unit in `FlowGraph::node_at` at which a payload starts.
const PAYLOAD: u32 = u32::MAX - 1;

/// The index of the empty list in `FlowGraph::handler_lists`.
pub(crate) const NO_HANDLERS: u32 = 0;

/// One instruction and its place in the graph.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub pc: DexPc,
    pub instruction: Instruction,
    /// The index of the block that contains the instruction.
    pub block: u32,
    /// An index into `FlowGraph::handler_lists`. It is [`NO_HANDLERS`] unless the instruction can
    /// throw and lies in a try range.
    pub(crate) handlers: u32,
}

/// A basic block: a sequence of instructions that control enters only at the first. An exception
/// may leave the block at any instruction.
#[derive(Clone, Debug)]
pub struct Block {
    /// The block's instructions, as indices into [`FlowGraph::nodes`].
    pub nodes: Range<usize>,
    /// The block's part of `FlowGraph::successors`.
    successors: Range<usize>,
    /// Whether the block's last instruction can fall through although no instruction follows it, so
    /// that execution would run off the end of the code or into a payload.
    pub(crate) falls_off: bool,
}

/// The control-flow graph of one method.
#[derive(Clone, Debug)]
pub struct FlowGraph {
    registers: usize,
    nodes: Vec<Node>,
    blocks: Vec<Block>,
    /// The indices of the successors of all blocks, one block after another.
    successors: Vec<u32>,
    /// The distinct lists of exception handlers. The first list is empty.
    handler_lists: Vec<Vec<Handler>>,
    /// Maps each code unit to the index of the node that starts there, or to `INSIDE` or `PAYLOAD`.
    node_at: Vec<u32>,
}

impl FlowGraph {
    /// Decodes `code` into a graph. Fails if the structure of the code is invalid.
    pub fn build(code: &CodeItem<'_>) -> Result<FlowGraph> {
        FlowGraph::build_with(code, &[])
    }

    /// Builds the graph, but leaves out the edges that control can never take, because one of the
    /// `deferred` checks stops it at run time. The checks must be sorted.
    pub(crate) fn build_with(code: &CodeItem<'_>, deferred: &[Deferred]) -> Result<FlowGraph> {
        if code.ins > code.registers {
            reject!(
                0,
                "the arguments take {} registers, but the method has only {}",
                code.ins,
                code.registers
            );
        }

        let mut graph = FlowGraph {
            registers: code.registers.into(),
            // A typical instruction takes two code units. The cap limits how much is reserved in
            // advance for a huge method.
            nodes: Vec::with_capacity(code.bytecode.len().min(1 << 16) as usize / 2 + 1),
            blocks: Vec::new(),
            successors: Vec::new(),
            handler_lists: vec![Vec::new()],
            node_at: vec![INSIDE; code.bytecode.len() as usize],
        };
        graph.decode(code.bytecode)?;
        graph.attach_handlers(code)?;
        for bypass in deferred
            .iter()
            .filter(|deferred| deferred.check == Check::BypassHandlers)
        {
            graph.nodes[graph.node_at[bypass.pc as usize] as usize].handlers = NO_HANDLERS;
        }
        graph.split_into_blocks(code.bytecode, deferred)?;
        Ok(graph)
    }

    /// Returns a copy of the graph in which `monitor-exit` never throws.
    pub(crate) fn without_handlers_of_unlocks(&self) -> FlowGraph {
        let mut graph = self.clone();
        for node in graph
            .nodes
            .iter_mut()
            .filter(|node| node.instruction.op() == Op::MonitorExit)
        {
            node.handlers = NO_HANDLERS;
        }
        graph
    }

    /// Returns, for each block, whether any path leads to it from the method's entry.
    pub(crate) fn reached_blocks(&self) -> Vec<bool> {
        let mut reached = vec![false; self.blocks.len()];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let block = &self.blocks[index];
            let handlers = self.nodes[block.nodes.clone()]
                .iter()
                .flat_map(|node| self.handlers(node));
            pending.extend(handlers.map(|handler| self.block_at(handler.target)));
            pending.extend(
                self.successors(block)
                    .iter()
                    .map(|&successor| successor as usize),
            );
        }
        reached
    }

    /// Returns the number of registers that the method has.
    pub fn registers(&self) -> usize {
        self.registers
    }

    /// Returns the instructions in the order of their pcs.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Returns the blocks in the order of their pcs. The first is the method's entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Returns the indices of the blocks that may follow `block` when nothing throws: first the
    /// targets of its branch or switch, and then the block that it falls through to.
    pub fn successors(&self, block: &Block) -> &[u32] {
        &self.successors[block.successors.clone()]
    }

    /// Returns the handlers that may catch an exception from `node`. A handler sees the registers
    /// as they were before the instruction.
    pub fn handlers(&self, node: &Node) -> &[Handler] {
        &self.handler_lists[node.handlers as usize]
    }

    /// Iterates over the handlers of all try ranges, whether or not anything in the range can
    /// throw.
    pub(crate) fn all_handlers(&self) -> impl Iterator<Item = &Handler> {
        self.handler_lists.iter().flatten()
    }

    /// Returns the index of the node that starts at `pc`, or `None` if no instruction starts there.
    pub fn node_index(&self, pc: DexPc) -> Option<usize> {
        self.node_at
            .get(pc as usize)
            .filter(|&&index| index < PAYLOAD)
            .map(|&index| index as usize)
    }

    /// Returns the index of the block that contains the instruction at `pc`. Panics if no
    /// instruction starts there.
    pub fn block_at(&self, pc: DexPc) -> usize {
        self.node_at(pc).block as usize
    }

    /// Returns the node that starts at `pc`. Panics if there is none.
    pub(crate) fn node_at(&self, pc: DexPc) -> &Node {
        &self.nodes[self.node_at[pc as usize] as usize]
    }

    /// Returns whether the node with this index is the first of its block. Any other node can be
    /// reached only from the node before it.
    pub(crate) fn starts_block(&self, index: usize) -> bool {
        self.blocks[self.nodes[index].block as usize].nodes.start == index
    }

    /// Creates a node for each instruction, and checks that its registers are in range.
    fn decode(&mut self, code: Bytecode<'_>) -> Result<()> {
        let mut pc = 0;
        while pc < code.len() {
            if let Some(payload) = code.payload(pc)? {
                self.node_at[pc as usize] = PAYLOAD;
                pc += payload.units();
                continue;
            }

            let instruction = code.decode(pc)?;
            // `needed` becomes one more than the highest register that the instruction uses.
            let mut needed = operands::written(&instruction).end;
            operands::for_each_read(&instruction, |register| needed = needed.max(register + 1));
            if needed > self.registers {
                reject!(
                    pc,
                    "v{} is out of range: the method has {} registers",
                    needed - 1,
                    self.registers
                );
            }
            self.node_at[pc as usize] = self.nodes.len() as u32;
            self.nodes.push(Node {
                pc,
                instruction,
                block: 0,
                handlers: NO_HANDLERS,
            });
            pc += instruction.units();
        }

        if self.node_index(0).is_none() {
            reject!(0, "the code does not start with an instruction");
        }
        if self.nodes.len() * self.registers > MAX_CELLS {
            reject!(
                0,
                "the method is too large: {} instructions with {} registers",
                self.nodes.len(),
                self.registers
            );
        }
        Ok(())
    }

    /// Checks the try ranges, and records the handlers of each instruction that can throw inside
    /// one.
    fn attach_handlers(&mut self, code: &CodeItem<'_>) -> Result<()> {
        let mut list_at_offset = FxHashMap::default();
        let mut previous_end = 0;
        let mut edges = 0;
        for item in code.tries() {
            let start = item.start;
            let end = item.end;
            if start < previous_end || start >= end || end > code.bytecode.len() {
                reject!(
                    0,
                    "the try range {start:#06x} to {end:#06x} is empty, out of order or \
                     outside the code"
                );
            }
            if self.node_at[start as usize] == INSIDE {
                reject!(start, "a try range starts inside an instruction");
            }
            previous_end = end;

            // Try ranges that share a list of handlers in the file share it here too.
            let list = *list_at_offset
                .entry(item.handlers_offset)
                .or_insert(self.handler_lists.len());
            // An index just past the known lists means that this list is new.
            if list == self.handler_lists.len() {
                let handlers = code
                    .handlers(&item)
                    .map_err(|error| VerifyError::new(start, error))?;
                edges += handlers.len();
                self.handler_lists.push(handlers);
            }

            let first = self.nodes.partition_point(|node| node.pc < start);
            let covered = self.nodes[first..]
                .iter_mut()
                .take_while(|node| node.pc < end);
            for node in covered.filter(|node| node.instruction.opcode.can_throw()) {
                node.handlers = list as u32;
                edges += self.handler_lists[list].len();
            }
            if edges > MAX_EDGES {
                reject!(start, "the method has too many exception handlers");
            }
        }
        Ok(())
    }

    /// Groups the nodes into blocks and connects the blocks. A *leader* is a node that a branch or
    /// a handler leads to, and it always starts a block.
    fn split_into_blocks(&mut self, code: Bytecode<'_>, deferred: &[Deferred]) -> Result<()> {
        let mut is_leader = vec![false; self.nodes.len()];
        for handler in self.all_handlers() {
            let Some(index) = self.node_index(handler.target) else {
                reject!(
                    0,
                    "the exception handler at {:#06x} is not the start of an instruction",
                    handler.target
                );
            };
            is_leader[index] = true;
        }

        // `jumps` lists the target nodes of all branches and switches in order. The targets of node
        // `n` end at position `jump_ends[n]` of that list.
        let mut jumps = Vec::new();
        let mut jump_ends = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            self.find_targets(code, node, &mut jumps)?;
            jump_ends.push(jumps.len());
        }
        for &target in &jumps {
            is_leader[target as usize] = true;
        }

        // Walk through the nodes, and close the current block after each node that ends one.
        // `first_node` and `first_jump` say where that block starts in `nodes` and in `jumps`.
        let mut first_node = 0;
        let mut first_jump = 0;
        for index in 0..self.nodes.len() {
            self.nodes[index].block = self.blocks.len() as u32;
            let Node {
                pc, instruction, ..
            } = self.nodes[index];
            let flow = instruction.opcode.flow();
            let continues =
                flow.contains(Flow::CONTINUE) && !Deferred::includes(deferred, pc, Check::EndsPath);
            let next = if continues {
                self.node_index(pc + instruction.units())
            } else {
                None
            };
            // The block goes on if this node can only fall through, and nothing else leads to the
            // next node.
            if next.is_some_and(|next| !is_leader[next])
                && !flow.intersects(Flow::BRANCH | Flow::SWITCH)
            {
                continue;
            }

            let first_successor = self.successors.len();
            self.successors.extend(&jumps[first_jump..jump_ends[index]]);
            self.successors.extend(next.map(|next| next as u32));
            self.blocks.push(Block {
                nodes: first_node..index + 1,
                successors: first_successor..self.successors.len(),
                falls_off: continues && next.is_none(),
            });
            first_node = index + 1;
            first_jump = jump_ends[index];
        }

        // The successors were recorded as node indices, because later blocks had no index yet.
        for successor in &mut self.successors {
            *successor = self.nodes[*successor as usize].block;
        }
        Ok(())
    }

    /// Appends the indices of the nodes that `node` may jump to, and checks its payload if it has
    /// one.
    fn find_targets(&self, code: Bytecode<'_>, node: &Node, targets: &mut Vec<u32>) -> Result<()> {
        let Node {
            pc, instruction, ..
        } = *node;
        let mut jump = |offset: i32| {
            let target = pc.checked_add_signed(offset);
            let Some(index) = target.and_then(|target| self.node_index(target)) else {
                reject!(
                    pc,
                    "the branch by {offset:+} does not lead to the start of an instruction"
                );
            };
            if targets.len() > MAX_EDGES {
                reject!(pc, "the method has too many branches");
            }
            targets.push(index as u32);
            Ok(())
        };
        if instruction.opcode.flow().contains(Flow::BRANCH) {
            if instruction.offset == 0 && instruction.opcode != Opcode::Goto32 {
                reject!(pc, "only goto/32 may branch to itself");
            }
            return jump(instruction.offset);
        }
        let op = instruction.op();
        if !matches!(op, Op::PackedSwitch | Op::SparseSwitch | Op::FillArrayData) {
            return Ok(());
        }

        let payload_pc = instruction.target(pc);
        if self.node_at.get(payload_pc as usize) != Some(&PAYLOAD) || payload_pc % 2 != 0 {
            reject!(
                pc,
                "the offset {:+} does not lead to an aligned payload",
                instruction.offset
            );
        }
        match (op, code.payload(payload_pc)?) {
            (Op::FillArrayData, Some(Payload::ArrayData(_))) => Ok(()),
            // The guard tests that the payload's format matches the opcode. `first_key` returns
            // `Some` only for the payload of a packed switch.
            (Op::PackedSwitch | Op::SparseSwitch, Some(Payload::Switch(switch)))
                if switch.first_key().is_some() == (op == Op::PackedSwitch) =>
            {
                if !switch.cases().is_sorted_by(|a, b| a.0 < b.0) {
                    reject!(pc, "the keys of the switch do not ascend");
                }
                switch.cases().try_for_each(|(_, offset)| jump(offset))
            }
            _ => reject!(
                pc,
                "the payload at {payload_pc:#06x} is not one for {}",
                instruction.opcode
            ),
        }
    }
}
