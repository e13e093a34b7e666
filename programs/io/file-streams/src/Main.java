import java.io.*;

/** The streams and File of java.io, at their edges. */
public class Main extends Attempts {
    public static void main(String[] args) throws Exception {
        File file = new File("naïve 文.txt"), folder = new File("folder");
        show("create", () -> all(file.createNewFile(), file.createNewFile(), folder.mkdir(), folder.mkdir()));
        show("create in no folder", () -> new File("absent/file").createNewFile());
        show("open a folder", () -> new FileInputStream(folder));
        show("open nothing", () -> new FileInputStream("absent"));
        try (FileOutputStream out = new FileOutputStream(file)) {
            out.write("0123456789".getBytes(), 2, 6);
            out.getFD().sync();
        }
        try (FileOutputStream out = new FileOutputStream(file, true)) {
            out.write(0x1ff);
        }
        FileInputStream in = new FileInputStream(file);
        show("read", () -> all(in.available(), in.read(), in.skip(5), in.read(), in.read(), in.read(new byte[0])));
        show("skip past the end", () -> all(in.skip(100), in.available(), in.read(new byte[1])));
        show("read out of bounds", () -> in.read(new byte[2], 1, 2));
        in.close();
        show("read when closed", in::read);
        try (RandomAccessFile random = new RandomAccessFile(file, "rwd")) {
            random.seek(20);
            random.writeInt(7);
            show("grown", () -> all(random.length(), random.getFilePointer()));
            random.setLength(4);
            show("cut", () -> all(random.length(), random.getFilePointer(), random.read()));
        }
        try (RandomAccessFile random = new RandomAccessFile(file, "r")) {
            show("write when read-only", () -> { random.write(1); return null; });
        }
        show("time", () -> all(file.setLastModified(1_234_567_890_123L), file.lastModified(), new File("absent").lastModified()));
        show("executable", () -> all(file.canExecute(), file.setExecutable(true), file.canExecute()));
        show("canonical", () -> new File("folder/./absent/../x").getCanonicalFile().equals(new File(folder.getCanonicalFile(), "x")));
        show("rename", () -> all(file.renameTo(new File(folder, file.getName())), file.exists(), folder.list(), file.list()));
        show("delete", () -> all(folder.delete(), folder.listFiles()[0].delete(), folder.delete()));
        show("space", () -> all(new File(".").getTotalSpace() >= new File(".").getUsableSpace(), folder.getTotalSpace()));
    }
}
