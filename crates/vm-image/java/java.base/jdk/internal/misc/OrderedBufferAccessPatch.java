package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.check;
import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes the volatile, acquiring, releasing and opaque accesses of a {@code VarHandle} on a buffer
 * throw an {@code InternalError} if they touch a part of a memory-mapped file that no longer exists
 * because the file was truncated.
 *
 * <p>The JDK's methods check that the buffer's <em>scope</em>, which tracks the lifetime of its
 * memory, is still open, and then call {@code Unsafe}. Each replacement makes the same call, and
 * then asks {@link MappedFiles} whether the access was valid. {@link BufferAccessPatch} explains
 * why the scope can be ignored.
 */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class OrderedBufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace
    char getCharAcquire(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getCharAcquire(base, offset), base, offset);
    }

    @Replace
    char getCharOpaque(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getCharOpaque(base, offset), base, offset);
    }

    @Replace
    char getCharVolatile(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getCharVolatile(base, offset), base, offset);
    }

    @Replace
    int getIntAcquire(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getIntAcquire(base, offset), base, offset);
    }

    @Replace
    int getIntOpaque(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getIntOpaque(base, offset), base, offset);
    }

    @Replace
    int getIntVolatile(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getIntVolatile(base, offset), base, offset);
    }

    @Replace
    long getLongAcquire(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getLongAcquire(base, offset), base, offset);
    }

    @Replace
    long getLongOpaque(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getLongOpaque(base, offset), base, offset);
    }

    @Replace
    long getLongVolatile(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getLongVolatile(base, offset), base, offset);
    }

    @Replace
    short getShortAcquire(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getShortAcquire(base, offset), base, offset);
    }

    @Replace
    short getShortOpaque(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getShortOpaque(base, offset), base, offset);
    }

    @Replace
    short getShortVolatile(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getShortVolatile(base, offset), base, offset);
    }

    @Replace
    void putCharOpaque(Scope scope, Object base, long offset, char value) {
        UNSAFE.putCharOpaque(base, offset, value);
        check(base, offset, Character.BYTES);
    }

    @Replace
    void putCharRelease(Scope scope, Object base, long offset, char value) {
        UNSAFE.putCharRelease(base, offset, value);
        check(base, offset, Character.BYTES);
    }

    @Replace
    void putCharVolatile(Scope scope, Object base, long offset, char value) {
        UNSAFE.putCharVolatile(base, offset, value);
        check(base, offset, Character.BYTES);
    }

    @Replace
    void putIntOpaque(Scope scope, Object base, long offset, int value) {
        UNSAFE.putIntOpaque(base, offset, value);
        check(base, offset, Integer.BYTES);
    }

    @Replace
    void putIntRelease(Scope scope, Object base, long offset, int value) {
        UNSAFE.putIntRelease(base, offset, value);
        check(base, offset, Integer.BYTES);
    }

    @Replace
    void putIntVolatile(Scope scope, Object base, long offset, int value) {
        UNSAFE.putIntVolatile(base, offset, value);
        check(base, offset, Integer.BYTES);
    }

    @Replace
    void putLongOpaque(Scope scope, Object base, long offset, long value) {
        UNSAFE.putLongOpaque(base, offset, value);
        check(base, offset, Long.BYTES);
    }

    @Replace
    void putLongRelease(Scope scope, Object base, long offset, long value) {
        UNSAFE.putLongRelease(base, offset, value);
        check(base, offset, Long.BYTES);
    }

    @Replace
    void putLongVolatile(Scope scope, Object base, long offset, long value) {
        UNSAFE.putLongVolatile(base, offset, value);
        check(base, offset, Long.BYTES);
    }

    @Replace
    void putShortOpaque(Scope scope, Object base, long offset, short value) {
        UNSAFE.putShortOpaque(base, offset, value);
        check(base, offset, Short.BYTES);
    }

    @Replace
    void putShortRelease(Scope scope, Object base, long offset, short value) {
        UNSAFE.putShortRelease(base, offset, value);
        check(base, offset, Short.BYTES);
    }

    @Replace
    void putShortVolatile(Scope scope, Object base, long offset, short value) {
        UNSAFE.putShortVolatile(base, offset, value);
        check(base, offset, Short.BYTES);
    }
}
