import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntToLongFunction;

/** The library's methods that compiled code does itself, on ordinary arguments and on those that must throw. */
public class Main {
    static final VarHandle COUNT, TOTAL, NAME;
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);
    static final VarHandle SHORTS = MethodHandles.byteArrayViewVarHandle(short[].class, ByteOrder.BIG_ENDIAN);
    static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
    static final MethodHandle LARGER;

    static {
        try {
            MethodHandles.Lookup lookup = MethodHandles.lookup();
            COUNT = lookup.findVarHandle(Main.class, "count", int.class);
            NAME = lookup.findVarHandle(Main.class, "name", String.class);
            TOTAL = lookup.findStaticVarHandle(Main.class, "total", long.class);
            MethodHandle max = lookup.findStatic(Math.class, "max", MethodType.methodType(int.class, int.class, int.class));
            LARGER = MethodHandles.insertArguments(max, 1, 700);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long total;
    int count;
    String name;

    /** The last rounds get arguments out of range. */
    static void digest(String title, IntToLongFunction part) {
        long digest = 0;
        for (int i = 0; i < 2000; i++) {
            try {
                digest = digest * 31 + part.applyAsLong(i < 1900 ? i % 8 : i % 24 - 8);
            } catch (IndexOutOfBoundsException e) {
                digest++;
            } catch (RuntimeException e) {
                digest += e.getClass().getName().hashCode();
            }
        }
        System.out.println(title + ": " + digest);
    }

    public static void main(String[] args) {
        digest("bits", i -> Integer.rotateLeft(0x80000001, i) + Long.rotateRight(-77, i * 9) + (i << 5 | i >>> 27));
        digest("doubles", i -> Double.doubleToLongBits(Math.sqrt(i) + Math.min(-0.0, 0.0 * i) + 7.5 % i));

        int[] numbers = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
        Object[] things = {"a", 1, "b", 2.0, numbers, "c", "d", "e", "f", 3};
        String[] texts = new String[10];
        digest("arraycopy", i -> {
            System.arraycopy(numbers, i, numbers, 2, 4);
            System.arraycopy(i % 2 == 0 ? things : texts, i, texts, 0, 1);
            return numbers[3] + (texts[0] == null ? 0 : texts[0].hashCode());
        });
        digest("classes", i -> things[i].getClass() == String.class ? 1 : things[i].getClass().getName().length());
        digest("hashes", i -> numbers.hashCode() == System.identityHashCode(i < 0 ? null : things[i]) ? 1 : 0);
        digest("strings", i -> new StringBuilder("ab").append("cdefghij\u03b1".charAt(i)).append("k").toString().hashCode());

        Main holder = new Main();
        digest("fields", i -> {
            Main target = i < 0 ? null : holder;
            NAME.setVolatile(target, i > 12 ? (Object) i : "x");
            int before = (int) COUNT.getAndAdd(target, i) + (int) COUNT.getAndBitwiseOr(target, 8);
            return before + (COUNT.compareAndSet(target, before, 3) ? 1 : 0) + (long) TOTAL.getAndSet((long) before);
        });
        digest("elements", i -> ELEMENT.compareAndSet((Object[]) texts, i, texts[1], i == 9 ? (Object) i : "y") ? 1 : 0);
        byte[] bytes = new byte[16];
        digest("views", i -> {
            SHORTS.set(bytes, i, (short) (i * -999));
            return (long) LONGS.get(bytes, i) + (short) SHORTS.get(bytes, i + 1);
        });
        digest("handles", i -> {
            try {
                return (int) LARGER.invokeExact(i * 200);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        });

        ByteBuffer direct = ByteBuffer.allocateDirect(16), heap = ByteBuffer.wrap(bytes);
        digest("buffers", i -> direct.putLong(i, heap.getLong(i)).getInt(i + 1) + heap.putChar(i, 'q').getShort(i));
        ConcurrentHashMap<Integer, AtomicLong> map = new ConcurrentHashMap<>();
        digest("atomics", i -> map.computeIfAbsent(i, key -> new AtomicLong()).addAndGet(i));
    }
}
