//! The interface to Cranelift, which allocates registers and emits machine code. This module
//! configures it, compiles a function, and installs the result in the code cache.

use std::io;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{
    self as clif, AbiParam, ExtFuncData, ExternalName, Signature, UserExternalName, types,
};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, CompiledCode, Context, FinalizedRelocTarget};

use crate::code_cache::CodeCache;

/// Cranelift, configured for this processor. It compiles one function at a time.
pub struct Backend {
    isa: OwnedTargetIsa,
    /// Holds the current function, and memory that is reused from one function to the next.
    pub context: Context,
}

impl Backend {
    pub fn new() -> io::Result<Backend> {
        Backend::with_extensions(true)
    }

    /// Returns a backend that uses none of the optional extensions of the instruction set. Its code
    /// is the same on every x86-64 processor.
    pub fn baseline() -> io::Result<Backend> {
        Backend::with_extensions(false)
    }

    fn with_extensions(use_extensions: bool) -> io::Result<Backend> {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) {
            "true"
        } else {
            "false"
        };
        let choices = [
            // The passes in `optimize` replace Cranelift's optimiser, which does not know which
            // operations Java's rules allow it to move.
            ("opt_level", "none"),
            ("enable_verifier", verify),
            // Cranelift sets one register aside, the *pinned register*. It holds the current
            // thread.
            ("enable_pinned_reg", "true"),
            // The stack walk follows the chain of frame pointers.
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ];
        for (name, value) in choices {
            flags.set(name, value).expect("Cranelift has this setting");
        }

        let isa = cranelift_native::builder_with_options(use_extensions)
            .map_err(io::Error::other)?
            .finish(settings::Flags::new(flags));
        Ok(Backend {
            isa: isa.map_err(io::Error::other)?,
            context: Context::new(),
        })
    }

    /// Starts a new, empty function, which the caller fills and [`Backend::install`] compiles.
    pub fn begin(&mut self, signature: Signature) -> &mut clif::Function {
        self.context.clear();
        self.context.func.signature = signature;
        &mut self.context.func
    }

    /// Compiles the current function and appends it to the cache. Returns the code's address and
    /// Cranelift's description of it.
    pub fn install(&mut self, cache: &CodeCache) -> io::Result<(usize, &CompiledCode)> {
        match self
            .context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| error.inner)
        {
            Ok(_) => {}
            Err(limit @ (CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge)) => {
                return Err(io::Error::other(limit.to_string()));
            }
            Err(error) => panic!("Cranelift rejects the function: {error:?}"),
        }
        let function = &self.context.func;
        let compiled = self.context.compiled_code().expect("it was just compiled");

        // Resolve the direct calls, whose targets `import` has named by their offsets in the cache.
        let mut code = compiled.code_buffer().to_vec();
        for relocation in compiled.buffer.relocs() {
            let (
                Reloc::X86CallPCRel4,
                FinalizedRelocTarget::ExternalName(ExternalName::User(name)),
            ) = (relocation.kind, &relocation.target)
            else {
                panic!("unexpected relocation {relocation:?}");
            };
            let target = cache.start() + function.params.user_named_funcs()[*name].index as usize;
            let offset = relocation.offset as usize;
            // A call instruction holds its target as a 32-bit distance from the instruction.
            let distance =
                target as i64 + relocation.addend - (cache.next_address() + offset) as i64;
            code[offset..][..4].copy_from_slice(&(distance as i32).to_le_bytes());
        }
        Ok((cache.append(&code)?, compiled))
    }

    /// Compiles the current function again, and returns Cranelift's assembly listing of it.
    pub fn assembly(&self) -> Option<String> {
        let mut context = Context::for_function(self.context.func.clone());
        context.set_disasm(true);
        let compiled = context.compile(&*self.isa, &mut ControlPlane::default());
        compiled.ok()?.vcode.clone()
    }
}

/// Returns a signature in the C calling convention in which every parameter and result is a 64-bit
/// integer.
pub fn words(parameters: usize, results: usize) -> Signature {
    let word = AbiParam::new(types::I64);
    Signature {
        params: vec![word; parameters],
        returns: vec![word; results],
        call_conv: CallConv::SystemV,
    }
}

/// Declares the code at `offset` in the code cache as a callee of `function`. The offset serves as
/// the callee's name, which [`Backend::install`] later turns into an address.
pub fn import(function: &mut clif::Function, signature: Signature, offset: u32) -> clif::FuncRef {
    let name = ExternalName::user(
        function.declare_imported_user_function(UserExternalName::new(0, offset)),
    );
    let signature = function.import_signature(signature);
    function.import_function(ExtFuncData {
        name,
        signature,
        colocated: true,
        patchable: false,
    })
}
