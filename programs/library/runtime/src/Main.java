import java.io.StringReader;
import java.io.StringWriter;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import sun.misc.Unsafe;

/** The corners of the natives behind Class, Array, System, Thread and Unsafe. */
public class Main {
    static class Box {
        static long shared = 5;
        byte small = 1;
        Object content = "made";
    }

    public static void main(String[] args) throws Exception {
        names();
        arrays();
        threads();
        unsafe();
        show("a stylesheet", () -> {
            String sheet = "<x:stylesheet version='1.0' xmlns:x='http://www.w3.org/1999/XSL/Transform'>"
                    + "<x:output method='text'/><x:template match='/'><x:value-of select='sum(//n)'/></x:template>"
                    + "</x:stylesheet>";
            StringWriter out = new StringWriter();
            TransformerFactory.newInstance().newTransformer(new StreamSource(new StringReader(sheet)))
                    .transform(new StreamSource(new StringReader("<r><n>2</n><n>40</n></r>")), new StreamResult(out));
            return out;
        });
    }

    static void names() {
        for (String name : "[[I [Ljava.lang.String; I [V [ [Lnone; java/lang/String java.lang.String; .a".split(" ")) {
            show("forName " + name, () -> Class.forName(name));
        }
        show("a package", () -> String.class.getPackage().getName());
        show("an array's supertypes", () -> int[].class.getSuperclass() + Arrays.toString(int[].class.getInterfaces()));
        show("an interface's superclass", () -> Runnable.class.getSuperclass());
        show("an assertion status", () -> {
            Main.class.getClassLoader().setPackageAssertionStatus("other", true);
            return Main.class.desiredAssertionStatus();
        });
    }

    static void arrays() {
        show("widening", () -> Array.getDouble(new char[] {'a'}, 0));
        show("narrowing", () -> Array.getInt(new long[1], 0));
        show("a boxed element", () -> Array.getInt(new Integer[] {1}, 0));
        show("an index", () -> Array.get(new int[1], -1));
        show("no array", () -> Array.getLength("text"));
        show("void", () -> Array.newInstance(void.class, 1));
        show("a negative inner size", () -> Array.newInstance(int.class, 0, -1));
        show("too many dimensions", () -> Array.newInstance(int[].class, new int[255]));
        show("storing", () -> {
            long[] longs = new long[2];
            Array.set(longs, 0, (byte) -3);
            Array.setChar(longs, 1, 'b');
            return Arrays.toString(longs);
        });
        String[] strings = new String[3];
        show("a copy that stops", () -> {
            System.arraycopy(new Object[] {"a", 1, "c"}, 0, strings, 0, 3);
            return "copied";
        });
        show("what it copied", () -> Arrays.toString(strings));
        show("a copy that overflows", () -> {
            System.arraycopy(new int[1], 1, new int[1], 0, Integer.MAX_VALUE);
            return "copied";
        });
    }

    static void threads() throws InterruptedException {
        CountDownLatch end = new CountDownLatch(1);
        Thread waiter = new Thread(() -> show("the waiter", () -> {
            end.await();
            return "released";
        }));
        show("a new thread's frames", () -> waiter.getStackTrace().length);
        waiter.start();
        while (waiter.getState() != Thread.State.WAITING) {
            Thread.yield();
        }
        show("its innermost frame", () -> Thread.getAllStackTraces().get(waiter)[0].getMethodName());
        waiter.interrupt();
        waiter.join();
        show("an ended thread is listed", () -> Thread.getAllStackTraces().containsKey(waiter));
    }

    static void unsafe() throws Exception {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Unsafe unsafe = (Unsafe) instance.get(null);
        Box box = (Box) unsafe.allocateInstance(Box.class);
        long content = unsafe.objectFieldOffset(Box.class.getDeclaredField("content"));
        Field shared = Box.class.getDeclaredField("shared");
        show("no constructor ran", () -> box.small + " " + box.content);
        show("a swap", () -> unsafe.compareAndSwapObject(box, content, null, "set") + " " + box.content);
        show("a static", () -> unsafe.getAndAddLong(unsafe.staticFieldBase(shared), unsafe.staticFieldOffset(shared), 2)
                + " " + Box.shared);
        show("an interface", () -> unsafe.allocateInstance(Runnable.class));
        show("raw memory", () -> {
            long block = unsafe.allocateMemory(4);
            unsafe.setMemory(block, 4, (byte) 7);
            block = unsafe.reallocateMemory(block, 1 << 20);
            unsafe.putShort(block + 1, (short) -1);
            byte[] bytes = new byte[4];
            unsafe.copyMemory(null, block, bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET, 4);
            unsafe.freeMemory(block);
            return Arrays.toString(bytes);
        });
    }

    static void show(String what, Callable<Object> action) {
        Object result;
        try {
            result = action.call();
        } catch (Exception e) {
            result = e.getClass().getSimpleName();
        }
        System.out.println(what + ": " + result);
    }
}
