package jdk.internal.misc;

import static jdk.internal.misc.MappedFiles.check;
import static jdk.internal.misc.MappedFiles.checked;

import jdk.internal.misc.ScopedMemoryAccess.Scope;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes a buffer's ordinary reads and writes, and its bulk operations, throw an
 * {@code InternalError} if they touch a part of a memory-mapped file that no longer exists because
 * the file was truncated.
 *
 * <p>The JDK's methods check that the buffer's <em>scope</em>, which tracks the lifetime of its
 * memory, is still open, and then call {@code Unsafe}. Each replacement makes the same call, and
 * then asks {@link MappedFiles} whether the access was valid. It ignores the scope, which is always
 * null: only the incubating foreign-memory module creates scopes, and minidvm does not include that
 * module.
 */
@Patch("jdk.internal.misc.ScopedMemoryAccess")
final class BufferAccessPatch {
    @Shadow private static Unsafe UNSAFE;

    @Replace
    byte getByte(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getByte(base, offset), base, offset);
    }

    @Replace
    char getChar(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getChar(base, offset), base, offset);
    }

    @Replace
    char getCharUnaligned(Scope scope, Object base, long offset, boolean bigEndian) {
        return checked(UNSAFE.getCharUnaligned(base, offset, bigEndian), base, offset);
    }

    @Replace
    double getDouble(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getDouble(base, offset), base, offset);
    }

    @Replace
    float getFloat(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getFloat(base, offset), base, offset);
    }

    @Replace
    int getInt(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getInt(base, offset), base, offset);
    }

    @Replace
    int getIntUnaligned(Scope scope, Object base, long offset, boolean bigEndian) {
        return checked(UNSAFE.getIntUnaligned(base, offset, bigEndian), base, offset);
    }

    @Replace
    long getLong(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getLong(base, offset), base, offset);
    }

    @Replace
    long getLongUnaligned(Scope scope, Object base, long offset, boolean bigEndian) {
        return checked(UNSAFE.getLongUnaligned(base, offset, bigEndian), base, offset);
    }

    @Replace
    short getShort(Scope scope, Object base, long offset) {
        return checked(UNSAFE.getShort(base, offset), base, offset);
    }

    @Replace
    short getShortUnaligned(Scope scope, Object base, long offset, boolean bigEndian) {
        return checked(UNSAFE.getShortUnaligned(base, offset, bigEndian), base, offset);
    }

    @Replace
    void putByte(Scope scope, Object base, long offset, byte value) {
        UNSAFE.putByte(base, offset, value);
        check(base, offset, Byte.BYTES);
    }

    @Replace
    void putChar(Scope scope, Object base, long offset, char value) {
        UNSAFE.putChar(base, offset, value);
        check(base, offset, Character.BYTES);
    }

    @Replace
    void putCharUnaligned(Scope scope, Object base, long offset, char value, boolean bigEndian) {
        UNSAFE.putCharUnaligned(base, offset, value, bigEndian);
        check(base, offset, Character.BYTES);
    }

    @Replace
    void putDouble(Scope scope, Object base, long offset, double value) {
        UNSAFE.putDouble(base, offset, value);
        check(base, offset, Double.BYTES);
    }

    @Replace
    void putFloat(Scope scope, Object base, long offset, float value) {
        UNSAFE.putFloat(base, offset, value);
        check(base, offset, Float.BYTES);
    }

    @Replace
    void putInt(Scope scope, Object base, long offset, int value) {
        UNSAFE.putInt(base, offset, value);
        check(base, offset, Integer.BYTES);
    }

    @Replace
    void putIntUnaligned(Scope scope, Object base, long offset, int value, boolean bigEndian) {
        UNSAFE.putIntUnaligned(base, offset, value, bigEndian);
        check(base, offset, Integer.BYTES);
    }

    @Replace
    void putLong(Scope scope, Object base, long offset, long value) {
        UNSAFE.putLong(base, offset, value);
        check(base, offset, Long.BYTES);
    }

    @Replace
    void putLongUnaligned(Scope scope, Object base, long offset, long value, boolean bigEndian) {
        UNSAFE.putLongUnaligned(base, offset, value, bigEndian);
        check(base, offset, Long.BYTES);
    }

    @Replace
    void putShort(Scope scope, Object base, long offset, short value) {
        UNSAFE.putShort(base, offset, value);
        check(base, offset, Short.BYTES);
    }

    @Replace
    void putShortUnaligned(Scope scope, Object base, long offset, short value, boolean bigEndian) {
        UNSAFE.putShortUnaligned(base, offset, value, bigEndian);
        check(base, offset, Short.BYTES);
    }

    @Replace
    void copyMemory(
            Scope sourceScope, Scope targetScope, Object source, long from, Object target, long to,
            long bytes) {
        UNSAFE.copyMemory(source, from, target, to, bytes);
        check(source, from, bytes);
        check(target, to, bytes);
    }

    @Replace
    void copySwapMemory(
            Scope sourceScope, Scope targetScope, Object source, long from, Object target, long to,
            long bytes, long elementSize) {
        UNSAFE.copySwapMemory(source, from, target, to, bytes, elementSize);
        check(source, from, bytes);
        check(target, to, bytes);
    }

    @Replace
    int vectorizedMismatch(
            Scope leftScope, Scope rightScope, Object left, long leftOffset, Object right,
            long rightOffset, int count, int log2ElementSize) {
        int index = jdk.internal.util.ArraysSupport.vectorizedMismatch(
                left, leftOffset, right, rightOffset, count, log2ElementSize);
        check(left, leftOffset, (long) count << log2ElementSize);
        check(right, rightOffset, (long) count << log2ElementSize);
        return index;
    }

    @Replace
    void load(Scope scope, long address, boolean isSync, long bytes) {
        jdk.internal.access.SharedSecrets.getJavaNioAccess().load(address, isSync, bytes);
        check(null, address, bytes);
    }
}
