import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Enumeration;

/** Loads {@link Plugin} with Android's loaders, by reflection because the JDK lacks them. */
public class DexLoaders {
    static Object make(String name, Object... arguments) throws Exception {
        for (var constructor : Class.forName("dalvik.system." + name).getConstructors()) {
            try {
                return constructor.newInstance(arguments);
            } catch (IllegalArgumentException otherParameters) {
                continue;
            }
        }
        throw new NoSuchMethodException(name);
    }

    static void describe(String name, Object... arguments) {
        Definer.show(name, () -> {
            ClassLoader loader = (ClassLoader) make(name, arguments);
            Class<?> plugin = Class.forName("Plugin", true, loader);
            try (InputStream note = loader.getResourceAsStream("a note.txt")) {
                String text = note == null ? "no note" : new String(note.readAllBytes()).trim();
                return (plugin == Plugin.class ? "parent's, " : "own, ") + text;
            }
        });
    }

    public static void main(String[] args) throws Exception {
        ClassLoader system = ClassLoader.getSystemClassLoader();
        describe("PathClassLoader", "plugin.jar", system);
        describe("PathClassLoader", "missing.dex:plugin.jar", null);
        describe("PathClassLoader", "missing.dex", null);
        describe("DelegateLastClassLoader", "plugin.jar", system);
        describe("InMemoryDexClassLoader", ByteBuffer.wrap(Files.readAllBytes(Path.of("plugin.dex"))), null);
        Object file = make("DexFile", "plugin.dex");
        System.out.println(Collections.list((Enumeration<?>) file.getClass().getMethod("entries").invoke(file)).get(0));

        // The loader must still work after its file is emptied. Packers do that to hide their code.
        ClassLoader loader = (ClassLoader) make("DexClassLoader", "plugin.dex", null, null, null);
        Files.write(Path.of("plugin.dex"), new byte[0]);
        System.out.println(Definer.run(loader.loadClass("Plugin")));
    }
}
