//! Prints a graph as text, for the trace log and for the graph verifier's reports.

use std::fmt;

use super::{Graph, Op, Value};

impl Graph {
    /// Writes a constant as its bits, a virtual object as its class and fields, and any other value
    /// as its name.
    fn write_operand(&self, f: &mut fmt::Formatter<'_>, value: Value) -> fmt::Result {
        match self[value].op {
            Op::Const(bits) => write!(f, " {bits}"),
            Op::Virtual(layout) => {
                write!(f, " {}{{", self.layouts[layout as usize].class)?;
                for &field in &self[value].args {
                    self.write_operand(f, field)?;
                }
                write!(f, " }}")
            }
            _ => write!(f, " {value}"),
        }
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for block in self.flow().order {
            let data = &self.blocks[block];
            let cold = if data.cold { " cold" } else { "" };
            writeln!(
                f,
                "{block}: from {:?} to {:?}{cold}",
                data.predecessors, data.successors
            )?;
            for value in self.values(block) {
                let inst = &self[value];
                write!(f, "  {value} = {:?}", inst.op)?;
                for &argument in &inst.args {
                    self.write_operand(f, argument)?;
                }
                if let Some(site) = inst.site.map(|site| &self.sites[site]) {
                    let method = self.scopes[site.point.scope].method;
                    write!(
                        f,
                        "  ; {:?} at {method} {:#x}",
                        site.runtime_call, site.point.pc
                    )?;
                    for &value in &inst.state {
                        self.write_operand(f, value)?;
                    }
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
