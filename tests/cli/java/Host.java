import java.io.Closeable;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.*;

public class Host {
    interface Door { Object open() throws IOException; }

    public static void main(String[] args) throws IOException {
        if (args[0].equals("zone")) {
            System.out.println(TimeZone.getDefault().getID());
        } else {
            exhaustDescriptors();
        }
    }

    static void exhaustDescriptors() throws IOException {
        List<Closeable> held = new ArrayList<>();
        Door stream = () -> new FileInputStream("samples.dex");
        knock("stream", () -> {
            while (true) {
                held.add((Closeable) stream.open());
            }
        });
        knock("channel", () -> FileChannel.open(Path.of("samples.dex")));
        knock("listing", () -> Files.list(Path.of(".")));
        knock("pipe", Pipe::open);
        knock("selector", Selector::open);
        knock("socket", SocketChannel::open);
        knock("watcher", () -> FileSystems.getDefault().newWatchService());
        knock("process", () -> new ProcessBuilder("true").start());
        for (Closeable file : held) {
            file.close();
        }
        SocketChannel.open().close();
        new ProcessBuilder("true").start();
        System.out.println("recovered");
    }

    static void knock(String name, Door door) {
        try {
            System.out.println(name + " opened " + door.open());
        } catch (IOException e) {
            System.out.println(name + ": " + (e.getMessage().matches(".*[Tt]oo many open files.*") ? "Too many open files" : e));
        }
    }
}
