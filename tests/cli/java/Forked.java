import java.io.File;
import java.nio.file.Path;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.TimeZone;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;

/** What a fork server preloads. Its initialiser makes the library cache all that it can of the server's process. */
public class Forked {
    static final Map<Object, Integer> byIdentity = new IdentityHashMap<>();
    static int visits;
    static Object timer;

    static {
        for (int i = 0; i < 100; i++) byIdentity.put(new int[i], i);
        System.setProperty("preloaded", "yes");
        surroundings();
        dice();
        if (Boolean.getBoolean("timer")) timer = new java.util.Timer("forgotten");
    }

    static String surroundings() {
        String folders = new File("").getAbsoluteFile().getName() + " " + Path.of("").toAbsolutePath().getFileName();
        return String.format("%s %s %s %s %s", folders, System.getenv("WHO"), System.getProperty("preloaded"),
                TimeZone.getDefault().getID(), java.util.Locale.getDefault());
    }

    static String dice() {
        return Math.random() + "\n" + ThreadLocalRandom.current().nextLong() + "\n" + UUID.randomUUID() + "\n"
                + ProcessHandle.current().pid();
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "visit" -> {
                System.gc();
                long found = byIdentity.keySet().stream().filter(byIdentity::containsKey).count();
                System.out.println("visit " + ++visits + ", found " + found);
            }
            case "surroundings" -> System.out.println(surroundings());
            case "dice" -> System.out.println(dice());
            case "echo" -> {
                System.out.println("waiting");
                System.exit(System.in.read());
            }
            default -> System.out.println(Class.forName(args[0]).getDeclaredMethod("answer").invoke(null));
        }
    }
}
