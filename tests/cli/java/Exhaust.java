import java.io.FileInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Uses up files, classes or threads, as its argument says, and prints the class of the error. */
public class Exhaust {
    public static void main(String[] args) {
        List<Object> kept = new ArrayList<>();
        try {
            while (true) {
                kept.add(take(args[0], kept.size()));
            }
        } catch (Exception | Error stop) {
            System.out.println(stop.getClass().getName());
        }
    }

    private static Object take(String what, int number) throws Exception {
        if (what.equals("files")) {
            return new FileInputStream("/dev/null");
        }
        if (what.equals("classes")) {
            return Class.forName("C" + number);
        }
        Thread thread = new Thread(LockSupport::park);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
