//! A builder of class files for the tests. It checks nothing, so it can also write invalid ones.

use std::collections::HashMap;

use vm_dex::write::Class;
use vm_dexer::{Error, Options, convert_class};

// Access flags of methods.
pub const PRIVATE: u16 = 0x2;
pub const STATIC: u16 = 0x8;
pub const SYNCHRONIZED: u16 = 0x20;
pub const ABSTRACT: u16 = 0x400;

/// The kind of a method handle that calls a static method.
pub const REF_INVOKE_STATIC: u8 = 6;

/// The opcodes that the tests use.
pub mod op {
    pub const ACONST_NULL: u8 = 0x01;
    pub const ICONST_0: u8 = 0x03;
    pub const ICONST_1: u8 = 0x04;
    pub const ICONST_2: u8 = 0x05;
    pub const BIPUSH: u8 = 0x10;
    pub const LDC_W: u8 = 0x13;
    pub const LDC2_W: u8 = 0x14;
    pub const ILOAD: u8 = 0x15;
    pub const ILOAD_0: u8 = 0x1a;
    pub const ILOAD_1: u8 = 0x1b;
    pub const LLOAD_0: u8 = 0x1e;
    pub const ALOAD_0: u8 = 0x2a;
    pub const ALOAD_1: u8 = 0x2b;
    pub const AALOAD: u8 = 0x32;
    pub const BALOAD: u8 = 0x33;
    pub const ISTORE: u8 = 0x36;
    pub const ISTORE_1: u8 = 0x3c;
    pub const ASTORE_1: u8 = 0x4c;
    pub const ASTORE_2: u8 = 0x4d;
    pub const IASTORE: u8 = 0x4f;
    pub const AASTORE: u8 = 0x53;
    pub const POP: u8 = 0x57;
    pub const DUP: u8 = 0x59;
    pub const DUP2: u8 = 0x5c;
    pub const IADD: u8 = 0x60;
    pub const ISUB: u8 = 0x64;
    pub const IMUL: u8 = 0x68;
    pub const INEG: u8 = 0x74;
    pub const IXOR: u8 = 0x82;
    pub const IINC: u8 = 0x84;
    pub const I2L: u8 = 0x85;
    pub const L2I: u8 = 0x88;
    pub const IFNE: u8 = 0x9a;
    pub const IF_ICMPLT: u8 = 0xa1;
    pub const IF_ICMPGE: u8 = 0xa2;
    pub const GOTO: u8 = 0xa7;
    pub const JSR: u8 = 0xa8;
    pub const RET: u8 = 0xa9;
    pub const TABLESWITCH: u8 = 0xaa;
    pub const LOOKUPSWITCH: u8 = 0xab;
    pub const IRETURN: u8 = 0xac;
    pub const ARETURN: u8 = 0xb0;
    pub const RETURN: u8 = 0xb1;
    pub const GETSTATIC: u8 = 0xb2;
    pub const INVOKEVIRTUAL: u8 = 0xb6;
    pub const INVOKESPECIAL: u8 = 0xb7;
    pub const INVOKESTATIC: u8 = 0xb8;
    pub const INVOKEDYNAMIC: u8 = 0xba;
    pub const NEWARRAY: u8 = 0xbc;
    pub const ANEWARRAY: u8 = 0xbd;
    pub const ATHROW: u8 = 0xbf;
    pub const CHECKCAST: u8 = 0xc0;
    pub const WIDE: u8 = 0xc4;
    pub const GOTO_W: u8 = 0xc8;
}

/// The byte that starts each kind of entry in the constant pool.
pub mod tag {
    pub const UTF8: u8 = 1;
    pub const INT: u8 = 3;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC_CONSTANT: u8 = 17;
    pub const CALL_SITE: u8 = 18;
}

/// A constant pool index, as the two big-endian bytes that a class file holds.
pub type Index = [u8; 2];

/// A class file under construction. It defines the public class `Test`.
#[derive(Default)]
pub struct ClassFile {
    /// The bytes of the constant pool's entries.
    pool: Vec<u8>,
    /// The number of pool indices that are in use.
    count: u16,
    /// The index of each entry, by its bytes, so that equal entries are shared.
    indices: HashMap<Vec<u8>, Index>,
    methods: Vec<Vec<u8>>,
    /// The entries of the `BootstrapMethods` attribute.
    bootstraps: Vec<Vec<u8>>,
    /// The other attributes of the class.
    pub attributes: Vec<Vec<u8>>,
}

/// Returns the bytes of `items`, preceded by their 16-bit count.
pub fn list<T: AsRef<[u8]>>(items: &[T]) -> Vec<u8> {
    (items.len() as u16)
        .to_be_bytes()
        .into_iter()
        .chain(items.iter().flat_map(|item| item.as_ref()).copied())
        .collect()
}

impl ClassFile {
    /// Adds the pool entry that consists of `tag` and `parts`, unless it exists, and returns its
    /// index.
    pub fn constant(&mut self, tag: u8, parts: &[&[u8]]) -> Index {
        *self
            .indices
            .entry([&[tag], &parts.concat()[..]].concat())
            .or_insert_with_key(|entry| {
                let index = self.count + 1;
                self.count += if matches!(tag, tag::LONG | tag::DOUBLE) {
                    2
                } else {
                    1
                };
                self.pool.extend(entry);
                index.to_be_bytes()
            })
    }

