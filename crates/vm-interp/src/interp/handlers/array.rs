//! The handlers for arrays. They check for null and for the bounds, but not the type of the array,
//! which the verifier has already matched with the opcode.
//!
//! `A`, `B` and `C` are the operands of the instruction. An argument called `accumulated` names the
//! operand whose value the handler can read from an accumulator, a register of the processor that
//! holds a copy of a recent result.

use vm_dex::{Access, DexPc};
use vm_heap::{DATA_OFFSET, LENGTH_OFFSET, ObjRef, SizeClass};

use super::fault;
use super::stored::Stored;
use crate::interp::code::{A, B, C, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::meta::Method;
use crate::runtime::{Env, Obj, Result, errors};

/// Returns the length of an array.
///
/// # Safety
/// `array` must be a live array.
#[inline(always)]
pub(super) unsafe fn length_of(m: Machine, array: ObjRef) -> u32 {
    // SAFETY: the caller promises a live array.
    unsafe { m.memory.array_length(array) }
}

/// Evaluates to the array in `B` and the index in `C`. If there is no such element, it returns from
/// the handler with an exception. This is a macro because a function that returned an `Option`
/// would compile to conditional moves, which are slower here than branches.
macro_rules! element {
    ($m:ident) => {
        match ($m.object(B), $m.get::<i32>(C) as u32) {
            // SAFETY: the verifier has proved that register `B` holds an array or null.
            (Some(array), index) if index < unsafe { length_of($m, array) } => {
                (array, index as usize)
            }
            _ => return $m.slow(fault::no_such_element),
        }
    };
}

fn load<T: Stored>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B, C], |m| {
        let (array, index) = element!(m);
        let offset = DATA_OFFSET + index * size_of::<T>();
        // SAFETY: the index is in bounds, and the verifier has proved the elements to be `T`s.
        let value = unsafe { T::load(m.memory, array, offset) };
        m.set(A, value).next()
    })
}

fn store<T: Stored>(accumulated: Operand) -> Handler {
    handler!(accumulated, [A, C], |m| {
        let (array, index) = element!(m);
        let offset = DATA_OFFSET + index * size_of::<T>();
        // SAFETY: the index is in bounds, and the verifier has proved the elements to be `T`s.
        unsafe { T::store(m.memory, array, offset, m.get(A)) };
        m.next()
    })
}

/// Stores a reference. The verifier cannot prove that the array accepts the value's class, so the
/// handler checks that.
fn store_reference(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        let (array, index) = element!(m);
        let value = m.object(A);
        if let Some(value) = value
            // SAFETY: the array has just been read from its register.
            && unsafe { m.class_of(array) }.component().is_none_or(|component| {
                // SAFETY: the value has just been read from its register.
                unsafe { m.class_of(value) }.quick_subtype(component) != Some(true)
            })
        {
            return m.slow(store_reference_slowly);
        }
        // SAFETY: the index is in bounds, and the value is null or of the component type.
        unsafe { m.memory.store_element(array, index, value) };
        m.next()
    })
}

fn store_reference_slowly(m: Machine, env: Env) -> Result<Machine> {
    let array = m.object(B).expect("the fast path checked it");
    let index = m.get::<i32>(C) as usize;
    // SAFETY: the array has just been read from its register.
    let array = unsafe { m.handle(env, array) }
        .as_object_array()
        .expect("the verifier checked it");
    array.store(index, m.handle_in(env, A))?;
    Ok(m.advance())
}

/// Loads element `C` of array `B` into `A`.
pub fn get(access: Access, accumulated: Operand) -> Handler {
    match access {
        Access::Single | Access::Object => load::<i32>(accumulated),
        Access::Wide => load::<i64>(accumulated),
        Access::Boolean => load::<u8>(accumulated),
        Access::Byte => load::<i8>(accumulated),
        Access::Char => load::<u16>(accumulated),
        Access::Short => load::<i16>(accumulated),
    }
}

