import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.nio.ByteBuffer;
import java.util.concurrent.Callable;
import java.util.function.Supplier;

/** Defines the class file of {@link Plugin} in every way that the JDK offers. */
public class Definer extends ClassLoader {
    Definer() {
        super(null);
    }

    Class<?> define(String name, byte[] bytes) {
        return defineClass(name, bytes, 0, bytes.length);
    }

    public static void main(String[] args) throws IOException {
        byte[] bytes;
        try (InputStream file = Definer.class.getResourceAsStream("Plugin.class")) {
            bytes = file.readAllBytes();
        }
        Definer first = new Definer();
        show("from an array", () -> run(first.define("Plugin", bytes)));
        show("twice", () -> first.define(null, bytes));
        show("found again", () -> Class.forName("[LPlugin;", false, first).getClassLoader() == first);
        show("from a buffer", () -> {
            ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length + 1).put((byte) 0).put(bytes).position(1);
            return run(new Definer().defineClass(null, buffer, null));
        });
        show("under another name", () -> new Definer().define("Other", bytes));
        show("in the JDK's package", () -> new Definer().define("java.lang.Plugin", bytes));
        show("truncated", () -> new Definer().defineClass(null, bytes, 0, bytes.length / 2));
        show("from the future", () -> {
            byte[] newer = bytes.clone();
            newer[7] = 99;
            return new Definer().define(null, newer);
        });
        show("hidden", () -> {
            Class<?> hidden = MethodHandles.lookup().defineHiddenClass(bytes, true, ClassOption.NESTMATE).lookupClass();
            return hidden.isHidden() + " " + hidden.getNestHost() + " " + hidden.getName().startsWith("Plugin/0x");
        });
        show("the system loader's own", () -> run(Plugin.class));
    }

    static Object run(Class<?> plugin) throws ReflectiveOperationException {
        return ((Supplier<?>) plugin.getConstructor().newInstance()).get();
    }

    static void show(String what, Callable<Object> action) {
        Object result;
        try {
            result = action.call();
        } catch (Exception | LinkageError e) {
            result = e.getClass().getSimpleName();
        }
        System.out.println(what + ": " + result);
    }
}
