//! Access flags: the modifiers of a class, field or method, with one bit for each.
//!
//! For example, `public static final` is `0x1 | 0x8 | 0x10`. The low 16 bits mean the same as in a
//! Java class file. The bits `0x40` and `0x80` have one meaning for a field and another for a
//! method.

bitflags::bitflags! {
    /// The modifiers of a class, field or method.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u32 {
        const PUBLIC = 0x1;
        const PRIVATE = 0x2;
        const PROTECTED = 0x4;
        const STATIC = 0x8;
        const FINAL = 0x10;
        /// The VM holds the monitor of the receiver, or of a static method's class, during each
        /// call. Only native methods have this flag; other synchronized methods lock in their own
        /// code, and are marked `DECLARED_SYNCHRONIZED`.
        const SYNCHRONIZED = 0x20;
        const VOLATILE = 0x40;
        /// The compiler generated the method to forward calls to an overriding method whose
        /// parameter or return types differ. On a field, this bit is `VOLATILE`.
        const BRIDGE = 0x40;
        const TRANSIENT = 0x80;
        /// The method takes a variable number of arguments. On a field, this bit is `TRANSIENT`.
        const VARARGS = 0x80;
        const NATIVE = 0x100;
        const INTERFACE = 0x200;
        const ABSTRACT = 0x400;
        /// The method is `strictfp`.
        const STRICT = 0x800;
        /// The compiler made the item, which does not appear in the source.
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        /// The method is a constructor or a static initialiser.
        const CONSTRUCTOR = 0x1_0000;
        /// The method is `synchronized` in the source. Its own code takes the lock.
        const DECLARED_SYNCHRONIZED = 0x2_0000;

        /// The method is annotated `@CallerSensitive`: what it does depends on which class calls
        /// it. This flag and the next two are not part of the dex format: only minidvm's converter
        /// of class files sets them.
        const CALLER_SENSITIVE = 0x0100_0000;
        /// The method is annotated `@Hidden`, which keeps it out of stack traces.
        const HIDDEN = 0x0200_0000;
        /// The method is annotated `@LambdaForm.Compiled`: the class library generated it to
        /// implement a method handle, so it does not count as the caller of a caller-sensitive
        /// method.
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
