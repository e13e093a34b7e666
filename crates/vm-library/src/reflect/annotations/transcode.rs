//! Writes dex annotations in the form of the JVM specification, section 4.7.16, for the library's parser.
//!
//! The constants go to the class's `ConstantPool`, which the overlay lets grow.

use vm_dex::{Annotation, Dex, EncodedValue, Mutf8, StringIdx, TypeIdx};
use vm_interp::{Array, Class, Env, Obj, Result, Value, args};

use super::is_visible;

pub struct Transcoder<'e> {
    dex: &'static Dex<'static>,
    pool: Obj<'e>,
    bytes: Vec<u8>,
}

impl<'e> Transcoder<'e> {
    /// The bytes that `write` makes of annotations in the definition of `class`.
    pub fn run(
        env: Env<'e>,
        class: &'static Class,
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

    /// Leaves out those that are not visible at run time.
    pub fn annotations(&mut self, annotations: &[Annotation]) -> Result<()> {
        let mut visible = annotations
            .iter()
            .filter(|annotation| is_visible(annotation));
        self.number(visible.clone().count())?;
        visible.try_for_each(|annotation| self.annotation(annotation.ty, &annotation.elements))
    }

    pub fn parameters(&mut self, parameters: &[Vec<Annotation>]) -> Result<()> {
        let count = u8::try_from(parameters.len()).map_err(|_| self.too_large())?;
        self.bytes.push(count);
        parameters
            .iter()
            .try_for_each(|annotations| self.annotations(annotations))
    }

    fn annotation(&mut self, ty: TypeIdx, elements: &[(StringIdx, EncodedValue)]) -> Result<()> {
        self.text(self.dex.descriptor(ty))?;
        self.number(elements.len())?;
        elements.iter().try_for_each(|(name, value)| {
            self.text(self.dex.string(*name))?;
            self.value(value)
        })
    }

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
            // No element can have these types. The parser refuses the tag, but only if the annotation is asked for.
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

    fn number(&mut self, number: usize) -> Result<()> {
        let number = u16::try_from(number).map_err(|_| self.too_large())?;
        self.bytes.extend(number.to_be_bytes());
        Ok(())
    }

    fn primitive(&mut self, value: impl Into<Value<'e>>) -> Result<()> {
        self.constant(value.into().boxed(self.pool.env())?)
    }

    fn text(&mut self, text: &Mutf8) -> Result<()> {
        self.constant(Some(self.pool.env().string_from_mutf8(text)?))
    }

    fn constant(&mut self, constant: Option<Obj>) -> Result<()> {
        self.number(
            self.pool
                .call("indexOf", "(Ljava/lang/Object;)I", args![constant])?
                .int() as usize,
        )
    }

    fn too_large(&self) -> vm_interp::Thrown {
        let message = "the annotations of this class have more values than a class file could hold";
        self.pool
            .env()
            .throw("java/lang/annotation/AnnotationFormatError", message)
    }
}
