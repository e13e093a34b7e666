//! Generates expressions. A function with a parameter `to` emits code that leaves the expression's
//! value in the register `to`. Registers 0 to 11 form the *expression stack*, which holds
//! intermediate values, and the emitted code may overwrite those above `to`. A parameter `of` is
//! the descriptor of the value's type.

use vm_dex::write::{ArrayData, Operand};

use super::{FIRST_VARIABLE, Generator, suffix, variable_registers, width};
use crate::assembler::Label;
use crate::program::{FACE, OBJECT, SHAPE, SHAPES, STATIC_METHODS, field_name, signature};

/// If an expression's result goes to this register or a higher one, the generator emits just a
/// variable or a constant, with no subexpressions. That keeps nested expressions within the
/// registers of the expression stack.
const DEEPEST: u16 = 6;
pub const NUMBERS: [&str; 4] = ["I", "J", "F", "D"];
/// The int constants. Like [`LONGS`] and [`DOUBLES`], they favour the values at which arithmetic
/// has special cases.
const INTS: [i64; 16] = [
    0,
    1,
    -1,
    2,
    3,
    4,
    7,
    -8,
    10,
    31,
    32,
    63,
    255,
    -1000,
    i32::MAX as i64,
    i32::MIN as i64,
];
const LONGS: [i64; 5] = [
    i64::MAX,
    i64::MIN,
    1 << 32,
    -(1 << 40) - 1,
    1_000_000_007_000,
];
const DOUBLES: [f64; 9] = [
    0.0,
    -0.0,
    1.0,
    -2.5,
    0.1,
    3e9,
    -1e19,
    f64::NAN,
    f64::INFINITY,
];
/// The binary operators. The first [`FLOAT_OPERATORS`] apply to floating-point numbers too.
const OPERATORS: [&str; 11] = [
    "add", "sub", "mul", "div", "rem", "and", "or", "xor", "shl", "shr", "ushr",
];
const FLOAT_OPERATORS: usize = 5;

/// Returns the name of a numeric type, as mnemonics spell it.
fn type_name(descriptor: &str) -> &'static str {
    match descriptor {
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        _ => panic!("{descriptor} is not a numeric type"),
    }
}

impl Generator {
    /// Emits a random expression of any type.
    pub(super) fn expression(&mut self, of: &str, to: u16) {
        let is_leaf = to >= DEEPEST || self.one_in(4);
        match of {
            // Dex allows any int to be stored in a byte, char or short.
            "B" | "C" | "S" => self.expression("I", to),
            "I" | "J" | "F" | "D" if is_leaf && self.one_in(3) => self.constant(of, to),
            _ if is_leaf => self.load_variable(of, to),
            "I" | "J" | "F" | "D" => self.number(of, to),
            _ => self.reference(of, to),
        }
    }

    fn constant(&mut self, of: &str, to: u16) {
        let bits = match of {
            "J" if self.one_in(3) => self.pick(&LONGS),
            "I" | "J" => self.pick(&INTS),
            "F" => ((self.pick(&DOUBLES) as f32).to_bits() as i32).into(),
            _ => self.pick(&DOUBLES).to_bits() as i64,
        };
        let name = if width(of) == 2 {
            "const-wide"
        } else {
            "const"
        };
        self.code.emit(name, &[to], Operand::Literal(bits));
    }

    /// Emits a numeric expression that is more than a variable or a constant.
    fn number(&mut self, of: &str, to: u16) {
        match (self.random.u32(..20), of) {
            (0 | 1, _) => {
                let from = self.pick(&NUMBERS);
                self.expression(from, to);
                let name = if from == of {
                    format!("neg-{}", type_name(of))
                } else {
                    format!("{}-to-{}", type_name(from), type_name(of))
                };
                self.code.plain(&name, &[to, to]);
            }
            (2 | 3, _) => self.access_field(of, to, false),
            (4, _) => self.choice(of, to),
            (5, _) => self.library_call(of, to),
            (6..9, "I" | "D") => self.access_element(of, to, false),
            (6..9, "J") => self.call(to),
            (9..15, "I") => self.int(to),
            _ => self.binary(of, to),
        }
    }

    /// Emits an arithmetic or bitwise operation on two random expressions.
    fn binary(&mut self, of: &str, to: u16) {
        let is_integer = matches!(of, "I" | "J");
        let count = if is_integer {
            OPERATORS.len()
        } else {
            FLOAT_OPERATORS
        };
        let operator = self.pick(&OPERATORS[..count]);
        self.expression(of, to);
        match operator {
            "shl" | "shr" | "ushr" => self.expression("I", to + 2),
            "div" | "rem" if self.random.bool() => self.constant(of, to + 2),
            _ => self.expression(of, to + 2),
        }
        self.code
            .plain(&format!("{operator}-{}", type_name(of)), &[to, to, to + 2]);
    }

