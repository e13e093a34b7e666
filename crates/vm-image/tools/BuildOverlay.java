import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;
import jdk.internal.org.objectweb.asm.ClassReader;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.commons.ClassRemapper;
import jdk.internal.org.objectweb.asm.commons.SimpleRemapper;
import jdk.internal.org.objectweb.asm.tree.ClassNode;

/**
 * Compiles the overlay, which is minidvm's changes to the class library, and merges it into the
 * JDK's classes. It writes the added classes and the patched classes to standard output, in the
 * format of {@link Pack}.
 *
 * <p>The first argument is the overlay's folder, which has a subfolder for each module. The second
 * is an empty folder for javac's output.
 */
final class BuildOverlay {
    /**
     * The package of the overlay's annotations, which is left out of the embedded class library.
     */
    private static final String ANNOTATIONS = "minidvm/overlay";

    private BuildOverlay() {}

    public static void main(String[] args) throws IOException {
        Path output = Path.of(args[1]);
        if (!compile(Path.of(args[0]), output)) {
            System.exit(1);
        }
        try {
            Pack.print(merge(readClasses(output)));
        } catch (PatchException error) {
            System.err.println(error.getMessage());
            System.exit(1);
        }
    }

    /** Compiles the sources as parts of the JDK's modules, and returns whether that succeeded. */
    private static boolean compile(Path sources, Path output) throws IOException {
        List<String> arguments = new ArrayList<>(
                List.of("-d", output.toString(), "-encoding", "UTF-8", "-proc:none",
                        "-implicit:none", "-Xlint:all,-exports", "-Werror", "-XDignore.symbol.file",
                        "--module-source-path", output.toString()));
        try (Stream<Path> folders = Files.list(sources)) {
            for (Path folder : folders.filter(Files::isDirectory).toList()) {
                String module = folder.getFileName().toString();
                arguments.addAll(List.of("--patch-module", module + "=" + folder));
                arguments.addAll(
                        List.of("--add-exports",
                                "java.base/" + ANNOTATIONS.replace('/', '.') + "=" + module));
            }
        }
        for (Path file : filesUnder(sources, ".java")) {
            arguments.add(file.toString());
        }
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        int status = javac.run(null, System.err, null, arguments.toArray(String[]::new));
        return status == 0;
    }

    private static List<Path> filesUnder(Path folder, String extension) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(file -> file.toString().endsWith(extension)).sorted().toList();
        }
    }

    /** Reads the compiled classes of the overlay, except for its annotations. */
    private static List<ClassNode> readClasses(Path folder) throws IOException {
        List<ClassNode> classes = new ArrayList<>();
        for (Path file : filesUnder(folder, ".class")) {
            ClassNode node = new ClassNode();
            new ClassReader(Files.readAllBytes(file)).accept(node, 0);
            if (!node.name.startsWith(ANNOTATIONS + "/")) {
                classes.add(node);
            }
        }
        return classes;
    }

    /**
     * Applies the overlay, and returns the class file of each added or patched class by its path.
     */
    private static SortedMap<String, byte[]> merge(List<ClassNode> overlay) throws IOException {
        // A patch is a class whose members are merged into a class of the JDK. Every mention of a
        // patch, in any class of the overlay, is renamed to that class of the JDK.
        Map<String, String> newNames = new HashMap<>();
        for (ClassNode node : overlay) {
            newNames.putAll(Patcher.renamesFor(node));
        }

        Patcher patcher = new Patcher();
        for (ClassNode node : overlay) {
            ClassNode renamed = new ClassNode();
            node.accept(new ClassRemapper(renamed, new SimpleRemapper(newNames)));
            if (newNames.containsKey(node.name)) {
                patcher.apply(node.name, renamed);
            } else {
                patcher.addClass(renamed);
            }
        }

        SortedMap<String, byte[]> files = new TreeMap<>();
        for (ClassNode node : patcher.changedClasses()) {
            ClassWriter writer = new ClassWriter(0);
            node.accept(writer);
            files.put(node.name + ".class", writer.toByteArray());
        }
        return files;
    }
}
