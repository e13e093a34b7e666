//! The fast path of a call on a `VarHandle`.
//!
//! The class library implements such a call by a *guard*, a method that checks the handle's kind
//! and the types of the arguments on every call. But nearly every call instruction only ever sees
//! one handle, which is a constant. If that handle is for a field or an array, and the
//! instruction's types match the handle's, those checks are made once, when the instruction first
//! runs. The result is a [`VariableSite`]. A call with any other handle, or one that would throw,
//! still goes to the guard.
//!
//! A call's first argument is the handle. Next come the *coordinates*, which locate the variable:
//! an object, or an array and an index. Last come the *operands*, which are the values to compare
//! or store.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, Memory, ObjRef, RootSlot};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::Obj;
use crate::thread::Fp;

/// The access that one call instruction makes when it is given one particular handle.
pub struct VariableSite {
    pub handle: &'static RootSlot,
    pub variable: Variable,
    /// The variable's type: `int`, `long` or a reference type. For [`Variable::Bytes`] it may also
    /// be `short`.
    pub ty: ClassRef,
    pub mode: AccessMode,
}

/// Where the variable of a handle lies.
#[derive(Clone, Copy)]
pub enum Variable {
    /// An instance field at this offset. The coordinate is an instance of the class.
    Field(ClassRef, usize),
    /// A static field, at this offset in the class's mirror (its `java.lang.Class` object).
    Static(ClassRef, usize),
    /// An array element. The coordinates are an array of this class and an index.
    Element(ClassRef),
    /// Several bytes of a `byte[]`, whose class is `array`. The coordinates are the array and the
    /// index of the first byte. `swapped` is set if their byte order is not the machine's.
    Bytes { array: ClassRef, swapped: bool },
}

/// The kind of an access. Several methods of `VarHandle` that differ only in memory ordering share
/// one mode, which has the strongest of their orderings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessMode {
    Get,
    SetRelease,
    SetVolatile,
    CompareAndSet,
    CompareAndExchange,
    GetAndSet,
    GetAndAdd,
    GetAndOr,
    GetAndAnd,
}

impl AccessMode {
    /// Returns the mode of the `VarHandle` method with this name, if the fast path has one for it.
    fn named(name: &[u8]) -> Option<AccessMode> {
        let stem = name
            .strip_suffix(b"Acquire")
            .or(name.strip_suffix(b"Release"))
            .unwrap_or(name);
        Some(match stem {
            b"get" | b"getOpaque" | b"getVolatile" => AccessMode::Get,
            b"set" | b"setOpaque" => AccessMode::SetRelease,
            b"setVolatile" => AccessMode::SetVolatile,
            b"compareAndSet" | b"weakCompareAndSet" | b"weakCompareAndSetPlain" => {
                AccessMode::CompareAndSet
            }
            b"compareAndExchange" => AccessMode::CompareAndExchange,
            b"getAndSet" => AccessMode::GetAndSet,
            b"getAndAdd" => AccessMode::GetAndAdd,
            b"getAndBitwiseOr" => AccessMode::GetAndOr,
            b"getAndBitwiseAnd" => AccessMode::GetAndAnd,
            _ => return None,
        })
    }

    /// Returns the number of operands that follow the coordinates.
    pub fn operands(self) -> usize {
        match self {
            AccessMode::Get => 0,
            AccessMode::CompareAndSet | AccessMode::CompareAndExchange => 2,
            _ => 1,
        }
    }
}

impl VariableSite {
    /// Plans the fast path for a call of the method `name` on `handle`. `parameters` has the shorty
    /// (the one-letter type code) of each argument other than the handle, and `result` is the type
    /// that the call expects. Returns `None` if every such call must go to the guard.
    pub(super) fn plan(
        handle: Obj,
        name: &[u8],
        parameters: &[u8],
        result: ClassRef,
    ) -> Option<VariableSite> {
        let mode = AccessMode::named(name)?;
        let (variable, ty, is_writable) = describe(handle)?;
        let coordinates: &[u8] = match variable {
            Variable::Static(..) => b"",
            Variable::Field(..) => b"L",
            Variable::Element(_) | Variable::Bytes { .. } => b"LI",
        };
        let operands = parameters.strip_prefix(coordinates)?;

        let is_supported = match mode {
            _ if matches!(variable, Variable::Bytes { .. }) => name == b"get" || name == b"set",
            AccessMode::Get => true,
            AccessMode::GetAndAdd | AccessMode::GetAndOr | AccessMode::GetAndAnd => {
                is_writable && ty.is_primitive()
            }
            _ => is_writable,
        };
        let operands_fit = operands.len() == mode.operands()
            && operands
                .iter()
                .all(|&shorty| shorty == ty.shorty().as_byte());
        let result_fits = match mode {
            AccessMode::SetRelease | AccessMode::SetVolatile => result.shorty() == Shorty::Void,
            AccessMode::CompareAndSet => result.shorty() == Shorty::Boolean,
            _ => result.shorty() == Shorty::Void || ty.is_subtype_of(result),
        };
        if !(is_supported && operands_fit && result_fits) {
            return None;
        }

        Some(VariableSite {
            handle: handle.env().vm().permanent_slot(Some(handle)),
            variable,
            ty,
            mode,
        })
    }

