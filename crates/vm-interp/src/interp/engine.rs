//! Implements [`Engine`], the trait through which the runtime runs code and walks stacks without
//! depending on the interpreter. The constructor of [`Vm`] is here because it gives the runtime the
//! interpreter as its `Engine`.

use std::io;
use std::ops::ControlFlow;

use vm_dex::Kind;
use vm_heap::RootSlot;

use super::compiled::ENTRY_FRAME;
use super::entry::{FIRST_CALL, FIRST_FRAME_BYTES};
use crate::meta::{Method, MethodEntry};
use crate::runtime::{
    ClassSource, Embedder, Engine, Env, Frame, Probes, Result, Thread, Vm, VmOptions,
};
use crate::thread::{Fp, Ip, Position};
use crate::tiering::LastJavaFrame;

struct Interpreter;

impl Vm {
    /// Makes a VM that has no thread and no class yet. Call [`Vm::attach`] and then
    /// [`Env::load_core`] before running any code.
    pub fn new(
        options: VmOptions,
        library: &'static dyn ClassSource,
        embedder: &'static dyn Embedder,
    ) -> io::Result<&'static Vm> {
        Vm::with_engine(options, library, embedder, &Interpreter)
    }
}

impl Engine for Interpreter {
    fn first_entry(&self) -> MethodEntry {
        MethodEntry {
            address: std::ptr::from_ref(&FIRST_CALL).expose_provenance(),
            frame_bytes: FIRST_FRAME_BYTES,
        }
    }

    unsafe fn invoke(&self, env: Env, method: &'static Method, arguments: &[u32]) -> Result<u64> {
        // SAFETY: the caller passes the method's arguments.
        unsafe { super::run::invoke(env, method, arguments) }
    }

    unsafe fn walk_frames(
        &self,
        thread: &Thread,
        visit: &mut dyn FnMut(&Frame) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut position = thread.stack.top.get();
        while position.fp != Fp::NULL {
            // SAFETY: the thread is this one or is suspended, so its frames stay live.
            let header = unsafe { position.fp.header() };
            // An entry frame marks where the interpreter has called compiled code. Its header
            // points to the innermost compiled frame, from which the compiler can walk the others.
            if position.ip == Ip::to(&ENTRY_FRAME) {
                let compiler = thread
                    .vm
                    .compiler()
                    .expect("only a compiler's code has an entry frame");
                // SAFETY: the thread is this one or is suspended, and compiled code records its
                // last Java frame before it lets anything else run.
                unsafe { compiler.walk(LastJavaFrame(header.discarded as usize), visit) }?;
            } else if let Some(method) = header.method {
                // A frame has no slot description, and thus no pc, if its method is a native or has
                // not started to run its code.
                let site = method.code().and_then(|code| code.site(position.ip));
                let is_entering = position.ip == Ip::to(&FIRST_CALL) && !method.is_native();
                let pc = site.map(|site| site.pc);
                visit(&Frame::interpreted(self, method, pc, position, is_entering))?;
            }
            // SAFETY: the frame is still live.
            position = unsafe { position.fp.caller() };
        }
        ControlFlow::Continue(())
    }

    unsafe fn visit_roots(
        &self,
        method: &Method,
        Position { fp, ip }: Position,
        visit: &mut dyn FnMut(&RootSlot),
    ) {
        // SAFETY: the register belongs to a frame that is not running.
        let mut visit =
            |frame: Fp, index| visit(unsafe { RootSlot::from_ptr(frame.register(index)) });

        if let Some(code) = method.code()
            && let Some(site) = code.site(ip)
        {
            code.visit_references(method, site, |register| visit(fp, register as isize));
            return;
        }

        // The method is a native, or has not started to run its code. Its frame holds only the
        // arguments, which lie where the caller put them. SAFETY: the frame is live, because its
        // thread is this one or is suspended.
        let arguments = unsafe { fp.header() }
            .caller
            .outgoing(method.argument_slots());
        let mut index = 0;
        for kind in method.argument_kinds() {
            if kind == Kind::Object {
                visit(arguments, index);
            }
            index += kind.width() as isize;
        }
    }

    fn switch_probes(&self, method: &Method, probes: Probes, on: bool) {
        method.switch_code_probes(probes, on);
    }
}
