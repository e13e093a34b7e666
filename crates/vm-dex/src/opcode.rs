//! The table of Dalvik's opcodes.
//!
//! Each opcode is described once, by a row at the end of this file. The decoder, the verifier, the
//! disassembler, the writer and the compiler all take their facts from that row:
//!
//! ```text
//! byte  variant  smali name  format  index kind  control flow      meaning
//! 0x93  DivInt   "div-int"   F23x    None        [CONTINUE THROW]  Op::Binary(BinOp::Div, ..)
//! ```

use std::fmt;

use crate::op::{Access, BinOp, Cond, InvokeKind, Kind, NanBias, Num, Op, UnaryOp};

/// The layout of an instruction's operands, named as in the Dalvik specification.
///
/// The first digit is the length in 16-bit code units. The second is the number of registers, or
/// `r` for a range of them. The letters describe the remaining operand: `x` is none, `t` a branch
/// offset, `c` an index into a table, and `n`, `b`, `s`, `i` and `l` are literals of 4, 8, 16, 32
/// and 64 bits. `h` is the high 16 bits of a literal. For example, `F22c` takes two units, and
/// holds two registers and an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Format {
    F10x, F12x, F11n, F11x, F10t,
    F20t, F22x, F21t, F21s, F21h, F21c, F23x, F22b, F22t, F22s, F22c,
    F30t, F32x, F31i, F31t, F31c, F35c, F3rc,
    F45cc, F4rcc,
    F51l,
}

impl Format {
    /// Returns the length of an instruction of this format, in code units.
    pub const fn units(self) -> u8 {
        use Format::*;
        match self {
            F10x | F12x | F11n | F11x | F10t => 1,
            F20t | F22x | F21t | F21s | F21h | F21c | F23x | F22b | F22t | F22s | F22c => 2,
            F30t | F32x | F31i | F31t | F31c | F35c | F3rc => 3,
            F45cc | F4rcc => 4,
            F51l => 5,
        }
    }
}

/// The table that an instruction's index points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexKind {
    /// The instruction has no index.
    None,
    String,
    Type,
    Field,
    Method,
    /// The index is a method's, and the instruction also holds the index of a prototype.
    MethodAndProto,
    CallSite,
    MethodHandle,
    Proto,
}

bitflags::bitflags! {
    /// The places to which control may pass from an instruction.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flow: u8 {
        /// Control may pass to the next instruction.
        const CONTINUE = 1;
        /// Control may pass to the instruction's branch target.
        const BRANCH = 2;
        /// Control may pass to one of the cases in the instruction's payload, which is its table of
        /// cases.
        const SWITCH = 4;
        /// The instruction may throw an exception.
        const THROW = 8;
        /// The instruction returns from the method.
        const RETURN = 16;
        /// The instruction calls a method.
        const INVOKE = 32;
    }
}

/// Defines [`Opcode`] and its accessors from the rows of the table.
macro_rules! opcodes {
    ($(
        $byte:literal $name:ident $smali:literal $format:ident $index:ident
        [$($flow:ident)+] $op:expr;
    )+) => {
        /// A Dalvik opcode. Its discriminant is the byte that encodes it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Opcode {
            $($name = $byte,)+
        }

        impl Opcode {
            /// Every opcode, in the order of their bytes.
            pub const ALL: &[Opcode] = &[$(Opcode::$name,)+];

            /// Returns the opcode that `byte` encodes, or `None` if the format leaves it unused.
            #[inline]
            pub const fn from_byte(byte: u8) -> Option<Opcode> {
                match byte {
                    $($byte => Some(Opcode::$name),)+
                    _ => None,
                }
            }

            /// Returns the opcode's name in smali, the assembly language for dex.
            pub const fn name(self) -> &'static str {
                match self { $(Opcode::$name => $smali,)+ }
            }

            /// Returns the layout of the opcode's operands.
            #[inline]
            pub const fn format(self) -> Format {
                match self { $(Opcode::$name => Format::$format,)+ }
            }

            /// Returns the table that the opcode's index points into.
            #[inline]
            pub const fn index_kind(self) -> IndexKind {
                match self { $(Opcode::$name => IndexKind::$index,)+ }
            }

            /// Returns the places to which control may pass.
            #[inline]
            pub const fn flow(self) -> Flow {
                match self { $(Opcode::$name => const { Flow::empty()$(.union(Flow::$flow))+ },)+ }
            }

            /// Returns the operation that the opcode performs.
            #[inline]
            pub const fn op(self) -> Op {
                // Looking the operation up in an array takes a single load, whereas a `match` would
                // compile to an indirect jump.
                const OPS: &[Op; 256] = &{
                    let mut ops = [Op::Nop; 256];
                    $(ops[$byte] = $op;)+
                    ops
                };
                OPS[self as usize]
            }
        }
    };
}

