import java.io.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** java.home lies in the executable, and reads like a folder that cannot be written. No other VM prints this. */
public class Main extends Attempts {
    public static void main(String[] args) throws Exception {
        File home = new File(System.getProperty("java.home")), zones = new File(home, "lib/tzdb.dat");
        show("folder", () -> all(home.isDirectory(), home.list(), home.canWrite()));
        show("file", () -> all(zones.isFile(), zones.canRead(), zones.canWrite(), zones.getCanonicalFile().equals(zones)));
        show("same through every door", () -> {
            try (InputStream in = new FileInputStream(zones)) {
                byte[] content = in.readAllBytes();
                return all(new String(content, 3, 4), content.length == zones.length(), Arrays.equals(content, Files.readAllBytes(zones.toPath())));
            }
        });
        show("write", () -> new FileOutputStream(zones));
        show("absent", () -> Files.size(Path.of(home.getPath(), "lib/tzdb")));
    }
}
