//! Intrinsics: methods of the class library that the builder replaces by operations of the graph,
//! instead of calling or inlining them.

use vm_dex::{Access, Kind, Num};
use vm_interp::abi::layout;
use vm_interp::api::Method;

use super::{Builder, Reachable};
use crate::ir::{Atomic, Cc, DeoptReason, Inst, Leaf, Math, Op, Place, Value};
use crate::runtime::leaves;

/// The result of translating a call: its value, or `None` if the method is void.
type Outcome = Reachable<Option<Value>>;

/// Returns the operation for a method of `Math`, `StrictMath`, `Integer` or `Long`, if it has one.
fn math(class: &[u8], name: &[u8]) -> Option<Math> {
    Some(match (class, name) {
        (b"Math" | b"StrictMath", b"abs") => Math::Abs,
        (b"Math" | b"StrictMath", b"min") => Math::Min,
        (b"Math" | b"StrictMath", b"max") => Math::Max,
        (b"Math" | b"StrictMath", b"sqrt") => Math::Sqrt,
        (b"Math", b"multiplyHigh") => Math::MultiplyHigh,
        (b"Integer" | b"Long", b"numberOfLeadingZeros") => Math::LeadingZeros,
        (b"Integer" | b"Long", b"numberOfTrailingZeros") => Math::TrailingZeros,
        (b"Integer" | b"Long", b"bitCount") => Math::BitCount,
        (b"Integer" | b"Long", b"reverseBytes") => Math::ReverseBytes,
        (b"Integer" | b"Long", b"rotateLeft") => Math::RotateLeft,
        (b"Integer" | b"Long", b"rotateRight") => Math::RotateRight,
        _ => return None,
    })
}

impl Builder<'_> {
    /// Translates a call as an intrinsic, or returns `None` if the method is not one. The receiver,
    /// if there is one, must already have been checked for null.
    pub(super) fn intrinsic(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Outcome> {
        if !method.class().is_boot() {
            return None;
        }
        let descriptor = method.class().descriptor().as_bytes();
        let name = method.name().as_bytes();
        if descriptor == b"Ljdk/internal/misc/Unsafe;" {
            return self
                .unsafe_access(method, name, &arguments[usize::from(!method.is_static())..])
                .map(Ok);
        }

        let class = descriptor
            .strip_prefix(b"Ljava/lang/")?
            .strip_suffix(b";")?;
        let result = method.return_shorty().kind();
        if let Some(op) = math(class, name) {
            let num = match method.shorty()[1] {
                b'I' => Num::Int,
                b'J' => Num::Long,
                b'F' => Num::Float,
                _ => Num::Double,
            };
            let value = self.compute(Op::Math(op, num), arguments, result?);
            return Some(Ok(Some(value)));
        }
        if class == b"Math"
            && let Some(leaf) = leaves::transcendental(name)
        {
            let value = self.compute(Op::Leaf(leaf), arguments, Kind::Wide);
            return Some(Ok(Some(value)));
        }

        Some(Ok(match (class, name) {
            (b"Float", b"floatToRawIntBits" | b"intBitsToFloat")
            | (b"Double", b"doubleToRawLongBits" | b"longBitsToDouble") => Some(arguments[0]),
            (b"Object", b"hashCode") | (b"System", b"identityHashCode") => {
                Some(self.int(Op::Leaf(leaves::identity_hash()), arguments))
            }
            (b"Object", b"getClass") => return Some(self.mirror_of(arguments[0])),
            (b"System", b"arraycopy") => {
                return Some(self.try_leaf(leaves::array_copy(), method, arguments));
            }
            (b"Thread", b"currentThread") => Some(self.compute(
                Op::ThreadWord(layout::THREAD_PEER as u32),
                &[],
                Kind::Object,
            )),
            // A loop that spins on a plain field expects to read it afresh each time.
            (b"Thread", b"onSpinWait") => {
                self.statement(Op::Barrier, &[]);
                None
            }
            (b"ref/Reference", b"reachabilityFence") => {
                self.statement(Op::KeepAlive, arguments);
                None
            }
            _ => return None,
        }))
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

    /// Calls a leaf function that handles the common cases of a void method. If the leaf declines
    /// by returning 0, the method itself is called.
    fn try_leaf(&mut self, leaf: Leaf, method: &'static Method, arguments: &[Value]) -> Outcome {
        let done = self.append(Inst::new(Op::Leaf(leaf), arguments, Some(Kind::Single)));
        let zero = self.graph.int(0);
        let declined = self.fork(Cc::NotEqual, done, zero);
        let succeeded = std::mem::replace(&mut self.block, declined);
        self.graph.blocks[declined].cold = true;
        self.call_directly(method, arguments);
        self.join_results(&[(succeeded, None), (self.block, None)], None)
    }

    /// Translates a fence of `Unsafe`, or one of its accesses that take an object and an offset.
    /// Returns `None` for any other method. `arguments` does not include the receiver.
    fn unsafe_access(
        &mut self,
        method: &Method,
        name: &[u8],
        arguments: &[Value],
    ) -> Option<Option<Value>> {
        if let b"loadFence" | b"storeFence" | b"storeStoreFence" | b"fullFence" = name {
            let op = if name == b"fullFence" {
                Op::Fence
            } else {
                Op::Barrier
            };
            self.statement(op, &[]);
            return Some(None);
        }

        let [result, b'L', b'J', ref operands @ ..] = *method.shorty() else {
            return None;
        };
        let access = Access::of(operands.first().copied().unwrap_or(result))?;
        let place = Place::Raw(access);
        let is_whole = matches!(access, Access::Single | Access::Wide | Access::Object);
        let mut atomic = |op| {
            self.append(Inst::new(
                Op::Atomic(op, place),
                arguments,
                Some(access.kind()),
            ))
        };
        let starts = |text: &str| name.starts_with(text.as_bytes());
        let ends = |text: &str| name.ends_with(text.as_bytes());
        let is_float = matches!(operands.first(), Some(b'F' | b'D'));

        Some(match operands.len() {
            // The class library implements these three in Java, with a loop or with stronger
            // ordering than they need.
            1 if is_whole && !is_float && starts("getAndAdd") => Some(atomic(Atomic::Add)),
            1 if is_whole && starts("getAndSet") => Some(atomic(Atomic::Swap)),
            1 if starts("put") && (ends("Release") || ends("Opaque")) => {
                self.store(place, arguments, false);
                None
            }

            // Other methods that are written in Java are left to inlining, apart from the plain
            // unaligned accesses.
            _ if !(method.is_native()
                || ends("Unaligned") && operands.len() == usize::from(starts("put"))) =>
            {
                return None;
            }
            0 if starts("get") => Some(self.load(place, arguments, ends("Volatile"))),
            1 if starts("put") => {
                self.store(place, arguments, ends("Volatile"));
                None
            }
            2 if is_whole && starts("compareAndExchange") => Some(atomic(Atomic::CompareExchange)),
            2 if is_whole && starts("compareAndSet") => {
                let found = atomic(Atomic::CompareExchange);
                Some(self.truth(Cc::Equal, found, arguments[2]))
            }
            _ => return None,
        })
    }
}
