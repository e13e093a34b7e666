import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.concurrent.Callable;

/** A call site's fast path does what the library's guard would, and leaves it every case that must throw. */
public class Main {
    int count;
    long total;
    final int fixed = 7;
    CharSequence text;
    static long shared;

    static VarHandle field(String name, Class<?> type) throws Exception {
        return MethodHandles.lookup().findVarHandle(Main.class, name, type);
    }

    static int add(VarHandle handle, Object holder, int amount) {
        return (int) handle.getAndAdd(holder, amount);
    }

    static boolean replace(VarHandle handle, Object holder, Object expected, Object value) {
        return handle.compareAndSet(holder, expected, value);
    }

    static Object swap(VarHandle handle, Object array, int index, Object value) {
        return handle.getAndSet(array, index, value);
    }

    static int read(VarHandle handle, byte[] bytes, int index) {
        return (int) handle.get(bytes, index);
    }

    public static void main(String[] args) throws Exception {
        Main main = new Main();
        VarHandle count = field("count", int.class);
        show("add", () -> add(count, main, -5) + " " + add(count, main, 2) + " " + main.count);
        show("add to null", () -> add(count, null, 1));
        show("add to another class", () -> add(count, "text", 1));
        show("add to a final field", () -> add(field("fixed", int.class), main, 1));
        show("add by an exact handle", () -> add(count.withInvokeExactBehavior(), main, 1));
        show("widened", () -> (long) count.get(main));

        VarHandle total = field("total", long.class);
        total.setVolatile(main, 1L << 40);
        show("bits", () -> (long) total.getAndBitwiseOr(main, 3L) + " " + (long) total.getAndBitwiseAnd(main, 6L));
        show("exchange", () -> (long) total.compareAndExchange(main, 9L, 1L) + " " + total.compareAndSet(main, 2L, -1L));
        VarHandle statics = MethodHandles.lookup().findStaticVarHandle(Main.class, "shared", long.class);
        statics.setRelease(-1L << 35);
        show("static", () -> (long) statics.getAndAdd(1L) + " " + shared);

        VarHandle text = field("text", CharSequence.class);
        show("replace", () -> replace(text, main, null, "a") + " " + replace(text, main, null, "b") + " " + main.text);
        show("replace by another type", () -> replace(text, main, "a", 1));
        show("narrowed", () -> (StringBuilder) text.get(main));

        VarHandle elements = MethodHandles.arrayElementVarHandle(Object[].class);
        String[] strings = {"x", "y"};
        show("swap", () -> swap(elements, strings, 1, "z") + " " + Arrays.toString(strings));
        show("swap in another type", () -> swap(elements, strings, 0, 1));
        show("swap beyond", () -> swap(elements, strings, 2, "z"));
        show("swap before", () -> swap(elements, strings, -1, "z"));
        show("swap in ints", () -> swap(elements, new int[1], 0, "z"));

        byte[] bytes = {1, 2, 3, 4, (byte) 0x85, 6, 7, 8, 9};
        VarHandle big = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
        VarHandle little = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
        VarHandle shorts = MethodHandles.byteArrayViewVarHandle(short[].class, ByteOrder.BIG_ENDIAN);
        show("views", () -> read(big, bytes, 5) + " " + read(little, bytes, 1) + " " + (short) shorts.get(bytes, 4));
        show("view beyond", () -> read(big, bytes, 6));
        MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN).set(bytes, 1, -2L);
        show("stored", () -> Arrays.toString(bytes));
    }

    static void show(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Exception thrown) {
            System.out.println(label + " threw " + thrown.getClass().getSimpleName());
        }
    }
}
