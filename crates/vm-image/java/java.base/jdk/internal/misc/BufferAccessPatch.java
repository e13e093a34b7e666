package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.check;
import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes the accesses of buffers check for a mapped file that has shrunk. That check takes the place of the one on the
 * scope, which is always null: only the incubating foreign-memory module makes scopes, and it is not embedded.
 */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class BufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace byte getByte(Scope s, Object base, long at) {
        return checked(UNSAFE.getByte(base, at), base, at);
    }

    @Replace char getChar(Scope s, Object base, long at) {
        return checked(UNSAFE.getChar(base, at), base, at);
    }

    @Replace char getCharUnaligned(Scope s, Object base, long at, boolean big) {
        return checked(UNSAFE.getCharUnaligned(base, at, big), base, at);
    }

    @Replace double getDouble(Scope s, Object base, long at) {
        return checked(UNSAFE.getDouble(base, at), base, at);
    }

    @Replace float getFloat(Scope s, Object base, long at) {
        return checked(UNSAFE.getFloat(base, at), base, at);
    }

    @Replace int getInt(Scope s, Object base, long at) {
        return checked(UNSAFE.getInt(base, at), base, at);
    }

    @Replace int getIntUnaligned(Scope s, Object base, long at, boolean big) {
        return checked(UNSAFE.getIntUnaligned(base, at, big), base, at);
    }

    @Replace long getLong(Scope s, Object base, long at) {
        return checked(UNSAFE.getLong(base, at), base, at);
    }

    @Replace long getLongUnaligned(Scope s, Object base, long at, boolean big) {
        return checked(UNSAFE.getLongUnaligned(base, at, big), base, at);
    }

    @Replace short getShort(Scope s, Object base, long at) {
        return checked(UNSAFE.getShort(base, at), base, at);
    }

    @Replace short getShortUnaligned(Scope s, Object base, long at, boolean big) {
        return checked(UNSAFE.getShortUnaligned(base, at, big), base, at);
    }

    @Replace void putByte(Scope s, Object base, long at, byte x) {
        UNSAFE.putByte(base, at, x);
        check(base, at, Byte.BYTES);
    }

    @Replace void putChar(Scope s, Object base, long at, char x) {
        UNSAFE.putChar(base, at, x);
        check(base, at, Character.BYTES);
    }

    @Replace void putCharUnaligned(Scope s, Object base, long at, char x, boolean big) {
        UNSAFE.putCharUnaligned(base, at, x, big);
        check(base, at, Character.BYTES);
    }

    @Replace void putDouble(Scope s, Object base, long at, double x) {
        UNSAFE.putDouble(base, at, x);
        check(base, at, Double.BYTES);
    }

    @Replace void putFloat(Scope s, Object base, long at, float x) {
        UNSAFE.putFloat(base, at, x);
        check(base, at, Float.BYTES);
    }

    @Replace void putInt(Scope s, Object base, long at, int x) {
        UNSAFE.putInt(base, at, x);
        check(base, at, Integer.BYTES);
    }

    @Replace void putIntUnaligned(Scope s, Object base, long at, int x, boolean big) {
        UNSAFE.putIntUnaligned(base, at, x, big);
        check(base, at, Integer.BYTES);
    }

    @Replace void putLong(Scope s, Object base, long at, long x) {
        UNSAFE.putLong(base, at, x);
        check(base, at, Long.BYTES);
    }

    @Replace void putLongUnaligned(Scope s, Object base, long at, long x, boolean big) {
        UNSAFE.putLongUnaligned(base, at, x, big);
        check(base, at, Long.BYTES);
    }

    @Replace void putShort(Scope s, Object base, long at, short x) {
        UNSAFE.putShort(base, at, x);
        check(base, at, Short.BYTES);
    }

    @Replace void putShortUnaligned(Scope s, Object base, long at, short x, boolean big) {
        UNSAFE.putShortUnaligned(base, at, x, big);
        check(base, at, Short.BYTES);
    }

    @Replace void copyMemory(Scope s, Scope t, Object source, long from, Object target, long to, long bytes) {
        UNSAFE.copyMemory(source, from, target, to, bytes);
        check(source, from, bytes);
        check(target, to, bytes);
    }

    @Replace void copySwapMemory(
            Scope s, Scope t, Object source, long from, Object target, long to, long bytes, long elementSize) {
        UNSAFE.copySwapMemory(source, from, target, to, bytes, elementSize);
        check(source, from, bytes);
        check(target, to, bytes);
    }

    @Replace int vectorizedMismatch(Scope s, Scope t, Object a, long atA, Object b, long atB, int count, int shift) {
        int index = jdk.internal.util.ArraysSupport.vectorizedMismatch(a, atA, b, atB, count, shift);
        check(a, atA, (long) count << shift);
        check(b, atB, (long) count << shift);
        return index;
    }

    @Replace void load(Scope s, long address, boolean isSync, long bytes) {
        jdk.internal.access.SharedSecrets.getJavaNioAccess().load(address, isSync, bytes);
        check(null, address, bytes);
    }
}
