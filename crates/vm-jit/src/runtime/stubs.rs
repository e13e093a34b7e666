//! Generates the three stubs, which are small pieces of machine code between compiled methods and
//! Rust, and defines the calling convention of compiled code.
//!
//! - The *interpreter stub* is what compiled code reaches when it calls a method that has not been
//!   compiled. It calls the interpreter.
//! - The *runtime call stub* saves every register, and calls the runtime.
//! - The *entry stub* lets Rust call compiled code.
//!
//! A compiled method takes the address of its `Method` and then its first arguments, each in a
//! 64-bit register. Any further arguments are in the *argument area*, an array in the current
//! `Thread`. The method returns a result and an exception in two registers, at least one of which
//! is zero. The *pinned register*, which Cranelift never allocates, holds the current thread
//! throughout, and frame pointers chain the frames.

use std::io;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use vm_interp::abi::{Enter, layout};
use vm_interp::api::CurrentThread;

use super::entry::{call_interpreter, call_runtime};
use crate::backend::{Backend, words};
use crate::code_cache::CodeCache;

/// How many of a method's arguments are passed in registers.
pub const REGISTER_ARGUMENTS: usize = 5;

/// Returns the signature of a compiled method that has this many arguments.
pub fn method_signature(arguments: usize) -> Signature {
    words(1 + arguments.min(REGISTER_ARGUMENTS), 2)
}

/// Returns the signature of the runtime call stub. The stub preserves every register, so the code
/// around a runtime call, which seldom happens, need not save its values on the stack.
pub fn runtime_call_signature() -> Signature {
    Signature::new(CallConv::PreserveAll)
}

/// Returns the offset in a `Thread` of the argument with this index.
pub fn argument_offset(index: usize) -> i32 {
    (layout::THREAD_ARGUMENTS + 8 * index) as i32
}

/// The locations of the runtime call stub and the entry stub. The interpreter stub needs no field,
/// because it is always at offset 0 of the code cache.
pub struct Stubs {
    /// The offset of the runtime call stub in the code cache.
    pub runtime_call: u32,
    /// The entry stub.
    pub enter: Enter,
}

/// Generates the stubs into the cache, which must be empty. That puts the interpreter stub at
/// offset 0, which is the code offset that every method has until it is compiled.
pub fn generate(backend: &mut Backend, cache: &CodeCache) -> io::Result<Stubs> {
    let flags = MemFlagsData::trusted();
    // Compiles a stub of one block, which `body` fills, and returns its address.
    let mut stub = |signature: Signature, body: &dyn Fn(&mut FuncCursor, &[clif::Value])| {
        let function = backend.begin(signature.clone());
        let block = function.dfg.make_block();
        let parameters: Vec<_> = signature
            .params
            .iter()
            .map(|_| function.dfg.append_block_param(block, I64))
            .collect();
        function.layout.append_block(block);
        body(&mut FuncCursor::new(function).at_bottom(block), &parameters);
        backend.install(cache).map(|installed| installed.0)
    };

    // The interpreter stub moves the register arguments to the thread's argument area.
    stub(method_signature(REGISTER_ARGUMENTS), &|code, parameters| {
        let thread = code.ins().get_pinned_reg(I64);
        let frame = code.ins().get_frame_pointer(I64);
        for (index, &argument) in parameters[1..].iter().enumerate() {
            code.ins()
                .store(flags, argument, thread, argument_offset(index));
        }
        let target = code.ins().iconst(I64, call_interpreter as *const () as i64);
        let outcome = call(code, target, &[thread, frame, parameters[0]], 2);
        code.ins().return_(&outcome);
    })?;

    // The runtime call stub has no arguments of its own: they are in the caller's spill area.
    let runtime_call = stub(runtime_call_signature(), &|code, _| {
        let thread = code.ins().get_pinned_reg(I64);
        let frame = code.ins().get_frame_pointer(I64);
        let target = code.ins().iconst(I64, call_runtime as *const () as i64);
        call(code, target, &[thread, frame], 0);
        code.ins().return_(&[]);
    })?;

    // The entry stub takes the thread and the offset of the code, and loads the register arguments.
    let enter = stub(words(2, 2), &|code, parameters| {
        let thread = parameters[0];
        let entry = parameters[1];
        // Rust expects this register to be preserved, and Cranelift does not save a pinned
        // register.
        let saved = code.ins().get_pinned_reg(I64);
        code.ins().set_pinned_reg(thread);
        // The first argument should be the method's address, but only the interpreter stub reads
        // it. Rust never enters that stub, so any value will do.
        let mut arguments = vec![entry];
        arguments.extend(
            (0..REGISTER_ARGUMENTS)
                .map(|index| code.ins().load(I64, flags, thread, argument_offset(index))),
        );
        let target = code.ins().iadd_imm_s(entry, cache.start() as i64);
        let outcome = call(code, target, &arguments, 2);
        code.ins().set_pinned_reg(saved);
        code.ins().return_(&outcome);
    })?;

    // SAFETY: the entry stub was compiled with two parameters and two results in the C calling
    // convention, which is this signature. Its code is never freed.
    let enter = unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(&CurrentThread, u64) -> _>(enter)
    };
    Ok(Stubs {
        runtime_call: (runtime_call - cache.start()) as u32,
        enter,
    })
}

/// Emits a call of the address `target` in the C calling convention, and returns its results.
fn call(
    code: &mut FuncCursor,
    target: clif::Value,
    arguments: &[clif::Value],
    results: usize,
) -> Vec<clif::Value> {
    let signature = code.func.import_signature(words(arguments.len(), results));
    let call = code.ins().call_indirect(signature, target, arguments);
    code.func.dfg.inst_results(call).to_vec()
}
