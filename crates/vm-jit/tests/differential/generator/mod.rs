//! Random methods. Registers 0 to 11 are a stack of pairs for expressions, the next four count loops, the next two hold
//! locked objects, the next two hold values that are only ever moved, and the rest are the variables.

mod expressions;
mod graphs;
mod statements;

use fastrand::Rng;
use vm_dex::write::{Code, Operand};

use crate::assembler::{Assembler, Label};
use crate::program::{Names, SHAPE, VARIABLES};

const FIRST_COUNTER: u16 = 12;
const FIRST_LOCK: u16 = 16;
const UNUSABLE: u16 = 18;
const FIRST_VARIABLE: u16 = 20;

/// The control flow of a generated method.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Nested statements, much as `javac` makes them.
    Structured,
    /// A graph of blocks with any branches, switches and handlers, whose statements may hold more such graphs.
    Arbitrary,
}

pub struct Generator {
    random: Rng,
    names: Names,
    style: Style,
    code: Assembler,
    /// The loops around this place, outermost first.
    loops: Vec<Loop>,
    /// How many objects are locked here.
    locks: u16,
}

#[derive(Clone, Copy)]
struct Loop {
    counter: u16,
    next: Label,
    end: Label,
    locks: u16,
}

fn width(descriptor: &str) -> u16 {
    if matches!(descriptor, "J" | "D") {
        2
    } else {
        1
    }
}

/// What follows `move`, `aget` and their like.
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

fn variable_registers() -> u16 {
    VARIABLES.into_iter().map(width).sum()
}

impl Generator {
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

    /// Any method may call any other, so each call uses up fuel, and does nothing once there is none.
    fn burn_fuel(&mut self) {
        let (fuel, start) = (
            Operand::Field(self.names.member(SHAPE, "fuel", "I")),
            self.code.label(),
        );
        self.code.emit("sget", &[0], fuel.clone());
        self.code
            .emit("add-int/lit8", &[0, 0], Operand::Literal(-1));
        self.code.emit("sput", &[0], fuel);
        self.code.emit("if-gez", &[0], start.target());
        self.code.plain("int-to-long", &[0, 0]);
        self.code.plain("return-wide", &[0]);
        self.code.bind(start);
    }

    fn finish(&mut self) {
        match self.style {
            Style::Structured => self.expression("J", 0),
            Style::Arbitrary => self.mix_variables(),
        }
        self.code.plain("return-wide", &[0]);
    }

    /// Mixes some variables into register 0, so that a wrong value in one of them shows.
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

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self, descriptor: &str) -> u16 {
        let starts = VARIABLES.into_iter().scan(FIRST_VARIABLE, |next, it| {
            *next += width(it);
            Some((it, *next - width(it)))
        });
        let fitting: Vec<u16> = starts
            .filter(|start| start.0 == descriptor)
            .map(|start| start.1)
            .collect();
        self.pick(&fitting)
    }

    fn copy(&mut self, descriptor: &str, to: u16, from: u16) {
        self.code
            .plain(&format!("move{}/from16", suffix(descriptor)), &[to, from]);
    }

    fn load_variable(&mut self, descriptor: &str, to: u16) {
        let from = self.variable(descriptor);
        self.copy(descriptor, to, from);
    }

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

    fn construct(&mut self, class: &str, to: u16) {
        self.typed("new-instance", &[to], class);
        self.invoke("invoke-direct", &[to], (class, "<init>", "()V"));
    }
}
