//! Links an instruction when it first runs.
//!
//! To *link* an instruction is to resolve the class, member or constant that it names, to record
//! the result for the compiler ([`linked`](super::linked)), and to rewrite the instruction's slots
//! so that later runs find the result in their operands. For example, an `iget` becomes a handler
//! that loads from a fixed offset.
//!
//! An instruction that fails to link is left as it is, so it fails again the next time. An
//! instruction may also need a class whose initialiser is still running. Its operands are then
//! written, but it keeps [`HANDLER`]. Any other thread that reaches the instruction thus links it
//! again, and waits there for the initialiser.
//!
//! A *slot* is a pre-decoded instruction, and its *handler* is the function that executes it. The
//! *inline cache* of a virtual call holds the class of its last receiver, and the method that ran
//! for that class. An *accumulator* is a register of the processor that holds a copy of a recent
//! result.

use vm_dex::{Instruction, InvokeKind, Op, ProtoIdx, Shorty};
use vm_heap::SizeClass;

use super::code::{A, SlotInfo, with_word};
use super::handlers::call::{self, Target};
use super::handlers::{array, field, intrinsic, moves, object};
use super::link_dynamic;
use super::linked::{Callee, Link};
use super::machine::{Handler, LoopControl, Machine, handler};
use crate::meta::{ClassRef, Method};
use crate::runtime::{Env, Obj, Probes, Result, errors};

/// The handler of every instruction that is not linked yet. A call that misses its inline cache
/// also jumps here.
pub(super) const HANDLER: Handler = handler!(|m| link_and_run(m));

/// Says whether an instruction keeps its new handler, or uses it only once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Validity {
    Permanent,
    /// A class is still being initialised, so the next run must link the instruction again.
    ThisRun,
}

#[inline(never)]
fn link_and_run(m: Machine) -> LoopControl {
    m.with_env(|env| link(m, env, m.instruction()))
}

/// Links the current instruction, and continues by running it.
fn link(m: Machine, env: Env, instruction: Instruction) -> Result<LoopControl> {
    let method = m.method();
    let site = m.code().site(m.ip);
    let site = site.expect("a handler runs in translated code");
    let linker = Linker {
        m,
        env,
        instruction: &instruction,
        site,
    };

    match instruction.op() {
        Op::ConstString => {
            let string = env.literal(method.dex().string(instruction.string()))?;
            Ok(linker.constant(string))
        }
        Op::ConstClass => Ok(linker.constant(linker.named_class()?.mirror(env)?)),
        Op::ConstMethodType => {
            let proto = ProtoIdx(instruction.index);
            Ok(linker.new_constant(method.unit().method_type(env, proto)?))
        }
        Op::ConstMethodHandle => {
            let index = instruction.method_handle();
            let handle = method.unit().method_handle(env, method.class(), index)?;
            Ok(linker.new_constant(handle))
        }
        // SAFETY: the handler is for this opcode, and reads from an accumulator only the operand
        // that the translator recorded in `site`.
        Op::CheckCast => unsafe { linker.class_operand(object::check_cast(site.accumulated)) },
        // SAFETY: the handler is for this opcode, and reads from an accumulator only the operand
        // that the translator recorded in `site`.
        Op::InstanceOf => unsafe { linker.class_operand(object::instance_of(site.accumulated)) },
        // SAFETY: the handler is for this opcode, and reads no accumulator.
        Op::NewArray => unsafe { linker.class_operand(array::new()) },
        Op::FilledNewArray => linker.filled_new_array(),
        Op::NewInstance => linker.new_instance(),
        Op::InstanceGet(_) | Op::InstancePut(_) | Op::StaticGet(_) | Op::StaticPut(_) => {
            linker.field_access()
        }
        Op::Invoke(kind) => linker.invocation(kind),
        Op::InvokePolymorphic => link_dynamic::link_polymorphic(m, env, instruction),
        Op::InvokeCustom => link_dynamic::link_custom(m, env, instruction),
        op => unreachable!("{op:?} names nothing to link"),
    }
}

/// The instruction that is being linked. Each method that returns a [`LoopControl`] links one
/// kind of instruction, and continues by running it.
struct Linker<'a> {
    m: Machine,
    env: Env<'a>,
    instruction: &'a Instruction,
    site: SlotInfo,
}

