//! Handles for Java arrays.
//!
//! Their accessors panic on an index that is out of bounds, as those of a slice do. An offset and a
//! count that come from the Java program must first be checked with [`Array::range`], which throws
//! instead.

use std::marker::PhantomData;
use std::ops::Range;

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, Primitive};

use crate::meta::ClassRef;
use crate::runtime::{Env, Obj, Result, errors};

/// The Rust type of a primitive array's elements. `u8` and `i8` both stand for `byte`, and can also
/// be used for a `boolean[]`.
pub trait Element: Primitive + Default + 'static {
    const SHORTY: Shorty;
}

macro_rules! elements {
    ($($type:ty: $shorty:expr),*) => {$(
        impl Element for $type {
            const SHORTY: Shorty = $shorty;
        }
    )*};
}

elements! {
    u8: Shorty::Byte,
    i8: Shorty::Byte,
    u16: Shorty::Char,
    i16: Shorty::Short,
    i32: Shorty::Int,
    i64: Shorty::Long,
    f32: Shorty::Float,
    f64: Shorty::Double
}

/// The size of one element of an array of references.
const REFERENCE_BYTES: usize = 4;

/// An array of primitives.
#[derive(Clone, Copy)]
pub struct Array<'e, T> {
    object: Obj<'e>,
    element: PhantomData<T>,
}

/// An array of references.
#[derive(Clone, Copy)]
pub struct ObjArray<'e>(Obj<'e>);

impl<'e> Obj<'e> {
    /// Returns the length, or `None` if this object is not an array.
    #[inline]
    pub fn array_length(self) -> Option<usize> {
        if !self.class().is_array() {
            return None;
        }
        // SAFETY: the handle keeps the object alive, and it has just been found to be an array.
        Some(unsafe { self.env().memory().array_length(self.raw()) } as usize)
    }

    /// Returns this object as an array of `T`, or `None` if it is not one.
    #[inline]
    pub fn as_array<T: Element>(self) -> Option<Array<'e, T>> {
        let shorty = self.class().component()?.shorty();
        let is_booleans_as_bytes = shorty == Shorty::Boolean && T::SHORTY == Shorty::Byte;
        if shorty != T::SHORTY && !is_booleans_as_bytes {
            return None;
        }
        Some(Array {
            object: self,
            element: PhantomData,
        })
    }

    /// Returns this object as an array of references, or `None` if it is not one.
    #[inline]
    pub fn as_object_array(self) -> Option<ObjArray<'e>> {
        if self.class().component()?.is_primitive() {
            return None;
        }
        Some(ObjArray(self))
    }
}

impl<'e> Env<'e> {
    pub fn new_array<T: Element>(self, length: usize) -> Result<Array<'e, T>> {
        let element = self
            .well_known()
            .primitive(T::SHORTY)
            .expect("an element is a primitive");
        let object = self.allocate_array(element.array_class(self)?, self.java_length(length)?)?;
        Ok(Array {
            object,
            element: PhantomData,
        })
    }

    /// Allocates a Java array that holds a copy of `elements`.
    pub fn array_from<T: Element>(self, elements: &[T]) -> Result<Array<'e, T>> {
        let array = self.new_array(elements.len())?;
        array.write(0, elements);
        Ok(array)
    }

    pub fn new_object_array(self, element: ClassRef, length: usize) -> Result<ObjArray<'e>> {
        assert!(!element.is_primitive());
        self.allocate_array(element.array_class(self)?, self.java_length(length)?)
            .map(ObjArray)
    }

    /// Allocates an array whose element type is `element`, and fills it with the object that `make`
    /// returns for each item. Each call of `make` has its own handle scope.
    pub fn object_array_from<T>(
        self,
        element: ClassRef,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut make: impl for<'i> FnMut(Env<'i>, T) -> Result<Obj<'i>>,
    ) -> Result<ObjArray<'e>> {
        let items = items.into_iter();
        let array = self.new_object_array(element, items.len())?;
        for (index, item) in items.enumerate() {
            self.scope(|env| array.store(index, Some(make(env, item)?)))?;
        }
        Ok(array)
    }

    /// Returns a `Class[]` that holds the mirror, the `java.lang.Class` object, of each of
    /// `classes`.
    pub fn mirrors(self, classes: &[ClassRef]) -> Result<ObjArray<'e>> {
        self.object_array_from(self.well_known().class, classes, |env, class| {
            class.mirror(env)
        })
    }

    /// Converts a length to a Java `int`, or throws `OutOfMemoryError` if it is too large.
    fn java_length(self, length: usize) -> Result<i32> {
        i32::try_from(length).map_err(|_| self.throw_out_of_memory())
    }
}

