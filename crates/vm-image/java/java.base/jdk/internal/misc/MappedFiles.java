package jdk.internal.misc;

/**
 * Throws an {@link InternalError} when a program accesses a part of a memory-mapped file that no
 * longer exists, because the file was truncated.
 *
 * <p>Such an access raises a signal. The VM's handler maps a page of zeros in place of the lost
 * page, and lets the access complete. Code that accesses raw memory must therefore call this class
 * <em>after</em> the access, to learn whether it was valid.
 *
 * <p>As in {@link Unsafe}, a location is a base object and an offset, and a null base makes the
 * offset an address. Each {@code checked} method takes a value that has just been read, and returns
 * it if the read was valid.
 */
public final class MappedFiles {
    /**
     * Whether any file has been mapped. The VM sets it. It is not volatile, so that the JIT
     * compiler can move the test of this field out of loops in programs that map no file.
     */
    private static boolean inUse;

    /** The number of mappings that have lost pages. The VM's signal handler writes it. */
    private static volatile int damaged;

    private MappedFiles() {}

    /** Throws if any of the {@code length} bytes at this location lies in a lost page. */
    public static void check(Object base, long offset, long length) {
        if (inUse && base == null && damaged != 0) {
            checkDamaged(offset, length);
        }
    }

    /** Throws if the range of addresses overlaps a lost page. */
    private static native void checkDamaged(long address, long length);

    /**
     * Checks the access of a compare-and-set whose outcome was {@code value}. The size of that
     * access is not known here, but it is aligned and thus lies within one page, so checking one
     * byte is enough.
     */
    public static boolean checked(boolean value, Object base, long offset) {
        if (inUse) {
            check(base, offset, 1);
        }
        return value;
    }

    public static byte checked(byte value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Byte.BYTES);
        }
        return value;
    }

    public static char checked(char value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Character.BYTES);
        }
        return value;
    }

    public static short checked(short value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Short.BYTES);
        }
        return value;
    }

    public static int checked(int value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Integer.BYTES);
        }
        return value;
    }

    public static long checked(long value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Long.BYTES);
        }
        return value;
    }

    public static float checked(float value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Float.BYTES);
        }
        return value;
    }

    public static double checked(double value, Object base, long offset) {
        if (inUse) {
            check(base, offset, Double.BYTES);
        }
        return value;
    }
}
