//! Handles for arrays. Their accessors panic out of bounds, as a slice's do; [`Array::range`] checks a program's.

use std::marker::PhantomData;
use std::ops::Range;

use vm_dex::Shorty;
use vm_heap::{DATA_OFFSET, Primitive};

use crate::meta::ClassRef;
use crate::runtime::{Env, Obj, Result, errors};

/// The Rust type of an array's elements. `u8` and `i8` both stand for `byte`, and suit a `boolean[]` too.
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

elements!(u8: Shorty::Byte, i8: Shorty::Byte, u16: Shorty::Char, i16: Shorty::Short, i32: Shorty::Int, i64: Shorty::Long, f32: Shorty::Float, f64: Shorty::Double);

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
    /// `None` for what is no array.
    #[inline]
    pub fn array_length(self) -> Option<usize> {
        // SAFETY: it is a live array.
        self.class()
            .is_array()
            .then(|| unsafe { self.env().memory().array_length(self.raw()) } as usize)
    }

    #[inline]
    pub fn as_array<T: Element>(self) -> Option<Array<'e, T>> {
        let shorty = self.class().component()?.shorty();
        (shorty == T::SHORTY || (shorty, T::SHORTY) == (Shorty::Boolean, Shorty::Byte)).then_some(
            Array {
                object: self,
                element: PhantomData,
            },
        )
    }

    #[inline]
    pub fn as_object_array(self) -> Option<ObjArray<'e>> {
        (!self.class().component()?.is_primitive()).then_some(ObjArray(self))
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

    pub fn array_from<T: Element>(self, elements: &[T]) -> Result<Array<'e, T>> {
        self.new_array(elements.len())
            .inspect(|array| array.write(0, elements))
    }

    pub fn new_object_array(self, element: ClassRef, length: usize) -> Result<ObjArray<'e>> {
        assert!(!element.is_primitive());
        self.allocate_array(element.array_class(self)?, self.java_length(length)?)
            .map(ObjArray)
    }

    /// An array of what `make` gives for each item, in a scope of its own.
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

    /// A `Class[]`.
    pub fn mirrors(self, classes: &[ClassRef]) -> Result<ObjArray<'e>> {
        self.object_array_from(self.well_known().class, classes, |env, class| {
            class.mirror(env)
        })
    }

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
        // SAFETY: it is a live array.
        unsafe { self.object.env().memory().array_length(self.object.raw()) as usize }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The elements, which stay where they are while this handle lives. Other threads may be writing them.
    #[inline]
    pub fn as_ptr(self) -> *mut T {
        // SAFETY: it is a live array.
        unsafe {
            self.object
                .env()
                .memory()
                .address(self.object.raw(), DATA_OFFSET)
        }
        .cast()
    }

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

    #[track_caller]
    pub fn read(self, start: usize, into: &mut [T]) {
        // SAFETY: `at` checked the bounds, and any bits are an element.
        unsafe {
            self.at(start, into.len())
                .copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        }
    }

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

    /// Copies some of the elements, or throws `OutOfMemoryError`. Use it where a program chooses how many there are.
    #[track_caller]
    pub fn try_to_vec(self, range: Range<usize>) -> Result<Vec<T>> {
        let mut elements = self.object.env().vec_with_capacity(range.len())?;
        elements.resize(range.len(), T::default());
        self.read(range.start, &mut elements);
        Ok(elements)
    }

    /// Checks an offset and a count that came from Java.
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
        // SAFETY: it is a live array.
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
        unsafe { self.0.load(DATA_OFFSET + 4 * index, Shorty::Object) }.object()
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<Obj<'e>>> {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// Fails with an `ArrayStoreException`.
    #[track_caller]
    pub fn store(self, index: usize, value: Option<Obj>) -> Result<()> {
        assert!(index < self.len());
        let (env, class) = (self.0.env(), self.0.class());
        assert!(
            value.is_none_or(|value| value.belongs_to(env.vm())),
            "an object of another VM"
        );
        if let Some(value) =
            value.filter(|value| !class.component().is_some_and(|of| value.is_instance_of(of)))
        {
            return Err(env.throw_array_store(value.class(), class));
        }
        // SAFETY: the index is in bounds, and the value fits.
        unsafe {
            env.memory()
                .store_element(self.0.raw(), index, value.map(Obj::raw))
        };
        Ok(())
    }
}
