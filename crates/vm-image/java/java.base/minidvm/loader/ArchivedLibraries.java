package minidvm.loader;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;
import jdk.internal.util.StaticProperty;

/**
 * Finds the native libraries in the {@code lib/} folders of one class loader's APKs. The host's
 * dynamic linker can only load a file, so each library is copied to a temporary file.
 */
public final class ArchivedLibraries {
    /**
     * The subfolders of {@code lib/} to search. Each is named after an ABI, which is Android's name
     * for a kind of processor, and the host's ABI comes first. A library for another processor
     * cannot be loaded, but finding it lets the error say what is wrong.
     */
    private static final String[] ABIS = {
            System.getProperty("os.arch").equals("aarch64") ? "arm64-v8a" : "x86_64",
            "arm64-v8a",
            "armeabi-v7a",
            "armeabi",
            "x86_64",
            "x86",
    };

    private final PathEntry[] entries;

    /** Maps the file name of each library that has been copied to the path of the copy. */
    private final Map<String, String> extracted = new HashMap<>();

    public ArchivedLibraries(PathEntry[] entries) {
        this.entries = entries;
    }

    /**
     * Returns the path of a copy of the library. Returns null if no APK has it, or if
     * {@code java.library.path} has a library of that name, which takes precedence.
     */
    public synchronized String find(String fileName) {
        for (String folder : StaticProperty.javaLibraryPath().split(":")) {
            if (new File(folder.isEmpty() ? "." : folder, fileName).isFile()) {
                return null;
            }
        }
        return extracted.computeIfAbsent(fileName, this::extract);
    }

    /**
     * Copies the first library with this name to a temporary file, and returns the file's path.
     * Returns null if no APK has such a library.
     */
    private String extract(String fileName) {
        for (String abi : ABIS) {
            String name = "lib/" + abi + "/" + fileName;
            for (PathEntry entry : entries) {
                try {
                    if (entry.findResource(name) != null) {
                        return save(entry.readResource(name), fileName);
                    }
                } catch (IOException error) {
                    throw new UnsatisfiedLinkError(
                            "cannot copy " + name + " out of " + entry + ": " + error.getMessage());
                }
            }
        }
        return null;
    }

    private static String save(byte[] content, String fileName) throws IOException {
        File copy = File.createTempFile("minidvm-", "-" + fileName);
        copy.deleteOnExit();
        try (OutputStream out = new FileOutputStream(copy)) {
            out.write(content);
        }
        return copy.getAbsolutePath();
    }
}
