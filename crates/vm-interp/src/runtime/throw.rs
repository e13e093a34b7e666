//! Throwing Java exceptions from Rust.
//!
//! A thrown exception is *pending*: it is stored in the thread's record, where the collector can
//! find it. The function that threw returns `Err(Thrown)`, which carries no data, and its callers
//! pass that on until the interpreter looks for a handler. The messages of the VM's own exceptions
//! are worded as ART's are.

use std::fmt::Display;

use vm_dex::{DexPc, InvokeKind, Op};
use vm_heap::AllocError;

use crate::meta::{ClassRef, Method};
use crate::runtime::{Env, Obj, args, errors};

/// A token which says that an exception is pending on this thread. Return it to the caller, or
/// clear the exception with [`Env::take_exception`].
#[derive(Debug)]
#[must_use]
pub struct Thrown(());

impl Thrown {
    /// Makes a `Thrown`, for a caller that has checked that an exception is pending.
    pub fn pending() -> Thrown {
        Thrown(())
    }
}

/// The result of an operation that may throw a Java exception.
pub type Result<T> = std::result::Result<T, Thrown>;

const OUT_OF_MEMORY_MESSAGE: &str = "Java heap space";

impl<'e> Env<'e> {
    /// Throws a new exception. `class` names a class in the class library, as the constants in
    /// [`errors`] do.
    #[cold]
    pub fn throw(self, class: &str, message: impl Display) -> Thrown {
        self.throw_with(class, Some(&message.to_string()), None)
    }

    /// Throws a new instance of a class of the class library, with an optional message and cause.
    /// It replaces any pending exception. If making the exception throws, that error is pending
    /// instead.
    #[cold]
    pub fn throw_with(self, class: &str, message: Option<&str>, cause: Option<Obj>) -> Thrown {
        tracing::debug!(class, message, "throw");
        if self.vm().well_known.get().is_none() {
            self.vm().fatal(format_args!(
                "the class library does not load: {class}: {}",
                message.unwrap_or_default()
            ));
        }
        self.take_exception();
        self.scope(|env| {
            let message = message.map(|text| env.string(text));
            match env.new_throwable(class, message, cause) {
                Ok(exception) => env.rethrow(exception),
                Err(thrown) => thrown,
            }
        })
    }

    /// Throws a new exception whose cause is the exception that was pending.
    #[cold]
    pub(crate) fn wrap_exception(self, class: &str, message: Option<&str>) -> Thrown {
        self.throw_with(class, message, self.take_exception())
    }

    /// Makes `exception` the pending exception.
    ///
    /// # Panics
    /// If it is not a `Throwable` of this VM.
    pub fn rethrow(self, exception: Obj) -> Thrown {
        let is_throwable = exception.is_instance_of(self.well_known().throwable);
        assert!(
            is_throwable && exception.belongs_to(self.vm()),
            "{exception:?} cannot be thrown"
        );
        self.thread().exception.set(Some(exception.raw()));
        Thrown::pending()
    }

