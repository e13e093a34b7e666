//! Compiles the syntax tree of a program to JVM bytecode.

use super::{Expr, Program, Statement, Type, Typed};
use crate::class_file::{ClassFile, STATIC, op::*, tag};

impl Program {
    /// Returns a class file whose method `run` is this program.
    pub fn compile(&self) -> ClassFile {
        // A long takes two JVM locals, and any other type takes one. The number of a variable's
        // local is the total that the earlier variables take.
        let widths = self
            .locals
            .iter()
            .map(|&ty| 1 + u16::from(ty == Type::Long));
        let slots = widths
            .scan(0, |next, width| {
                Some(std::mem::replace(next, *next + width))
            })
            .collect();
        let mut out = Compiler {
            slots,
            ..Compiler::default()
        };

        let mut starts = Vec::new();
        for statement in &self.statements {
            starts.push(out.code.len());
            out.statement(statement);
        }
        starts.push(out.code.len());
        out.code.push(RETURN);

        // Each handler's code goes after the return. It stores the exception in variable 0, and
        // jumps to the handler's target statement.
        let mut handlers = Vec::new();
        for &[start, end, target] in &self.handlers {
            handlers
                .push([starts[start], starts[end], out.code.len(), 0].map(|offset| offset as u16));
            out.variable(ISTORE, Type::Object, 0);
            out.code.push(GOTO_W);
            out.jump(out.code.len() - 1, target);
        }

        // Now that every statement has an offset, fill in the distances of the jumps.
        for (place, from, target) in out.jumps {
            out.code[place..place + 4]
                .copy_from_slice(&(starts[target] as i32 - from as i32).to_be_bytes());
        }

        let parameters: String = self.locals[..self.parameters]
            .iter()
            .map(|ty| ty.descriptor())
            .collect();
        let code = out.file.code(&out.code, &handlers, &[]);
        out.file
            .method(STATIC, "run", &format!("({parameters})V"), &[code]);
        out.file
    }
}

/// Writes the bytecode of a program.
#[derive(Default)]
struct Compiler {
    file: ClassFile,
    code: Vec<u8>,
    /// The number of the JVM local that holds each variable.
    slots: Vec<u16>,
    /// The jumps to patch once all statements are written. Each holds the offset in `code` of the
    /// jump's four-byte operand, the offset of the jump instruction, and the index of the target
    /// statement.
    jumps: Vec<(usize, usize, usize)>,
}

impl Compiler {
    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Set(local, value) => {
                self.expr(value);
                self.variable(ISTORE, value.0, *local);
            }
            Statement::JumpIfLess(a, b, target) => {
                self.expr(a);
                self.expr(b);
                // A conditional branch has only a 16-bit distance. The jump is therefore a
                // `goto_w`, which a branch on the opposite condition skips. The two instructions
                // together take 8 bytes.
                self.code.extend([IF_ICMPGE, 0, 8, GOTO_W]);
                self.jump(self.code.len() - 1, *target);
            }
            Statement::Switch(key, targets) => {
                self.expr(key);
                let from = self.code.len();
                self.code.push(TABLESWITCH);
                self.code.resize(self.code.len().next_multiple_of(4), 0);
                // The default target is the next statement. It follows three four-byte fields (the
                // default, the lowest key and the highest key) and the targets.
                let default = self.code.len() + 12 + 4 * targets.len() - from;
                self.code.extend(
                    [default as i32, 0, targets.len() as i32 - 1]
                        .map(i32::to_be_bytes)
                        .concat(),
                );
                for &target in targets.iter() {
                    self.jump(from, target);
                }
            }
        }
    }

    /// Writes a placeholder for the distance from the offset `from` to the statement `target`.
    fn jump(&mut self, from: usize, target: usize) {
        self.jumps.push((self.code.len(), from, target));
        self.code.extend([0; 4]);
    }

    /// Writes a load or a store of a variable. `opcode` is the instruction's form for ints.
    fn variable(&mut self, opcode: u8, ty: Type, local: usize) {
        match self.slots[local].to_be_bytes() {
            [0, slot] => self.code.extend([opcode + ty as u8, slot]),
            [high, low] => self.code.extend([WIDE, opcode + ty as u8, high, low]),
        }
    }

    /// Writes an instruction whose operand is an index into the constant pool. The function `index`
    /// adds the entry and returns its index.
    fn indexed(&mut self, opcode: u8, index: impl FnOnce(&mut ClassFile) -> [u8; 2]) {
        self.code.push(opcode);
        self.code.extend(index(&mut self.file));
    }

    /// Writes a forward branch and then the expression `skipped`. The branch lands `extra` bytes
    /// after the expression.
    fn branch_over(&mut self, opcode: u8, extra: usize, skipped: &Typed) {
        let from = self.code.len();
        self.code.extend([opcode, 0, 0]);
        self.expr(skipped);
        let distance = (self.code.len() + extra - from) as u16;
        self.code[from + 1..from + 3].copy_from_slice(&distance.to_be_bytes());
    }

    fn expr(&mut self, &(ty, ref expr): &Typed) {
        match (ty, expr) {
            (Type::Int, Expr::Const(value)) => self.indexed(LDC_W, |file| {
                file.constant(tag::INT, &[&(*value as i32).to_be_bytes()])
            }),
            (Type::Long, Expr::Const(value)) => self.indexed(LDC2_W, |file| {
                file.constant(tag::LONG, &[&value.to_be_bytes()])
            }),
            (Type::Object, Expr::Const(_)) => self.code.push(ACONST_NULL),
            (_, Expr::Local(local)) => self.variable(ILOAD, ty, *local),
            (_, Expr::Assign(local, value)) => {
                self.expr(value);
                self.code.push(if ty == Type::Long { DUP2 } else { DUP });
                self.variable(ISTORE, ty, *local);
            }
            (_, Expr::PostIncrement(local)) => {
                self.variable(ILOAD, ty, *local);
                self.code
                    .extend([[WIDE, IINC], self.slots[*local].to_be_bytes(), [0, 1]].concat());
            }
            (_, Expr::Negate(value)) => {
                self.expr(value);
                self.code.push(INEG + ty as u8);
            }
            (_, Expr::Convert(value)) => {
                self.expr(value);
                match ty {
                    Type::Int => self.code.push(L2I),
                    Type::Long => self.code.push(I2L),
                    Type::Object => self.indexed(CHECKCAST, |file| file.class("Test")),
                }
            }
            (_, Expr::Binary(op, operands)) => {
                for operand in operands.iter() {
                    self.expr(operand);
                }
                self.code.push(op + ty as u8);
            }
            (_, Expr::Choose(parts)) => {
                for part in parts[..2].iter() {
                    self.expr(part);
                }
                // For `a < b ? c : d`, the code of `d` comes first. The branch to `c` also skips
                // the three-byte `goto` that follows `d`.
                self.branch_over(IF_ICMPLT, 3, &parts[3]);
                self.branch_over(GOTO, 0, &parts[2]);
            }
            (_, Expr::Call(arguments)) => {
                for argument in arguments.iter() {
                    self.expr(argument);
                }
                let parameters: String = arguments
                    .iter()
                    .map(|argument| argument.0.descriptor())
                    .collect();
                let descriptor = format!("({parameters}){}", ty.descriptor());
                self.indexed(INVOKESTATIC, |file| {
                    file.member("World", "call", &descriptor)
                });
            }
        }
    }
}
