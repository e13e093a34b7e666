//! Random programs: what each one means, and its bytecode.
//!
//! They jump anywhere, catch anywhere and shuffle their variables, which is what strains a register allocator. All that
//! they can be seen to do is call out, and every way back passes a call, so a limit on calls ends them.

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use crate::class_file::{ClassFile, op::*};

const MAX_CALLS: usize = 1500;

/// In the order of the typed opcodes. An object is just a number that only calls can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Int = 0,
    Long = 1,
    Object = 4,
}

impl Type {
    fn descriptor(self) -> &'static str {
        match self {
            Type::Int => "I",
            Type::Long => "J",
            Type::Object => "Ljava/lang/Object;",
        }
    }

    fn wrap(self, value: i64) -> i64 {
        if self == Type::Long {
            value
        } else {
            (value as i32).into()
        }
    }
}

#[derive(Debug)]
enum Expr {
    Const(i64),
    Local(usize),
    Assign(usize, Box<Typed>),
    PostIncrement(usize),
    Negate(Box<Typed>),
    /// To the other type of number, or a cast of an object.
    Convert(Box<Typed>),
    Binary(u8, Box<[Typed; 2]>),
    /// If the first is less than the second, the third, else the fourth.
    Choose(Box<[Typed; 4]>),
    Call(Vec<Typed>),
}

type Typed = (Type, Expr);

#[derive(Debug)]
enum Statement {
    Set(usize, Typed),
    JumpIfLess(Typed, Typed, usize),
    /// Cases from 0 on.
    Switch(Typed, Vec<usize>),
}

#[derive(Debug)]
pub struct Program {
    locals: Vec<Type>,
    parameters: usize,
    statements: Vec<Statement>,
    /// The first statement, the one after the last, and the target.
    handlers: Vec<[usize; 3]>,
}

pub enum Stop {
    Thrown,
    Finished,
}

/// What a program calls. It records the arguments, and now and then throws.
#[derive(Debug, Default, PartialEq)]
pub struct World(pub Vec<Vec<i64>>);

impl World {
    pub fn call(&mut self, arguments: Vec<i64>) -> Result<i64, Stop> {
        let hash = arguments.iter().fold(self.0.len() as i64, |hash, &next| {
            hash.wrapping_mul(31) ^ next
        });
        let hash = hash.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 20;
        // The calls that give the variables their first values lie outside every handler.
        let may_throw = !arguments.is_empty();
        self.0.push(arguments);
        match hash % 16 {
            _ if self.0.len() > MAX_CALLS => Err(Stop::Finished),
            0 if may_throw => Err(Stop::Thrown),
            -8..8 => Ok(hash % 5),
            _ => Ok(hash),
        }
    }
}

struct Generator<'r> {
    rng: &'r mut TestRng,
    locals: Vec<Type>,
}

impl Generator<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    fn any_type(&mut self) -> Type {
        [Type::Int, Type::Int, Type::Long, Type::Object][self.below(4)]
    }

    fn local(&mut self, ty: Type) -> usize {
        let start = self.below(self.locals.len());
        (start..self.locals.len())
            .chain(0..start)
            .find(|&local| self.locals[local] == ty)
            .unwrap()
    }

    fn call(&mut self, ty: Type, depth: usize) -> Typed {
        let count = self.below(4) * self.below(4);
        let argument = |_| {
            let ty = self.any_type();
            self.expr(ty, depth)
        };
        (ty, Expr::Call((0..count).map(argument).collect()))
    }

    fn expr(&mut self, ty: Type, depth: usize) -> Typed {
        let (is_number, inner) = (ty != Type::Object, depth.saturating_sub(1));
        let expr = match self.below(if depth == 0 { 5 } else { 13 }) {
            0 if is_number => Expr::Const(ty.wrap(
                [
                    0,
                    1,
                    -1,
                    7,
                    200,
                    -0x8000,
                    1 << 20,
                    0x1234_5678_9abc,
                    3 << 48,
                ][self.below(9)],
            )),
            0 => Expr::Const(0),
            1 if ty == Type::Int => Expr::PostIncrement(self.local(ty)),
            5 => Expr::Assign(self.local(ty), self.expr(ty, inner).into()),
            6 if is_number => Expr::Negate(self.expr(ty, inner).into()),
            7 => {
                let from = if ty == Type::Int {
                    Type::Long
                } else if is_number {
                    Type::Int
                } else {
                    ty
                };
                Expr::Convert(self.expr(from, inner).into())
            }
            8..=10 if is_number => Expr::Binary(
                [IADD, ISUB, IMUL, IXOR][self.below(4)],
                [ty, ty].map(|ty| self.expr(ty, inner)).into(),
            ),
            11 => Expr::Choose(
                [Type::Int, Type::Int, ty, ty]
                    .map(|ty| self.expr(ty, inner))
                    .into(),
            ),
            12 => return self.call(ty, inner),
            _ => Expr::Local(self.local(ty)),
        };
        (ty, expr)
    }
}

