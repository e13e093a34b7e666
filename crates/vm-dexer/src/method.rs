//! The steps from a method's stack code to its dex code.

use vm_dex::AccessFlags;
use vm_dex::write::{Code, Method, Text};

use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::names::{kind_of, signature};
use crate::stack::Body;
use crate::{emit, registers, ssa};

/// Converts `body`, the code of `method` in `class`.
pub fn compile(class: &Text, method: &Method, mut body: Body, budget: &mut Budget) -> Result<Code> {
    let is_static = method.flags.is_static();
    let mut parameters: Vec<&[u8]> = signature(&method.descriptor)?.parameters;
    if !is_static {
        parameters.insert(0, class);
    }
    if parameters
        .iter()
        .map(|&parameter| usize::from(kind_of(parameter).width()))
        .sum::<usize>()
        > 255
    {
        return Err(Error::format("the parameters take more than 255 words"));
    }

    body = body.without_subroutines(budget)?;
    body.fold_array_initializers();
    body.return_early();
    let lock = method
        .flags
        .contains(AccessFlags::DECLARED_SYNCHRONIZED)
        .then(|| {
            body.unlock_on_throw();
            if is_static {
                ssa::Lock::Class(class)
            } else {
                ssa::Lock::Receiver
            }
        });

    let mut graph = ssa::build(&body, &parameters, lock, budget)?;
    ssa::simplify(&mut graph, budget)?;
    let allocation = registers::allocate(&graph, budget)?;
    emit::emit(&graph, &allocation)
}