/// Stores `A` in element `C` of array `B`. `floating` says that the value is in the floating-point
/// accumulator.
pub fn put(access: Access, accumulated: Operand, floating: bool) -> Handler {
    match access {
        Access::Single => store::<i32>(accumulated),
        Access::Wide if floating => store::<f64>(accumulated),
        Access::Wide => store::<i64>(accumulated),
        Access::Object => store_reference(accumulated),
        Access::Boolean | Access::Byte => store::<u8>(accumulated),
        Access::Char | Access::Short => store::<u16>(accumulated),
    }
}

/// Loads the length of array `B` into `A`.
pub fn length(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| match m.object(B) {
        // SAFETY: the verifier has proved that register `B` holds an array or null.
        Some(array) => m.set(A, unsafe { length_of(m, array) } as i32).next(),
        None => m.slow(fault::null_pointer),
    })
}

/// Allocates an array of length `B`. The 32-bit operand is the id of the array's class.
pub fn new() -> Handler {
    handler!(|m| {
        // As an unsigned number, a negative length is too large for any size class. It therefore
        // takes the slow path, which throws.
        let length = m.get::<i32>(B) as u32;
        let class = m.long_operand();
        let size = SizeClass::of(m.class_operand().shape().array_size(length));
        let Some(array) = size.and_then(|size| m.thread().mutator.try_allocate(size)) else {
            return m.slow(|m, env| {
                let array = env.allocate_array(m.class_operand(), m.get(B))?;
                Ok(m.set(A, Some(array.raw())).advance())
            });
        };
        // SAFETY: the memory is newly allocated, and its size class has room for the header and the
        // elements.
        unsafe {
            m.memory.store(array, 0, class);
            m.memory.store(array, LENGTH_OFFSET, length);
        }
        m.set(A, Some(array)).next()
    })
}

/// Executes a `filled-new-array`. It takes two slots, as a call does, and the 32-bit operand of the
/// second is the id of the array's class.
pub fn new_filled() -> Handler {
    handler!(|m| m.slow(allocate_and_fill))
}

fn allocate_and_fill(m: Machine, env: Env) -> Result<Machine> {
    let second_slot = m.advance();
    let elements = m.instruction().args;
    let array = env.allocate_array(second_slot.class_operand(), elements.len() as i32)?;

    for (index, register) in elements.iter().enumerate() {
        // SAFETY: the verifier has checked each register that the instruction lists.
        let bits: u32 = unsafe { m.register(register as isize) };
        if let Some(array) = array.as_object_array() {
            // SAFETY: the elements are references, and this one has just been read from its
            // register.
            let element = ObjRef::from_bits(bits).map(|object| unsafe { m.handle(env, object) });
            array.store(index, element)?;
        } else {
            let array = array.as_array::<i32>().expect("linking allows only ints");
            array.set(index, bits as i32);
        }
    }
    Ok(second_slot.set_call_result(Some(array.raw())).advance())
}

/// Executes a `fill-array-data` on the array in `A`.
pub fn fill() -> Handler {
    handler!(|m| m.slow(|m, env| {
        let Some(array) = m.object(A) else {
            return fault::null_pointer(m, env);
        };
        // SAFETY: the current instruction is a `fill-array-data`, and `array` is in its register.
        unsafe { env.fill_array_at(m.method(), m.pc(), m.handle(env, array)) }?;
        Ok(m.advance())
    }))
}

impl Env<'_> {
    /// Executes the `fill-array-data` at `pc` in `method`.
    ///
    /// # Safety
    /// `array` must be the object in that instruction's register.
    pub unsafe fn fill_array_at(self, method: &Method, pc: DexPc, array: Obj) -> Result<()> {
        let code = method.code().expect("a running method is translated");
        let data = code
            .item
            .bytecode
            .array_data(code.instruction(pc).target(pc))
            .expect("verified code");
        let length = array.array_length().expect("the verifier checked it");
        if data.count as usize > length {
            let message = format_args!(
                "failed FillArrayData; length={length}, index={}",
                data.count
            );
            return Err(self.throw(errors::ARRAY_INDEX_OUT_OF_BOUNDS, message));
        }
        // SAFETY: the verifier has checked that the data and the array have elements of the same
        // size, and the test above shows that the array is long enough.
        unsafe {
            self.memory()
                .address(array.raw(), DATA_OFFSET)
                .copy_from_nonoverlapping(data.bytes.as_ptr(), data.bytes.len())
        };
        Ok(())
    }
}
