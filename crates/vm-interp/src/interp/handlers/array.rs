//! Arrays. The verifier has matched each opcode with its array's type.

use vm_dex::{Access, DexPc};
use vm_heap::{DATA_OFFSET, LENGTH_OFFSET, ObjRef, SizeClass};

use super::fault;
use super::stored::Stored;
use crate::interp::code::{A, B, C, Operand};
use crate::interp::machine::{Handler, Machine, handler};
use crate::meta::Method;
use crate::runtime::{Env, Obj, Result, errors};

#[inline(always)]
pub(super) fn length_of(m: Machine, array: ObjRef) -> u32 {
    // SAFETY: the verifier proved that the register holds an array or null.
    unsafe { m.memory.array_length(array) }
}

/// Array `B` and index `C`, or else leaves the handler with an exception. An `Option` would become conditional moves.
macro_rules! element {
    ($m:ident) => {
        match ($m.object(B), $m.get::<i32>(C) as u32) {
            (Some(array), index) if index < length_of($m, array) => (array, index as usize),
            _ => return $m.slow(fault::no_such_element),
        }
    };
}

fn load<T: Stored>(accumulated: Operand) -> Handler {
    handler!(accumulated, [B, C], |m| {
        let (array, index) = element!(m);
        // SAFETY: the index is in bounds.
        m.set(A, unsafe {
            T::load(m.memory, array, DATA_OFFSET + index * size_of::<T>())
        })
        .next()
    })
}

fn store<T: Stored>(accumulated: Operand) -> Handler {
    handler!(accumulated, [A, C], |m| {
        let (array, index) = element!(m);
        // SAFETY: the index is in bounds.
        unsafe {
            T::store(
                m.memory,
                array,
                DATA_OFFSET + index * size_of::<T>(),
                m.get(A),
            )
        };
        m.next()
    })
}

fn store_reference(accumulated: Operand) -> Handler {
    handler!(accumulated, [A], |m| {
        let (array, index) = element!(m);
        let value = m.object(A);
        if let Some(value) = value
            && m.class_of(array)
                .component()
                .is_none_or(|of| m.class_of(value).quick_subtype(of) != Some(true))
        {
            return m.slow(store_reference_slowly);
        }
        // SAFETY: the index is in bounds, and the value fits.
        unsafe { m.memory.store_element(array, index, value) };
        m.next()
    })
}

fn store_reference_slowly(m: Machine, env: Env) -> Result<Machine> {
    let (array, index) = (
        m.object(B).expect("the fast path checked it"),
        m.get::<i32>(C) as usize,
    );
    let array = m
        .handle(env, array)
        .as_object_array()
        .expect("the verifier checked it");
    array.store(index, m.object(A).map(|value| m.handle(env, value)))?;
    Ok(m.advance())
}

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

/// `floating`: the value is in the floating-point accumulator.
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

pub fn length(accumulated: Operand) -> Handler {
    handler!(accumulated, [B], |m| match m.object(B) {
        Some(array) => m.set(A, length_of(m, array) as i32).next(),
        None => m.slow(fault::null_pointer),
    })
}

/// The 32-bit operand is the array's class.
pub fn new() -> Handler {
    handler!(|m| {
        // A negative length is too large for any size class.
        let (length, class) = (m.get::<i32>(B) as u32, m.ip.word());
        let size = SizeClass::of(m.class(m.ip.class_id()).shape().array_size(length));
        let Some(array) = size.and_then(|size| m.thread().mutator.try_allocate(size)) else {
            return m.slow(|m, env| {
                let array = env.allocate_array(m.class(m.ip.class_id()), m.get(B))?;
                Ok(m.set(A, Some(array.raw())).advance())
            });
        };
        // SAFETY: the cell is new, and large enough.
        unsafe {
            m.memory.store(array, 0, class);
            m.memory.store(array, LENGTH_OFFSET, length);
        }
        m.set(A, Some(array)).next()
    })
}

/// Laid out like a call, with the array's class for a selector.
pub fn new_filled() -> Handler {
    handler!(|m| m.slow(|m, env| {
        let (second, elements) = (m.ip.plus(1), m.instruction().args);
        let array = env.allocate_array(m.class(second.class_id()), elements.len() as i32)?;
        for (index, register) in elements.iter().enumerate() {
            if let Some(array) = array.as_object_array() {
                array.store(
                    index,
                    m.fp.get::<Option<ObjRef>>(register as isize)
                        .map(|value| m.handle(env, value)),
                )?;
            } else {
                array
                    .as_array::<i32>()
                    .expect("linking allows only ints")
                    .set(index, m.fp.get(register as isize));
            }
        }
        Ok(
            m.set_register(second.operand(B) as i16 as isize, Some(array.raw()))
                .at(second)
                .advance(),
        )
    }))
}

pub fn fill() -> Handler {
    handler!(|m| m.slow(|m, env| {
        let Some(array) = m.object(A) else {
            return fault::null_pointer(m, env);
        };
        // SAFETY: this is that instruction, and its array.
        unsafe { env.fill_array_at(m.method(), m.pc(), m.handle(env, array)) }?;
        Ok(m.advance())
    }))
}

impl Env<'_> {
    /// Runs the `fill-array-data` at `pc`.
    ///
    /// # Safety
    /// `array` must be what that instruction's register holds.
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
        // SAFETY: the verifier matched the payload's width with the array's, and its count fits.
        unsafe {
            self.memory()
                .address(array.raw(), DATA_OFFSET)
                .copy_from_nonoverlapping(data.bytes.as_ptr(), data.bytes.len())
        };
        Ok(())
    }
}
