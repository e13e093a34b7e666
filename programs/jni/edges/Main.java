import java.nio.file.Files;
import java.nio.file.Path;

/** With driver.c: the far corners of JNI, and what a library gets for breaking its rules. */
public class Main {
    static int number;

    interface Limits { int constant = 1; }
    static class Base implements Limits { static int level = 10; int depth = 100; }
    static class Derived extends Base { int level = 20, constant = 2; static int depth = 200; }

    static byte smallByte() { return -2; }
    static short smallShort() { return -3; }

    static native void breakRule(int rule, Object object);
    static native int smallResults();
    static native int sumOfHiddenFields(Derived object);
    static native double weigh(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l, int m,
            int n, int o, int p, int q, float r, long s);
    static native String decode();
    static native Class<?> define(ClassLoader loader, byte[] classFile);
    static native Object constructorOfString();
    static native Object moduleOf(Class<?> type);
    static native void recurse();
    static native void runOnThreadThatDetachesAsItEnds(Runnable task);
    static native int detachInside();
    static native void absent(int[] argument);

    static void show(Runnable action) {
        try {
            action.run();
        } catch (Throwable thrown) {
            System.out.println(thrown.toString().replaceAll("0x\\w+", "0x...").replaceAll("size \\w+", "size ..."));
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("driver");
        for (int rule = 0; rule < 9; rule++) {
            int broken = rule;
            show(() -> breakRule(broken, new long[1]));
        }
        show(() -> absent(null));
        show(Main::recurse);
        System.out.println(smallResults() + " " + weigh(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 0.5f, 1L << 33));
        System.out.println(sumOfHiddenFields(new Derived()));
        System.out.println(decode().codePoints().mapToObj(Integer::toHexString).toList());
        ClassLoader loader = new ClassLoader(null) {};
        Class<?> defined = define(loader, Files.readAllBytes(Path.of(args[0])));
        System.out.println(defined + " " + (defined.getClassLoader() == loader));
        System.out.println(constructorOfString() + " " + (moduleOf(Main.class) == Main.class.getModule()) + " " + detachInside());
        Thread[] guest = new Thread[1];
        runOnThreadThatDetachesAsItEnds(() -> {
            guest[0] = Thread.currentThread();
            System.out.println(guest[0]);
        });
        System.out.println(guest[0].getState());
    }
}
