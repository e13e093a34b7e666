//! Appends instructions to the *open block*, which is the block that has no terminator yet.
//!
//! An instruction that can call the runtime, throw or deoptimise gets a [`Site`], which tells the
//! runtime where in the dex code it is. A *node* is one dex instruction, and a frame's *depth* is
//! the number of inlined calls that lead to it.
//!
//! A *deoptimisation state* lists the value of each live dex register, in the current method and in
//! every method that it is inlined into. The runtime builds interpreted frames from it.

use vm_dex::{BinOp, Kind, Num, Reg};

use super::{Builder, Reachable, Registers, Unreachable};
use crate::ir::{
    Cc, DeoptReason, FrameRegister, Inst, OnThrow, Op, Point, RuntimeCall, Site, Value,
};
use crate::optimize::fold;

impl Builder<'_> {
    pub(super) fn append(&mut self, inst: Inst) -> Value {
        self.graph.append(self.block, inst)
    }

    /// Appends an instruction that has a result and no site. If constant folding can simplify the
    /// instruction to a known value, this returns that value and appends nothing.
    pub(super) fn compute(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        let mut inst = Inst::new(op, args, Some(kind));
        fold::fold(&mut self.graph, &mut inst).unwrap_or_else(|| self.append(inst))
    }

    /// Like [`Self::compute`], for an operation that yields 32 bits.
    pub(super) fn int(&mut self, op: Op, args: &[Value]) -> Value {
        self.compute(op, args, Kind::Single)
    }

    pub(super) fn binary(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> Value {
        self.compute(Op::Binary(op, num), &[a, b], num.kind())
    }

    /// Returns a value that is 1 if `a cc b`, and 0 otherwise.
    pub(super) fn truth(&mut self, cc: Cc, a: Value, b: Value) -> Value {
        let one = self.graph.int(1);
        let zero = self.graph.int(0);
        self.int(Op::Select(cc), &[a, b, one, zero])
    }

    /// Appends an instruction that has no result and no site.
    pub(super) fn statement(&mut self, op: Op, args: &[Value]) {
        self.append(Inst::new(op, args, None));
    }

    /// Makes an instruction whose site has no deoptimisation state, because it never hands over to
    /// the interpreter.
    pub(super) fn inst_without_state(&mut self, op: Op, runtime_call: RuntimeCall) -> Inst {
        let site = Site {
            point: self.point(self.depth()),
            runtime_call,
            on_throw: OnThrow::Propagate,
            registers: Vec::new(),
        };
        Inst {
            site: Some(self.graph.sites.push(site)),
            ..Inst::new(op, &[], None)
        }
    }

    /// Makes an instruction that can deoptimise, after which the interpreter runs the current dex
    /// instruction.
    pub(super) fn deopt_inst(&mut self, op: Op, args: &[Value], reason: DeoptReason) -> Inst {
        let node = self.frame().node;
        let registers = self.frame().registers.clone();
        self.deopt_inst_at(
            self.depth(),
            node,
            &registers,
            Inst::new(op, args, None),
            reason,
        )
    }

    /// Gives `inst` a site that deoptimises to `node` of the frame at `depth`, with these register
    /// values.
    pub(super) fn deopt_inst_at(
        &mut self,
        depth: usize,
        node: usize,
        registers: &Registers,
        inst: Inst,
        reason: DeoptReason,
    ) -> Inst {
        let body = self.frames[depth].body.clone();
        let point = Point {
            scope: self.frames[depth].scope,
            pc: body.node(node).pc,
        };
        let (registers, state) = self.state(depth, node, body.live_before(node), registers);
        let site = Site {
            point,
            runtime_call: RuntimeCall::Deoptimize(reason),
            on_throw: OnThrow::Propagate,
            registers,
        };
        Inst {
            site: Some(self.graph.sites.push(site)),
            state,
            ..inst
        }
    }

    /// Builds the deoptimisation state for `node` of the frame at `depth`. The state has the `live`
    /// registers of that frame, with their values from `registers`, and the registers that each
    /// caller needs after its call returns. Returns the registers and their values as two parallel
    /// lists.
    pub(super) fn state(
        &self,
        depth: usize,
        node: usize,
        live: &[Reg],
        registers: &Registers,
    ) -> (Vec<FrameRegister>, Vec<Value>) {
        let needed = self.needed_after_error(depth, node);
        let callers = self.frames[..depth]
            .iter()
            .map(|frame| (frame.body.live_after(frame.node), &frame.registers));

        let mut targets = Vec::new();
        let mut values = Vec::new();
        for (depth, (live, registers)) in (0..).zip(callers.chain([(live, registers)])) {
            for &register in live {
                // A deoptimised frame starts out as zeros, so a zero need not be recorded.
                if let Some(value) = registers[usize::from(register)]
                    && self.graph.bits(value) != Some(0)
                {
                    let needs_real_object = needed.includes(usize::from(depth), register);
                    targets.push(FrameRegister {
                        depth,
                        register,
                        needs_real_object,
                    });
                    values.push(value);
                }
            }
        }
        (targets, values)
    }

    /// Closes the open block with an unconditional deoptimisation.
    pub(super) fn deoptimize<T>(&mut self, reason: DeoptReason) -> Reachable<T> {
        let trap = self.deopt_inst(Op::Trap, &[], reason);
        self.append(trap);
        Err(Unreachable)
    }

    /// Speculates that `a cc b`. If that is false at run time, the code deoptimises and the
    /// interpreter runs the current instruction.
    pub(super) fn speculate(
        &mut self,
        cc: Cc,
        a: Value,
        b: Value,
        reason: DeoptReason,
    ) -> Reachable {
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        match fold::decide(&self.graph, cc, a, b) {
            Some(true) => {}
            Some(false) => return self.deoptimize(reason),
            None => {
                let guard = self.deopt_inst(Op::Guard(cc), &[a, b], reason);
                self.append(guard);
            }
        }
        Ok(())
    }
}
