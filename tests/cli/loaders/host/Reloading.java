import java.util.function.Supplier;

/** Defines a second copy of a class in a child loader, as hot-reloaders and test runners do. */
public class Reloading {
    public static class ByReference implements Supplier<String> {
        public static int count;
        public static void bump() { count++; }
        public String get() {
            Runnable bump = ByReference::bump;
            bump.run();
            return "copy's count " + count;
        }
    }

    public static class ByLambda implements Supplier<String> {
        public String get() {
            Supplier<String> inner = () -> "lambda ran";
            return inner.get();
        }
    }

    static class Reloader extends ClassLoader {
        Reloader() { super(Reloading.class.getClassLoader()); }
        Supplier<?> reload(String name) throws Exception {
            byte[] bytes = Reloading.class.getResourceAsStream(name + ".class").readAllBytes();
            return (Supplier<?>) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println(new Reloader().reload("Reloading$ByReference").get());
        System.out.println("original's count " + ByReference.count);
        System.out.println(new Reloader().reload("Reloading$ByLambda").get());
    }
}