impl Program {
    /// `reach` is how many statements a jump may span.
    pub fn random(rng: &mut TestRng, locals: usize, length: usize, reach: usize) -> Program {
        let mut make = Generator {
            rng,
            locals: vec![Type::Object, Type::Int, Type::Long],
        };
        for _ in 0..locals {
            let ty = make.any_type();
            make.locals.push(ty);
        }
        let locals = make.locals.clone();
        let parameters = make.below(locals.len().min(20) + 1);
        let initial = |local: usize| {
            if local.is_multiple_of(3) {
                Expr::Const(0)
            } else {
                Expr::Call(Vec::new())
            }
        };
        let mut statements: Vec<_> = (parameters..locals.len())
            .map(|local| Statement::Set(local, (locals[local], initial(local))))
            .collect();
        let (first, end) = (statements.len(), statements.len() + length);
        let near = |make: &mut Generator<'_>, at: usize| {
            (at + make.below(2 * reach))
                .saturating_sub(reach)
                .clamp(first, end)
        };
        for at in first..end {
            let (local, target) = (make.below(locals.len()), near(&mut make, at));
            statements.push(match make.below(12) {
                0 | 1 if target > at => {
                    Statement::JumpIfLess(make.expr(Type::Int, 1), make.expr(Type::Int, 0), target)
                }
                0..=2 => {
                    Statement::JumpIfLess(make.call(Type::Int, 0), make.expr(Type::Int, 0), target)
                }
                3 => Statement::Switch(
                    make.call(Type::Int, 0),
                    (0..3).map(|_| near(&mut make, at)).collect(),
                ),
                4..=7 => Statement::Set(local, make.expr(locals[local], 0)),
                _ => Statement::Set(local, make.expr(locals[local], 2)),
            });
        }
        for shown in Vec::from_iter(0..locals.len()).chunks(50) {
            let arguments = shown
                .iter()
                .map(|&local| (locals[local], Expr::Local(local)))
                .collect();
            statements.push(Statement::Set(1, (Type::Int, Expr::Call(arguments))));
        }
        let handler = |_| {
            let start = first + make.below(length);
            [
                start,
                near(&mut make, start).max(start + 1),
                near(&mut make, start),
            ]
        };
        let handlers = (0..length / 8)
            .map(handler)
            .chain([[first, end, end]])
            .collect();
        Program {
            locals,
            parameters,
            statements,
            handlers,
        }
    }

    pub fn arguments(&self) -> Vec<(Type, i64)> {
        (1..)
            .zip(&self.locals[..self.parameters])
            .map(|(n, &ty)| (ty, ty.wrap(n * 0x1_0000_0003)))
            .collect()
    }

    pub fn run(&self) -> World {
        let mut state = State {
            locals: self.arguments().iter().map(|argument| argument.1).collect(),
            world: World::default(),
        };
        state.locals.resize(self.locals.len(), 0);
        let mut at = 0;
        while let Some(statement) = self.statements.get(at) {
            at = match state.execute(statement) {
                Ok(target) => target.unwrap_or(at + 1),
                Err(Stop::Thrown) => {
                    match self
                        .handlers
                        .iter()
                        .find(|handler| (handler[0]..handler[1]).contains(&at))
                    {
                        Some(handler) => {
                            // The exception is the object numbered 1.
                            state.locals[0] = 1;
                            handler[2]
                        }
                        None => break,
                    }
                }
                Err(Stop::Finished) => break,
            };
        }
        state.world
    }

    pub fn compile(&self) -> ClassFile {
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
        let mut handlers = Vec::new();
        for &[start, end, target] in &self.handlers {
            handlers
                .push([starts[start], starts[end], out.code.len(), 0].map(|offset| offset as u16));
            out.variable(ISTORE, Type::Object, 0);
            out.code.push(GOTO_W);
            out.jump(out.code.len() - 1, target);
        }
        for (place, from, target) in out.jumps {
            out.code[place..place + 4]
                .copy_from_slice(&(starts[target] as i32 - from as i32).to_be_bytes());
        }
        let parameters: String = self.locals[..self.parameters]
            .iter()
            .map(|ty| ty.descriptor())
            .collect();
        let code = out.file.code(&out.code, &handlers, &[]);
        out.file.method(
            crate::class_file::STATIC,
            "run",
            &format!("({parameters})V"),
            &[code],
        );
        out.file
    }
}