    /// Makes the access, and returns the bits of its result. Returns `None`, having done nothing,
    /// if the call must go to the guard.
    ///
    /// # Safety
    /// `arguments` must hold the arguments of the call instruction that this was planned for,
    /// starting with the handle.
    #[inline(never)]
    pub(crate) unsafe fn access(&self, memory: Memory, arguments: Fp) -> Option<u64> {
        // SAFETY: `plan` has checked that the instruction passes the coordinates and operands that
        // are read here, and the objects among them are live. The code below checks the class of
        // `holder` (the object that contains the variable) and the bounds of any index, so `holder`
        // has a variable of type `ty` at `offset`.
        unsafe {
            let object = |position| arguments.get::<Option<ObjRef>>(position);
            let class_of =
                |object| ClassRef::from_id(memory, ClassId::from_bits(memory.shape_word(object)));
            // Returns the first coordinate, if it is an instance of `class`.
            let checked_holder =
                |class| object(1).filter(|&holder| class_of(holder).is_subtype_of(class));
            // Returns the second coordinate, which is an index, if `index + count` does not exceed
            // the array's length.
            let checked_index = |array, count: usize| {
                let index = arguments.get::<u32>(2) as usize;
                (index + count <= memory.array_length(array) as usize).then_some(index)
            };
            if object(0) != self.handle.get() {
                return None;
            }

            // Locate the variable. `first` is the position of the first operand.
            let size = size_of_type(self.ty);
            let (holder, offset, ty, first) = match self.variable {
                Variable::Static(class, offset) => (class.existing_mirror()?, offset, self.ty, 1),
                Variable::Field(class, offset) => (checked_holder(class)?, offset, self.ty, 2),
                Variable::Element(class) => {
                    let array = checked_holder(class)?;
                    let offset = DATA_OFFSET + size * checked_index(array, 1)?;
                    // The array's element type may be a subtype of the handle's element type, and a
                    // stored value must be checked against the array's element type.
                    (array, offset, class_of(array).component()?, 3)
                }
                Variable::Bytes { array, swapped } => {
                    let array = checked_holder(array)?;
                    let offset = DATA_OFFSET + checked_index(array, size)?;
                    let address = memory.address(array, offset);
                    return Some(self.access_bytes(address, swapped, arguments));
                }
            };

            let address = memory.address(holder, offset);
            match ty.shorty() {
                Shorty::Int => {
                    let operand = |index| arguments.get(first + index);
                    Some(self.access_int(address, operand).into())
                }
                Shorty::Long => {
                    let operand = |index| arguments.get(first + 2 * index);
                    Some(self.access_long(address, operand))
                }
                _ => {
                    let operand = |index| object(first + index);
                    let mut non_null = (0..self.mode.operands() as isize).filter_map(operand);
                    if !non_null.all(|value| class_of(value).is_subtype_of(ty)) {
                        return None;
                    }
                    Some(
                        self.access_reference(memory, holder, offset, operand)
                            .into(),
                    )
                }
            }
        }
    }

    /// Accesses a variable of a reference type. `operand` returns the operand with a given index.
    ///
    /// # Safety
    /// `holder` must have a reference at `offset`, and each operand must be null or an instance of
    /// that variable's type.
    unsafe fn access_reference(
        &self,
        memory: Memory,
        holder: ObjRef,
        offset: usize,
        operand: impl Fn(isize) -> Option<ObjRef>,
    ) -> u32 {
        // SAFETY: the caller guarantees a reference at the offset, and operands of its type.
        unsafe {
            let exchange = || memory.compare_exchange_ref(holder, offset, operand(0), operand(1));
            match self.mode {
                AccessMode::Get => {
                    AtomicU32::from_ptr(memory.address(holder, offset).cast()).load(Acquire)
                }
                AccessMode::SetRelease => {
                    memory.store_ref_at(holder, offset, operand(0));
                    0
                }
                AccessMode::CompareAndSet => exchange().is_ok().into(),
                AccessMode::CompareAndExchange => {
                    ObjRef::to_bits(exchange().unwrap_or_else(|found| found))
                }
                // This is `GetAndSet` or `SetVolatile`, because `plan` refuses arithmetic on a
                // reference. A swap gives a volatile store its ordering.
                _ => ObjRef::to_bits(memory.swap_ref(holder, offset, operand(0))),
            }
        }
    }

