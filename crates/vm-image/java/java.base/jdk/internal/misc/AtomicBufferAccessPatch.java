package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** Does what {@link BufferAccessPatch} does for the atomic updates of a {@code VarHandle} on a buffer. */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class AtomicBufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace int compareAndExchangeInt(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.compareAndExchangeInt(base, at, x, y), base, at);
    }

    @Replace int compareAndExchangeIntAcquire(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.compareAndExchangeIntAcquire(base, at, x, y), base, at);
    }

    @Replace int compareAndExchangeIntRelease(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.compareAndExchangeIntRelease(base, at, x, y), base, at);
    }

    @Replace long compareAndExchangeLong(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.compareAndExchangeLong(base, at, x, y), base, at);
    }

    @Replace long compareAndExchangeLongAcquire(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.compareAndExchangeLongAcquire(base, at, x, y), base, at);
    }

    @Replace long compareAndExchangeLongRelease(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.compareAndExchangeLongRelease(base, at, x, y), base, at);
    }

    @Replace boolean compareAndSetInt(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.compareAndSetInt(base, at, x, y), base, at);
    }

    @Replace boolean compareAndSetLong(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.compareAndSetLong(base, at, x, y), base, at);
    }

    @Replace int getAndAddInt(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndAddInt(base, at, x), base, at);
    }

    @Replace int getAndAddIntAcquire(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndAddIntAcquire(base, at, x), base, at);
    }

    @Replace int getAndAddIntRelease(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndAddIntRelease(base, at, x), base, at);
    }

    @Replace long getAndAddLong(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndAddLong(base, at, x), base, at);
    }

    @Replace long getAndAddLongAcquire(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndAddLongAcquire(base, at, x), base, at);
    }

    @Replace long getAndAddLongRelease(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndAddLongRelease(base, at, x), base, at);
    }

    @Replace int getAndBitwiseAndInt(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseAndInt(base, at, x), base, at);
    }

    @Replace int getAndBitwiseAndIntAcquire(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseAndIntAcquire(base, at, x), base, at);
    }

    @Replace int getAndBitwiseAndIntRelease(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseAndIntRelease(base, at, x), base, at);
    }

    @Replace long getAndBitwiseAndLong(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseAndLong(base, at, x), base, at);
    }

    @Replace long getAndBitwiseAndLongAcquire(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseAndLongAcquire(base, at, x), base, at);
    }

    @Replace long getAndBitwiseAndLongRelease(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseAndLongRelease(base, at, x), base, at);
    }

    @Replace int getAndBitwiseOrInt(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseOrInt(base, at, x), base, at);
    }

    @Replace int getAndBitwiseOrIntAcquire(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseOrIntAcquire(base, at, x), base, at);
    }

    @Replace int getAndBitwiseOrIntRelease(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseOrIntRelease(base, at, x), base, at);
    }

    @Replace long getAndBitwiseOrLong(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseOrLong(base, at, x), base, at);
    }

    @Replace long getAndBitwiseOrLongAcquire(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseOrLongAcquire(base, at, x), base, at);
    }

    @Replace long getAndBitwiseOrLongRelease(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseOrLongRelease(base, at, x), base, at);
    }

    @Replace int getAndBitwiseXorInt(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseXorInt(base, at, x), base, at);
    }

    @Replace int getAndBitwiseXorIntAcquire(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseXorIntAcquire(base, at, x), base, at);
    }

    @Replace int getAndBitwiseXorIntRelease(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndBitwiseXorIntRelease(base, at, x), base, at);
    }

    @Replace long getAndBitwiseXorLong(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseXorLong(base, at, x), base, at);
    }

    @Replace long getAndBitwiseXorLongAcquire(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseXorLongAcquire(base, at, x), base, at);
    }

    @Replace long getAndBitwiseXorLongRelease(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndBitwiseXorLongRelease(base, at, x), base, at);
    }

    @Replace int getAndSetInt(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndSetInt(base, at, x), base, at);
    }

    @Replace int getAndSetIntAcquire(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndSetIntAcquire(base, at, x), base, at);
    }

    @Replace int getAndSetIntRelease(Scope s, Object base, long at, int x) {
        return checked(UNSAFE.getAndSetIntRelease(base, at, x), base, at);
    }

    @Replace long getAndSetLong(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndSetLong(base, at, x), base, at);
    }

    @Replace long getAndSetLongAcquire(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndSetLongAcquire(base, at, x), base, at);
    }

    @Replace long getAndSetLongRelease(Scope s, Object base, long at, long x) {
        return checked(UNSAFE.getAndSetLongRelease(base, at, x), base, at);
    }

    @Replace boolean weakCompareAndSetInt(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.weakCompareAndSetInt(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetIntAcquire(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.weakCompareAndSetIntAcquire(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetIntPlain(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.weakCompareAndSetIntPlain(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetIntRelease(Scope s, Object base, long at, int x, int y) {
        return checked(UNSAFE.weakCompareAndSetIntRelease(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetLong(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.weakCompareAndSetLong(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetLongAcquire(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.weakCompareAndSetLongAcquire(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetLongPlain(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.weakCompareAndSetLongPlain(base, at, x, y), base, at);
    }

    @Replace boolean weakCompareAndSetLongRelease(Scope s, Object base, long at, long x, long y) {
        return checked(UNSAFE.weakCompareAndSetLongRelease(base, at, x, y), base, at);
    }
}
