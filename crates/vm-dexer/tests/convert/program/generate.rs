//! Generates random programs.

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use super::{Expr, Program, Statement, Type, Typed};
use crate::class_file::op::*;

/// Constants of many sizes, so that the converter has to use many forms of dex's `const`
/// instruction.
const CONSTANTS: [i64; 9] = [
    0,
    1,
    -1,
    7,
    200,
    -0x8000,
    1 << 20,
    0x1234_5678_9abc,
    3 << 48,
];

/// Makes random expressions over the variables `locals`.
struct Generator<'r> {
    rng: &'r mut TestRng,
    locals: Vec<Type>,
}

impl Generator<'_> {
    /// Returns a random number below `limit`.
    fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    fn any_type(&mut self) -> Type {
        [Type::Int, Type::Int, Type::Long, Type::Object][self.below(4)]
    }

    /// Returns a random variable of type `ty`.
    fn local(&mut self, ty: Type) -> usize {
        let start = self.below(self.locals.len());
        (start..self.locals.len())
            .chain(0..start)
            .find(|&local| self.locals[local] == ty)
            .unwrap()
    }

    /// Returns a random call whose arguments nest at most `depth` deep.
    fn call(&mut self, ty: Type, depth: usize) -> Typed {
        let count = self.below(4) * self.below(4);
        let argument = |_| {
            let ty = self.any_type();
            self.expr(ty, depth)
        };
        (ty, Expr::Call((0..count).map(argument).collect()))
    }

    /// Returns a random expression of type `ty` that nests at most `depth` deep.
    fn expr(&mut self, ty: Type, depth: usize) -> Typed {
        let is_number = ty != Type::Object;
        let inner = depth.saturating_sub(1);
        // Choices 0 to 4 have no subexpressions, so only they are allowed at depth 0. A choice that
        // does not suit the type falls through to reading a variable.
        let expr = match self.below(if depth == 0 { 5 } else { 13 }) {
            0 if is_number => Expr::Const(ty.wrap(CONSTANTS[self.below(CONSTANTS.len())])),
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
    /// Returns a random program with `length` random statements. It has one variable of each type,
    /// and `locals` further variables of random types. A jump spans at most `reach` statements.
    pub fn random(rng: &mut TestRng, locals: usize, length: usize, reach: usize) -> Program {
        let mut generator = Generator {
            rng,
            locals: vec![Type::Object, Type::Int, Type::Long],
        };
        for _ in 0..locals {
            let ty = generator.any_type();
            generator.locals.push(ty);
        }
        let locals = generator.locals.clone();
        let parameters = generator.below(locals.len().min(20) + 1);

        // The program starts by initialising the variables that are not parameters.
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
        let first = statements.len();
        let end = statements.len() + length;

        // Chooses a jump target within reach of the statement `at`.
        let near = |generator: &mut Generator<'_>, at: usize| {
            (at + generator.below(2 * reach))
                .saturating_sub(reach)
                .clamp(first, end)
        };
        for at in first..end {
            let local = generator.below(locals.len());
            let target = near(&mut generator, at);
            // Only a forward jump may test an arbitrary expression. Any other jump makes a call
            // first, because a program is stopped after a fixed number of calls, and so cannot loop
            // for ever.
            statements.push(match generator.below(12) {
                0 | 1 if target > at => Statement::JumpIfLess(
                    generator.expr(Type::Int, 1),
                    generator.expr(Type::Int, 0),
                    target,
                ),
                0..=2 => Statement::JumpIfLess(
                    generator.call(Type::Int, 0),
                    generator.expr(Type::Int, 0),
                    target,
                ),
                3 => Statement::Switch(
                    generator.call(Type::Int, 0),
                    (0..3).map(|_| near(&mut generator, at)).collect(),
                ),
                4..=7 => Statement::Set(local, generator.expr(locals[local], 0)),
                _ => Statement::Set(local, generator.expr(locals[local], 2)),
            });
        }

        // The program ends by passing every variable to a call, 50 at a time. This shows their
        // final values, and keeps them all in use throughout the program.
        for shown in Vec::from_iter(0..locals.len()).chunks(50) {
            let arguments = shown
                .iter()
                .map(|&local| (locals[local], Expr::Local(local)))
                .collect();
            statements.push(Statement::Set(1, (Type::Int, Expr::Call(arguments))));
        }

        // Add random handlers, and a last one that covers all the random statements.
        let handler = |_| {
            let start = first + generator.below(length);
            [
                start,
                near(&mut generator, start).max(start + 1),
                near(&mut generator, start),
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
}