    /// Emits one of the operations that can only yield an int.
    fn int(&mut self, to: u16) {
        match self.random.u32(..8) {
            0 => {
                let name = self.pick(&["int-to-byte", "int-to-char", "int-to-short", "not-int"]);
                self.expression("I", to);
                self.code.plain(name, &[to, to]);
            }
            1 => self.comparison(to),
            2 => {
                self.expression("[I", to);
                self.code.plain("array-length", &[to, to]);
            }
            3 => {
                let class = self.pick(&[
                    SHAPE,
                    "LShape1;",
                    "LShape4;",
                    FACE,
                    "[I",
                    "[LShape;",
                    "[LShapeFace;",
                ]);
                self.expression(OBJECT, to);
                self.typed("instance-of", &[to, to], class);
            }
            4 => self.access_element("B", to, false),
            5 => {
                let of = self.pick(&["B", "C", "S"]);
                self.access_field(of, to, false);
            }
            _ => {
                // Dex has no `sub-int/lit8`, only the reversed subtraction `rsub-int/lit8`.
                let name = format!("{}-int/lit8", self.pick(&OPERATORS)).replace("sub", "rsub");
                self.expression("I", to);
                self.code
                    .emit(&name, &[to, to], Operand::Literal(self.random.i64(-9..35)));
            }
        }
    }

    /// Emits a three-way comparison of longs, floats or doubles, which yields -1, 0 or 1.
    fn comparison(&mut self, to: u16) {
        let of = self.pick(&NUMBERS[1..]);
        let name = if of == "J" {
            "cmp"
        } else {
            self.pick(&["cmpl", "cmpg"])
        };
        self.expression(of, to);
        self.expression(of, to + 2);
        self.code
            .plain(&format!("{name}-{}", type_name(of)), &[to, to, to + 2]);
    }

    /// Emits a branch to `target` on a random condition, which is computed in register `to`.
    pub(super) fn maybe_go_to(&mut self, target: Label, to: u16) {
        let mut condition = self.pick(&["eq", "ne", "lt", "ge", "gt", "le"]);
        let kind = self.random.u32(..5);
        match kind {
            0 => self.comparison(to),
            1 => {
                condition = self.pick(&["eq", "ne"]);
                self.expression(SHAPE, to);
            }
            _ => self.index(to),
        }
        let compares_with_zero = kind < 3;
        if compares_with_zero {
            return self
                .code
                .emit(&format!("if-{condition}z"), &[to], target.target());
        }
        self.expression("I", to + 2);
        self.code
            .emit(&format!("if-{condition}"), &[to, to + 2], target.target());
    }

    /// Emits a conditional expression, like Java's `c ? a : b`.
    fn choice(&mut self, of: &str, to: u16) {
        let other = self.code.label();
        let end = self.code.label();
        self.maybe_go_to(other, to);
        self.expression(of, to);
        self.code.emit("goto", &[], end.target());
        self.code.bind(other);
        self.expression(of, to);
        self.code.bind(end);
    }

    /// Emits an array index. It is usually small or near a loop's counter, so that most accesses
    /// succeed.
    pub(super) fn index(&mut self, to: u16) {
        if !self.loops.is_empty() && !self.one_in(4) {
            let counter = self.loops[self.random.usize(..self.loops.len())].counter;
            let offset = self.pick(&[0, 0, 0, 0, 0, 0, 1, -1]);
            return self
                .code
                .emit("add-int/lit8", &[to, counter], Operand::Literal(offset));
        }
        if to < DEEPEST && self.one_in(16) {
            return self.comparison(to);
        }
        self.expression("I", to);
        let (name, literal) = self.pick(&[
            ("and", 3),
            ("and", 3),
            ("and", 3),
            ("ushr", 30),
            ("rem", 4),
            ("and", 7),
        ]);
        self.code.emit(
            &format!("{name}-int/lit8"),
            &[to, to],
            Operand::Literal(literal),
        );
    }

    /// Emits a load of a field of this type or, if `writes` is set, a store of a random value to
    /// it.
    pub(super) fn access_field(&mut self, of: &str, to: u16, writes: bool) {
        let kind = self.pick(&["plain", "plain", "plain", "static", "static", "volatile"]);
        let field = Operand::Field(self.names.member(SHAPE, &field_name(kind, of), of));
        let name = format!("{}{}", if writes { "put" } else { "get" }, suffix(of));
        if writes {
            self.expression(of, to);
        }
        if kind == "static" {
            return self.code.emit(&format!("s{name}"), &[to], field);
        }
        self.operand(SHAPE, to + 2);
        self.code.emit(&format!("i{name}"), &[to, to + 2], field);
    }

