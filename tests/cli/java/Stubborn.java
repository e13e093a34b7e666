import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Programs that are hard to end. Those that print "ready" then wait for the test's signal. */
public class Stubborn {
    static volatile boolean isFinalizing;

    public static void main(String[] args) throws IOException, InterruptedException {
        switch (args[0]) {
            case "reads" -> {
                onExit(() -> System.out.println("hook"));
                ready();
                System.in.read();
            }
            case "hook-hangs" -> {
                onExit(Stubborn::hang);
                ready();
                hang();
            }
            case "floods" -> {
                ready();
                while (true) System.err.println("x".repeat(1000));
            }
            case "searches" -> {
                // indexOf is one native call, with no safepoint, and takes about 10^13 steps here.
                String text = "a".repeat(1 << 23);
                String wanted = "a".repeat(1 << 21) + "b" + "a".repeat(1 << 21);
                ready();
                while (true) text.indexOf(wanted);
            }
            case "wedges" -> {
                leaveStuckFinalizer();
                while (true) {
                    System.gc();
                    Thread.sleep(20);
                }
            }
            case "finalizes" -> {
                leaveStuckFinalizer();
                while (!isFinalizing) System.gc();
                ready();
                System.in.read();
                System.gc();
            }
            default -> {
                List<byte[]> hoard = new ArrayList<>();
                while (true) hoard.add(new byte[1 << 20]);
            }
        }
    }

    @SuppressWarnings("deprecation")
    static void leaveStuckFinalizer() {
        new Object() {
            @Override protected void finalize() {
                isFinalizing = true;
                hang();
            }
        };
    }

    static void onExit(Runnable hook) {
        Runtime.getRuntime().addShutdownHook(new Thread(hook));
    }

    static void ready() {
        System.out.println("ready");
    }

    static void hang() {
        while (true) LockSupport.park();
    }
}
