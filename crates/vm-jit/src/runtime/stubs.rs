//! The three pieces of machine code between compiled methods and Rust.
//!
//! A compiled method takes the address of its `Method`, then its first arguments, each in a 64-bit register; the others
//! wait in the thread's argument area. It returns its result and its exception, of which one is zero. A register holds
//! the thread throughout, and frame pointers chain the frames.

use std::io;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use vm_interp::Thread;
use vm_interp::compiler::{Enter, layout};

use super::{call_interpreter, requests};
use crate::backend::{Backend, words};
use crate::code_cache::CodeCache;

pub const REGISTER_ARGUMENTS: usize = 5;

pub fn method_signature(arguments: usize) -> Signature {
    words(1 + arguments.min(REGISTER_ARGUMENTS), 2)
}

/// It saves every register, so that a call which seldom happens costs the code around it nothing.
pub fn request_signature() -> Signature {
    Signature::new(CallConv::PreserveAll)
}

pub fn argument_offset(index: usize) -> i32 {
    (layout::THREAD_ARGUMENTS + 8 * index) as i32
}

pub struct Stubs {
    /// The offset in the cache of the stub that serves what a frame's scratch area asks for.
    pub request: u32,
    pub enter: Enter,
}

/// The cache must be empty: the entry cell of a method without code is 0, which so leads to the interpreter.
pub fn generate(backend: &mut Backend, cache: &CodeCache) -> io::Result<Stubs> {
    let flags = MemFlagsData::trusted();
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

    stub(method_signature(REGISTER_ARGUMENTS), &|code, parameters| {
        let (thread, frame) = (
            code.ins().get_pinned_reg(I64),
            code.ins().get_frame_pointer(I64),
        );
        for (index, &argument) in parameters[1..].iter().enumerate() {
            code.ins()
                .store(flags, argument, thread, argument_offset(index));
        }
        let target = code.ins().iconst(I64, call_interpreter as *const () as i64);
        let outcome = call(code, target, &[thread, frame, parameters[0]], 2);
        code.ins().return_(&outcome);
    })?;

    let request = stub(request_signature(), &|code, _| {
        let (thread, frame) = (
            code.ins().get_pinned_reg(I64),
            code.ins().get_frame_pointer(I64),
        );
        let target = code.ins().iconst(I64, requests::serve as *const () as i64);
        call(code, target, &[thread, frame], 0);
        code.ins().return_(&[]);
    })?;

    let enter = stub(words(2, 2), &|code, parameters| {
        let (thread, entry) = (parameters[0], parameters[1]);
        // Rust expects the register back, and Cranelift does not save a pinned one.
        let saved = code.ins().get_pinned_reg(I64);
        code.ins().set_pinned_reg(thread);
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

    // SAFETY: the stub has this signature, in the C convention.
    let enter =
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(&Thread, u64) -> _>(enter) };
    Ok(Stubs {
        request: (request - cache.start()) as u32,
        enter,
    })
}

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
