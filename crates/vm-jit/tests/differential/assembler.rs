//! A small assembler, which makes the code of a dex method from mnemonics, labels and nested
//! exception handlers.

use vm_dex::Opcode;
use vm_dex::write::{Code, Instruction, Operand, Try};

/// A place in the code, to which an instruction can refer before the place is known.
#[derive(Clone, Copy, PartialEq)]
pub struct Label(u32);

/// An exception handler: the class that it catches (`None` for all classes), and its first
/// instruction.
pub type Handler = (Option<&'static str>, Label);

/// The code of one method, while it is being written.
#[derive(Default)]
pub struct Assembler {
    /// The instructions so far, each with the handlers that cover it, outermost first.
    instructions: Vec<(Instruction, Vec<Handler>)>,
    /// For each label, the index of the instruction that it marks.
    places: Vec<u32>,
    /// The handlers that will cover the next instructions, outermost first. Push one to open a
    /// `try`, and pop it to close the `try`.
    pub handlers: Vec<Handler>,
}

impl Label {
    /// Returns the operand of a branch to this label.
    pub fn target(self) -> Operand {
        Operand::Target(self.0)
    }

    /// Returns the operand of a switch with these keys and targets.
    pub fn switch(cases: impl Iterator<Item = (i32, Label)>) -> Operand {
        Operand::Switch(cases.map(|(key, label)| (key, label.0)).collect())
    }
}

impl Assembler {
    /// Makes a new label, which [`Self::bind`] must later place.
    pub fn label(&mut self) -> Label {
        self.places.push(u32::MAX);
        Label(self.places.len() as u32 - 1)
    }

    /// Makes the label mark the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.places[label.0 as usize] = self.instructions.len() as u32;
    }

    /// Appends the instruction with this mnemonic. For a `/range` instruction, `registers` holds
    /// the first register and the number of registers.
    pub fn emit(&mut self, name: &str, registers: &[u16], operand: Operand) {
        let opcode = *Opcode::ALL
            .iter()
            .find(|opcode| opcode.name() == name)
            .expect(name);
        let instruction = if name.ends_with("/range") {
            Instruction::range(opcode, registers[0], registers[1] as u8, operand)
        } else {
            Instruction::new(opcode, registers, operand)
        };
        self.instructions.push((instruction, self.handlers.clone()));
    }

    /// Appends an instruction whose only operands are registers.
    pub fn plain(&mut self, name: &str, registers: &[u16]) {
        self.emit(name, registers, Operand::None);
    }

    /// Returns the finished code, for a frame of `registers` registers of which the last `ins` hold
    /// the arguments.
    pub fn finish(self, registers: u16, ins: u16) -> Code {
        let instructions = self.instructions.iter();
        Code {
            registers,
            ins,
            instructions: instructions.map(|entry| self.resolve(&entry.0)).collect(),
            tries: self.tries(),
            lines: Vec::new(),
        }
    }

    /// Returns the index of the instruction that a label marks.
    fn place(&self, label: u32) -> u32 {
        self.places[label as usize]
    }

    /// Returns the instruction with its labels replaced by the indices of their instructions.
    fn resolve(&self, instruction: &Instruction) -> Instruction {
        let operand = match &instruction.operand {
            Operand::Target(label) => Operand::Target(self.place(*label)),
            Operand::Switch(cases) => {
                let cases = cases.iter().map(|&(key, label)| (key, self.place(label)));
                Operand::Switch(cases.collect())
            }
            other => other.clone(),
        };
        Instruction {
            operand,
            ..*instruction
        }
    }

    /// Returns one try block for each sequence of adjacent instructions that have the same
    /// handlers, because the tries of a dex method cannot nest.
    fn tries(&self) -> Vec<Try> {
        let mut tries = Vec::new();
        let mut start = 0;
        for run in self.instructions.chunk_by(|a, b| a.1 == b.1) {
            let end = start + run.len() as u32;
            let handlers = &run[0].1;

            // The innermost handler comes first. A catch-all handler ends the list, because no
            // exception gets past it to the handlers of the enclosing tries.
            let mut catches = Vec::new();
            let mut catch_all = None;
            for &(class, label) in handlers.iter().rev() {
                let Some(class) = class else {
                    catch_all = Some(self.place(label.0));
                    break;
                };
                catches.push((class.into(), self.place(label.0)));
            }

            if !handlers.is_empty() {
                tries.push(Try {
                    start,
                    end,
                    catches,
                    catch_all,
                });
            }
            start = end;
        }
        tries
    }
}
