//! Generates statements. A parameter named `size` is roughly the number of simple statements to
//! emit, where a *simple* statement is one that contains no others.

use vm_dex::write::Operand;

use super::expressions::NUMBERS;
use super::{FIRST_COUNTER, FIRST_LOCK, Generator, Loop, Style, UNUSABLE};
use crate::assembler::Label;
use crate::program::{FIELDS, SHAPE, VARIABLES};

/// The classes that handlers catch. `None` catches all, and is listed twice to make it more likely.
pub const CAUGHT: [Option<&str>; 6] = [
    Some("Ljava/lang/ArithmeticException;"),
    Some("Ljava/lang/NullPointerException;"),
    Some("Ljava/lang/IndexOutOfBoundsException;"),
    Some("Ljava/lang/RuntimeException;"),
    None,
    None,
];

impl Generator {
    /// Emits a sequence of simple and compound statements.
    pub(super) fn statements(&mut self, mut size: usize) {
        while size > 0 {
            let part = if self.random.bool() {
                1
            } else {
                self.random.usize(1..=size)
            };
            if part == 1 {
                self.simple()
            } else {
                self.compound(part - 1)
            }
            size -= part;
        }
    }

    /// Emits an assignment, a call or a conditional exit.
    fn simple(&mut self) {
        match self.random.u32(..16) {
            0..3 => self.digest(),
            3..5 => {
                let of = self.pick(&FIELDS);
                self.access_field(of, 0, true);
            }
            5..8 => {
                let of = self.pick(&["I", "I", "I", "B", "D", SHAPE]);
                self.access_element(of, 0, true);
            }
            8 => self.call(0),
            9 => self.maybe_leave(),
            _ => {
                let of = self.pick(&VARIABLES);
                let variable = self.variable(of);
                self.expression(of, 0);
                self.copy(of, variable, 0);
            }
        }
    }

    /// Emits a statement that contains others: a graph, a loop, a `try`, a `synchronized` block, a
    /// `switch` or an `if`. There are registers for only two nested loops and two locks.
    fn compound(&mut self, size: usize) {
        match self.random.u32(..12) {
            0..2 if self.loops.len() < 2 && self.style == Style::Arbitrary => self.graph(size + 1),
            0..4 if self.loops.len() < 2 => self.counted_loop(size),
            4..7 => self.try_catch(size),
            7 if FIRST_LOCK + self.locks < UNUSABLE => {
                self.synchronized(|this| this.statements(size))
            }
            8 => self.switch(size),
            _ => {
                let other = self.code.label();
                let end = self.code.label();
                self.maybe_go_to(other, 0);
                self.statements(size.div_ceil(2));
                self.code.emit("goto", &[], end.target());
                self.code.bind(other);
                self.statements(size / 2);
                self.code.bind(end);
            }
        }
    }

    /// Emits code that hashes a number into the static field `digest`, which the test compares.
    /// Java does not specify the bits of a NaN, so `doubleToLongBits` first makes all NaNs equal.
    fn digest(&mut self) {
        let of = self.pick(&NUMBERS);
        self.expression(of, 0);
        match of {
            "I" => self.code.plain("int-to-long", &[0, 0]),
            "F" => self.code.plain("float-to-double", &[0, 0]),
            _ => {}
        }
        if matches!(of, "F" | "D") {
            self.invoke(
                "invoke-static",
                &[0, 1],
                ("Ljava/lang/Double;", "doubleToLongBits", "(D)J"),
            );
            self.code.plain("move-result-wide", &[0]);
        }
        let digest = Operand::Field(self.names.member(SHAPE, "digest", "J"));
        self.code.emit("sget-wide", &[2], digest.clone());
        self.code.emit("const-wide/16", &[4], Operand::Literal(31));
        self.code.plain("mul-long/2addr", &[2, 4]);
        self.code.plain("add-long/2addr", &[0, 2]);
        self.code.emit("sput-wide", &[0], digest);
    }

    /// Emits a conditional `break`, `continue`, `return` or `throw`. Only a `throw` may leave a
    /// `synchronized` block, because the block's handler then releases the lock. The other exits
    /// would leave it held.
    fn maybe_leave(&mut self) {
        if let Some(&around) = self.loops.last()
            && around.locks == self.locks
        {
            let target = self.pick(&[around.next, around.end]);
            return self.maybe_go_to(target, 0);
        }
        // Emit two random branches, either of which jumps over the `return` or `throw`, so that the
        // method seldom ends here.
        let stay = self.code.label();
        self.maybe_go_to(stay, 0);
        self.maybe_go_to(stay, 0);
        if self.locks == 0 && self.random.bool() {
            self.finish();
        } else {
            self.construct("Ljava/lang/IllegalStateException;", 0);
            self.code.plain("throw", &[0]);
        }
        self.code.bind(stay);
    }

