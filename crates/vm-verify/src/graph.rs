//! A method's instructions, in basic blocks.
//!
//! Building the graph checks the shape of the code, reachable or not: every register is in range, every branch and
//! handler leads to the start of an instruction, and every payload is of its instruction's kind. So the analyses that
//! run over a graph index without checks of their own.

use std::ops::Range;

use rustc_hash::FxHashMap;
use vm_dex::{Bytecode, CodeItem, DexPc, Flow, Handler, Instruction, Op, Opcode, Payload};

use crate::deferred::{Check, Deferred};
use crate::error::{Result, VerifyError, reject};
use crate::operands;

/// Bounds the analyses' tables, which have a bit for each register at each instruction, to 64 MB. It is eight times
/// what 65,536 instructions with 1,024 registers need.
const MAX_CELLS: usize = 1 << 29;
/// Switches can share a payload and tries a list of handlers, so the code's size does not bound the edges.
const MAX_EDGES: usize = 1 << 24;

/// In `FlowGraph::node_at`: the pc is inside an instruction or a payload.
const INSIDE: u32 = u32::MAX;
/// In `FlowGraph::node_at`: a payload starts here.
const PAYLOAD: u32 = u32::MAX - 1;

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub pc: DexPc,
    pub instruction: Instruction,
    /// The index of its block.
    pub block: u32,
    /// An index into `FlowGraph::handler_lists`; 0, the empty list, unless it can throw inside a try.
    pub(crate) handlers: u32,
}

/// Control enters a block only at its start. An exception may leave it at any instruction.
#[derive(Clone, Debug)]
pub struct Block {
    /// Indices into [`FlowGraph::nodes`].
    pub nodes: Range<usize>,
    successors: Range<usize>,
    /// The last instruction can continue, but no instruction follows it.
    pub(crate) falls_off: bool,
}

#[derive(Clone, Debug)]
pub struct FlowGraph {
    registers: usize,
    nodes: Vec<Node>,
    blocks: Vec<Block>,
    successors: Vec<u32>,
    handler_lists: Vec<Vec<Handler>>,
    /// For each code unit, the index of the node that starts there, `INSIDE` or `PAYLOAD`.
    node_at: Vec<u32>,
}

impl FlowGraph {
    pub fn build(code: &CodeItem<'_>) -> Result<FlowGraph> {
        FlowGraph::build_with(code, &[])
    }

    /// Builds the graph without the edges that the `deferred` checks, which are sorted, keep control from taking.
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
            graph.nodes[graph.node_at[bypass.pc as usize] as usize].handlers = 0;
        }
        graph.split_into_blocks(code.bytecode, deferred)?;
        Ok(graph)
    }

    /// The same graph, as it would be if `monitor-exit` never threw.
    pub(crate) fn without_handlers_of_unlocks(&self) -> FlowGraph {
        let mut graph = self.clone();
        for node in graph
            .nodes
            .iter_mut()
            .filter(|node| node.instruction.op() == Op::MonitorExit)
        {
            node.handlers = 0;
        }
        graph
    }

    /// For each block, whether any path leads to it from the entry.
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

    pub fn registers(&self) -> usize {
        self.registers
    }

    /// In the order of their pcs.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// In the order of their pcs. The first is the entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The blocks that may follow when nothing throws: the targets of a branch or switch, then the next block.
    pub fn successors(&self, block: &Block) -> &[u32] {
        &self.successors[block.successors.clone()]
    }

    /// Where an exception from `node` may go. The handler sees the registers as they were before the instruction.
    pub fn handlers(&self, node: &Node) -> &[Handler] {
        &self.handler_lists[node.handlers as usize]
    }

    pub(crate) fn all_handlers(&self) -> impl Iterator<Item = &Handler> {
        self.handler_lists.iter().flatten()
    }

    /// The index of the node that starts at `pc`.
    pub fn node_index(&self, pc: DexPc) -> Option<usize> {
        self.node_at
            .get(pc as usize)
            .filter(|&&index| index < PAYLOAD)
            .map(|&index| index as usize)
    }

    /// The index of the block that holds the instruction at `pc`.
    pub fn block_at(&self, pc: DexPc) -> usize {
        self.node_at(pc).block as usize
    }

    /// The node that is known to start at `pc`.
    pub(crate) fn node_at(&self, pc: DexPc) -> &Node {
        &self.nodes[self.node_at[pc as usize] as usize]
    }

    /// Whether control can reach the node in another way than from the one before it.
    pub(crate) fn starts_block(&self, index: usize) -> bool {
        self.blocks[self.nodes[index].block as usize].nodes.start == index
    }

    fn decode(&mut self, code: Bytecode<'_>) -> Result<()> {
        let mut pc = 0;
        while pc < code.len() {
            if let Some(payload) = code.payload(pc)? {
                self.node_at[pc as usize] = PAYLOAD;
                pc += payload.units();
                continue;
            }
            let instruction = code.decode(pc)?;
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
                handlers: 0,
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

    fn attach_handlers(&mut self, code: &CodeItem<'_>) -> Result<()> {
        let mut list_at_offset = FxHashMap::default();
        let (mut previous_end, mut edges) = (0, 0);
        for item in code.tries() {
            let (start, end) = (item.start, item.end);
            if start < previous_end || start >= end || end > code.bytecode.len() {
                reject!(
                    0,
                    "the try range {start:#06x} to {end:#06x} is empty, out of order or outside the code"
                );
            }
            if self.node_at[start as usize] == INSIDE {
                reject!(start, "a try range starts inside an instruction");
            }
            previous_end = end;

            let list = *list_at_offset
                .entry(item.handlers_offset)
                .or_insert(self.handler_lists.len());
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
        // A first pass finds the targets; `jumps` then holds nodes, and where each node's own targets end.
        let (mut jumps, mut jump_ends) = (Vec::new(), Vec::with_capacity(self.nodes.len()));
        for node in &self.nodes {
            self.find_targets(code, node, &mut jumps)?;
            jump_ends.push(jumps.len());
        }
        for &target in &jumps {
            is_leader[target as usize] = true;
        }

        let (mut first_node, mut first_jump) = (0, 0);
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
            (first_node, first_jump) = (index + 1, jump_ends[index]);
        }
        for successor in &mut self.successors {
            *successor = self.nodes[*successor as usize].block;
        }
        Ok(())
    }

    /// Appends the nodes that `node` may jump to, and checks its payload.
    fn find_targets(&self, code: Bytecode<'_>, node: &Node, targets: &mut Vec<u32>) -> Result<()> {
        let Node {
            pc, instruction, ..
        } = *node;
        let mut jump = |offset: i32| match pc
            .checked_add_signed(offset)
            .and_then(|target| self.node_index(target))
        {
            Some(_) if targets.len() > MAX_EDGES => reject!(pc, "the method has too many branches"),
            Some(index) => {
                targets.push(index as u32);
                Ok(())
            }
            None => reject!(
                pc,
                "the branch by {offset:+} does not lead to the start of an instruction"
            ),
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

        let at = instruction.target(pc);
        if self.node_at.get(at as usize) != Some(&PAYLOAD) || at % 2 != 0 {
            reject!(
                pc,
                "the offset {:+} does not lead to an aligned payload",
                instruction.offset
            );
        }
        match (op, code.payload(at)?) {
            (Op::FillArrayData, Some(Payload::ArrayData(_))) => Ok(()),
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
                "the payload at {at:#06x} is not one for {}",
                instruction.opcode
            ),
        }
    }
}
