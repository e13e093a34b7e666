//! Parses the structure of a class file (JVM specification, chapter 4).
//!
//! Parsing finds the constant pool, the members and the attributes. The content of an attribute
//! stays as bytes until a later pass reads it.

pub mod bytecode;
mod pool;
mod reader;

use std::ops::RangeInclusive;

use vm_dex::write::Text;

pub use pool::{Dynamic, HANDLE_KINDS, Pool};
pub use reader::Reader;

use crate::error::{Error, ErrorKind, Result};
use crate::names::internal_name;

const MAGIC: &[u8] = b"\xca\xfe\xba\xbe";
/// The class file versions of Java 1.0 to 17.
const MAJOR_VERSIONS: RangeInclusive<u16> = 45..=61;
/// The flag that marks a `module-info.class`.
const ACC_MODULE: u16 = 0x8000;

/// A parsed class file. It borrows the file's bytes, and names classes by their descriptors, such
/// as `Ljava/lang/String;`.
pub struct ClassFile<'a> {
    pub pool: Pool<'a>,
    pub flags: u16,
    pub descriptor: Text,
    pub superclass: Option<Text>,
    pub interfaces: Vec<Text>,
    pub fields: Vec<Member<'a>>,
    pub methods: Vec<Member<'a>>,
    pub attributes: Attributes<'a>,
}

/// A field or a method.
pub struct Member<'a> {
    pub flags: u16,
    pub name: Text,
    pub descriptor: Text,
    pub attributes: Attributes<'a>,
}

/// One entry of the `InnerClasses` attribute.
pub struct InnerClass {
    pub class: Text,
    /// The class of which `class` is a member, or `None` for a local or anonymous class.
    pub outer: Option<Text>,
    /// The name in the source, or `None` for an anonymous class.
    pub name: Option<Text>,
    pub flags: u16,
}

/// The attributes of a class, a member, a record component or a `Code` attribute. Each is held as
/// its name and its unparsed content.
pub struct Attributes<'a>(Vec<(&'a [u8], Reader<'a>)>);

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<ClassFile<'a>> {
        let reader = &mut Reader(bytes);
        if reader.bytes(MAGIC.len())? != MAGIC {
            return Err(Error::format(
                "not a class file: it does not start with 0xCAFEBABE",
            ));
        }
        let minor = reader.u16()?;
        let major = reader.u16()?;
        if !MAJOR_VERSIONS.contains(&major) {
            let message =
                format!("class file version {major}.{minor} is not one of 45 to 61 (Java 17)");
            return Err(Error::new(ErrorKind::Version, message));
        }

        let pool = Pool::parse(reader)?;
        let flags = reader.u16()?;
        if flags & ACC_MODULE != 0 {
            return Err(Error::format("a module's descriptor is not a class"));
        }
        let file = ClassFile {
            flags,
            descriptor: pool.class(reader.u16()?)?,
            superclass: pool.optional(reader.u16()?, Pool::class)?,
            interfaces: reader.list(|reader| pool.class(reader.u16()?))?,
            fields: reader.list(|reader| Member::parse(reader, &pool, Pool::field_type))?,
            methods: reader.list(|reader| Member::parse(reader, &pool, Pool::method_type))?,
            attributes: Attributes::parse(reader, &pool)?,
            pool,
        };

        if file.descriptor.starts_with(b"[") {
            return Err(Error::format("a class file cannot define an array"));
        }
        if !reader.0.is_empty() {
            return Err(Error::format("extra bytes at the end of the class file"));
        }
        Ok(file)
    }

    /// Returns the entries of the `InnerClasses` attribute, if there is one.
    pub fn inner_classes(&self) -> Result<Vec<InnerClass>> {
        let entry = |reader: &mut Reader<'_>| {
            Ok(InnerClass {
                class: self.pool.class(reader.u16()?)?,
                outer: self.pool.optional(reader.u16()?, Pool::class)?,
                name: self.pool.optional(reader.u16()?, Pool::text)?,
                flags: reader.u16()?,
            })
        };
        Ok(self
            .attributes
            .read("InnerClasses", |reader| reader.list(entry))?
            .unwrap_or_default())
    }

    /// Returns the class's name as its source declares it, with no package or outer class. The name
    /// of an anonymous class is empty.
    pub fn simple_name(&self) -> Result<Text> {
        let top_level = internal_name(&self.descriptor)
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        let own = self
            .inner_classes()?
            .into_iter()
            .find(|inner| inner.class == self.descriptor);
        Ok(own.map_or_else(
            || Text::from_mutf8(top_level),
            |own| own.name.unwrap_or_default(),
        ))
    }

    /// Returns the class that heads this class's nest, or `None` if there is no `NestHost`
    /// attribute. A nest is a group of classes that may use each other's private members.
    pub fn nest_host(&self) -> Result<Option<Text>> {
        self.attributes
            .read("NestHost", |reader| self.pool.class(reader.u16()?))
    }
}

impl<'a> Member<'a> {
    fn parse(
        reader: &mut Reader<'a>,
        pool: &Pool<'a>,
        read_descriptor: fn(&Pool<'a>, u16) -> Result<Text>,
    ) -> Result<Member<'a>> {
        Ok(Member {
            flags: reader.u16()?,
            name: pool.text(reader.u16()?)?,
            descriptor: read_descriptor(pool, reader.u16()?)?,
            attributes: Attributes::parse(reader, pool)?,
        })
    }
}

impl<'a> Attributes<'a> {
    pub fn parse(reader: &mut Reader<'a>, pool: &Pool<'a>) -> Result<Attributes<'a>> {
        reader
            .list(|reader| Ok((pool.bytes(reader.u16()?)?, Reader(reader.block()?))))
            .map(Attributes)
    }

    /// Returns the content of every attribute called `name`.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = Reader<'a>> {
        self.0
            .iter()
            .filter(move |(other, _)| *other == name.as_bytes())
            .map(|&(_, content)| content)
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.all(name).next().is_some()
    }

    /// Parses the first attribute called `name` with `read`. Returns `None` if there is no such
    /// attribute.
    pub fn read<T>(
        &self,
        name: &'static str,
        read: impl FnOnce(&mut Reader<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.all(name)
            .next()
            .map(|mut content| read(&mut content))
            .transpose()
    }
}