impl Opcode {
    /// Returns the opcode that encodes `op` in `format`, if there is one. It searches the whole
    /// table.
    pub fn find(op: Op, format: Format) -> Option<Opcode> {
        Opcode::ALL
            .iter()
            .copied()
            .find(|opcode| opcode.op() == op && opcode.format() == format)
    }

    /// Returns whether control may pass to the next instruction.
    #[inline]
    pub const fn can_continue(self) -> bool {
        self.flow().contains(Flow::CONTINUE)
    }

    #[inline]
    pub const fn can_throw(self) -> bool {
        self.flow().contains(Flow::THROW)
    }

    /// Returns the conditional branch that is taken exactly when this one is not, such as `if-ne`
    /// for `if-eq`. The bytes of two opposite branches differ only in the lowest bit.
    pub fn opposite(self) -> Opcode {
        debug_assert!(matches!(self.op(), Op::If(_) | Op::IfZero(_)));
        Opcode::from_byte(self as u8 ^ 1).unwrap_or(self)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

opcodes! {
    0x00 Nop "nop" F10x None [CONTINUE] Op::Nop;
    0x01 Move "move" F12x None [CONTINUE] Op::Move(Kind::Single);
    0x02 MoveFrom16 "move/from16" F22x None [CONTINUE] Op::Move(Kind::Single);
    0x03 Move16 "move/16" F32x None [CONTINUE] Op::Move(Kind::Single);
    0x04 MoveWide "move-wide" F12x None [CONTINUE] Op::Move(Kind::Wide);
    0x05 MoveWideFrom16 "move-wide/from16" F22x None [CONTINUE] Op::Move(Kind::Wide);
    0x06 MoveWide16 "move-wide/16" F32x None [CONTINUE] Op::Move(Kind::Wide);
    0x07 MoveObject "move-object" F12x None [CONTINUE] Op::Move(Kind::Object);
    0x08 MoveObjectFrom16 "move-object/from16" F22x None [CONTINUE] Op::Move(Kind::Object);
    0x09 MoveObject16 "move-object/16" F32x None [CONTINUE] Op::Move(Kind::Object);
    0x0a MoveResult "move-result" F11x None [CONTINUE] Op::MoveResult(Kind::Single);
    0x0b MoveResultWide "move-result-wide" F11x None [CONTINUE] Op::MoveResult(Kind::Wide);
    0x0c MoveResultObject "move-result-object" F11x None [CONTINUE] Op::MoveResult(Kind::Object);
    0x0d MoveException "move-exception" F11x None [CONTINUE] Op::MoveException;
    0x0e ReturnVoid "return-void" F10x None [RETURN] Op::ReturnVoid;
    0x0f Return "return" F11x None [RETURN] Op::Return(Kind::Single);
    0x10 ReturnWide "return-wide" F11x None [RETURN] Op::Return(Kind::Wide);
    0x11 ReturnObject "return-object" F11x None [RETURN] Op::Return(Kind::Object);
    0x12 Const4 "const/4" F11n None [CONTINUE] Op::Const;
    0x13 Const16 "const/16" F21s None [CONTINUE] Op::Const;
    0x14 Const "const" F31i None [CONTINUE] Op::Const;
    0x15 ConstHigh16 "const/high16" F21h None [CONTINUE] Op::Const;
    0x16 ConstWide16 "const-wide/16" F21s None [CONTINUE] Op::ConstWide;
    0x17 ConstWide32 "const-wide/32" F31i None [CONTINUE] Op::ConstWide;
    0x18 ConstWide "const-wide" F51l None [CONTINUE] Op::ConstWide;
    0x19 ConstWideHigh16 "const-wide/high16" F21h None [CONTINUE] Op::ConstWide;
    0x1a ConstString "const-string" F21c String [CONTINUE THROW] Op::ConstString;
    0x1b ConstStringJumbo "const-string/jumbo" F31c String [CONTINUE THROW] Op::ConstString;
    0x1c ConstClass "const-class" F21c Type [CONTINUE THROW] Op::ConstClass;
    0x1d MonitorEnter "monitor-enter" F11x None [CONTINUE THROW] Op::MonitorEnter;
    0x1e MonitorExit "monitor-exit" F11x None [CONTINUE THROW] Op::MonitorExit;
    0x1f CheckCast "check-cast" F21c Type [CONTINUE THROW] Op::CheckCast;
    0x20 InstanceOf "instance-of" F22c Type [CONTINUE THROW] Op::InstanceOf;
    0x21 ArrayLength "array-length" F12x None [CONTINUE THROW] Op::ArrayLength;
    0x22 NewInstance "new-instance" F21c Type [CONTINUE THROW] Op::NewInstance;
    0x23 NewArray "new-array" F22c Type [CONTINUE THROW] Op::NewArray;
    0x24 FilledNewArray "filled-new-array" F35c Type [CONTINUE THROW] Op::FilledNewArray;
    0x25 FilledNewArrayRange "filled-new-array/range" F3rc Type [CONTINUE THROW] Op::FilledNewArray;
    0x26 FillArrayData "fill-array-data" F31t None [CONTINUE THROW] Op::FillArrayData;
    0x27 Throw "throw" F11x None [THROW] Op::Throw;
    0x28 Goto "goto" F10t None [BRANCH] Op::Goto;
    0x29 Goto16 "goto/16" F20t None [BRANCH] Op::Goto;
    0x2a Goto32 "goto/32" F30t None [BRANCH] Op::Goto;
    0x2b PackedSwitch "packed-switch" F31t None [CONTINUE SWITCH] Op::PackedSwitch;
    0x2c SparseSwitch "sparse-switch" F31t None [CONTINUE SWITCH] Op::SparseSwitch;
    0x2d CmplFloat "cmpl-float" F23x None [CONTINUE] Op::Compare(Num::Float, NanBias::Less);
    0x2e CmpgFloat "cmpg-float" F23x None [CONTINUE] Op::Compare(Num::Float, NanBias::Greater);
    0x2f CmplDouble "cmpl-double" F23x None [CONTINUE] Op::Compare(Num::Double, NanBias::Less);
    0x30 CmpgDouble "cmpg-double" F23x None [CONTINUE] Op::Compare(Num::Double, NanBias::Greater);
    0x31 CmpLong "cmp-long" F23x None [CONTINUE] Op::Compare(Num::Long, NanBias::Less);
    0x32 IfEq "if-eq" F22t None [CONTINUE BRANCH] Op::If(Cond::Eq);
    0x33 IfNe "if-ne" F22t None [CONTINUE BRANCH] Op::If(Cond::Ne);
    0x34 IfLt "if-lt" F22t None [CONTINUE BRANCH] Op::If(Cond::Lt);
    0x35 IfGe "if-ge" F22t None [CONTINUE BRANCH] Op::If(Cond::Ge);
    0x36 IfGt "if-gt" F22t None [CONTINUE BRANCH] Op::If(Cond::Gt);
    0x37 IfLe "if-le" F22t None [CONTINUE BRANCH] Op::If(Cond::Le);
    0x38 IfEqz "if-eqz" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Eq);
    0x39 IfNez "if-nez" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Ne);
    0x3a IfLtz "if-ltz" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Lt);
    0x3b IfGez "if-gez" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Ge);
    0x3c IfGtz "if-gtz" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Gt);
    0x3d IfLez "if-lez" F21t None [CONTINUE BRANCH] Op::IfZero(Cond::Le);
    0x44 Aget "aget" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Single);
    0x45 AgetWide "aget-wide" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Wide);
    0x46 AgetObject "aget-object" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Object);
    0x47 AgetBoolean "aget-boolean" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Boolean);
    0x48 AgetByte "aget-byte" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Byte);
    0x49 AgetChar "aget-char" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Char);
    0x4a AgetShort "aget-short" F23x None [CONTINUE THROW] Op::ArrayGet(Access::Short);
    0x4b Aput "aput" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Single);
    0x4c AputWide "aput-wide" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Wide);
    0x4d AputObject "aput-object" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Object);
    0x4e AputBoolean "aput-boolean" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Boolean);
    0x4f AputByte "aput-byte" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Byte);
    0x50 AputChar "aput-char" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Char);
    0x51 AputShort "aput-short" F23x None [CONTINUE THROW] Op::ArrayPut(Access::Short);
    0x52 Iget "iget" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Single);
    0x53 IgetWide "iget-wide" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Wide);
    0x54 IgetObject "iget-object" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Object);
    0x55 IgetBoolean "iget-boolean" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Boolean);
    0x56 IgetByte "iget-byte" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Byte);
    0x57 IgetChar "iget-char" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Char);
    0x58 IgetShort "iget-short" F22c Field [CONTINUE THROW] Op::InstanceGet(Access::Short);
    0x59 Iput "iput" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Single);
    0x5a IputWide "iput-wide" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Wide);
    0x5b IputObject "iput-object" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Object);
    0x5c IputBoolean "iput-boolean" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Boolean);
    0x5d IputByte "iput-byte" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Byte);
    0x5e IputChar "iput-char" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Char);
    0x5f IputShort "iput-short" F22c Field [CONTINUE THROW] Op::InstancePut(Access::Short);
    0x60 Sget "sget" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Single);
    0x61 SgetWide "sget-wide" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Wide);
    0x62 SgetObject "sget-object" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Object);
    0x63 SgetBoolean "sget-boolean" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Boolean);
    0x64 SgetByte "sget-byte" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Byte);
    0x65 SgetChar "sget-char" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Char);
    0x66 SgetShort "sget-short" F21c Field [CONTINUE THROW] Op::StaticGet(Access::Short);
    0x67 Sput "sput" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Single);
    0x68 SputWide "sput-wide" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Wide);
    0x69 SputObject "sput-object" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Object);
    0x6a SputBoolean "sput-boolean" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Boolean);
    0x6b SputByte "sput-byte" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Byte);
    0x6c SputChar "sput-char" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Char);
    0x6d SputShort "sput-short" F21c Field [CONTINUE THROW] Op::StaticPut(Access::Short);
    0x6e InvokeVirtual "invoke-virtual" F35c Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Virtual);
    0x6f InvokeSuper "invoke-super" F35c Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Super);
    0x70 InvokeDirect "invoke-direct" F35c Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Direct);
    0x71 InvokeStatic "invoke-static" F35c Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Static);
    0x72 InvokeInterface "invoke-interface" F35c Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Interface);
    0x74 InvokeVirtualRange "invoke-virtual/range" F3rc Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Virtual);
    0x75 InvokeSuperRange "invoke-super/range" F3rc Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Super);
    0x76 InvokeDirectRange "invoke-direct/range" F3rc Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Direct);
    0x77 InvokeStaticRange "invoke-static/range" F3rc Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Static);
    0x78 InvokeInterfaceRange "invoke-interface/range" F3rc Method [CONTINUE THROW INVOKE] Op::Invoke(InvokeKind::Interface);
    0x7b NegInt "neg-int" F12x None [CONTINUE] Op::Unary(UnaryOp::Neg, Num::Int);
    0x7c NotInt "not-int" F12x None [CONTINUE] Op::Unary(UnaryOp::Not, Num::Int);
    0x7d NegLong "neg-long" F12x None [CONTINUE] Op::Unary(UnaryOp::Neg, Num::Long);
    0x7e NotLong "not-long" F12x None [CONTINUE] Op::Unary(UnaryOp::Not, Num::Long);
    0x7f NegFloat "neg-float" F12x None [CONTINUE] Op::Unary(UnaryOp::Neg, Num::Float);
    0x80 NegDouble "neg-double" F12x None [CONTINUE] Op::Unary(UnaryOp::Neg, Num::Double);
    0x81 IntToLong "int-to-long" F12x None [CONTINUE] Op::Convert(Num::Int, Num::Long);
    0x82 IntToFloat "int-to-float" F12x None [CONTINUE] Op::Convert(Num::Int, Num::Float);
    0x83 IntToDouble "int-to-double" F12x None [CONTINUE] Op::Convert(Num::Int, Num::Double);
    0x84 LongToInt "long-to-int" F12x None [CONTINUE] Op::Convert(Num::Long, Num::Int);
    0x85 LongToFloat "long-to-float" F12x None [CONTINUE] Op::Convert(Num::Long, Num::Float);
    0x86 LongToDouble "long-to-double" F12x None [CONTINUE] Op::Convert(Num::Long, Num::Double);
    0x87 FloatToInt "float-to-int" F12x None [CONTINUE] Op::Convert(Num::Float, Num::Int);
    0x88 FloatToLong "float-to-long" F12x None [CONTINUE] Op::Convert(Num::Float, Num::Long);
    0x89 FloatToDouble "float-to-double" F12x None [CONTINUE] Op::Convert(Num::Float, Num::Double);
    0x8a DoubleToInt "double-to-int" F12x None [CONTINUE] Op::Convert(Num::Double, Num::Int);
    0x8b DoubleToLong "double-to-long" F12x None [CONTINUE] Op::Convert(Num::Double, Num::Long);
    0x8c DoubleToFloat "double-to-float" F12x None [CONTINUE] Op::Convert(Num::Double, Num::Float);
    0x8d IntToByte "int-to-byte" F12x None [CONTINUE] Op::Unary(UnaryOp::ToByte, Num::Int);
    0x8e IntToChar "int-to-char" F12x None [CONTINUE] Op::Unary(UnaryOp::ToChar, Num::Int);
    0x8f IntToShort "int-to-short" F12x None [CONTINUE] Op::Unary(UnaryOp::ToShort, Num::Int);
    0x90 AddInt "add-int" F23x None [CONTINUE] Op::Binary(BinOp::Add, Num::Int);
    0x91 SubInt "sub-int" F23x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Int);
    0x92 MulInt "mul-int" F23x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Int);
    0x93 DivInt "div-int" F23x None [CONTINUE THROW] Op::Binary(BinOp::Div, Num::Int);
    0x94 RemInt "rem-int" F23x None [CONTINUE THROW] Op::Binary(BinOp::Rem, Num::Int);
    0x95 AndInt "and-int" F23x None [CONTINUE] Op::Binary(BinOp::And, Num::Int);
    0x96 OrInt "or-int" F23x None [CONTINUE] Op::Binary(BinOp::Or, Num::Int);
    0x97 XorInt "xor-int" F23x None [CONTINUE] Op::Binary(BinOp::Xor, Num::Int);
    0x98 ShlInt "shl-int" F23x None [CONTINUE] Op::Binary(BinOp::Shl, Num::Int);
    0x99 ShrInt "shr-int" F23x None [CONTINUE] Op::Binary(BinOp::Shr, Num::Int);
    0x9a UshrInt "ushr-int" F23x None [CONTINUE] Op::Binary(BinOp::Ushr, Num::Int);
    0x9b AddLong "add-long" F23x None [CONTINUE] Op::Binary(BinOp::Add, Num::Long);
    0x9c SubLong "sub-long" F23x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Long);
    0x9d MulLong "mul-long" F23x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Long);
    0x9e DivLong "div-long" F23x None [CONTINUE THROW] Op::Binary(BinOp::Div, Num::Long);
    0x9f RemLong "rem-long" F23x None [CONTINUE THROW] Op::Binary(BinOp::Rem, Num::Long);
    0xa0 AndLong "and-long" F23x None [CONTINUE] Op::Binary(BinOp::And, Num::Long);
    0xa1 OrLong "or-long" F23x None [CONTINUE] Op::Binary(BinOp::Or, Num::Long);
    0xa2 XorLong "xor-long" F23x None [CONTINUE] Op::Binary(BinOp::Xor, Num::Long);
    0xa3 ShlLong "shl-long" F23x None [CONTINUE] Op::Binary(BinOp::Shl, Num::Long);
    0xa4 ShrLong "shr-long" F23x None [CONTINUE] Op::Binary(BinOp::Shr, Num::Long);
    0xa5 UshrLong "ushr-long" F23x None [CONTINUE] Op::Binary(BinOp::Ushr, Num::Long);
    0xa6 AddFloat "add-float" F23x None [CONTINUE] Op::Binary(BinOp::Add, Num::Float);
    0xa7 SubFloat "sub-float" F23x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Float);
    0xa8 MulFloat "mul-float" F23x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Float);
    0xa9 DivFloat "div-float" F23x None [CONTINUE] Op::Binary(BinOp::Div, Num::Float);
    0xaa RemFloat "rem-float" F23x None [CONTINUE] Op::Binary(BinOp::Rem, Num::Float);
    0xab AddDouble "add-double" F23x None [CONTINUE] Op::Binary(BinOp::Add, Num::Double);
    0xac SubDouble "sub-double" F23x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Double);
    0xad MulDouble "mul-double" F23x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Double);
    0xae DivDouble "div-double" F23x None [CONTINUE] Op::Binary(BinOp::Div, Num::Double);
    0xaf RemDouble "rem-double" F23x None [CONTINUE] Op::Binary(BinOp::Rem, Num::Double);
    0xb0 AddInt2addr "add-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Add, Num::Int);
    0xb1 SubInt2addr "sub-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Int);
    0xb2 MulInt2addr "mul-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Int);
    0xb3 DivInt2addr "div-int/2addr" F12x None [CONTINUE THROW] Op::Binary(BinOp::Div, Num::Int);
    0xb4 RemInt2addr "rem-int/2addr" F12x None [CONTINUE THROW] Op::Binary(BinOp::Rem, Num::Int);
    0xb5 AndInt2addr "and-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::And, Num::Int);
    0xb6 OrInt2addr "or-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Or, Num::Int);
    0xb7 XorInt2addr "xor-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Xor, Num::Int);
    0xb8 ShlInt2addr "shl-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Shl, Num::Int);
    0xb9 ShrInt2addr "shr-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Shr, Num::Int);
    0xba UshrInt2addr "ushr-int/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Ushr, Num::Int);
    0xbb AddLong2addr "add-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Add, Num::Long);
    0xbc SubLong2addr "sub-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Long);
    0xbd MulLong2addr "mul-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Long);
    0xbe DivLong2addr "div-long/2addr" F12x None [CONTINUE THROW] Op::Binary(BinOp::Div, Num::Long);
    0xbf RemLong2addr "rem-long/2addr" F12x None [CONTINUE THROW] Op::Binary(BinOp::Rem, Num::Long);
    0xc0 AndLong2addr "and-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::And, Num::Long);
    0xc1 OrLong2addr "or-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Or, Num::Long);
    0xc2 XorLong2addr "xor-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Xor, Num::Long);
    0xc3 ShlLong2addr "shl-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Shl, Num::Long);
    0xc4 ShrLong2addr "shr-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Shr, Num::Long);
    0xc5 UshrLong2addr "ushr-long/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Ushr, Num::Long);
    0xc6 AddFloat2addr "add-float/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Add, Num::Float);
    0xc7 SubFloat2addr "sub-float/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Float);
    0xc8 MulFloat2addr "mul-float/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Float);
    0xc9 DivFloat2addr "div-float/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Div, Num::Float);
    0xca RemFloat2addr "rem-float/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Rem, Num::Float);
    0xcb AddDouble2addr "add-double/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Add, Num::Double);
    0xcc SubDouble2addr "sub-double/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Sub, Num::Double);
    0xcd MulDouble2addr "mul-double/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Mul, Num::Double);
    0xce DivDouble2addr "div-double/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Div, Num::Double);
    0xcf RemDouble2addr "rem-double/2addr" F12x None [CONTINUE] Op::Binary(BinOp::Rem, Num::Double);
    0xd0 AddIntLit16 "add-int/lit16" F22s None [CONTINUE] Op::BinaryLit(BinOp::Add);
    0xd1 RsubInt "rsub-int" F22s None [CONTINUE] Op::BinaryLit(BinOp::Rsub);
    0xd2 MulIntLit16 "mul-int/lit16" F22s None [CONTINUE] Op::BinaryLit(BinOp::Mul);
    0xd3 DivIntLit16 "div-int/lit16" F22s None [CONTINUE THROW] Op::BinaryLit(BinOp::Div);
    0xd4 RemIntLit16 "rem-int/lit16" F22s None [CONTINUE THROW] Op::BinaryLit(BinOp::Rem);
    0xd5 AndIntLit16 "and-int/lit16" F22s None [CONTINUE] Op::BinaryLit(BinOp::And);
    0xd6 OrIntLit16 "or-int/lit16" F22s None [CONTINUE] Op::BinaryLit(BinOp::Or);
    0xd7 XorIntLit16 "xor-int/lit16" F22s None [CONTINUE] Op::BinaryLit(BinOp::Xor);
    0xd8 AddIntLit8 "add-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Add);
    0xd9 RsubIntLit8 "rsub-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Rsub);
    0xda MulIntLit8 "mul-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Mul);
    0xdb DivIntLit8 "div-int/lit8" F22b None [CONTINUE THROW] Op::BinaryLit(BinOp::Div);
    0xdc RemIntLit8 "rem-int/lit8" F22b None [CONTINUE THROW] Op::BinaryLit(BinOp::Rem);
    0xdd AndIntLit8 "and-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::And);
    0xde OrIntLit8 "or-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Or);
    0xdf XorIntLit8 "xor-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Xor);
    0xe0 ShlIntLit8 "shl-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Shl);
    0xe1 ShrIntLit8 "shr-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Shr);
    0xe2 UshrIntLit8 "ushr-int/lit8" F22b None [CONTINUE] Op::BinaryLit(BinOp::Ushr);
    0xfa InvokePolymorphic "invoke-polymorphic" F45cc MethodAndProto [CONTINUE THROW INVOKE] Op::InvokePolymorphic;
    0xfb InvokePolymorphicRange "invoke-polymorphic/range" F4rcc MethodAndProto [CONTINUE THROW INVOKE] Op::InvokePolymorphic;
    0xfc InvokeCustom "invoke-custom" F35c CallSite [CONTINUE THROW INVOKE] Op::InvokeCustom;
    0xfd InvokeCustomRange "invoke-custom/range" F3rc CallSite [CONTINUE THROW INVOKE] Op::InvokeCustom;
    0xfe ConstMethodHandle "const-method-handle" F21c MethodHandle [CONTINUE THROW] Op::ConstMethodHandle;
    0xff ConstMethodType "const-method-type" F21c Proto [CONTINUE THROW] Op::ConstMethodType;
}