impl<'e, T: Element> Array<'e, T> {
    #[inline]
    pub fn object(self) -> Obj<'e> {
        self.object
    }

    #[inline]
    pub fn len(self) -> usize {
        // SAFETY: this type is made only for arrays, and its handle keeps the array alive.
        unsafe { self.object.env().memory().array_length(self.object.raw()) as usize }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Returns the address of the first element, which is valid while this handle lives. Other
    /// threads may be writing the elements.
    #[inline]
    pub fn as_ptr(self) -> *mut T {
        // SAFETY: this type is made only for arrays, and its handle keeps the array alive.
        unsafe {
            self.object
                .env()
                .memory()
                .address(self.object.raw(), DATA_OFFSET)
        }
        .cast()
    }

    /// Returns the address of the element `start`. It panics unless there are `count` elements from
    /// there on.
    #[inline]
    #[track_caller]
    fn at(self, start: usize, count: usize) -> *mut T {
        assert!(
            start <= self.len() && count <= self.len() - start,
            "elements {start}+{count} of {}",
            self.len()
        );
        self.as_ptr().wrapping_add(start)
    }

    #[inline]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        // SAFETY: `at` checked the bounds.
        unsafe { T::load(self.at(index, 1).cast()) }
    }

    #[inline]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: `at` checked the bounds.
        unsafe { value.store(self.at(index, 1).cast()) }
    }

    /// Fills `into` with the elements from `start` on.
    #[track_caller]
    pub fn read(self, start: usize, into: &mut [T]) {
        // SAFETY: `at` checked the bounds, and every bit pattern is a valid `T`.
        unsafe {
            self.at(start, into.len())
                .copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        }
    }

    /// Copies `from` into the elements from `start` on.
    #[track_caller]
    pub fn write(self, start: usize, from: &[T]) {
        // SAFETY: `at` checked the bounds.
        unsafe {
            self.at(start, from.len())
                .copy_from(from.as_ptr(), from.len())
        }
    }

    pub fn to_vec(self) -> Vec<T> {
        let mut elements = vec![T::default(); self.len()];
        self.read(0, &mut elements);
        elements
    }

    /// Copies the elements in `range`, or throws `OutOfMemoryError`. Use this where the Java
    /// program chooses how many there are.
    #[track_caller]
    pub fn try_to_vec(self, range: Range<usize>) -> Result<Vec<T>> {
        let mut elements = self.object.env().vec_with_capacity(range.len())?;
        elements.resize(range.len(), T::default());
        self.read(range.start, &mut elements);
        Ok(elements)
    }

    /// Converts an offset and a count that came from Java code to a range of indices. Throws
    /// `ArrayIndexOutOfBoundsException` if the range is not within the array.
    pub fn range(self, offset: i32, count: i32) -> Result<Range<usize>> {
        if offset >= 0 && count >= 0 && offset as usize + count as usize <= self.len() {
            return Ok(offset as usize..offset as usize + count as usize);
        }
        let message = format_args!(
            "length={}; regionStart={offset}; regionLength={count}",
            self.len()
        );
        Err(self
            .object
            .env()
            .throw(errors::ARRAY_INDEX_OUT_OF_BOUNDS, message))
    }
}

impl<'e> ObjArray<'e> {
    #[inline]
    pub fn object(self) -> Obj<'e> {
        self.0
    }

    #[inline]
    pub fn len(self) -> usize {
        // SAFETY: this type is made only for arrays, and its handle keeps the array alive.
        unsafe { self.0.env().memory().array_length(self.0.raw()) as usize }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    #[track_caller]
    pub fn get(self, index: usize) -> Option<Obj<'e>> {
        assert!(index < self.len());
        // SAFETY: the index is in bounds.
        unsafe {
            self.0
                .load(DATA_OFFSET + REFERENCE_BYTES * index, Shorty::Object)
        }
        .object()
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<Obj<'e>>> {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// Writes an element. Throws `ArrayStoreException` if `value` is not an instance of the array's
    /// element type.
    #[track_caller]
    pub fn store(self, index: usize, value: Option<Obj>) -> Result<()> {
        assert!(index < self.len());
        let env = self.0.env();
        let class = self.0.class();
        assert!(
            value.is_none_or(|value| value.belongs_to(env.vm())),
            "an object of another VM"
        );
        if let Some(value) = value
            && !class
                .component()
                .is_some_and(|element| value.is_instance_of(element))
        {
            return Err(env.throw_array_store(value.class(), class));
        }
        // SAFETY: the index is in bounds, and the value is null or of the array's element type.
        unsafe {
            env.memory()
                .store_element(self.0.raw(), index, value.map(Obj::raw))
        };
        Ok(())
    }
}
