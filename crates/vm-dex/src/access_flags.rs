//! The access flags of classes, fields and methods.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u32 {
        const PUBLIC = 0x1;
        const PRIVATE = 0x2;
        const PROTECTED = 0x4;
        const STATIC = 0x8;
        const FINAL = 0x10;
        /// Only on native methods: the others lock in their code, and are `DECLARED_SYNCHRONIZED`.
        const SYNCHRONIZED = 0x20;
        const VOLATILE = 0x40;
        const BRIDGE = 0x40;
        const TRANSIENT = 0x80;
        const VARARGS = 0x80;
        const NATIVE = 0x100;
        const INTERFACE = 0x200;
        const ABSTRACT = 0x400;
        const STRICT = 0x800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const CONSTRUCTOR = 0x1_0000;
        const DECLARED_SYNCHRONIZED = 0x2_0000;

        /// Private to our converter: the method is `@CallerSensitive`.
        const CALLER_SENSITIVE = 0x0100_0000;
        /// Private to our converter: the method is `@Hidden` from stack traces.
        const HIDDEN = 0x0200_0000;
        /// Private to our converter: the method is `@LambdaForm.Compiled`.
        const LAMBDA_FORM_COMPILED = 0x0400_0000;
    }
}

impl AccessFlags {
    pub const fn is_static(self) -> bool {
        self.contains(AccessFlags::STATIC)
    }

    pub const fn is_interface(self) -> bool {
        self.contains(AccessFlags::INTERFACE)
    }
}
