//! Adding instructions to the open block, with the sites and states that they need.

use vm_dex::{BinOp, Kind, Num, Reg};

use super::{Builder, Dead, Live, Registers};
use crate::ir::{Action, Cc, Exit, FrameRegister, Inst, OnThrow, Op, Point, Site, Value};
use crate::optimize::fold;

impl Builder<'_> {
    pub(super) fn append(&mut self, inst: Inst) -> Value {
        self.graph.append(self.block, inst)
    }

    /// An instruction with a result and no site. It is left out if its result is known.
    pub(super) fn compute(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        let mut inst = Inst::new(op, args, Some(kind));
        fold::fold(&mut self.graph, &mut inst).unwrap_or_else(|| self.append(inst))
    }

    pub(super) fn int(&mut self, op: Op, args: &[Value]) -> Value {
        self.compute(op, args, Kind::Single)
    }

    pub(super) fn binary(&mut self, op: BinOp, num: Num, a: Value, b: Value) -> Value {
        self.compute(Op::Binary(op, num), &[a, b], num.kind())
    }

    /// 1 if `a cc b`, else 0.
    pub(super) fn truth(&mut self, cc: Cc, a: Value, b: Value) -> Value {
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.int(Op::Select(cc), &[a, b, one, zero])
    }

    pub(super) fn statement(&mut self, op: Op, args: &[Value]) {
        self.append(Inst::new(op, args, None));
    }

    /// An instruction that neither throws nor leaves.
    pub(super) fn at_plain_site(&mut self, op: Op, action: Action) -> Inst {
        let site = Site {
            point: self.point(self.depth()),
            action,
            on_throw: OnThrow::Propagate,
            registers: Vec::new(),
        };
        Inst {
            site: Some(self.graph.sites.push(site)),
            ..Inst::new(op, &[], None)
        }
    }

    /// An instruction that may leave it to the interpreter to run the present dex instruction.
    pub(super) fn exiting(&mut self, op: Op, args: &[Value], reason: Exit) -> Inst {
        let (node, registers) = (self.frame().node, self.frame().registers.clone());
        self.exiting_from(
            self.depth(),
            node,
            &registers,
            Inst::new(op, args, None),
            reason,
        )
    }

    /// `inst`, made to leave for `node` of the frame at `depth`, with these registers.
    pub(super) fn exiting_from(
        &mut self,
        depth: usize,
        node: usize,
        registers: &Registers,
        inst: Inst,
        reason: Exit,
    ) -> Inst {
        let body = self.frames[depth].body.clone();
        let point = Point {
            scope: self.frames[depth].scope,
            pc: body.node(node).pc,
        };
        let (registers, state) = self.state(depth, node, body.live_before(node), registers);
        let site = Site {
            point,
            action: Action::Exit(reason),
            on_throw: OnThrow::Propagate,
            registers,
        };
        Inst {
            site: Some(self.graph.sites.push(site)),
            state,
            ..inst
        }
    }

    /// The `live` ones of `registers`, for the frame at `depth` standing at `node`, and what its callers need once it
    /// has finished.
    pub(super) fn state(
        &self,
        depth: usize,
        node: usize,
        live: &[Reg],
        registers: &Registers,
    ) -> (Vec<FrameRegister>, Vec<Value>) {
        let needed = &self.needed_after_error(depth, node);
        let callers = self.frames[..depth]
            .iter()
            .map(|frame| (frame.body.live_after(frame.node), &frame.registers));
        let frames = (0..).zip(callers.chain([(live, registers)]));
        let entries = frames.flat_map(|(depth, (live, registers))| {
            live.iter().filter_map(move |&register| {
                let needs_real_object = needed.includes(depth.into(), register);
                Some((
                    FrameRegister {
                        depth,
                        register,
                        needs_real_object,
                    },
                    registers[usize::from(register)]?,
                ))
            })
        });
        // A rebuilt frame starts out as zeros.
        entries
            .filter(|&(_, value)| self.graph.bits(value) != Some(0))
            .unzip()
    }

    pub(super) fn exit<T>(&mut self, reason: Exit) -> Live<T> {
        let exit = self.exiting(Op::Leave, &[], reason);
        self.append(exit);
        Err(Dead)
    }

    /// Leaves the present instruction to the interpreter unless `a cc b`.
    pub(super) fn expect(&mut self, cc: Cc, a: Value, b: Value, reason: Exit) -> Live {
        let (cc, a, b) = fold::condition(&mut self.graph, cc, a, b);
        match fold::decide(&self.graph, cc, a, b) {
            Some(true) => {}
            Some(false) => return self.exit(reason),
            None => {
                let guard = self.exiting(Op::Guard(cc), &[a, b], reason);
                self.append(guard);
            }
        }
        Ok(())
    }
}
