import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardWatchEventKinds.*;

import java.nio.file.*;
import java.nio.file.attribute.*;
import java.time.Instant;

/** Links, modes, times, owners, stores and watching, through java.nio.file. */
public class Main extends Attempts {
    public static void main(String[] args) throws Exception {
        Path folder = Files.createDirectory(Path.of("folder")), file = Files.writeString(folder.resolve("file"), "text");
        Path link = Files.createSymbolicLink(Path.of("link"), file), loop = Files.createSymbolicLink(Path.of("loop"), Path.of("loop"));
        show("symbolic link", () -> all(Files.readSymbolicLink(link), Files.size(link), link.toRealPath().equals(file.toRealPath())));
        show("not a link", () -> Files.readSymbolicLink(file));
        show("loop", () -> all(Files.exists(loop), Files.exists(loop, NOFOLLOW_LINKS)));
        show("hard link", () -> all(Files.isSameFile(Files.createLink(Path.of("twin"), file), file), Files.getAttribute(file, "unix:nlink")));
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwxr-----"));
        Files.setLastModifiedTime(file, FileTime.from(Instant.parse("2001-02-03T04:05:06.789012345Z")));
        Path copy = Files.copy(file, Path.of("copy"), StandardCopyOption.COPY_ATTRIBUTES);
        show("copy", () -> all(Files.readString(copy), PosixFilePermissions.toString(Files.getPosixFilePermissions(copy))));
        show("times", () -> all(Files.getLastModifiedTime(file), Files.getLastModifiedTime(copy).toMillis()));
        Files.getFileAttributeView(link, BasicFileAttributeView.class, NOFOLLOW_LINKS).setTimes(FileTime.fromMillis(5000), null, null);
        show("time of a link", () -> Files.getLastModifiedTime(link, NOFOLLOW_LINKS));
        UserPrincipalLookupService users = FileSystems.getDefault().getUserPrincipalLookupService();
        show("owner", () -> Files.getOwner(Files.setOwner(copy, Files.getOwner(file))).equals(Files.getOwner(file)));
        show("user", () -> users.lookupPrincipalByName("root"));
        show("copy onto a file", () -> Files.copy(file, copy));
        show("delete a full folder", () -> Files.deleteIfExists(folder));
        show("list a file", () -> Files.list(file));
        try (SecureDirectoryStream<Path> open = (SecureDirectoryStream<Path>) Files.newDirectoryStream(folder)) {
            Path moved = Path.of("moved");
            open.move(file.getFileName(), open, moved);
            show("relative to a folder", () -> open.getFileAttributeView(moved, BasicFileAttributeView.class).readAttributes().size());
            open.deleteFile(moved);
        }
        show("store", () -> all(Files.getFileStore(folder).type().isEmpty(), Files.getFileStore(folder).getBlockSize() > 0));
        try (WatchService watcher = FileSystems.getDefault().newWatchService()) {
            WatchKey key = folder.register(watcher, ENTRY_CREATE, ENTRY_DELETE);
            for (Attempt change : new Attempt[] {() -> Files.createFile(file), () -> Files.deleteIfExists(file)}) {
                change.run();
                WatchEvent<?> event = watcher.take().pollEvents().get(0);
                show("watched", () -> all(event.kind(), event.context(), key.reset()));
            }
        }
    }
}
