import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/** Methods that test what sandboxed code can do to the process in which it runs. */
class Confined {
    static String variables() {
        return new TreeSet<>(System.getenv().keySet()).toString();
    }

    static void waitForInput() throws IOException {
        System.out.println("ready");
        System.in.read();
    }

    static String random() throws Exception {
        SecureRandom seeded = new SecureRandom(new byte[] {1});
        return seeded.getAlgorithm() + " " + SecureRandom.getInstanceStrong().getAlgorithm() + "\n" + seeded.nextLong()
                + "\n" + SecureRandom.getInstance("SHA1PRNG").nextLong() + "\n" + SecureRandom.getInstance("DRBG").nextLong();
    }

    /** Tries to read or alter the file behind stdout, and to write to stdin. Lists what worked. */
    static String rewrite() {
        FileChannel out = new FileOutputStream(FileDescriptor.out).getChannel();
        return attempt("truncate", () -> out.truncate(0))
                + attempt("seek", () -> out.position(0))
                + attempt("overwrite", () -> out.write(ByteBuffer.allocate(1), 0))
                + attempt("read", () -> new FileInputStream(FileDescriptor.out).read())
                + attempt("stdin", () -> new FileOutputStream(FileDescriptor.in).getChannel().write(ByteBuffer.allocate(1)))
                + "done";
    }

    private static String attempt(String what, Callable<Object> action) {
        try {
            action.call();
            return what + " ";
        } catch (Exception denied) {
            return "";
        }
    }

    static String closeStreams() throws IOException {
        System.in.close();
        System.out.close();
        System.err.close();
        return "closed";
    }

    static void print(String text) throws IOException {
        System.out.print(text);
        System.err.print(text);
        attempt("stdin", () -> new FileOutputStream(FileDescriptor.in).getChannel().write(ByteBuffer.wrap(text.getBytes())));
    }

    static void fail(String text) {
        throw new IllegalStateException(text);
    }

    static String open(String path) {
        try {
            new FileInputStream(path).close();
            return "opened";
        } catch (IOException e) {
            return e.getMessage().substring(path.length() + 1);
        }
    }

    /** Asks for 1024 megabytes of native memory, one at a time. Returns how many it got. */
    static int rawMemory() throws ReflectiveOperationException {
        Class<?> unsafe = Class.forName("sun.misc.Unsafe");
        Field instance = unsafe.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Method allocate = unsafe.getMethod("allocateMemory", long.class);
        int megabytes = 0;
        try {
            while (megabytes < 1024 && (long) allocate.invoke(instance.get(null), 1L << 20) != 0) {
                megabytes++;
            }
        } catch (java.lang.reflect.InvocationTargetException e) {
            if (!(e.getCause() instanceof OutOfMemoryError)) throw e;
        }
        return megabytes;
    }

    /** Creates deflaters that need a gigabyte of native memory in all, and never calls end(). */
    static String deflaters(boolean keep) {
        List<Deflater> kept = new ArrayList<>();
        for (int i = 0; i < 4000; i++) {
            Deflater deflater = new Deflater();
            if (keep) kept.add(deflater);
        }
        return "made all";
    }

    /** Tries to start 2000 threads. Returns how many started. */
    static int threads() {
        int count = 0;
        try {
            for (; count < 2000; count++) {
                new Thread(LockSupport::park).start();
            }
        } catch (OutOfMemoryError e) {
            return count;
        }
        return count;
    }
}
