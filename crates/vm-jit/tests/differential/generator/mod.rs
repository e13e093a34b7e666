//! Generates the code of random methods, which pass the verifier and always terminate.
//!
//! Every method uses its registers in the same way:
//!
//! | Registers | Use |
//! | --- | --- |
//! | 0 to 11 | A stack for evaluating expressions, with two registers for each value |
//! | 12 to 15 | A counter and a limit for each of two nested loops |
//! | 16 and 17 | The objects that are locked |
//! | 18 and 19 | Values whose type depends on the path taken, and that may only be moved |
//! | 20 and up | The variables, which are the method's arguments |
//!
//! Types are written as dex descriptors, such as `I` for int and `J` for long. In a `match` on a
//! random number, an arm that covers more numbers is chosen more often.

mod expressions;
mod graphs;
mod statements;

use fastrand::Rng;
use vm_dex::write::{Code, Operand};

use crate::assembler::{Assembler, Label};
use crate::program::{Names, SHAPE, VARIABLES};

/// The register for the outermost loop's counter. See the table above.
const FIRST_COUNTER: u16 = 12;
/// The register for the outermost locked object.
const FIRST_LOCK: u16 = 16;
/// The first of the two registers whose type depends on the path taken.
const UNUSABLE: u16 = 18;
/// The register of the first variable.
const FIRST_VARIABLE: u16 = 20;

/// The control flow of a generated method.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Nested statements, much like those that `javac` compiles.
    Structured,
    /// A graph of blocks with arbitrary branches, switches and handlers. A statement in a block may
    /// contain another such graph.
    Arbitrary,
}

/// The state of generating one method.
pub struct Generator {
    random: Rng,
    names: Names,
    style: Style,
    code: Assembler,
    /// The loops that enclose the next instruction, outermost first.
    loops: Vec<Loop>,
    /// How many objects are locked when the next instruction runs.
    locks: u16,
}

/// A loop whose body is being generated.
#[derive(Clone, Copy)]
struct Loop {
    /// The register that counts the iterations.
    counter: u16,
    /// The target of a `continue`.
    next: Label,
    /// The target of a `break`.
    end: Label,
    /// How many objects are locked at the start of the loop.
    locks: u16,
}

/// Returns the number of registers that a value of this type takes.
fn width(descriptor: &str) -> u16 {
    if matches!(descriptor, "J" | "D") {
        2
    } else {
        1
    }
}

/// Returns the ending that mnemonics such as `move` and `aget` have for this type.
fn suffix(descriptor: &str) -> &'static str {
    match descriptor {
        "I" | "F" => "",
        "J" | "D" => "-wide",
        "B" => "-byte",
        "C" => "-char",
        "S" => "-short",
        _ => "-object",
    }
}

/// Returns the number of registers that all the variables take.
fn variable_registers() -> u16 {
    VARIABLES.into_iter().map(width).sum()
}

impl Generator {
    /// Generates a method with about `size` statements or blocks.
    pub fn method(random: Rng, names: Names, style: Style, size: usize) -> Code {
        let mut this = Generator {
            random,
            names,
            style,
            code: Assembler::default(),
            loops: Vec::new(),
            locks: 0,
        };
        this.burn_fuel();
        match style {
            Style::Structured => this.statements(size),
            Style::Arbitrary => {
                this.spoil_register();
                if this.one_in(8) {
                    this.synchronized(|this| this.graph(size));
                } else {
                    this.graph(size);
                }
            }
        }
        this.finish();
        this.code
            .finish(FIRST_VARIABLE + variable_registers(), variable_registers())
    }

    /// Emits code that decrements the static field `fuel`, and returns from the method if the field
    /// is then negative. Any method may call any other, so the recursion would otherwise never end.
    fn burn_fuel(&mut self) {
        let fuel = Operand::Field(self.names.member(SHAPE, "fuel", "I"));
        let start = self.code.label();
        self.code.emit("sget", &[0], fuel.clone());
        self.code
            .emit("add-int/lit8", &[0, 0], Operand::Literal(-1));
        self.code.emit("sput", &[0], fuel);
        self.code.emit("if-gez", &[0], start.target());
        self.code.plain("int-to-long", &[0, 0]);
        self.code.plain("return-wide", &[0]);
        self.code.bind(start);
    }

    /// Emits code that computes a result and returns it.
    fn finish(&mut self) {
        match self.style {
            Style::Structured => self.expression("J", 0),
            Style::Arbitrary => self.mix_variables(),
        }
        self.code.plain("return-wide", &[0]);
    }

    /// Emits code that hashes some variables into register 0, so that a wrong value in one of them
    /// changes the method's result.
    fn mix_variables(&mut self) {
        self.load_variable("J", 0);
        self.code.emit("const-wide/16", &[4], Operand::Literal(31));
        for _ in 0..3 {
            self.load_variable("I", 2);
            self.code.plain("int-to-long", &[2, 2]);
            self.code.plain("mul-long/2addr", &[0, 4]);
            self.code.plain("add-long/2addr", &[0, 2]);
        }
    }

    /// Returns true with a probability of one in `odds`.
    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Picks a variable of this type, and returns its register.
    fn variable(&mut self, descriptor: &str) -> u16 {
        let mut candidates = Vec::new();
        let mut register = FIRST_VARIABLE;
        for variable in VARIABLES {
            if variable == descriptor {
                candidates.push(register);
            }
            register += width(variable);
        }
        self.pick(&candidates)
    }

    /// Emits a move of a value of this type.
    fn copy(&mut self, descriptor: &str, to: u16, from: u16) {
        self.code
            .plain(&format!("move{}/from16", suffix(descriptor)), &[to, from]);
    }

    /// Emits a move from a random variable of this type to register `to`.
    fn load_variable(&mut self, descriptor: &str, to: u16) {
        let from = self.variable(descriptor);
        self.copy(descriptor, to, from);
    }

    /// Emits an instruction whose operand is a type.
    fn typed(&mut self, name: &str, registers: &[u16], descriptor: &str) {
        self.code
            .emit(name, registers, Operand::Type(self.names.of(descriptor)));
    }

    fn invoke(
        &mut self,
        name: &str,
        registers: &[u16],
        (class, method, signature): (&str, &str, &str),
    ) {
        self.code.emit(
            name,
            registers,
            Operand::Method(self.names.member(class, method, signature)),
        );
    }

    /// Emits code that creates an instance of `class` in register `to`.
    fn construct(&mut self, class: &str, to: u16) {
        self.typed("new-instance", &[to], class);
        self.invoke("invoke-direct", &[to], (class, "<init>", "()V"));
    }
}
