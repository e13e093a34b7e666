package jdk.internal.misc;

/**
 * Turns an access to a page that a mapped file has lost into an {@link InternalError}.
 *
 * <p>The VM lets such an access complete on a page of zeros, so code that accesses raw memory calls this class
 * <em>afterwards</em>. A place is a base and an offset, as {@link Unsafe} has it. The {@code checked} methods take the
 * value that was read, and return it if it is the file's.
 */
public final class MappedFiles {
    /** The VM sets this when it first maps a file. It is not volatile, so that until then loops can hoist the test. */
    private static boolean inUse;
    /** The number of mappings that have lost pages. The VM's signal handler writes it. */
    private static volatile int damaged;

    private MappedFiles() {}

    public static void check(Object base, long offset, long length) {
        if (inUse && base == null && damaged != 0) {
            checkDamaged(offset, length);
        }
    }

    private static native void checkDamaged(long address, long length);

    /** For the outcome of an atomic update, which is aligned and so lies in one page. */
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
