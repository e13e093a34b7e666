//! Intrinsics: methods of the class library that the builder replaces by operations of the graph,
//! instead of calling or inlining them.

use vm_dex::{Access, Kind, Num, Shorty};
use vm_interp::abi::intrinsic::{BitOp, MathOp, UnsafeAccess, UnsafeOp, UnsafeSuffix};
use vm_interp::abi::{Intrinsic, layout};
use vm_interp::api::Method;

use super::{Builder, Reachable};
use crate::ir::{Atomic, Cc, DeoptReason, Inst, Leaf, Math, Op, Place, Value};
use crate::runtime::leaves;

/// The result of translating a call: its value, or `None` if the method is void.
type Outcome = Reachable<Option<Value>>;

fn math_operation(op: MathOp) -> Math {
    match op {
        MathOp::Abs => Math::Abs,
        MathOp::Min => Math::Min,
        MathOp::Max => Math::Max,
        MathOp::Sqrt => Math::Sqrt,
    }
}

fn bit_operation(op: BitOp) -> Math {
    match op {
        BitOp::BitCount => Math::BitCount,
        BitOp::LeadingZeros => Math::LeadingZeros,
        BitOp::TrailingZeros => Math::TrailingZeros,
        BitOp::ReverseBytes => Math::ReverseBytes,
        BitOp::RotateLeft => Math::RotateLeft,
        BitOp::RotateRight => Math::RotateRight,
    }
}

/// Returns whether the builder replaces a call of `method`, which is one of the memory accessors of
/// the class `Unsafe`. `access` describes what the accessor does.
///
/// The builder replaces the native accessors. It also replaces an accessor written in Java if its
/// code has a loop, a test of alignment, or stronger memory ordering than it needs. The rest only
/// call other accessors, and are left to inlining.
fn is_replaced(access: UnsafeAccess, method: &Method) -> bool {
    use UnsafeSuffix::{Opaque, Release, Unaligned};

    // The graph has atomic operations only for values of 32 and 64 bits.
    let is_narrow = matches!(
        access.ty,
        Shorty::Boolean | Shorty::Byte | Shorty::Short | Shorty::Char
    );
    match access.op {
        UnsafeOp::Get => method.is_native() || access.suffix == Unaligned,
        UnsafeOp::Put => {
            method.is_native() || matches!(access.suffix, Unaligned | Release | Opaque)
        }
        UnsafeOp::GetAndAdd => matches!(access.ty, Shorty::Int | Shorty::Long),
        UnsafeOp::GetAndSet => !is_narrow,
        UnsafeOp::CompareAndExchange | UnsafeOp::CompareAndSet => method.is_native() && !is_narrow,
        UnsafeOp::WeakCompareAndSet => false,
    }
}