struct State {
    locals: Vec<i64>,
    world: World,
}

impl State {
    fn execute(&mut self, statement: &Statement) -> Result<Option<usize>, Stop> {
        Ok(match statement {
            Statement::Set(local, value) => {
                self.locals[*local] = self.value(value)?;
                None
            }
            Statement::JumpIfLess(a, b, target) => {
                (self.value(a)? < self.value(b)?).then_some(*target)
            }
            Statement::Switch(key, targets) => targets.get(self.value(key)? as usize).copied(),
        })
    }

    fn value(&mut self, (ty, expr): &Typed) -> Result<i64, Stop> {
        Ok(ty.wrap(match expr {
            Expr::Const(value) => *value,
            Expr::Local(local) => self.locals[*local],
            Expr::Assign(local, value) => {
                self.locals[*local] = self.value(value)?;
                self.locals[*local]
            }
            Expr::PostIncrement(local) => {
                let next = ty.wrap(self.locals[*local] + 1);
                std::mem::replace(&mut self.locals[*local], next)
            }
            Expr::Negate(value) => self.value(value)?.wrapping_neg(),
            Expr::Convert(value) => self.value(value)?,
            Expr::Binary(op, operands) => {
                match (*op, self.value(&operands[0])?, self.value(&operands[1])?) {
                    (IADD, a, b) => a.wrapping_add(b),
                    (ISUB, a, b) => a.wrapping_sub(b),
                    (IMUL, a, b) => a.wrapping_mul(b),
                    (_, a, b) => a ^ b,
                }
            }
            Expr::Choose(parts) => {
                let is_less = self.value(&parts[0])? < self.value(&parts[1])?;
                self.value(&parts[if is_less { 2 } else { 3 }])?
            }
            Expr::Call(arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect::<Result<_, _>>()?;
                self.world.call(arguments)?
            }
        }))
    }
}

#[derive(Default)]
struct Compiler {
    file: ClassFile,
    code: Vec<u8>,
    slots: Vec<u16>,
    /// Where a 32-bit distance goes, the offset that it counts from, and the statement that it leads to.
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
                self.code.extend([IF_ICMPLT + 1, 0, 8, GOTO_W]);
                self.jump(self.code.len() - 1, *target);
            }
            Statement::Switch(key, targets) => {
                self.expr(key);
                let from = self.code.len();
                self.code.push(TABLESWITCH);
                self.code.resize(self.code.len().next_multiple_of(4), 0);
                let default = self.code.len() + 12 + 4 * targets.len() - from;
                self.code.extend(
                    [default as i32, 0, targets.len() as i32 - 1]
                        .map(i32::to_be_bytes)
                        .concat(),
                );
                targets.iter().for_each(|&target| self.jump(from, target));
            }
        }
    }

    fn jump(&mut self, from: usize, target: usize) {
        self.jumps.push((self.code.len(), from, target));
        self.code.extend([0; 4]);
    }

    fn variable(&mut self, opcode: u8, ty: Type, local: usize) {
        match self.slots[local].to_be_bytes() {
            [0, slot] => self.code.extend([opcode + ty as u8, slot]),
            [high, low] => self.code.extend([WIDE, opcode + ty as u8, high, low]),
        }
    }

    fn indexed(&mut self, opcode: u8, index: impl FnOnce(&mut ClassFile) -> [u8; 2]) {
        self.code.push(opcode);
        self.code.extend(index(&mut self.file));
    }

    /// A forward branch over whatever `skipped` writes.
    fn over(&mut self, opcode: u8, extra: usize, skipped: &Typed) {
        let from = self.code.len();
        self.code.extend([opcode, 0, 0]);
        self.expr(skipped);
        let distance = (self.code.len() + extra - from) as u16;
        self.code[from + 1..from + 3].copy_from_slice(&distance.to_be_bytes());
    }

    fn expr(&mut self, &(ty, ref expr): &Typed) {
        match (ty, expr) {
            (Type::Int, Expr::Const(value)) => self.indexed(LDC_W, |file| {
                file.constant(3, &[&(*value as i32).to_be_bytes()])
            }),
            (Type::Long, Expr::Const(value)) => {
                self.indexed(LDC2_W, |file| file.constant(5, &[&value.to_be_bytes()]))
            }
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
                operands.iter().for_each(|operand| self.expr(operand));
                self.code.push(op + ty as u8);
            }
            (_, Expr::Choose(parts)) => {
                parts[..2].iter().for_each(|part| self.expr(part));
                self.over(IF_ICMPLT, 3, &parts[3]);
                self.over(GOTO, 0, &parts[2]);
            }
            (_, Expr::Call(arguments)) => {
                arguments.iter().for_each(|argument| self.expr(argument));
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
