import java.io.*;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.Arrays;
import sun.misc.Unsafe;

/** The programs of tests/cli/safety.rs. The first argument picks one. */
public class Main {
    interface Attempt { Object run() throws Exception; }

    static String outcome(Attempt action) throws Exception {
        try {
            return String.valueOf(action.run());
        } catch (VirtualMachineError e) {
            return e.getClass().getSimpleName();
        }
    }

    static Unsafe unsafe() throws Exception {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        return (Unsafe) instance.get(null);
    }

    /** Lets this process have only a little more memory than it has now. */
    static void limitMemory() throws Exception {
        long pages = Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[0]);
        String limit = "--as=" + (pages * unsafe().pageSize() + (32 << 20));
        new ProcessBuilder("prlimit", limit, "--pid=" + ProcessHandle.current().pid()).inheritIO().start().waitFor();
    }

    static void exhaust() throws Exception {
        // More than the C library has in reserve for a thread.
        int size = 80 << 20;
        Unsafe unsafe = unsafe();
        String text = "x".repeat(size);
        byte[] bytes = new byte[size];
        var loader = new ClassLoader() {
            Class<?> define() { return defineClass(null, bytes, 0, size); }
        };
        limitMemory();
        System.out.println("allocateMemory: " + outcome(() -> unsafe.allocateMemory(size)));
        System.out.println("reallocateMemory: " + outcome(() -> unsafe.reallocateMemory(unsafe.allocateMemory(1), size)));
        System.out.println("allocateDirect: " + outcome(() -> ByteBuffer.allocateDirect(size)));
        System.out.println("forName: " + outcome(() -> Class.forName(text)));
        System.out.println("defineClass: " + outcome(loader::define));
        System.out.println("path: " + outcome(() -> new File(text).createNewFile()));
    }

    /** Maps the file behind stdin, truncates it, and writes it again. */
    static void shrink() throws Exception {
        FileChannel writer = new FileOutputStream(FileDescriptor.in).getChannel();
        ByteBuffer buffer = new FileInputStream(FileDescriptor.in).getChannel().map(FileChannel.MapMode.READ_ONLY, 0, 8);
        Unsafe unsafe = unsafe();
        long address = unsafe.getLong(buffer, unsafe.objectFieldOffset(java.nio.Buffer.class.getDeclaredField("address")));
        writer.truncate(0);
        System.out.println(outcome(() -> buffer.get(0)));
        System.out.println(outcome(() -> unsafe.getByte(address)));
        writer.write(ByteBuffer.wrap(new byte[] {7}), 0);
        System.out.println(buffer.get(0));
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "spawn" -> new ProcessBuilder(Arrays.copyOfRange(args, 1, args.length)).inheritIO().start().waitFor();
            case "exhaust" -> exhaust();
            case "shrink" -> shrink();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }
}
