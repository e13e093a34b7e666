import java.io.FileInputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;

/** A method trace that starts under compiled code records the calls that were inlined into that code. */
public class Main {
    static final int WARM = 1000;
    static final int TRACES = 4;
    static Method start;
    static int total;

    static void inlinedLeaf() { total++; }

    static void startIf(boolean wanted) throws Exception {
        if (wanted) start.invoke(null, "calls.trace", 0, 0);
    }

    static void work(Method starter, boolean wanted) throws Exception {
        starter.invoke(null, wanted);
        inlinedLeaf();
    }

    public static void main(String[] args) throws Exception {
        Class<?> debug = Class.forName("dalvik.system.VMDebug");
        start = debug.getMethod("startMethodTracing", String.class, int.class, int.class);
        Method starter = Main.class.getDeclaredMethod("startIf", boolean.class);
        int complete = 0;
        for (int trace = 0; trace < TRACES; trace++) {
            for (int i = 0; i <= WARM; i++) work(starter, i == WARM);
            debug.getMethod("stopMethodTracing").invoke(null);
            try (FileInputStream file = new FileInputStream("calls.trace")) {
                if (new String(file.readAllBytes(), StandardCharsets.ISO_8859_1).contains("inlinedLeaf")) complete++;
            }
        }
        System.out.println(complete + " of " + TRACES + " traces have the call");
    }
}
