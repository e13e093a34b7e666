//! Evaluates the syntax tree of a program, to find the calls that its dex code must make.

use super::{Expr, Program, Statement, Stop, Type, Typed, World};
use crate::class_file::op::*;

impl Program {
    /// Returns the arguments with which the program is run. They are all different, and each long
    /// argument has bits set in both of its 32-bit halves.
    pub fn arguments(&self) -> Vec<(Type, i64)> {
        (1..)
            .zip(&self.locals[..self.parameters])
            .map(|(n, &ty)| (ty, ty.wrap(n * 0x1_0000_0003)))
            .collect()
    }

    /// Evaluates the program, and returns the record of its calls.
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
                            // A handler stores the exception in variable 0. Every exception is the
                            // number 1, here and in the tests' dex interpreter.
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
}

/// The state of a program that is being evaluated.
struct State {
    locals: Vec<i64>,
    world: World,
}

impl State {
    /// Runs one statement. Returns its target if it jumps.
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

    /// Evaluates an expression.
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