impl Builder<'_> {
    /// Translates a call as an intrinsic. Returns `None` if the call is left to the method's own
    /// code. The receiver, if there is one, must already have been checked for null.
    pub(super) fn intrinsic(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Outcome> {
        let mut arithmetic = |op, num| {
            let result = method.return_shorty().kind();
            let result = result.expect("arithmetic has a result");
            Some(self.compute(Op::Math(op, num), arguments, result))
        };
        let result = match Intrinsic::of(method)? {
            Intrinsic::Math(op, num) | Intrinsic::StrictMath(op, num) => {
                arithmetic(math_operation(op), num)
            }
            Intrinsic::MultiplyHigh => arithmetic(Math::MultiplyHigh, Num::Long),
            Intrinsic::IntBits(op) => arithmetic(bit_operation(op), Num::Int),
            Intrinsic::LongBits(op) => arithmetic(bit_operation(op), Num::Long),
            Intrinsic::Transcendental(function) => {
                let leaf = leaves::transcendental(function);
                Some(self.compute(Op::Leaf(leaf), arguments, Kind::Wide))
            }
            Intrinsic::ReinterpretSingle | Intrinsic::ReinterpretWide => Some(arguments[0]),

            Intrinsic::GetClass => return Some(self.mirror_of(arguments[0])),
            Intrinsic::IdentityHashCode => {
                Some(self.int(Op::Leaf(leaves::identity_hash()), arguments))
            }
            Intrinsic::ArrayCopy => {
                return Some(self.try_leaf(leaves::array_copy(), method, arguments));
            }
            Intrinsic::CurrentThread => {
                let peer = Op::ThreadWord(layout::THREAD_PEER as u32);
                Some(self.compute(peer, &[], Kind::Object))
            }
            Intrinsic::ReachabilityFence => {
                self.statement(Op::KeepAlive, arguments);
                None
            }

            // `onSpinWait` is a barrier because a loop that spins on a plain field expects to read
            // the field afresh each time.
            Intrinsic::OnSpinWait | Intrinsic::PartialFence => {
                self.statement(Op::Barrier, &[]);
                None
            }
            Intrinsic::FullFence => {
                self.statement(Op::Fence, &[]);
                None
            }
            Intrinsic::Unsafe(access) if is_replaced(access, method) => {
                self.unsafe_access(access, &arguments[1..])
            }

            // These are left to the method's own code, which the builder can inline.
            Intrinsic::DoubleToLongBits
            | Intrinsic::RequireNonNull
            | Intrinsic::RequireNonNullWithMessage
            | Intrinsic::CheckIndex
            | Intrinsic::CheckIndexWithFormatter
            | Intrinsic::String(_)
            | Intrinsic::StringBuilder(_)
            | Intrinsic::Unsafe(_) => return None,
        };
        Some(Ok(result))
    }

    /// Translates `getClass`. A class gets its mirror (its `java.lang.Class` object) when that is
    /// first needed. If it has none yet, the code deoptimises and the interpreter creates it.
    fn mirror_of(&mut self, object: Value) -> Outcome {
        let class = self.int(Op::ClassOf, &[object]);
        let mirror = self.compute(Op::Mirror, &[class], Kind::Object);
        let null = self.graph.int(0);
        self.speculate(Cc::NotEqual, mirror, null, DeoptReason::Unreached)?;
        Ok(Some(mirror))
    }

    /// Calls a *leaf*, a Rust function that never throws, blocks or allocates, to handle the common
    /// cases of a void method. If the leaf declines by returning 0, the method itself is called.
    fn try_leaf(&mut self, leaf: Leaf, method: &'static Method, arguments: &[Value]) -> Outcome {
        let done = self.append(Inst::new(Op::Leaf(leaf), arguments, Some(Kind::Single)));
        let zero = self.graph.int(0);
        let declined = self.fork(Cc::NotEqual, done, zero);
        let succeeded = std::mem::replace(&mut self.block, declined);
        self.graph.blocks[declined].cold = true;
        self.call_directly(method, arguments);
        self.join_results(&[(succeeded, None), (self.block, None)], None)
    }

    /// Translates a call of one of the memory accessors of `Unsafe`, and returns its result if it
    /// has one. `arguments` has the object, the offset and any values to store or compare, but not
    /// the receiver.
    fn unsafe_access(&mut self, access: UnsafeAccess, arguments: &[Value]) -> Option<Value> {
        let width = Access::of(access.ty.as_byte()).expect("no access is of type void");
        let place = Place::Raw(width);
        let is_volatile = access.suffix == UnsafeSuffix::Volatile;
        let mut atomic = |op| {
            let inst = Inst::new(Op::Atomic(op, place), arguments, Some(width.kind()));
            self.append(inst)
        };

        match access.op {
            UnsafeOp::Get => Some(self.load(place, arguments, is_volatile)),
            UnsafeOp::Put => {
                self.store(place, arguments, is_volatile);
                None
            }
            UnsafeOp::GetAndAdd => Some(atomic(Atomic::Add)),
            UnsafeOp::GetAndSet => Some(atomic(Atomic::Swap)),
            UnsafeOp::CompareAndExchange => Some(atomic(Atomic::CompareExchange)),
            UnsafeOp::CompareAndSet | UnsafeOp::WeakCompareAndSet => {
                let found = atomic(Atomic::CompareExchange);
                let expected = arguments[2];
                Some(self.truth(Cc::Equal, found, expected))
            }
        }
    }
}
