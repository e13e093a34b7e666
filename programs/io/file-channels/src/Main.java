import static java.nio.file.StandardOpenOption.*;

import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.*;
import java.nio.file.Files;
import java.nio.file.Path;

/** File channels: positions, vectors, transfers, locks and mappings. */
public class Main extends Attempts {
    static ByteBuffer bytes(String text) { return ByteBuffer.wrap(text.getBytes()); }

    public static void main(String[] args) throws Exception {
        Path path = Path.of("file"), other = Path.of("other");
        try (FileChannel file = FileChannel.open(path, CREATE, READ, WRITE); FileChannel copy = FileChannel.open(other, CREATE, WRITE)) {
            show("gather", () -> all(file.write(new ByteBuffer[] {bytes("abc"), bytes("defgh")}), file.position(), file.size()));
            show("at a position", () -> all(file.write(bytes("X"), 1), file.read(ByteBuffer.allocate(9), 5), file.read(bytes("."), 8)));
            ByteBuffer[] parts = {ByteBuffer.allocate(2), ByteBuffer.allocateDirect(20)};
            show("scatter", () -> all(file.position(0).read(parts), (char) parts[0].get(1), parts[1].position(), file.read(parts)));
            show("transfer", () -> all(file.transferTo(2, 100, copy), Files.readString(other)));
            try (FileLock lock = file.lock(0, 4, false)) {
                show("overlapping lock", () -> file.tryLock(3, 2, true));
                show("separate lock", () -> file.tryLock(4, 2, true).isShared());
            }
            MappedByteBuffer shared = file.map(FileChannel.MapMode.READ_WRITE, 3, 10_000), own = file.map(FileChannel.MapMode.PRIVATE, 0, 4);
            own.put(0, (byte) '?');
            shared.put(1, (byte) '!').put(9_999, (byte) 1);
            show("mapped", () -> all(shared.force().load().isLoaded(), file.size(), (char) own.get(0)));
            file.force(true);
            show("truncated", () -> all(file.truncate(8).size(), Files.readString(path)));
        }
        try (AsynchronousFileChannel file = AsynchronousFileChannel.open(path)) {
            show("asynchronous", () -> file.read(ByteBuffer.allocate(20), 6).get());
        }
        Pipe pipe = Pipe.open();
        pipe.source().configureBlocking(false);
        show("pipe", () -> all(pipe.source().read(bytes("..")), pipe.sink().write(bytes("abc")), pipe.source().read(bytes(".."))));
        pipe.source().close();
        show("broken pipe", () -> pipe.sink().write(bytes("abc")));
    }
}
