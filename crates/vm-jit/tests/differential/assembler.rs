//! Dex code with labels and nested tries.

use vm_dex::Opcode;
use vm_dex::write::{Code, Instruction, Operand, Try};

#[derive(Clone, Copy, PartialEq)]
pub struct Label(u32);

/// The class that it catches, or `None` for any, and where it starts.
pub type Handler = (Option<&'static str>, Label);

#[derive(Default)]
pub struct Assembler {
    /// Each with the handlers around it, outermost first.
    instructions: Vec<(Instruction, Vec<Handler>)>,
    places: Vec<u32>,
    pub handlers: Vec<Handler>,
}

impl Label {
    pub fn target(self) -> Operand {
        Operand::Target(self.0)
    }

    pub fn switch(cases: impl Iterator<Item = (i32, Label)>) -> Operand {
        Operand::Switch(cases.map(|(key, label)| (key, label.0)).collect())
    }
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.places.push(u32::MAX);
        Label(self.places.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.places[label.0 as usize] = self.instructions.len() as u32;
    }

    /// A `/range` form takes its first register and their number.
    pub fn emit(&mut self, name: &str, registers: &[u16], operand: Operand) {
        let opcode = *Opcode::ALL
            .iter()
            .find(|opcode| opcode.name() == name)
            .expect(name);
        let instruction = match name.ends_with("/range") {
            true => Instruction::range(opcode, registers[0], registers[1] as u8, operand),
            false => Instruction::new(opcode, registers, operand),
        };
        self.instructions.push((instruction, self.handlers.clone()));
    }

    pub fn plain(&mut self, name: &str, registers: &[u16]) {
        self.emit(name, registers, Operand::None);
    }

    pub fn finish(self, registers: u16, ins: u16) -> Code {
        let place = |label: u32| self.places[label as usize];
        let (mut tries, mut start) = (Vec::new(), 0);
        for run in self.instructions.chunk_by(|a, b| a.1 == b.1) {
            let (end, handlers) = (start + run.len() as u32, run[0].1.iter().rev());
            let catches = handlers
                .clone()
                .map_while(|&(class, label)| Some((class?.into(), place(label.0))));
            let catch_all = handlers
                .clone()
                .find(|handler| handler.0.is_none())
                .map(|handler| place(handler.1.0));
            tries.extend((handlers.len() > 0).then(|| Try {
                start,
                end,
                catches: catches.collect(),
                catch_all,
            }));
            start = end;
        }
        let resolve = |(instruction, _): &(Instruction, _)| {
            let operand = match &instruction.operand {
                Operand::Target(label) => Operand::Target(place(*label)),
                Operand::Switch(cases) => {
                    Operand::Switch(cases.iter().map(|case| (case.0, place(case.1))).collect())
                }
                other => other.clone(),
            };
            Instruction {
                operand,
                ..*instruction
            }
        };
        Code {
            registers,
            ins,
            instructions: self.instructions.iter().map(resolve).collect(),
            tries,
            lines: Vec::new(),
        }
    }
}
