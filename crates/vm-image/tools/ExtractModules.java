import java.io.IOException;
import java.io.InputStream;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * Extracts the classes and resources of the JDK modules that are named on the command line, and
 * writes them to standard output in the format of {@link Pack}. minidvm has no module system, so
 * each module's {@code provides} clauses become files in {@code META-INF/services}.
 */
final class ExtractModules {
    private static final String SERVICES = "META-INF/services/";

    /**
     * A service provider that is left out, because it reads the JDK's file {@code lib/modules},
     * which does not exist at run time.
     */
    private static final String JRT_FILE_SYSTEM = "jdk.internal.jrtfs.JrtFileSystemProvider";

    private ExtractModules() {}

    public static void main(String[] moduleNames) throws IOException {
        SortedMap<String, byte[]> files = new TreeMap<>();
        Map<String, String> providers = new TreeMap<>();
        for (String name : moduleNames) {
            ModuleReference module = ModuleFinder.ofSystem().find(name).orElseThrow(
                    () -> new IOException("this JDK lacks the module " + name));
            addFiles(module, files);
            addProviders(module.descriptor(), providers);
        }
        providers.forEach(
                (service,
                 lines) -> files.put(SERVICES + service, lines.getBytes(StandardCharsets.UTF_8)));
        Pack.print(files);
    }

    /**
     * Adds a module's resources and classes to {@code files}. The classes' {@code assert}
     * statements are removed.
     */
    private static void addFiles(ModuleReference module, Map<String, byte[]> files)
            throws IOException {
        try (ModuleReader reader = module.open()) {
            for (String name : reader.list().toList()) {
                if (!name.equals("module-info.class") && !name.startsWith(SERVICES)) {
                    try (InputStream in = reader.open(name).orElseThrow()) {
                        byte[] content = in.readAllBytes();
                        files.put(
                                name,
                                name.endsWith(".class") ? Assertions.remove(content) : content);
                    }
                }
            }
        }
    }

    /**
     * Adds the service providers that a module declares to {@code providers}, which maps each
     * service's name to the text of its file: one provider on each line.
     */
    private static void addProviders(ModuleDescriptor module, Map<String, String> providers) {
        for (ModuleDescriptor.Provides provides : module.provides()) {
            for (String provider : provides.providers()) {
                if (!provider.equals(JRT_FILE_SYSTEM)) {
                    providers.merge(provides.service(), provider + "\n", String::concat);
                }
            }
        }
    }
}
