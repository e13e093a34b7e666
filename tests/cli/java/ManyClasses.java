import java.lang.reflect.Field;
import java.lang.reflect.Proxy;

/** Takes nearly all the native memory, and then defines classes until an error stops it. */
public class ManyClasses {
    public static void main(String[] args) throws Exception {
        Class<?> unsafeClass = Class.forName("sun.misc.Unsafe");
        Field instance = unsafeClass.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        var allocate = unsafeClass.getMethod("allocateMemory", long.class);
        defineOne();
        try {
            while (true) {
                allocate.invoke(instance.get(null), 16L << 20);
            }
        } catch (java.lang.reflect.InvocationTargetException full) {
            // Less than 16 MB is left.
        }
        try {
            while (true) {
                defineOne();
            }
        } catch (OutOfMemoryError stop) {
            System.out.println(stop.getClass().getName());
        }
    }

    private static void defineOne() {
        ClassLoader loader = new ClassLoader() {};
        Proxy.newProxyInstance(loader, new Class<?>[] {java.util.List.class}, (p, m, a) -> null);
    }
}
