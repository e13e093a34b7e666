package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes the atomic updates of a {@code VarHandle} on a buffer throw an {@code InternalError} if
 * they touch a part of a memory-mapped file that no longer exists because the file was truncated.
 *
 * <p>The JDK's methods check that the buffer's <em>scope</em>, which tracks the lifetime of its
 * memory, is still open, and then call {@code Unsafe}. Each replacement makes the same call, and
 * then asks {@link MappedFiles} whether the access was valid. {@link BufferAccessPatch} explains
 * why the scope can be ignored.
 */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class AtomicBufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace
    int compareAndExchangeInt(Scope scope, Object base, long offset, int expected, int value) {
        return checked(UNSAFE.compareAndExchangeInt(base, offset, expected, value), base, offset);
    }

    @Replace
    int compareAndExchangeIntAcquire(
            Scope scope, Object base, long offset, int expected, int value) {
        return checked(
                UNSAFE.compareAndExchangeIntAcquire(base, offset, expected, value), base, offset);
    }

    @Replace
    int compareAndExchangeIntRelease(
            Scope scope, Object base, long offset, int expected, int value) {
        return checked(
                UNSAFE.compareAndExchangeIntRelease(base, offset, expected, value), base, offset);
    }

    @Replace
    long compareAndExchangeLong(Scope scope, Object base, long offset, long expected, long value) {
        return checked(UNSAFE.compareAndExchangeLong(base, offset, expected, value), base, offset);
    }

    @Replace
    long compareAndExchangeLongAcquire(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(
                UNSAFE.compareAndExchangeLongAcquire(base, offset, expected, value), base, offset);
    }

    @Replace
    long compareAndExchangeLongRelease(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(
                UNSAFE.compareAndExchangeLongRelease(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean compareAndSetInt(Scope scope, Object base, long offset, int expected, int value) {
        return checked(UNSAFE.compareAndSetInt(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean compareAndSetLong(Scope scope, Object base, long offset, long expected, long value) {
        return checked(UNSAFE.compareAndSetLong(base, offset, expected, value), base, offset);
    }

    @Replace
    int getAndAddInt(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndAddInt(base, offset, value), base, offset);
    }

    @Replace
    int getAndAddIntAcquire(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndAddIntAcquire(base, offset, value), base, offset);
    }

    @Replace
    int getAndAddIntRelease(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndAddIntRelease(base, offset, value), base, offset);
    }

    @Replace
    long getAndAddLong(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndAddLong(base, offset, value), base, offset);
    }

    @Replace
    long getAndAddLongAcquire(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndAddLongAcquire(base, offset, value), base, offset);
    }

    @Replace
    long getAndAddLongRelease(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndAddLongRelease(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseAndInt(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseAndInt(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseAndIntAcquire(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseAndIntAcquire(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseAndIntRelease(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseAndIntRelease(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseAndLong(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseAndLong(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseAndLongAcquire(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseAndLongAcquire(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseAndLongRelease(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseAndLongRelease(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseOrInt(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseOrInt(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseOrIntAcquire(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseOrIntAcquire(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseOrIntRelease(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseOrIntRelease(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseOrLong(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseOrLong(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseOrLongAcquire(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseOrLongAcquire(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseOrLongRelease(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseOrLongRelease(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseXorInt(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseXorInt(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseXorIntAcquire(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseXorIntAcquire(base, offset, value), base, offset);
    }

    @Replace
    int getAndBitwiseXorIntRelease(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndBitwiseXorIntRelease(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseXorLong(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseXorLong(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseXorLongAcquire(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseXorLongAcquire(base, offset, value), base, offset);
    }

    @Replace
    long getAndBitwiseXorLongRelease(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndBitwiseXorLongRelease(base, offset, value), base, offset);
    }

    @Replace
    int getAndSetInt(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndSetInt(base, offset, value), base, offset);
    }

    @Replace
    int getAndSetIntAcquire(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndSetIntAcquire(base, offset, value), base, offset);
    }

    @Replace
    int getAndSetIntRelease(Scope scope, Object base, long offset, int value) {
        return checked(UNSAFE.getAndSetIntRelease(base, offset, value), base, offset);
    }

    @Replace
    long getAndSetLong(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndSetLong(base, offset, value), base, offset);
    }

    @Replace
    long getAndSetLongAcquire(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndSetLongAcquire(base, offset, value), base, offset);
    }

    @Replace
    long getAndSetLongRelease(Scope scope, Object base, long offset, long value) {
        return checked(UNSAFE.getAndSetLongRelease(base, offset, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetInt(Scope scope, Object base, long offset, int expected, int value) {
        return checked(UNSAFE.weakCompareAndSetInt(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetIntAcquire(
            Scope scope, Object base, long offset, int expected, int value) {
        return checked(
                UNSAFE.weakCompareAndSetIntAcquire(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetIntPlain(
            Scope scope, Object base, long offset, int expected, int value) {
        return checked(
                UNSAFE.weakCompareAndSetIntPlain(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetIntRelease(
            Scope scope, Object base, long offset, int expected, int value) {
        return checked(
                UNSAFE.weakCompareAndSetIntRelease(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetLong(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(UNSAFE.weakCompareAndSetLong(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetLongAcquire(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(
                UNSAFE.weakCompareAndSetLongAcquire(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetLongPlain(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(
                UNSAFE.weakCompareAndSetLongPlain(base, offset, expected, value), base, offset);
    }

    @Replace
    boolean weakCompareAndSetLongRelease(
            Scope scope, Object base, long offset, long expected, long value) {
        return checked(
                UNSAFE.weakCompareAndSetLongRelease(base, offset, expected, value), base, offset);
    }
}