    /// Emits a load of an array element of this type or, if `writes` is set, a store of a random
    /// value to it.
    pub(super) fn access_element(&mut self, of: &str, to: u16, writes: bool) {
        if writes {
            self.expression(of, to);
        }
        let index = if writes { to + 2 } else { to };
        self.index(index);
        self.operand(&format!("[{of}"), index + 2);
        self.code.plain(
            &format!("a{}{}", if writes { "put" } else { "get" }, suffix(of)),
            &[to, index + 2, index],
        );
    }

    /// Emits the object or array for an access. It is usually a variable, which is seldom null.
    fn operand(&mut self, of: &str, to: u16) {
        if self.one_in(8) {
            self.expression(of, to)
        } else {
            self.load_variable(of, to)
        }
    }

    /// Emits an expression whose value is an object or an array.
    fn reference(&mut self, of: &str, to: u16) {
        match (self.random.u32(..12), of) {
            (0, _) => self.choice(of, to),
            (1, SHAPE | OBJECT | "[I") => self.access_field(of, to, false),
            (_, OBJECT) => {
                let of = self.pick(&[SHAPE, SHAPE, SHAPE, "[I", "[LShape;"]);
                self.expression(of, to);
            }
            (2 | 3, SHAPE) => {
                let class = self.pick(&[SHAPE, SHAPE, "LShape1;"]);
                self.load_variable(OBJECT, to);
                self.typed("check-cast", &[to], class);
            }
            (4 | 5, SHAPE) => self.access_element(of, to, false),
            (_, SHAPE) => {
                let class = self.pick(&SHAPES).0;
                self.construct(class, to);
            }
            (2, "[I") => {
                self.expression("I", to);
                self.typed("filled-new-array", &[to; 5], of);
                self.code.plain("move-result-object", &[to]);
            }
            (3, "[I") => {
                let data = ArrayData {
                    element_width: 4,
                    bytes: (0..16).map(|_| self.random.u8(..)).collect(),
                };
                self.load_variable(of, to);
                self.code
                    .emit("fill-array-data", &[to], Operand::ArrayData(data.into()));
            }
            (4..8, _) => {
                self.index(to);
                self.code.emit(
                    "add-int/lit8",
                    &[to, to],
                    Operand::Literal(self.random.i64(1..7)),
                );
                self.typed("new-array", &[to, to], of);
            }
            _ => self.load_variable(of, to),
        }
    }

    /// Emits a virtual, interface or static call of a generated method, which yields a long.
    pub(super) fn call(&mut self, to: u16) {
        let (name, class, method) = match self.random.u32(..4) {
            0 => ("invoke-virtual/range", SHAPE, "visit".into()),
            1 => ("invoke-interface/range", FACE, "visit".into()),
            _ => (
                "invoke-static/range",
                SHAPE,
                format!("run{}", self.random.usize(..STATIC_METHODS)),
            ),
        };
        self.invoke(
            name,
            &[FIRST_VARIABLE, variable_registers()],
            (class, &method, &signature(method != "visit")),
        );
        self.code.plain("move-result-wide", &[to]);
    }

    /// Emits a call of an intrinsic: a method of the class library that the compiler replaces by a
    /// few instructions, whereas the interpreter runs its Java code.
    fn library_call(&mut self, of: &str, to: u16) {
        let (class, method, operand, count) = match (self.random.u32(..5), of) {
            (0, "I") => {
                let method =
                    self.pick(&["numberOfLeadingZeros", "numberOfTrailingZeros", "bitCount"]);
                self.pick(&[
                    ("Integer", method, "I", 1),
                    ("Long", method, "J", 1),
                    ("Integer", "reverseBytes", "I", 1),
                ])
            }
            (0, "J") => self.pick(&[
                ("Long", "reverseBytes", of, 1),
                ("Math", "multiplyHigh", of, 2),
            ]),
            (2, "I") => ("Integer", self.pick(&["rotateLeft", "rotateRight"]), of, 2),
            (1, _) => ("Math", "abs", of, 1),
            _ => ("Math", self.pick(&["min", "max"]), of, 2),
        };
        let starts = (0..count).map(|index| to + 2 * index);
        for start in starts.clone() {
            self.expression(operand, start);
        }
        let registers: Vec<u16> = starts
            .flat_map(|start| start..start + width(operand))
            .collect();
        let signature = format!("({}){of}", operand.repeat(count.into()));
        self.invoke(
            "invoke-static",
            &registers,
            (&format!("Ljava/lang/{class};"), method, &signature),
        );
        self.code
            .plain(&format!("move-result{}", suffix(of)), &[to]);
    }
}