impl Linker<'_> {
    fn named_class(&self) -> Result<ClassRef> {
        let index = self.instruction.type_idx();
        self.m.method().resolve_class(self.env, index)
    }

    /// Links the load of a string literal or of a class's mirror (its `java.lang.Class` object).
    /// Such an object is already a permanent root, and every thread resolves the same one.
    fn constant(&self, constant: Obj) -> LoopControl {
        let operands = with_word(self.m.operand(A), 0, constant.raw().bits());
        let link = Link::Constant(constant.raw());
        // SAFETY: the handler loads the 32-bit operand, which is the same permanent root on every
        // thread, into the instruction's own register.
        unsafe { self.rewrite(link, moves::constant(), operands, Validity::Permanent) }
    }

    /// Links the load of an object that has just been created. If several threads link the
    /// instruction at once, they all load the object of the first one to get here.
    fn new_constant(&self, constant: Obj) -> LoopControl {
        let m = self.m;
        let mut links = m.code().links.lock();
        if links.record(self.site.pc, Link::Constant(constant.raw())) {
            self.env.vm().permanent_slot(Some(constant));
            let operands = with_word(m.operand(A), 0, constant.raw().bits());
            // SAFETY: only the first thread to link the instruction gets here, and it holds the
            // lock. It writes the constant, now a permanent root, before it stores the handler.
            unsafe {
                m.slot().set_operands(operands, &links);
                m.slot().set_handler(moves::constant());
            }
        }
        // SAFETY: this thread or an earlier one has written the constant to the 32-bit operand.
        unsafe { m.resume_with(moves::constant()) }
    }

    /// Links an instruction whose handler needs only its two registers and a class.
    ///
    /// # Safety
    /// `handler` must be the one for this instruction, and expect the class's id in the 32-bit
    /// operand.
    unsafe fn class_operand(&self, handler: Handler) -> Result<LoopControl> {
        let class = self.named_class()?;
        let operands = with_word(self.instruction.a, self.instruction.b, class.id().bits());
        // SAFETY: the caller promises a handler that takes these operands, and every thread
        // resolves the same class.
        Ok(unsafe { self.rewrite(Link::Class(class), handler, operands, Validity::Permanent) })
    }

    /// Links `filled-new-array`, which lists its registers as a call does.
    fn filled_new_array(&self) -> Result<LoopControl> {
        let class = self.named_class()?;
        let element = class.component().map(ClassRef::shorty);
        if !matches!(element, Some(Shorty::Object | Shorty::Int)) {
            let message =
                format_args!("filled-new-array cannot make {class}, only int[] and references");
            return Err(self.env.throw(errors::INTERNAL, message));
        }

        // SAFETY: the instruction has two slots, and its handler expects in the second the id of
        // the array's class, which is the same on every thread.
        unsafe {
            self.record_call(Link::Class(class), class.id().bits());
            Ok(self.run(array::new_filled(), Validity::Permanent))
        }
    }

    fn new_instance(&self) -> Result<LoopControl> {
        let class = self.named_class()?;
        class.check_instantiable(self.env)?;
        let validity = self.initialize(class)?;

        // The fast handler allocates from the thread's own buffer. It cannot make a large object,
        // or register an object for finalisation.
        let shape = class.shape();
        let (handler, size_index) = match SizeClass::of(shape.size() as usize) {
            Some(size) if !shape.is_finalizable() => (object::new_small(), size.index() as u16),
            _ => (object::new_slowly(), 0),
        };
        let operands = with_word(self.instruction.a, size_index, class.id().bits());
        // SAFETY: the handler and the operands both follow from the class, which is the same on
        // every thread.
        Ok(unsafe { self.rewrite(Link::Class(class), handler, operands, validity) })
    }

    fn field_access(&self) -> Result<LoopControl> {
        let &Instruction { a, b, .. } = self.instruction;
        let op = self.instruction.op();
        let is_static = matches!(op, Op::StaticGet(_) | Op::StaticPut(_));
        let is_write = matches!(op, Op::InstancePut(_) | Op::StaticPut(_));
        let index = self.instruction.field();
        let method = self.m.method();
        let field = method.resolve_field(self.env, index, is_static, is_write)?;
        let handler = if is_write {
            field::put(field, self.site.accumulated, self.site.floating)
        } else {
            field::get(field, self.site.accumulated)
        };

        if !is_static {
            let operands = with_word(a, b, field.offset() as u32);
            // SAFETY: the handler is for this instance field, which is the same on every thread,
            // and expects the field's offset in the 32-bit operand.
            return Ok(unsafe {
                self.rewrite(Link::Field(field), handler, operands, Validity::Permanent)
            });
        }

        // A static field lies in the mirror of its class. The mirror takes the 32-bit operand, so
        // the field's offset must fit in 16 bits, and is given in units of 4 bytes.
        let validity = self.initialize(field.class())?;
        let mirror = field.class().mirror(self.env)?.raw().bits();
        let operands = with_word(a, (field.offset() / 4) as u16, mirror);
        // SAFETY: the handler is for this static field, which is the same on every thread, and
        // expects the offset and the mirror in these operands.
        Ok(unsafe { self.rewrite(Link::Field(field), handler, operands, validity) })
    }

    fn invocation(&self, kind: InvokeKind) -> Result<LoopControl> {
        let index = self.instruction.method();
        let callee = self.m.method().resolve_callee(self.env, index, kind)?;
        if kind == InvokeKind::Static {
            let validity = self.initialize(callee.class())?;
            // SAFETY: `callee` is the static method that the instruction names.
            return Ok(unsafe { self.exact_call(callee, Target::Static, validity) });
        }
        // `Object.<init>` is empty, so a call of it is skipped.
        if callee.class().superclass().is_none() && callee.is_constructor() {
            // SAFETY: the instruction is a call, and `skip` only steps over its two slots.
            unsafe {
                self.record_call(Link::Call(Callee::Nothing), callee.id().bits());
                return Ok(self.run(call::skip(), Validity::Permanent));
            }
        }

        // A method of an interface is looked up in the receiver's class even if it cannot be
        // overridden, because that lookup also checks that the receiver implements the interface.
        let is_exact = !callee.is_overridable() && !callee.class().is_interface();
        if is_exact || matches!(kind, InvokeKind::Direct | InvokeKind::Super) {
            // SAFETY: `callee` is the instance method that the instruction names.
            return Ok(unsafe { self.exact_call(callee, Target::Direct, Validity::Permanent) });
        }
        // SAFETY: `callee` is the instance method that the instruction names.
        unsafe { self.selected_call(callee) }
    }

    /// Links a call that always runs `callee`.
    ///
    /// # Safety
    /// The instruction must be a call that resolves to `callee`. `target` must be `Static` if
    /// `callee` is static, and otherwise `Direct`.
    unsafe fn exact_call(
        &self,
        callee: &'static Method,
        target: Target,
        validity: Validity,
    ) -> LoopControl {
        // SAFETY: the caller promises a call of `callee`, and the handlers for `Static` and
        // `Direct` both expect the callee's id.
        unsafe { self.record_call(Link::Call(Callee::Exact(callee)), callee.id().bits()) };
        let real_call = call::invoke(target, self.instruction.args.len());

        // A method trace must see every call, so it rules out intrinsics.
        let is_traced = self.env.vm().probes().contains(Probes::CALLS);
        match intrinsic::find(callee) {
            // SAFETY: an intrinsic of `callee` takes the operands of an ordinary call of it.
            Some(intrinsic) if !is_traced && callee.is_native() => unsafe {
                self.run(intrinsic, validity)
            },
            // An intrinsic does the callee's work without running its code, but the compiler can
            // inline only code that has run. This first call is therefore a real one.
            Some(intrinsic) if !is_traced => {
                // SAFETY: both handlers take the operands of an ordinary call of `callee`.
                unsafe {
                    self.install(intrinsic, validity);
                    self.m.resume_with(real_call)
                }
            }
            // SAFETY: the handler is for this call's arguments, and the callee's id is written.
            _ => unsafe { self.run(real_call, validity) },
        }
    }

    /// Links a call that runs the receiver's implementation of `declared`, and fills its inline
    /// cache. If the call has missed the cache too often, it gets a handler that ignores the cache.
    /// That handler looks the method up in the receiver's class on every call.
    ///
    /// # Safety
    /// The instruction must be a virtual or interface call that resolves to `declared`.
    unsafe fn selected_call(&self, declared: &'static Method) -> Result<LoopControl> {
        let m = self.m;
        let Some(receiver) = m.object(A) else {
            return Err(self.env.throw_null_pointer_at(m.method(), m.pc()));
        };
        // SAFETY: the receiver has just been read from its register.
        let class = unsafe { m.class_of(receiver) };
        let selected = class.select(self.env, declared)?;
        let (by_table, selector) = match declared.vtable_index() {
            Some(index) => (Target::Virtual, index as u32),
            None => (Target::Interface, declared.id().bits()),
        };

        let mut links = m.code().links.lock();
        let is_megamorphic = links.record_receiver(self.site.pc, declared, class);
        let second = m.advance().slot();
        // SAFETY: the lock is held, and the selector is the same each time that the call is linked.
        // The cache pairs a class with its implementation of `declared`.
        unsafe {
            second.set_word(selector, &links);
            second.set_cache(call::pack_cache(class.id().bits(), selected.id().bits()));
        }
        drop(links);

        let target = if is_megamorphic {
            by_table
        } else {
            Target::Cached
        };
        let handler = call::invoke(target, self.instruction.args.len());
        // SAFETY: the selector and the cache, one of which the handler reads, have been written.
        Ok(unsafe { self.run(handler, Validity::Permanent) })
    }

    /// Initialises `class`, and returns whether the instruction may skip that step from now on.
    ///
    /// An instruction in a static method of `class` may skip it even while the initialiser is still
    /// running. Another thread could reach the instruction only by calling a static method of
    /// `class` from elsewhere. Such a call is linked again on every run until the initialiser ends,
    /// and the thread therefore waits at the call.
    fn initialize(&self, class: ClassRef) -> Result<Validity> {
        class.initialize(self.env)?;
        let method = self.m.method();
        if class.is_initialized() || (method.is_static() && method.class() == class) {
            Ok(Validity::Permanent)
        } else {
            Ok(Validity::ThisRun)
        }
    }

    /// Records the link of an instruction that has one slot, writes its operands, and runs it.
    ///
    /// # Safety
    /// `handler` and `operands` must together execute this instruction, and `operands` must be the
    /// same each time that it is linked.
    unsafe fn rewrite(
        &self,
        link: Link,
        handler: Handler,
        operands: [u16; 4],
        validity: Validity,
    ) -> LoopControl {
        let mut links = self.m.code().links.lock();
        links.record(self.site.pc, link);
        // SAFETY: the lock is held. The caller promises the same operands each time, so they change
        // only before the handler is first stored.
        unsafe { self.m.slot().set_operands(operands, &links) };
        drop(links);
        // SAFETY: the caller promises that the handler suits the operands just written.
        unsafe { self.run(handler, validity) }
    }

    /// Records the link of an instruction that has the two slots of a call, and writes `selector`
    /// as the 32-bit operand of the second slot.
    ///
    /// # Safety
    /// The instruction must have two slots. `selector` must be what its handler will expect, and be
    /// the same each time that it is linked.
    unsafe fn record_call(&self, link: Link, selector: u32) {
        let mut links = self.m.code().links.lock();
        links.record(self.site.pc, link);
        // SAFETY: the lock is held. The caller promises the same selector each time, so it changes
        // only before the handler is first stored.
        unsafe { self.m.advance().slot().set_word(selector, &links) };
    }

    /// Makes `handler` the instruction's handler, unless it is valid only for this run.
    ///
    /// # Safety
    /// `handler` must execute this instruction, and the operands that it reads must have been
    /// written.
    unsafe fn install(&self, handler: Handler, validity: Validity) {
        if validity == Validity::Permanent {
            // SAFETY: the caller promises that the handler suits the slot and its operands.
            unsafe { self.m.slot().set_handler(handler) };
        }
    }

    /// Installs `handler`, and continues with it.
    ///
    /// # Safety
    /// `handler` must execute this instruction, and the operands that it reads must have been
    /// written.
    unsafe fn run(&self, handler: Handler, validity: Validity) -> LoopControl {
        // SAFETY: the caller promises that the handler suits the slot and its operands.
        unsafe {
            self.install(handler, validity);
            self.m.resume_with(handler)
        }
    }
}
