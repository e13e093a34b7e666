package minidvm.loader;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;
import jdk.internal.util.StaticProperty;

/** The native libraries in the {@code lib/} folders of one loader's APKs. The system's loader needs each in a file. */
public final class ArchivedLibraries {
    /** The host's comes first. One for another machine is only found so that loading it can say what is wrong. */
    private static final String[] ABIS = {
        System.getProperty("os.arch").equals("aarch64") ? "arm64-v8a" : "x86_64",
        "arm64-v8a", "armeabi-v7a", "armeabi", "x86_64", "x86",
    };

    private final PathEntry[] entries;
    private final Map<String, String> extracted = new HashMap<>();

    public ArchivedLibraries(PathEntry[] entries) {
        this.entries = entries;
    }

    /** The path of a copy; null if there is no such library, or if {@code java.library.path} has one to use instead. */
    public synchronized String find(String fileName) {
        for (String folder : StaticProperty.javaLibraryPath().split(":")) {
            if (new File(folder.isEmpty() ? "." : folder, fileName).isFile()) {
                return null;
            }
        }
        return extracted.computeIfAbsent(fileName, this::extract);
    }

    private String extract(String fileName) {
        for (String abi : ABIS) {
            String name = "lib/" + abi + "/" + fileName;
            for (PathEntry entry : entries) {
                try {
                    if (entry.findResource(name) != null) {
                        return save(entry.readResource(name), fileName);
                    }
                } catch (IOException e) {
                    throw new UnsatisfiedLinkError("cannot copy " + name + " out of " + entry + ": " + e.getMessage());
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
