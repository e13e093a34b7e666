//! Lowers method lookups and calls. `runtime/stubs` describes the calling convention.

use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, BlockArg, InstBuilder, SourceLoc};
use smallvec::SmallVec;
use vm_heap::METADATA;
use vm_interp::abi::{interface_cache, layout};
use vm_interp::api::Method;

use super::{Lowering, TRUSTED};
use crate::backend;
use crate::ir::{Cc, Leaf, Value};
use crate::runtime::stubs::{self, REGISTER_ARGUMENTS};

impl Lowering<'_> {
    /// Loads the address of the method at this index of a class's vtable.
    pub(super) fn virtual_method(&mut self, class: Value, index: u32) -> clif::Value {
        let class = self.get(class, I64);
        let vtable = self.metadata_address(class, layout::CLASS_VTABLE);
        self.code.ins().load(I64, TRUSTED, vtable, 8 * index as i32)
    }

    /// Looks up the address of a class's implementation of an interface method. The fast path
    /// probes two entries of the class's cache, as [`interface_cache`] describes.
    pub(super) fn interface_method(&mut self, value: Value, declared: &Method) -> clif::Value {
        let class = self.get(self.graph[value].args[0], I64);
        let cache = self.metadata_address(class, layout::CLASS_IMPLEMENTATIONS);
        let (done, selected) = self.new_join(I64);
        let cold = self.is_cold();
        for place in interface_cache::implementation_places(declared.id()) {
            let offset = place * interface_cache::ENTRY_BYTES;
            let entry = self.code.ins().load(I64, TRUSTED, cache, offset as i32);
            let key = self.cast(entry, I32);
            let shift = i64::from(interface_cache::IMPLEMENTATION_SHIFT);
            let id = self.code.ins().ushr_imm_u(entry, shift);
            let hit = self
                .code
                .ins()
                .icmp_imm_u(Cc::Equal, key, i64::from(declared.id().bits()));
            let missed = self.new_block();
            self.code
                .ins()
                .brif(hit, done, &[BlockArg::Value(id)], missed, &[]);
            self.start_block(missed, true);
        }

        let id = self
            .call_runtime(value)
            .expect("selecting a method has a result");
        self.goto(done, &[id]);
        self.start_block(done, cold);
        // A method's ID is its offset in the heap's metadata area.
        self.code.ins().iadd_imm_s(
            selected,
            self.graph.memory.base() as i64 + i64::from(METADATA),
        )
    }

    /// Lowers a Java call and the test for its exception. Returns its result if it has one.
    pub(super) fn call(&mut self, value: Value) -> Option<clif::Value> {
        let site = self.call_site(value);
        let args = &self.graph[value].args;

        // The arguments that do not fit in registers go in the thread's argument area.
        for (index, &argument) in args[1..].iter().enumerate().skip(REGISTER_ARGUMENTS) {
            let bits = self.get(argument, I64);
            let thread = self.thread();
            self.code
                .ins()
                .store(TRUSTED, bits, thread, stubs::argument_offset(index));
        }
        let words: SmallVec<[clif::Value; 6]> = args
            .iter()
            .take(1 + REGISTER_ARGUMENTS)
            .map(|&argument| self.get(argument, I64))
            .collect();
        let signature = stubs::method_signature(args.len() - 1);
        let start = self.target.cache.start();

        // A recursive call goes straight to this code. Any other call goes through the callee's
        // entry field, which holds the offset of its code or of the stub that calls the
        // interpreter.
        let is_recursive = self.graph.bits(args[0])
            == Some(std::ptr::from_ref(self.unit.method.0).addr() as i64)
            && self.unit.osr_pc.is_none();
        let call = if is_recursive {
            let itself = backend::import(
                self.code.func,
                signature,
                (self.target.cache.next_address() - start) as u32,
            );
            self.code.ins().call(itself, &words)
        } else {
            let entry = self
                .code
                .ins()
                .uload32(TRUSTED, words[0], layout::METHOD_COMPILED as i32);
            let address = self.code.ins().iadd_imm_u(entry, start as i64);
            let signature = self.code.func.import_signature(signature);
            self.code.ins().call_indirect(signature, address, &words)
        };

        // Store the index of the call's *site*, the runtime's record of this call, as its source
        // location. `return_addresses` later uses it to map the return address to the site.
        self.code.func.set_srcloc(call, SourceLoc::new(site));
        let [result, exception] = *self.code.func.dfg.inst_results(call) else {
            unreachable!("a method returns two words")
        };
        self.check_exception(value, exception);
        self.graph[value]
            .kind
            .map(|_| self.cast(result, self.type_of(value)))
    }

    /// Lowers a call of a *leaf*, a Rust function that never throws, blocks or allocates. A
    /// floating-point leaf takes only its doubles, and any other leaf takes the thread first.
    pub(super) fn call_leaf(&mut self, value: Value, leaf: Leaf) -> Option<clif::Value> {
        let ty = if leaf.floating { F64 } else { I64 };
        let mut arguments: SmallVec<[clif::Value; 6]> = SmallVec::new();
        if !leaf.floating {
            arguments.push(self.thread());
        }
        arguments.extend(
            self.graph[value]
                .args
                .iter()
                .map(|&argument| self.get(argument, ty)),
        );

        let mut signature = backend::words(arguments.len(), 1);
        signature.params.fill(AbiParam::new(ty));
        signature.returns.fill(AbiParam::new(ty));
        let signature = self.code.func.import_signature(signature);
        let address = self.code.ins().iconst(I64, leaf.address as i64);
        let call = self
            .code
            .ins()
            .call_indirect(signature, address, &arguments);
        let result = self.code.func.dfg.first_result(call);
        self.graph[value]
            .kind
            .map(|_| self.cast(result, self.type_of(value)))
    }
}
