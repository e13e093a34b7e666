package sun.misc;

import static jdk.internal.misc.MappedFiles.check;
import static jdk.internal.misc.MappedFiles.checked;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Makes the ordinary (not volatile) accesses to raw memory, and the bulk operations, throw an
 * {@code InternalError} if they touch a part of a memory-mapped file that no longer exists because
 * the file was truncated.
 *
 * <p>The JDK's methods only forward to the internal {@code Unsafe}, and rely on HotSpot to turn a
 * bad access into an error. Each replacement forwards in the same way, and then makes the check
 * that {@link jdk.internal.misc.MappedFiles} describes.
 */
@Patch("sun.misc.Unsafe")
final class UnsafePatch {
    @Shadow private static jdk.internal.misc.Unsafe theInternalUnsafe;

    @Replace
    byte getByte(long address) {
        return checked(theInternalUnsafe.getByte(null, address), null, address);
    }

    @Replace
    void putByte(long address, byte value) {
        theInternalUnsafe.putByte(null, address, value);
        check(null, address, Byte.BYTES);
    }

    @Replace
    char getChar(long address) {
        return checked(theInternalUnsafe.getChar(null, address), null, address);
    }

    @Replace
    void putChar(long address, char value) {
        theInternalUnsafe.putChar(null, address, value);
        check(null, address, Character.BYTES);
    }

    @Replace
    short getShort(long address) {
        return checked(theInternalUnsafe.getShort(null, address), null, address);
    }

    @Replace
    void putShort(long address, short value) {
        theInternalUnsafe.putShort(null, address, value);
        check(null, address, Short.BYTES);
    }

    @Replace
    int getInt(long address) {
        return checked(theInternalUnsafe.getInt(null, address), null, address);
    }

    @Replace
    void putInt(long address, int value) {
        theInternalUnsafe.putInt(null, address, value);
        check(null, address, Integer.BYTES);
    }

    @Replace
    long getLong(long address) {
        return checked(theInternalUnsafe.getLong(null, address), null, address);
    }

    @Replace
    void putLong(long address, long value) {
        theInternalUnsafe.putLong(null, address, value);
        check(null, address, Long.BYTES);
    }

    @Replace
    float getFloat(long address) {
        return checked(theInternalUnsafe.getFloat(null, address), null, address);
    }

    @Replace
    void putFloat(long address, float value) {
        theInternalUnsafe.putFloat(null, address, value);
        check(null, address, Float.BYTES);
    }

    @Replace
    double getDouble(long address) {
        return checked(theInternalUnsafe.getDouble(null, address), null, address);
    }

    @Replace
    void putDouble(long address, double value) {
        theInternalUnsafe.putDouble(null, address, value);
        check(null, address, Double.BYTES);
    }

    @Replace
    byte getByte(Object base, long offset) {
        return base == null ? getByte(offset) : theInternalUnsafe.getByte(base, offset);
    }

    @Replace
    void putByte(Object base, long offset, byte value) {
        theInternalUnsafe.putByte(base, offset, value);
        if (base == null) {
            check(null, offset, Byte.BYTES);
        }
    }

    @Replace
    char getChar(Object base, long offset) {
        return base == null ? getChar(offset) : theInternalUnsafe.getChar(base, offset);
    }

    @Replace
    void putChar(Object base, long offset, char value) {
        theInternalUnsafe.putChar(base, offset, value);
        if (base == null) {
            check(null, offset, Character.BYTES);
        }
    }

    @Replace
    short getShort(Object base, long offset) {
        return base == null ? getShort(offset) : theInternalUnsafe.getShort(base, offset);
    }

    @Replace
    void putShort(Object base, long offset, short value) {
        theInternalUnsafe.putShort(base, offset, value);
        if (base == null) {
            check(null, offset, Short.BYTES);
        }
    }

    @Replace
    int getInt(Object base, long offset) {
        return base == null ? getInt(offset) : theInternalUnsafe.getInt(base, offset);
    }

    @Replace
    void putInt(Object base, long offset, int value) {
        theInternalUnsafe.putInt(base, offset, value);
        if (base == null) {
            check(null, offset, Integer.BYTES);
        }
    }

    @Replace
    long getLong(Object base, long offset) {
        return base == null ? getLong(offset) : theInternalUnsafe.getLong(base, offset);
    }

    @Replace
    void putLong(Object base, long offset, long value) {
        theInternalUnsafe.putLong(base, offset, value);
        if (base == null) {
            check(null, offset, Long.BYTES);
        }
    }

    @Replace
    float getFloat(Object base, long offset) {
        return base == null ? getFloat(offset) : theInternalUnsafe.getFloat(base, offset);
    }

    @Replace
    void putFloat(Object base, long offset, float value) {
        theInternalUnsafe.putFloat(base, offset, value);
        if (base == null) {
            check(null, offset, Float.BYTES);
        }
    }

    @Replace
    double getDouble(Object base, long offset) {
        return base == null ? getDouble(offset) : theInternalUnsafe.getDouble(base, offset);
    }

    @Replace
    void putDouble(Object base, long offset, double value) {
        theInternalUnsafe.putDouble(base, offset, value);
        if (base == null) {
            check(null, offset, Double.BYTES);
        }
    }

    @Replace
    void setMemory(Object base, long offset, long bytes, byte value) {
        theInternalUnsafe.setMemory(base, offset, bytes, value);
        check(base, offset, bytes);
    }

    @Replace
    void setMemory(long address, long bytes, byte value) {
        setMemory(null, address, bytes, value);
    }

    @Replace
    void copyMemory(Object source, long from, Object target, long to, long bytes) {
        theInternalUnsafe.copyMemory(source, from, target, to, bytes);
        check(source, from, bytes);
        check(target, to, bytes);
    }

    @Replace
    void copyMemory(long from, long to, long bytes) {
        copyMemory(null, from, null, to, bytes);
    }
}
