package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.check;
import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** Does what {@link BufferAccessPatch} does for the ordered reads and writes of a {@code VarHandle} on a buffer. */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class OrderedBufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace char getCharAcquire(Scope s, Object base, long at) {
        return checked(UNSAFE.getCharAcquire(base, at), base, at);
    }

    @Replace char getCharOpaque(Scope s, Object base, long at) {
        return checked(UNSAFE.getCharOpaque(base, at), base, at);
    }

    @Replace char getCharVolatile(Scope s, Object base, long at) {
        return checked(UNSAFE.getCharVolatile(base, at), base, at);
    }

    @Replace int getIntAcquire(Scope s, Object base, long at) {
        return checked(UNSAFE.getIntAcquire(base, at), base, at);
    }

    @Replace int getIntOpaque(Scope s, Object base, long at) {
        return checked(UNSAFE.getIntOpaque(base, at), base, at);
    }

    @Replace int getIntVolatile(Scope s, Object base, long at) {
        return checked(UNSAFE.getIntVolatile(base, at), base, at);
    }

    @Replace long getLongAcquire(Scope s, Object base, long at) {
        return checked(UNSAFE.getLongAcquire(base, at), base, at);
    }

    @Replace long getLongOpaque(Scope s, Object base, long at) {
        return checked(UNSAFE.getLongOpaque(base, at), base, at);
    }

    @Replace long getLongVolatile(Scope s, Object base, long at) {
        return checked(UNSAFE.getLongVolatile(base, at), base, at);
    }

    @Replace short getShortAcquire(Scope s, Object base, long at) {
        return checked(UNSAFE.getShortAcquire(base, at), base, at);
    }

    @Replace short getShortOpaque(Scope s, Object base, long at) {
        return checked(UNSAFE.getShortOpaque(base, at), base, at);
    }

    @Replace short getShortVolatile(Scope s, Object base, long at) {
        return checked(UNSAFE.getShortVolatile(base, at), base, at);
    }

    @Replace void putCharOpaque(Scope s, Object base, long at, char x) {
        UNSAFE.putCharOpaque(base, at, x);
        check(base, at, Character.BYTES);
    }

    @Replace void putCharRelease(Scope s, Object base, long at, char x) {
        UNSAFE.putCharRelease(base, at, x);
        check(base, at, Character.BYTES);
    }

    @Replace void putCharVolatile(Scope s, Object base, long at, char x) {
        UNSAFE.putCharVolatile(base, at, x);
        check(base, at, Character.BYTES);
    }

    @Replace void putIntOpaque(Scope s, Object base, long at, int x) {
        UNSAFE.putIntOpaque(base, at, x);
        check(base, at, Integer.BYTES);
    }

    @Replace void putIntRelease(Scope s, Object base, long at, int x) {
        UNSAFE.putIntRelease(base, at, x);
        check(base, at, Integer.BYTES);
    }

    @Replace void putIntVolatile(Scope s, Object base, long at, int x) {
        UNSAFE.putIntVolatile(base, at, x);
        check(base, at, Integer.BYTES);
    }

    @Replace void putLongOpaque(Scope s, Object base, long at, long x) {
        UNSAFE.putLongOpaque(base, at, x);
        check(base, at, Long.BYTES);
    }

    @Replace void putLongRelease(Scope s, Object base, long at, long x) {
        UNSAFE.putLongRelease(base, at, x);
        check(base, at, Long.BYTES);
    }

    @Replace void putLongVolatile(Scope s, Object base, long at, long x) {
        UNSAFE.putLongVolatile(base, at, x);
        check(base, at, Long.BYTES);
    }

    @Replace void putShortOpaque(Scope s, Object base, long at, short x) {
        UNSAFE.putShortOpaque(base, at, x);
        check(base, at, Short.BYTES);
    }

    @Replace void putShortRelease(Scope s, Object base, long at, short x) {
        UNSAFE.putShortRelease(base, at, x);
        check(base, at, Short.BYTES);
    }

    @Replace void putShortVolatile(Scope s, Object base, long at, short x) {
        UNSAFE.putShortVolatile(base, at, x);
        check(base, at, Short.BYTES);
    }
}
