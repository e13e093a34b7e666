//! Runs the passes that turn one method's stack code (its decoded bytecode) into dex code.

use vm_dex::AccessFlags;
use vm_dex::write::{Code, Method, Text};

use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::names::{MAX_ARGUMENT_WORDS, signature, total_words};
use crate::stack::Body;
use crate::{emit, registers, ssa};

/// Converts `body`, the code of `method` in `class`.
pub fn compile(class: &Text, method: &Method, mut body: Body, budget: &mut Budget) -> Result<Code> {
    let is_static = method.flags.is_static();
    let mut parameters: Vec<&[u8]> = signature(&method.descriptor)?.parameters;
    if !is_static {
        parameters.insert(0, class);
    }
    if total_words(&parameters) > MAX_ARGUMENT_WORDS {
        return Err(Error::format("the parameters take more than 255 words"));
    }

    // Simplify the stack code.
    body = body.without_subroutines(budget)?;
    body.fold_array_initializers();
    body.return_early();

    // In dex, a synchronized method locks and unlocks its monitor in its own code.
    let mut lock = None;
    if method.flags.contains(AccessFlags::DECLARED_SYNCHRONIZED) {
        body.unlock_on_throw();
        lock = Some(if is_static {
            ssa::Lock::Class(class)
        } else {
            ssa::Lock::Receiver
        });
    }

    // Convert to static single assignment (SSA) form, give each value a register, and choose the
    // instructions.
    let mut graph = ssa::build(&body, &parameters, lock, budget)?;
    ssa::simplify(&mut graph, budget)?;
    let allocation = registers::allocate(&graph, budget)?;
    emit::emit(&graph, &allocation)
}
