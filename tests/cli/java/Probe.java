import java.io.FileOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Tests the sandbox. It touches only the current folder and the test's own loopback port. */
class Probe {
    static String reach(int port) throws Exception {
        return attempt("read", () -> Files.readString(Path.of("private")))
                + attempt("stat", () -> Files.size(Path.of("private")))
                + attempt("write", () -> new FileOutputStream("written"))
                + attempt("connect", () -> new Socket(InetAddress.getLoopbackAddress(), port))
                + attempt("spawn", () -> new ProcessBuilder("true").start());
    }

    /** Runs the action on a new thread, which must be sandboxed too. Returns 'what' on success. */
    private static String attempt(String what, Callable<Object> action) throws Exception {
        FutureTask<String> task = new FutureTask<>(() -> {
            try {
                action.call();
                return " " + what;
            } catch (IOException denied) {
                return "";
            }
        });
        new Thread(task).start();
        return task.get();
    }

    static String resource(String name) throws IOException {
        return new String(Probe.class.getResourceAsStream(name).readAllBytes());
    }

    static void load(byte[] dex) throws ReflectiveOperationException {
        Class.forName("dalvik.system.InMemoryDexClassLoader")
                .getConstructor(java.nio.ByteBuffer.class, ClassLoader.class)
                .newInstance(java.nio.ByteBuffer.wrap(dex), null);
        Runtime.getRuntime().halt(0);
    }
}
