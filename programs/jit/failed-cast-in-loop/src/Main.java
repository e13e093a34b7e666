import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** A load behind a cast that is bound to fail stays in its loop: before the cast, it would read a number as an object. */
public class Main {
    static final int WARM = 1500;
    static Object escaped;
    static Object seen;

    static class Box {
        Object content = "content";
    }

    static class Bits {
        int bits = 0x12345671;
    }

    static class Holder {
        Object held;
    }

    static int drain(Holder holder, int[] counts) {
        int same = 0;
        for (int i = 0; i < 3; i++) {
            counts[i] = new int[i + 1].length;
            if (((Box) holder.held).content == seen) same++;
        }
        return same;
    }

    /** The compiler learns the class of what is held only once it has forwarded the store to the load. */
    static int drainBits(int[] counts) {
        Holder holder = new Holder();
        holder.held = escaped = new Bits();
        return drain(holder, counts);
    }

    public static void main(String[] args) throws Exception {
        Holder holder = new Holder();
        holder.held = new Box();
        int[] counts = new int[3];
        for (int i = 0; i < WARM; i++) drain(holder, counts);
        // Reflection keeps the handler below out of the compiled code.
        Method drainBits = Main.class.getDeclaredMethod("drainBits", int[].class);
        int failures = 0;
        for (int i = 0; i < WARM; i++) {
            try {
                drainBits.invoke(null, counts);
            } catch (InvocationTargetException expected) {
                if (expected.getCause() instanceof ClassCastException) failures++;
            }
        }
        System.out.println(failures + " casts failed");
    }
}
