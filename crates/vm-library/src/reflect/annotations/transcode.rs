//! Rewrites dex annotations in class-file form (JVM specification, section 4.7.16), which is what
//! the class library's annotation parser reads.
//!
//! That form refers to strings and numbers by their index in a constant pool. A dex class has no
//! such pool, so the overlay (our patches to the class library) gives each class a `ConstantPool`
//! that grows as constants are added here.

use vm_dex::{Annotation, Dex, EncodedValue, Mutf8, StringIdx, TypeIdx};
use vm_interp::api::{Array, ClassRef, Env, Obj, Result, Value, args};

use super::is_visible;

/// A writer of annotations in class-file form.
pub struct Transcoder<'e> {
    dex: &'static Dex<'static>,
    /// The `ConstantPool` of the class that the annotations belong to.
    pool: Obj<'e>,
    bytes: Vec<u8>,
}

impl<'e> Transcoder<'e> {
    /// Calls `write` with a new transcoder for the annotations of `class`, and returns the bytes
    /// that it wrote.
    pub fn run(
        env: Env<'e>,
        class: ClassRef,
        write: impl FnOnce(&mut Transcoder) -> Result<()>,
    ) -> Result<Array<'e, u8>> {
        let pool = class.mirror(env)?.call(
            "getConstantPool",
            "()Ljdk/internal/reflect/ConstantPool;",
            &[],
        )?;
        let mut transcoder = Transcoder {
            dex: class
                .unit()
                .expect("a class with annotations has a definition")
                .dex(),
            pool: pool.object().expect("the overlay makes a pool"),
            bytes: Vec::new(),
        };
        write(&mut transcoder)?;
        env.array_from(&transcoder.bytes)
    }

    /// Writes the number of visible annotations, and then each of them.
    pub fn annotations(&mut self, annotations: &[Annotation]) -> Result<()> {
        let visible = annotations
            .iter()
            .filter(|annotation| is_visible(annotation));
        self.number(visible.clone().count())?;
        for annotation in visible {
            self.annotation(annotation.ty, &annotation.elements)?;
        }
        Ok(())
    }

    /// Writes the number of parameters, and then the annotations of each.
    pub fn parameters(&mut self, parameters: &[Vec<Annotation>]) -> Result<()> {
        let count = u8::try_from(parameters.len()).map_err(|_| self.too_large())?;
        self.bytes.push(count);
        for annotations in parameters {
            self.annotations(annotations)?;
        }
        Ok(())
    }

    /// Writes one `annotation` structure: its type, and the name and value of each element.
    fn annotation(&mut self, ty: TypeIdx, elements: &[(StringIdx, EncodedValue)]) -> Result<()> {
        self.text(self.dex.descriptor(ty))?;
        self.number(elements.len())?;
        for (name, value) in elements {
            self.text(self.dex.string(*name))?;
            self.value(value)?;
        }
        Ok(())
    }

    /// Writes one `element_value` structure: a tag that gives the type, and then the value.
    pub fn value(&mut self, value: &EncodedValue) -> Result<()> {
        let dex = self.dex;
        match *value {
            EncodedValue::Boolean(value) => self.tag(b'Z').primitive(i32::from(value)),
            EncodedValue::Byte(value) => self.tag(b'B').primitive(i32::from(value)),
            EncodedValue::Char(value) => self.tag(b'C').primitive(i32::from(value)),
            EncodedValue::Short(value) => self.tag(b'S').primitive(i32::from(value)),
            EncodedValue::Int(value) => self.tag(b'I').primitive(value),
            EncodedValue::Long(value) => self.tag(b'J').primitive(value),
            EncodedValue::Float(value) => self.tag(b'F').primitive(value),
            EncodedValue::Double(value) => self.tag(b'D').primitive(value),
            EncodedValue::String(index) => self.tag(b's').text(dex.string(index)),
            EncodedValue::Type(index) => self.tag(b'c').text(dex.descriptor(index)),
            EncodedValue::Enum(index) | EncodedValue::Field(index) => {
                let constant = dex.field_id(index);
                self.tag(b'e').text(dex.descriptor(constant.ty))?;
                self.text(dex.string(constant.name))
            }
            EncodedValue::Annotation(ref nested) => {
                self.tag(b'@').annotation(nested.ty, &nested.elements)
            }
            EncodedValue::Array(ref values) => {
                self.tag(b'[').number(values.len())?;
                values.iter().try_for_each(|value| self.value(value))
            }
            // No annotation element can have these types, so they get an invalid tag. The parser
            // rejects it, but only if the program asks for this annotation.
            EncodedValue::Null
            | EncodedValue::Method(_)
            | EncodedValue::MethodType(_)
            | EncodedValue::MethodHandle(_) => self.tag(0).number(0),
        }
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.bytes.push(tag);
        self
    }

    /// Writes a count or an index as a big-endian 16-bit number.
    fn number(&mut self, number: usize) -> Result<()> {
        let number = u16::try_from(number).map_err(|_| self.too_large())?;
        self.bytes.extend(number.to_be_bytes());
        Ok(())
    }

    /// Boxes a primitive value, adds it to the pool, and writes the value's index.
    fn primitive(&mut self, value: impl Into<Value<'e>>) -> Result<()> {
        self.constant(value.into().boxed(self.pool.env())?)
    }

    /// Adds a string to the pool, and writes the string's index.
    fn text(&mut self, text: &Mutf8) -> Result<()> {
        self.constant(Some(self.pool.env().string_from_mutf8(text)?))
    }

    /// Adds a constant to the pool unless it is there already, and writes its index.
    fn constant(&mut self, constant: Option<Obj>) -> Result<()> {
        let index = self
            .pool
            .call("indexOf", "(Ljava/lang/Object;)I", args![constant])?;
        self.number(index.int() as usize)
    }

    /// Throws the error for a count or an index that does not fit the class-file form.
    fn too_large(&self) -> vm_interp::api::Thrown {
        let message = "the annotations of this class have more values than a class file could hold";
        self.pool
            .env()
            .throw("java/lang/annotation/AnnotationFormatError", message)
    }
}