    pub fn text(&mut self, text: &str) -> Index {
        self.constant(
            tag::UTF8,
            &[&(text.len() as u16).to_be_bytes(), text.as_bytes()],
        )
    }

    /// Adds an entry that holds just the index of some text.
    fn naming(&mut self, tag: u8, text: &str) -> Index {
        let text = self.text(text);
        self.constant(tag, &[&text])
    }

    pub fn class(&mut self, name: &str) -> Index {
        self.naming(tag::CLASS, name)
    }

    pub fn string(&mut self, text: &str) -> Index {
        self.naming(tag::STRING, text)
    }

    pub fn method_type(&mut self, descriptor: &str) -> Index {
        self.naming(tag::METHOD_TYPE, descriptor)
    }

    fn name_and_type(&mut self, name: &str, descriptor: &str) -> Index {
        let name = self.text(name);
        let descriptor = self.text(descriptor);
        self.constant(tag::NAME_AND_TYPE, &[&name, &descriptor])
    }

    /// Adds a reference to a method if `descriptor` is a method descriptor, and otherwise to a
    /// field.
    pub fn member(&mut self, class: &str, name: &str, descriptor: &str) -> Index {
        let class = self.class(class);
        let member = self.name_and_type(name, descriptor);
        self.constant(
            if descriptor.starts_with('(') {
                tag::METHOD
            } else {
                tag::FIELD
            },
            &[&class, &member],
        )
    }

    pub fn static_handle(&mut self, class: &str, name: &str, descriptor: &str) -> Index {
        let method = self.member(class, name, descriptor);
        self.constant(tag::METHOD_HANDLE, &[&[REF_INVOKE_STATIC], &method])
    }

    /// Adds the pool entry for an `invokedynamic` if `descriptor` is a method descriptor, and
    /// otherwise for a dynamic constant. `bootstrap` is the class and the name of the bootstrap
    /// method, which computes the target or the value at run time.
    pub fn dynamic(
        &mut self,
        bootstrap: (&str, &str),
        arguments: &[Index],
        name: &str,
        descriptor: &str,
    ) -> Index {
        let handle = self.static_handle(bootstrap.0, bootstrap.1, "()Ljava/lang/Object;");
        let number = self.bootstraps.len() as u16;
        let member = self.name_and_type(name, descriptor);
        self.bootstraps
            .push([&handle[..], &list(arguments)].concat());
        self.constant(
            if descriptor.starts_with('(') {
                tag::CALL_SITE
            } else {
                tag::DYNAMIC_CONSTANT
            },
            &[&number.to_be_bytes(), &member],
        )
    }

    /// Returns the bytes of an attribute.
    pub fn attribute(&mut self, name: &str, content: &[u8]) -> Vec<u8> {
        [
            &self.text(name)[..],
            &(content.len() as u32).to_be_bytes(),
            content,
        ]
        .concat()
    }

    /// Returns the bytes of a `Code` attribute. Each handler is given as its start, end, target and
    /// class index.
    pub fn code(&mut self, code: &[u8], handlers: &[[u16; 4]], attributes: &[Vec<u8>]) -> Vec<u8> {
        let handlers: Vec<Vec<u8>> = handlers
            .iter()
            .map(|handler| handler.map(u16::to_be_bytes).concat())
            .collect();

        // `max_stack` and `max_locals`, both more than any test needs.
        let limits = [0x7f, 0xff, 0x7f, 0xff];
        let content = [
            &limits,
            &(code.len() as u32).to_be_bytes(),
            code,
            &list(&handlers),
            &list(attributes),
        ]
        .concat();
        self.attribute("Code", &content)
    }

    pub fn method(
        &mut self,
        flags: u16,
        name: &str,
        descriptor: &str,
        attributes: &[Vec<u8>],
    ) -> &mut Self {
        let header = [flags.to_be_bytes(), self.text(name), self.text(descriptor)].concat();
        self.methods.push([header, list(attributes)].concat());
        self
    }

    /// Adds the static method `run`.
    pub fn add_run(&mut self, descriptor: &str, code: &[u8]) -> &mut Self {
        let code = self.code(code, &[], &[]);
        self.method(STATIC, "run", descriptor, &[code])
    }

    /// Returns the finished class file.
    pub fn bytes(&mut self) -> Vec<u8> {
        let bootstraps = list(&self.bootstraps);
        let attributes = [
            vec![self.attribute("BootstrapMethods", &bootstraps)],
            self.attributes.clone(),
        ]
        .concat();

        // The flags (`ACC_PUBLIC` and `ACC_SUPER`), the class, its superclass, no interfaces and no
        // fields.
        let outline = [
            [0, 0x21],
            self.class("Test"),
            self.class("java/lang/Object"),
            [0, 0],
            [0, 0],
        ]
        .concat();

        // The magic number, and version 61.0.
        let header = b"\xca\xfe\xba\xbe\0\0\0\x3d";
        [
            header,
            &(self.count + 1).to_be_bytes()[..],
            &self.pool,
            &outline,
            &list(&self.methods),
            &list(&attributes),
        ]
        .concat()
    }

    pub fn convert(&mut self) -> Result<Vec<Class>, Error> {
        convert_class(&self.bytes(), &Options::default())
    }
}
