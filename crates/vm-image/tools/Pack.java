import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.SortedMap;

/**
 * Passes a list of files to the build script through standard output. Each file is written as its
 * name and then its content, and each of those is preceded by its length as a big-endian 32-bit
 * number.
 */
final class Pack {
    private Pack() {}

    static void print(SortedMap<String, byte[]> files) throws IOException {
        try (DataOutputStream out =
                     new DataOutputStream(new BufferedOutputStream(System.out, 1 << 16))) {
            for (Map.Entry<String, byte[]> file : files.entrySet()) {
                write(out, file.getKey().getBytes(StandardCharsets.UTF_8));
                write(out, file.getValue());
            }
        }
    }

    private static void write(DataOutputStream out, byte[] bytes) throws IOException {
        out.writeInt(bytes.length);
        out.write(bytes);
    }
}
