import java.lang.invoke.*;
import java.nio.*;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.*;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.*;

/** Every way to touch the lost part of a mapped file throws, each time, and the file can be read again once it is back. */
public class Main {
    static final int SIZE = 1 << 19, KEPT = 1 << 16, LOST = 300_000;
    static final VarHandle INTS = MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
    static FileChannel file;

    interface Attempt { Object run() throws Exception; }

    static String outcome(Attempt action) throws Exception {
        try {
            return String.valueOf(action.run());
        } catch (InternalError e) {
            return "InternalError";
        }
    }

    static void show(String label, Attempt action) throws Exception {
        System.out.println(label + ": " + outcome(action) + ", then " + outcome(action));
    }

    static void fill() throws Exception {
        byte[] sevens = new byte[SIZE];
        Arrays.fill(sevens, (byte) 7);
        file.write(ByteBuffer.wrap(sevens), 0);
    }

    static long sum(ByteBuffer buffer) {
        long sum = 0;
        for (int at = 0; at < SIZE; at += 64) {
            sum += buffer.get(at);
        }
        return sum;
    }

    static long checksum(Checksum checksum, ByteBuffer buffer) {
        checksum.update(buffer.duplicate());
        return checksum.getValue();
    }

    /** Counts the reads of a lost byte that return, in threads that fault and repair at the same time. */
    static int silentReads(ByteBuffer buffer) throws Exception {
        var silent = new AtomicInteger();
        Thread[] threads = new Thread[3];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> {
                for (int round = 0; round < 200; round++) {
                    try {
                        silent.addAndGet(1 + buffer.get(LOST));
                    } catch (InternalError expected) {
                        // Only a read that returns is counted.
                    }
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        return silent.get();
    }

    public static void main(String[] args) throws Exception {
        file = FileChannel.open(Path.of("mapped"), StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
        fill();
        MappedByteBuffer buffer = file.map(MapMode.READ_WRITE, 0, SIZE);
        ByteBuffer readOnly = file.map(MapMode.READ_ONLY, 0, SIZE), copy = file.map(MapMode.PRIVATE, 0, SIZE);
        show("whole", () -> sum(buffer));
        file.truncate(KEPT);

        show("loop", () -> sum(buffer));
        show("get", () -> readOnly.get(LOST));
        show("put", () -> buffer.putLong(LOST, 1));
        show("across the end", () -> buffer.getInt(KEPT - 2));
        show("view", () -> buffer.asDoubleBuffer().get(LOST / 8));
        show("atomic", () -> (boolean) INTS.compareAndSet(buffer, LOST, 0, 1));
        show("bulk get", () -> buffer.get(0, new byte[SIZE]));
        show("bulk put", () -> buffer.put(KEPT, new byte[LOST]));
        show("compare", () -> buffer.equals(readOnly));
        show("load", () -> buffer.load());
        show("CRC32", () -> checksum(new CRC32(), buffer));
        show("CRC32C", () -> checksum(new CRC32C(), buffer));
        show("Adler32", () -> checksum(new Adler32(), buffer));
        show("deflate", () -> {
            var deflater = new Deflater();
            deflater.setInput(buffer.duplicate());
            return deflater.deflate(new byte[SIZE]);
        });
        show("private", () -> copy.get(LOST));
        show("kept", () -> buffer.get(KEPT - 1) + " " + copy.get(KEPT - 1));

        fill();
        show("grown again", () -> sum(buffer) + " " + sum(readOnly));
        buffer.put(LOST, (byte) 9);
        show("shared again", () -> readOnly.get(LOST));

        file.truncate(KEPT);
        System.out.println("silent reads: " + silentReads(buffer));
    }
}
