//! The library's methods that compiled code does itself, in place of a call or of their own code.

use vm_dex::{Access, Kind, Num};
use vm_interp::Method;
use vm_interp::compiler::layout;

use super::{Builder, Live};
use crate::ir::{Atomic, Cc, Exit, Inst, Leaf, Math, Op, Place, Value};
use crate::runtime::leaves;

type Outcome = Live<Option<Value>>;

/// The operation that a method of one of the classes for numbers is.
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
    /// `None` if the method is no intrinsic. A receiver is not null.
    pub(super) fn intrinsic(
        &mut self,
        method: &'static Method,
        arguments: &[Value],
    ) -> Option<Outcome> {
        let descriptor = method
            .class()
            .is_boot()
            .then(|| method.class().descriptor().as_bytes())?;
        let name = method.name().as_bytes();
        if descriptor == b"Ljdk/internal/misc/Unsafe;" {
            return self
                .unsafe_access(method, name, &arguments[usize::from(!method.is_static())..])
                .map(Ok);
        }
        let class = descriptor
            .strip_prefix(b"Ljava/lang/")?
            .strip_suffix(b";")?;
        let result = Kind::of(method.return_letter());
        if let Some(op) = math(class, name) {
            let num = match method.shorty()[1] {
                b'I' => Num::Int,
                b'J' => Num::Long,
                b'F' => Num::Float,
                _ => Num::Double,
            };
            return Some(Ok(Some(self.compute(
                Op::Math(op, num),
                arguments,
                result?,
            ))));
        }
        if let Some(leaf) = leaves::transcendental(name).filter(|_| class == b"Math") {
            return Some(Ok(Some(self.compute(
                Op::Leaf(leaf),
                arguments,
                Kind::Wide,
            ))));
        }
        Some(Ok(match (class, name) {
            (b"Float", b"floatToRawIntBits" | b"intBitsToFloat")
            | (b"Double", b"doubleToRawLongBits" | b"longBitsToDouble") => Some(arguments[0]),
            (b"Object", b"hashCode") | (b"System", b"identityHashCode") => {
                Some(self.int(Op::Leaf(leaves::identity_hash()), arguments))
            }
            (b"Object", b"getClass") => return Some(self.mirror_of(arguments[0])),
            (b"System", b"arraycopy") if !self.vm.heap.drops_barriers() => {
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

    /// A class gets its mirror when that is first needed, which the interpreter will see to.
    fn mirror_of(&mut self, object: Value) -> Outcome {
        let class = self.int(Op::ClassOf, &[object]);
        let (mirror, null) = (
            self.compute(Op::Mirror, &[class], Kind::Object),
            self.graph.int(0),
        );
        self.expect(Cc::NotEqual, mirror, null, Exit::Unreached)?;
        Ok(Some(mirror))
    }

    /// Calls a leaf that does the work of a void method, or else yields 0; and in that case the method.
    fn try_leaf(&mut self, leaf: Leaf, method: &'static Method, arguments: &[Value]) -> Outcome {
        let (done, zero) = (
            self.append(Inst::new(Op::Leaf(leaf), arguments, Some(Kind::Single))),
            self.graph.int(0),
        );
        let declined = self.fork(Cc::NotEqual, done, zero);
        let succeeded = std::mem::replace(&mut self.block, declined);
        self.graph.blocks[declined].cold = true;
        self.call_directly(method, arguments);
        self.join_results(&[(succeeded, None), (self.block, None)], None)
    }

    /// The natives of `Unsafe` that take an object and an offset, and its fences.
    fn unsafe_access(
        &mut self,
        method: &Method,
        name: &[u8],
        arguments: &[Value],
    ) -> Option<Option<Value>> {
        if let b"loadFence" | b"storeFence" | b"storeStoreFence" | b"fullFence" = name {
            self.statement(
                if name == b"fullFence" {
                    Op::Fence
                } else {
                    Op::Barrier
                },
                &[],
            );
            return Some(None);
        }
        let [result, b'L', b'J', ref operands @ ..] = *method.shorty() else {
            return None;
        };
        let access = Access::of(operands.first().copied().unwrap_or(result))?;
        if access == Access::Object && !operands.is_empty() && self.vm.heap.drops_barriers() {
            return None;
        }
        let (place, is_whole) = (
            Place::Raw(access),
            matches!(access, Access::Single | Access::Wide | Access::Object),
        );
        let mut atomic = |op| {
            self.append(Inst::new(
                Op::Atomic(op, place),
                arguments,
                Some(access.kind()),
            ))
        };
        let (starts, ends) = (
            |text: &str| name.starts_with(text.as_bytes()),
            |text: &str| name.ends_with(text.as_bytes()),
        );
        let is_float = matches!(operands.first(), Some(b'F' | b'D'));
        Some(match operands.len() {
            // The library's own code for these is a loop, or orders more than it needs to.
            1 if is_whole && !is_float && starts("getAndAdd") => Some(atomic(Atomic::Add)),
            1 if is_whole && starts("getAndSet") => Some(atomic(Atomic::Swap)),
            1 if starts("put") && (ends("Release") || ends("Opaque")) => {
                self.store(place, arguments, false);
                None
            }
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
