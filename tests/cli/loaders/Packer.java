import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads code at run time, as an app packer does. args[0] says how to load the file args[1]. */
public class Packer extends ClassLoader {
    public static void main(String[] args) throws Throwable {
        // These calls make the class library generate classes, which must not be saved.
        Proxy.newProxyInstance(Packer.class.getClassLoader(), new Class<?>[] {Runnable.class}, (p, m, a) -> null);
        MethodHandles.lookup().findVirtual(String.class, "trim", MethodType.methodType(String.class)).invoke("");
        try {
            load(args[0], args[1]);
        } catch (ReflectiveOperationException | LinkageError refused) {
            System.out.println("refused");
        }
    }

    static void load(String way, String file) throws Exception {
        if (way.equals("path")) {
            ((ClassLoader) DexLoaders.make("DexClassLoader", file, null, null, null)).loadClass("Plugin");
            return;
        }
        byte[] bytes = Files.readAllBytes(Path.of(file));
        ByteBuffer padded = ByteBuffer.allocateDirect(bytes.length + 8).put(4, bytes).position(4).limit(4 + bytes.length);
        switch (way) {
            case "buffer" -> ((ClassLoader) DexLoaders.make("InMemoryDexClassLoader", padded, null)).loadClass("Plugin");
            case "file" -> DexLoaders.make("DexFile", file);
            case "define" -> new Packer().defineClass(null, padded, null);
            default -> MethodHandles.lookup().defineHiddenClass(bytes, false);
        }
    }
}
