//! The fast path of a `VarHandle` call site.
//!
//! Nearly every site sees one handle, a constant. If that is for a field or an array and the site has its types, all
//! that the library's guard would check on each call is checked once. Any other call goes to the guard.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, Memory, ObjRef, RootSlot};

use crate::meta::{ClassId, ClassRef};
use crate::runtime::Obj;
use crate::thread::Fp;

/// What one site does with one handle.
pub struct VariableSite {
    pub handle: &'static RootSlot,
    pub variable: Variable,
    /// `int`, `long` or a reference type; for a view, also `short`.
    pub ty: ClassRef,
    pub mode: AccessMode,
}

#[derive(Clone, Copy)]
pub enum Variable {
    /// In the first argument, an instance of the class, at this offset.
    Field(ClassRef, usize),
    /// In the mirror of the class, at this offset.
    Static(ClassRef, usize),
    /// The arguments are an array of this class, and an index.
    Element(ClassRef),
    /// The arguments are a byte array of this class, and the index of the first byte. Only plain accesses.
    Bytes { array: ClassRef, swapped: bool },
}

/// Each is as strong as the strongest of the library's modes that it stands for.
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
    fn named(name: &[u8]) -> Option<AccessMode> {
        Some(
            match name
                .strip_suffix(b"Acquire")
                .or(name.strip_suffix(b"Release"))
                .unwrap_or(name)
            {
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
            },
        )
    }

    /// How many values follow the arguments that find the variable.
    pub fn operands(self) -> usize {
        match self {
            AccessMode::Get => 0,
            AccessMode::CompareAndSet | AccessMode::CompareAndExchange => 2,
            _ => 1,
        }
    }
}

impl VariableSite {
    /// For a call of the method `name` on `handle`, whose parameters have these shorty letters.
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
        let fits = operands.len() == mode.operands()
            && operands
                .iter()
                .all(|&letter| letter == ty.shorty().as_byte())
            && match mode {
                AccessMode::SetRelease | AccessMode::SetVolatile => result.shorty() == Shorty::Void,
                AccessMode::CompareAndSet => result.shorty() == Shorty::Boolean,
                _ => result.shorty() == Shorty::Void || ty.is_subtype_of(result),
            };
        let root = || handle.env().vm().permanent_slot(Some(handle));
        (is_supported && fits).then(|| VariableSite {
            handle: root(),
            variable,
            ty,
            mode,
        })
    }

    /// Makes the access, and yields the bits of its result. `None`, with nothing done, if it is the guard's to make.
    ///
    /// # Safety
    /// `arguments` must be those of a call at this site, the handle first.
    #[inline(never)]
    pub(crate) unsafe fn access(&self, memory: Memory, arguments: Fp) -> Option<u64> {
        let object = |position| arguments.get::<Option<ObjRef>>(position);
        // SAFETY: the arguments are live.
        let class_of = |object| unsafe {
            ClassRef::from_id(memory, ClassId::from_bits(memory.shape_word(object)))
        };
        let holder = |class| object(1).filter(|&holder| class_of(holder).is_subtype_of(class));
        let index = |array, count: usize| {
            let index = arguments.get::<u32>(2) as usize;
            // SAFETY: it is given only arrays.
            (index + count <= unsafe { memory.array_length(array) } as usize).then_some(index)
        };
        if object(0) != self.handle.get() {
            return None;
        }
        let (ty, size) = (self.ty, size_of_type(self.ty));
        let (holder, offset, ty, first) = match self.variable {
            Variable::Static(class, offset) => (class.existing_mirror()?, offset, ty, 1),
            Variable::Field(class, offset) => (holder(class)?, offset, ty, 2),
            Variable::Element(class) => {
                let array = holder(class)?;
                (
                    array,
                    DATA_OFFSET + size * index(array, 1)?,
                    class_of(array).component()?,
                    3,
                )
            }
            Variable::Bytes { array, swapped } => {
                let array = holder(array)?;
                // SAFETY: the bytes are in bounds.
                return Some(unsafe {
                    self.access_bytes(
                        memory.address(array, DATA_OFFSET + index(array, size)?),
                        swapped,
                        arguments,
                    )
                });
            }
        };
        // SAFETY: the holder has a variable of this type at this offset, and the operands have that type.
        unsafe {
            let address = memory.address(holder, offset);
            match ty.shorty() {
                Shorty::Int => Some(
                    self.access_int(address, |at| arguments.get(first + at))
                        .into(),
                ),
                Shorty::Long => Some(self.access_long(address, |at| arguments.get(first + 2 * at))),
                _ => {
                    let mut operands =
                        (0..self.mode.operands() as isize).filter_map(|at| object(first + at));
                    let fit = operands.all(|operand| class_of(operand).is_subtype_of(ty));
                    fit.then(|| {
                        self.access_reference(memory, holder, offset, |at| object(first + at))
                            .into()
                    })
                }
            }
        }
    }

    /// # Safety
    /// The holder must have a reference at the offset, and the operands must suit it.
    unsafe fn access_reference(
        &self,
        memory: Memory,
        holder: ObjRef,
        offset: usize,
        operand: impl Fn(isize) -> Option<ObjRef>,
    ) -> u32 {
        // SAFETY: by the contract.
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
                // A volatile store is a swap, and `plan` lets no arithmetic through.
                _ => ObjRef::to_bits(memory.swap_ref(holder, offset, operand(0))),
            }
        }
    }

    /// # Safety
    /// As many bytes as the type has must be at the address, and a value to store must be the third argument.
    unsafe fn access_bytes(&self, address: *mut u8, swapped: bool, arguments: Fp) -> u64 {
        macro_rules! access {
            ($type:ty, $register:ty) => {{
                let order = |value: $type| if swapped { value.swap_bytes() } else { value };
                if self.mode != AccessMode::Get {
                    // SAFETY: by the contract.
                    unsafe {
                        address
                            .cast::<$type>()
                            .write_unaligned(order(arguments.get::<$register>(3) as $type))
                    };
                }
                // SAFETY: by the contract.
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

macro_rules! access_number {
    ($($name:ident: $type:ty, $atomic:ty;)*) => {$(
        impl VariableSite {
            /// # Safety
            /// A variable of this type must be at the address.
            unsafe fn $name(&self, address: *mut u8, operand: impl Fn(isize) -> $type) -> $type {
                // SAFETY: by the contract.
                let variable = unsafe { <$atomic>::from_ptr(address.cast()) };
                let exchange = || variable.compare_exchange(operand(0), operand(1), SeqCst, SeqCst);
                match self.mode {
                    AccessMode::Get => variable.load(Acquire),
                    AccessMode::SetRelease => {
                        variable.store(operand(0), Release);
                        0
                    }
                    AccessMode::SetVolatile | AccessMode::GetAndSet => variable.swap(operand(0), SeqCst),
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

fn size_of_type(ty: ClassRef) -> usize {
    match ty.shorty() {
        Shorty::Short => 2,
        Shorty::Long => 8,
        _ => 4,
    }
}

/// What a handle is for, the type of that, and whether it may be written. The library has a class for each case.
fn describe(handle: Obj) -> Option<(Variable, ClassRef, bool)> {
    let (known, name) = (
        handle.env().well_known(),
        handle.class().descriptor().to_str(),
    );
    let (family, form) = name
        .strip_prefix("Ljava/lang/invoke/VarHandle")?
        .strip_suffix(';')?
        .split_once('$')?;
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