    /// Returns the pending exception, and leaves it pending.
    pub fn exception(self) -> Option<Obj<'e>> {
        self.read_own_slot(&self.thread().exception)
    }

    /// Returns the pending exception, and clears it.
    pub fn take_exception(self) -> Option<Obj<'e>> {
        let exception = self.exception()?;
        self.thread().exception.set(None);
        Some(exception)
    }

    /// Returns whether the pending exception is an instance of `class`, which names a class in the
    /// class library.
    pub(crate) fn exception_is(self, class: &str) -> bool {
        let pending = self.exception().map(Obj::class);
        pending.is_some_and(|pending| {
            pending
                .ancestry()
                .any(|ancestor| ancestor.is_boot_class(class))
        })
    }

    /// Constructs an exception. `message` is the result of allocating the message, which may itself
    /// have failed.
    fn new_throwable(
        self,
        class: &str,
        message: Option<Result<Obj>>,
        cause: Option<Obj>,
    ) -> Result<Obj<'e>> {
        let message = message.transpose()?;
        let class = self.boot_class(class)?;
        let throwable = match message {
            Some(message) => self.construct(class, "(Ljava/lang/String;)V", args![message])?,
            None => self.construct(class, "()V", &[])?,
        };
        if cause.is_some() {
            // Write the field directly, because some constructors make a later `initCause` throw.
            throwable.set_field(self.well_known().throwable.field("cause"), cause);
        }
        Ok(throwable)
    }

    /// Builds the errors that are thrown when there is no memory, or no stack, to make a new one.
    /// No constructor runs, so they have no stack trace.
    pub(crate) fn prebuild_errors(self) -> Result<()> {
        let roots = &self.vm().roots;
        let message = self.string(OUT_OF_MEMORY_MESSAGE)?;
        let out_of_memory = self.allocate_uninitialized(self.boot_class(errors::OUT_OF_MEMORY)?)?;
        out_of_memory.set("detailMessage", message);
        roots.out_of_memory_message.set(Some(message.raw()));
        roots.out_of_memory.set(Some(out_of_memory.raw()));

        let stack_overflow =
            self.allocate_uninitialized(self.boot_class(errors::STACK_OVERFLOW)?)?;
        roots.stack_overflow.set(Some(stack_overflow.raw()));
        Ok(())
    }

    #[cold]
    pub(crate) fn throw_allocation_failure(self, error: AllocError) -> Thrown {
        match error {
            AllocError::OutOfMemory => self.throw_out_of_memory(),
            AllocError::ThreadLimit => {
                self.throw(errors::ALLOCATION_LIMIT, "thread allocation limit exceeded")
            }
            AllocError::GlobalLimit => {
                self.throw(errors::ALLOCATION_LIMIT, "global allocation limit exceeded")
            }
        }
    }

    /// Throws an `OutOfMemoryError`: a new one with a stack trace if there is room, and otherwise
    /// the prebuilt one.
    #[cold]
    pub fn throw_out_of_memory(self) -> Thrown {
        let thread = self.thread();
        let roots = &self.vm().roots;
        let Some(prebuilt) = self.read_own_slot(&roots.out_of_memory) else {
            self.vm()
                .fatal("the heap is too small to start the class library");
        };
        self.take_exception();
        // Use the prebuilt error if this thread has no `java.lang.Thread`, or if it ran out of
        // memory while it was already constructing an `OutOfMemoryError`.
        if thread.peer().is_none() || thread.out_of_memory.replace(true) {
            return self.rethrow(prebuilt);
        }
        let message = self.read_own_slot(&roots.out_of_memory_message).map(Ok);
        let error = self.new_throwable(errors::OUT_OF_MEMORY, message, None);
        thread.out_of_memory.set(false);
        self.rethrow(error.unwrap_or(prebuilt))
    }

    /// Throws a `StackOverflowError`. Its constructor runs in a part of the stack that is reserved
    /// for this. If that part overflows too, the prebuilt error is thrown.
    #[cold]
    pub(crate) fn throw_stack_overflow(self) -> Thrown {
        let stack = &self.thread().stack;
        let message = match stack.size() >> 10 {
            kilobytes if kilobytes % 1024 == 0 => format!("stack size {}MB", kilobytes >> 10),
            kilobytes => format!("stack size {kilobytes}KB"),
        };
        if let Some(thrown) = stack.with_reserve(|| self.throw(errors::STACK_OVERFLOW, message)) {
            return thrown;
        }

        let Some(prebuilt) = self.read_own_slot(&self.vm().roots.stack_overflow) else {
            self.vm()
                .fatal("the stack is too small to start the class library");
        };
        self.rethrow(prebuilt)
    }

    #[cold]
    pub fn throw_null_pointer(self) -> Thrown {
        self.throw_with(errors::NULL_POINTER, None, None)
    }

    /// Throws a `NullPointerException` whose message says what the instruction at `pc` tried to do
    /// with a null reference.
    #[cold]
    pub fn throw_null_pointer_at(self, method: &'static Method, pc: DexPc) -> Thrown {
        let dex = method.dex();
        let Some(instruction) = method
            .code_item()
            .and_then(|item| item.bytecode.decode(pc).ok())
        else {
            return self.throw_null_pointer();
        };
        let invoke = |kind| {
            let callee = dex.pretty_method(instruction.method());
            format!("Attempt to invoke {kind} method '{callee}' on a null object reference")
        };
        let field = |access| {
            let field = dex.pretty_field(instruction.field());
            format!(
                "Attempt to {access} field '{field}' on a null object reference in method '{method}'"
            )
        };
        let message = match instruction.op() {
            Op::Invoke(kind) => invoke(kind_name(kind)),
            Op::InvokePolymorphic => invoke(kind_name(InvokeKind::Virtual)),
            Op::InstanceGet(_) => field("read from"),
            Op::InstancePut(_) => field("write to"),
            Op::ArrayGet(_) => "Attempt to read from null array".into(),
            Op::ArrayPut(_) | Op::FillArrayData => "Attempt to write to null array".into(),
            Op::ArrayLength => "Attempt to get length of null array".into(),
            Op::MonitorEnter | Op::MonitorExit => {
                "Attempt to do a synchronize operation on a null object".into()
            }
            _ => return self.throw_null_pointer(),
        };
        self.throw(errors::NULL_POINTER, message)
    }

    #[cold]
    pub fn throw_array_index(self, length: usize, index: i32) -> Thrown {
        self.throw(
            errors::ARRAY_INDEX_OUT_OF_BOUNDS,
            format_args!("length={length}; index={index}"),
        )
    }

    #[cold]
    pub fn throw_divide_by_zero(self) -> Thrown {
        self.throw(errors::ARITHMETIC, "divide by zero")
    }

    #[cold]
    pub fn throw_class_cast(self, found: ClassRef, wanted: ClassRef) -> Thrown {
        self.throw(
            errors::CLASS_CAST,
            format_args!("{found} cannot be cast to {wanted}"),
        )
    }

    #[cold]
    pub fn throw_array_store(self, element: ClassRef, array: ClassRef) -> Thrown {
        self.throw(
            errors::ARRAY_STORE,
            format_args!("{element} cannot be stored in an array of type {array}"),
        )
    }
}

/// Returns the word for a kind of call, as error messages spell it.
pub(crate) fn kind_name(kind: InvokeKind) -> &'static str {
    match kind {
        InvokeKind::Virtual => "virtual",
        InvokeKind::Super => "super",
        InvokeKind::Direct => "direct",
        InvokeKind::Static => "static",
        InvokeKind::Interface => "interface",
    }
}