    /// Makes a plain get or set of a [`Variable::Bytes`], which may be unaligned.
    ///
    /// # Safety
    /// `address` must be valid for as many bytes as the variable's type has. For a set, `arguments`
    /// must hold the handle, the array, the index and the value, in that order.
    unsafe fn access_bytes(&self, address: *mut u8, swapped: bool, arguments: Fp) -> u64 {
        macro_rules! access {
            ($type:ty, $register:ty) => {{
                let order = |value: $type| if swapped { value.swap_bytes() } else { value };
                if self.mode != AccessMode::Get {
                    // SAFETY: the caller guarantees that the value is at position 3, and that the
                    // bytes at `address` are valid.
                    unsafe {
                        let value = arguments.get::<$register>(3) as $type;
                        address.cast::<$type>().write_unaligned(order(value));
                    }
                }
                // SAFETY: the caller guarantees that the bytes are valid.
                order(unsafe { address.cast::<$type>().read_unaligned() }) as $register as u64
            }};
        }
        match self.ty.shorty() {
            Shorty::Short => access!(i16, u32),
            Shorty::Int => access!(u32, u32),
            _ => access!(u64, u64),
        }
    }
}

/// Defines the access to a variable of each integer type.
macro_rules! access_number {
    ($($name:ident: $type:ty, $atomic:ty;)*) => {$(
        impl VariableSite {
            /// Accesses an integer variable. `operand` returns the operand with a given index.
            ///
            /// # Safety
            /// An aligned variable of this type must be at `address`.
            unsafe fn $name(&self, address: *mut u8, operand: impl Fn(isize) -> $type) -> $type {
                // SAFETY: the caller guarantees an aligned variable of this type.
                let variable = unsafe { <$atomic>::from_ptr(address.cast()) };
                let exchange = || variable.compare_exchange(operand(0), operand(1), SeqCst, SeqCst);
                match self.mode {
                    AccessMode::Get => variable.load(Acquire),
                    AccessMode::SetRelease => {
                        variable.store(operand(0), Release);
                        0
                    }
                    AccessMode::SetVolatile | AccessMode::GetAndSet => {
                        variable.swap(operand(0), SeqCst)
                    }
                    AccessMode::CompareAndSet => exchange().is_ok().into(),
                    AccessMode::CompareAndExchange => exchange().unwrap_or_else(|found| found),
                    AccessMode::GetAndAdd => variable.fetch_add(operand(0), SeqCst),
                    AccessMode::GetAndOr => variable.fetch_or(operand(0), SeqCst),
                    AccessMode::GetAndAnd => variable.fetch_and(operand(0), SeqCst),
                }
            }
        }
    )*};
}

access_number! {
    access_int: u32, AtomicU32;
    access_long: u64, AtomicU64;
}

/// Returns the size in bytes of a variable of one of the types that the fast path supports.
fn size_of_type(ty: ClassRef) -> usize {
    match ty.shorty() {
        Shorty::Short => 2,
        Shorty::Long => 8,
        _ => 4,
    }
}

/// Returns a handle's variable, the variable's type, and whether the handle may write it. Returns
/// `None` for a handle that the fast path does not support.
///
/// The class library has a class for each kind of handle, and its name tells the kind. In
/// `VarHandleInts$FieldStaticReadOnly`, the *family* is `Ints` and the *form* follows the `$`.
fn describe(handle: Obj) -> Option<(Variable, ClassRef, bool)> {
    let known = handle.env().well_known();
    let name = handle.class().descriptor().to_str();
    let (family, form) = name
        .strip_prefix("Ljava/lang/invoke/VarHandle")?
        .strip_suffix(';')?
        .split_once('$')?;
    // A handle from `withInvokeExactBehavior` must throw where an ordinary handle converts types.
    // Only the guard implements that.
    if !handle.class().is_boot() || handle.get("exact").boolean() {
        return None;
    }

    let class = |field| handle.get(field).object()?.as_class();
    let ty = match (family, form) {
        ("Ints" | "ByteArrayAsInts", _) => known.primitive(Shorty::Int)?,
        ("Longs" | "ByteArrayAsLongs", _) => known.primitive(Shorty::Long)?,
        ("ByteArrayAsShorts", _) => known.primitive(Shorty::Short)?,
        ("References", "Array") => class("componentType")?,
        ("References", _) => class("fieldType")?,
        _ => return None,
    };

    let offset = || handle.get("fieldOffset").long() as usize;
    let variable = match form {
        "FieldInstanceReadOnly" | "FieldInstanceReadWrite" => {
            Variable::Field(class("receiverType")?, offset())
        }
        "FieldStaticReadOnly" | "FieldStaticReadWrite" => {
            Variable::Static(class("base")?, offset())
        }
        "Array" => Variable::Element(ty.existing_array_class()?),
        "ArrayHandle" => {
            let swapped = handle.get("be").boolean() != cfg!(target_endian = "big");
            Variable::Bytes {
                array: known.byte_array,
                swapped,
            }
        }
        _ => return None,
    };
    Some((variable, ty, !form.ends_with("ReadOnly")))
}
