import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TimeZone;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.random.RandomGenerator;

/** A fork server preloads this class, which makes the JDK cache the server's folder, zone, etc. */
public class Forked {
    static final Map<Object, Integer> byIdentity = new IdentityHashMap<>();
    static int visits;
    static Object timer;
    static RandomGenerator[] unseeded;
    static Random seeded = new Random();
    static FileInputStream file;

    static void hold() {
        try {
            unseeded = new RandomGenerator[] {
                new Random(), new SplittableRandom(), new SecureRandom(),
                SecureRandom.getInstance("SHA1PRNG"), SecureRandom.getInstance("DRBG")
            };
            for (RandomGenerator random : unseeded) random.nextInt();
            seeded.setSeed(7);
            file = new FileInputStream(System.getProperty("java.class.path"));
            file.read();
        } catch (GeneralSecurityException | IOException e) {
            throw new IllegalStateException(e);
        }
    }

    static {
        for (int i = 0; i < 100; i++) byIdentity.put(new int[i], i);
        System.setProperty("preloaded", "yes");
        surroundings();
        dice();
        if (Boolean.getBoolean("hold")) hold();
        if (Boolean.getBoolean("timer")) timer = new java.util.Timer("forgotten");
        if (Boolean.getBoolean("travel")) {
            System.setProperty("user.timezone", "Europe/Paris");
            TimeZone.setDefault(null);
            java.util.Locale.setDefault(java.util.Locale.Category.FORMAT, java.util.Locale.GERMANY);
        }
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
            case "formats" -> System.out.printf("%s %.1f%n", TimeZone.getDefault().getID(), 1.5);
            case "dice" -> System.out.println(dice());
            case "held" -> {
                for (RandomGenerator random : unseeded) System.out.println(random.nextLong());
                System.out.println(seeded.nextLong() == new Random(7).nextLong());
            }
            case "file" -> System.out.println((char) file.read());
            case "variables" -> System.out.println(System.getenv().keySet());
            case "echo" -> {
                System.out.println("waiting");
                System.exit(System.in.read());
            }
            default -> System.out.println(Class.forName(args[0]).getDeclaredMethod("answer").invoke(null));
        }
    }
}