    /// Emits a loop that counts up or down, with its test at the top or at the bottom.
    fn counted_loop(&mut self, size: usize) {
        let [test, body, middle, next, end] = [(); 5].map(|()| self.code.label());
        let counter = FIRST_COUNTER + 2 * self.loops.len() as u16;
        let rises = !self.one_in(3);
        let (low, high) = if rises {
            (counter, counter + 1)
        } else {
            (counter + 1, counter)
        };
        self.bounds(low, high);

        // A jump into the middle of the body gives the loop a second entry.
        if self.one_in(10) {
            self.maybe_go_to(middle, 0);
        }
        let (done, going_on) =
            self.pick(&[("if-ge", "if-lt"), ("if-ge", "if-lt"), ("if-gt", "if-le")]);
        let tests_at_top = !self.one_in(4);
        self.code.bind(test);
        if tests_at_top {
            self.code.emit(done, &[low, high], end.target());
        }
        self.loops.push(Loop {
            counter,
            next,
            end,
            locks: self.locks,
        });
        self.code.bind(body);
        self.statements(size.div_ceil(2));
        self.code.bind(middle);
        self.statements(size / 2);
        self.loops.pop();
        self.code.bind(next);
        let step = self.pick(&[1, 1, 1, 2]) * if rises { 1 } else { -1 };
        self.code
            .emit("add-int/lit8", &[counter, counter], Operand::Literal(step));
        if tests_at_top {
            self.code.emit("goto", &[], test.target());
        } else {
            self.code.emit(going_on, &[low, high], body.target());
        }
        self.code.bind(end);
    }

    /// Emits code that puts a loop's bounds in the registers `low` and `high`. They are often 0 and
    /// an array's length, or off by one from those, to test bounds-check elimination.
    fn bounds(&mut self, low: u16, high: u16) {
        if self.random.bool() {
            self.load_variable("[I", 0);
            self.code.plain("array-length", &[0, 0]);
        } else {
            self.index(0);
        }
        let start = self.pick(&[0, 0, 0, 1, -1]);
        let slack = self.pick(&[0, 0, -1, -1, 1]);
        self.code
            .emit("add-int/lit8", &[high, 0], Operand::Literal(slack));
        self.code.emit("const/4", &[low], Operand::Literal(start));
    }

    fn try_catch(&mut self, size: usize) {
        let class = self.pick(&CAUGHT);
        let handler = self.code.label();
        let end = self.code.label();

        self.code.handlers.push((class, handler));
        self.statements(size);
        self.code.handlers.pop();
        self.code.emit("goto", &[], end.target());
        self.code.bind(handler);
        if self.random.bool() {
            self.code.plain("move-exception", &[0]);
        }
        self.simple();
        self.code.bind(end);
    }

    /// Emits a `synchronized` block around `body`, with the handler that unlocks and rethrows.
    pub(super) fn synchronized(&mut self, body: impl FnOnce(&mut Self)) {
        let lock = FIRST_LOCK + self.locks;
        let handler = self.code.label();
        let end = self.code.label();

        self.load_variable(SHAPE, lock);
        self.code.plain("monitor-enter", &[lock]);
        self.code.handlers.push((None, handler));
        self.locks += 1;
        body(self);
        self.locks -= 1;
        self.code.handlers.pop();
        self.code.plain("monitor-exit", &[lock]);
        self.code.emit("goto", &[], end.target());
        self.code.bind(handler);
        self.code.plain("move-exception", &[0]);
        self.code.plain("monitor-exit", &[lock]);
        self.code.plain("throw", &[0]);
        self.code.bind(end);
    }

    /// Emits a packed or sparse switch with up to four arms, some of which fall through.
    fn switch(&mut self, size: usize) {
        let arms: Vec<Label> = (0..size.min(4)).map(|_| self.code.label()).collect();
        let first = self.random.i32(-2..2);
        let stride = self.pick(&[1, 1, 2, 100]);
        let end = self.code.label();
        let cases: Vec<_> = (0..self.random.i32(1..9))
            .map(|it| ((first + it) * stride, self.pick(&arms)))
            .collect();
        self.index(0);
        let name = if stride == 1 {
            "packed-switch"
        } else {
            "sparse-switch"
        };
        self.code.emit(name, &[0], Label::switch(cases.into_iter()));
        for &arm in &arms {
            if !self.one_in(4) {
                self.code.emit("goto", &[], end.target());
            }
            self.code.bind(arm);
            self.statements(size / arms.len());
        }
        self.code.bind(end);
    }
}
