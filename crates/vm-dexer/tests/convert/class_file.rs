//! Writes class files, sound or not.

use std::collections::HashMap;

use vm_dex::write::Class;
use vm_dexer::{Error, Options, convert_class};

pub const STATIC: u16 = 0x8;

/// The opcodes that the tests use.
#[rustfmt::skip]
pub mod op {
    macro_rules! opcodes { ($($name:ident $byte:literal)+) => { $(pub const $name: u8 = $byte;)+ } }
    opcodes! {
        ACONST_NULL 0x01 ICONST_0 0x03 ICONST_1 0x04 ICONST_2 0x05 BIPUSH 0x10 LDC_W 0x13 LDC2_W 0x14 ILOAD 0x15
        ILOAD_0 0x1a ILOAD_1 0x1b LLOAD_0 0x1e ALOAD_0 0x2a ALOAD_1 0x2b AALOAD 0x32 BALOAD 0x33 ISTORE 0x36
        ISTORE_1 0x3c ASTORE_1 0x4c IASTORE 0x4f AASTORE 0x53 POP 0x57 DUP 0x59 DUP2 0x5c IADD 0x60 ISUB 0x64 IMUL 0x68
        INEG 0x74 IXOR 0x82 IINC 0x84 I2L 0x85 L2I 0x88 IFEQ 0x99 IFNE 0x9a IF_ICMPLT 0xa1 GOTO 0xa7 JSR 0xa8 RET 0xa9
        TABLESWITCH 0xaa LOOKUPSWITCH 0xab IRETURN 0xac ARETURN 0xb0 RETURN 0xb1 GETSTATIC 0xb2 ATHROW 0xbf
        INVOKEVIRTUAL 0xb6 INVOKESPECIAL 0xb7 INVOKESTATIC 0xb8 INVOKEDYNAMIC 0xba NEWARRAY 0xbc ANEWARRAY 0xbd
        CHECKCAST 0xc0 WIDE 0xc4 GOTO_W 0xc8
    }
}

/// A pool index, or any other two bytes.
pub type Index = [u8; 2];

/// The class `Test`.
#[derive(Default)]
pub struct ClassFile {
    pool: Vec<u8>,
    count: u16,
    indices: HashMap<Vec<u8>, Index>,
    methods: Vec<Vec<u8>>,
    bootstraps: Vec<Vec<u8>>,
    pub attributes: Vec<Vec<u8>>,
}

pub fn list<T: AsRef<[u8]>>(items: &[T]) -> Vec<u8> {
    (items.len() as u16)
        .to_be_bytes()
        .into_iter()
        .chain(items.iter().flat_map(|item| item.as_ref()).copied())
        .collect()
}

impl ClassFile {
    pub fn constant(&mut self, tag: u8, parts: &[&[u8]]) -> Index {
        *self
            .indices
            .entry([&[tag], &parts.concat()[..]].concat())
            .or_insert_with_key(|entry| {
                let index = self.count + 1;
                self.count += if matches!(tag, 5 | 6) { 2 } else { 1 };
                self.pool.extend(entry);
                index.to_be_bytes()
            })
    }

    pub fn text(&mut self, text: &str) -> Index {
        self.constant(1, &[&(text.len() as u16).to_be_bytes(), text.as_bytes()])
    }

    fn naming(&mut self, tag: u8, text: &str) -> Index {
        let text = self.text(text);
        self.constant(tag, &[&text])
    }

    pub fn class(&mut self, name: &str) -> Index {
        self.naming(7, name)
    }

    pub fn string(&mut self, text: &str) -> Index {
        self.naming(8, text)
    }

    pub fn method_type(&mut self, descriptor: &str) -> Index {
        self.naming(16, descriptor)
    }

    fn name_and_type(&mut self, name: &str, descriptor: &str) -> Index {
        let (name, descriptor) = (self.text(name), self.text(descriptor));
        self.constant(12, &[&name, &descriptor])
    }

    /// A field, or a method if `descriptor` is one's.
    pub fn member(&mut self, class: &str, name: &str, descriptor: &str) -> Index {
        let (class, member) = (self.class(class), self.name_and_type(name, descriptor));
        self.constant(
            if descriptor.starts_with('(') { 10 } else { 9 },
            &[&class, &member],
        )
    }

    pub fn static_handle(&mut self, class: &str, name: &str, descriptor: &str) -> Index {
        let method = self.member(class, name, descriptor);
        self.constant(15, &[&[6], &method])
    }

    /// A call site, or a dynamic constant if `descriptor` is no method's.
    pub fn dynamic(
        &mut self,
        bootstrap: (&str, &str),
        arguments: &[Index],
        name: &str,
        descriptor: &str,
    ) -> Index {
        let handle = self.static_handle(bootstrap.0, bootstrap.1, "()Ljava/lang/Object;");
        let (number, member) = (
            self.bootstraps.len() as u16,
            self.name_and_type(name, descriptor),
        );
        self.bootstraps
            .push([&handle[..], &list(arguments)].concat());
        self.constant(
            if descriptor.starts_with('(') { 18 } else { 17 },
            &[&number.to_be_bytes(), &member],
        )
    }

    pub fn attribute(&mut self, name: &str, content: &[u8]) -> Vec<u8> {
        [
            &self.text(name)[..],
            &(content.len() as u32).to_be_bytes(),
            content,
        ]
        .concat()
    }

    /// A `Code` attribute. A handler is its start, end, target and class.
    pub fn code(&mut self, code: &[u8], handlers: &[[u16; 4]], attributes: &[Vec<u8>]) -> Vec<u8> {
        let handlers: Vec<Vec<u8>> = handlers
            .iter()
            .map(|handler| handler.map(u16::to_be_bytes).concat())
            .collect();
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
    pub fn run(&mut self, descriptor: &str, code: &[u8]) -> &mut Self {
        let code = self.code(code, &[], &[]);
        self.method(STATIC, "run", descriptor, &[code])
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let bootstraps = list(&self.bootstraps);
        let attributes = [
            vec![self.attribute("BootstrapMethods", &bootstraps)],
            self.attributes.clone(),
        ]
        .concat();
        let outline = [
            [0, 0x21],
            self.class("Test"),
            self.class("java/lang/Object"),
            [0, 0],
            [0, 0],
        ]
        .concat();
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
