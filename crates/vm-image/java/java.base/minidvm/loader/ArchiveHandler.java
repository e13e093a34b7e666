package minidvm.loader;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.JarURLConnection;
import java.net.URL;
import java.net.URLConnection;
import java.util.jar.JarFile;
import sun.net.www.protocol.jar.Handler;

/**
 * Opens the {@code jar:} URLs of the resources on a class path. The JDK's handler would open the
 * archive again, but this one reads through the archive that the VM already has open. That works
 * inside minidvm's sandbox, where no file can be opened, and for APKs that the JDK's zip reader
 * rejects.
 */
final class ArchiveHandler extends Handler {
    private final PathEntry archive;

    ArchiveHandler(PathEntry archive) {
        this.archive = archive;
    }

    @Override
    protected URLConnection openConnection(URL url) throws IOException {
        Connection connection = new Connection(url);
        // A URL that is built relative to a URL with this handler inherits the handler, even if it
        // points to another archive. Such URLs are left to the JDK's handler.
        boolean isOurs = connection.getEntryName() != null
                && connection.getJarFileURL().getFile().equals(
                        PathEntry.fileUrl(new File(archive.path())).getFile());
        return isOurs ? connection : super.openConnection(url);
    }

    /** A connection to one entry of the archive. */
    private final class Connection extends JarURLConnection {
        private byte[] content;
        private JarFile file;

        Connection(URL url) throws IOException {
            super(url);
        }

        @Override
        public void connect() throws IOException {
            if (content == null) {
                content = archive.readResource(getEntryName());
            }
            if (content == null) {
                throw new FileNotFoundException(
                        "JAR entry " + getEntryName() + " not found in " + archive.path());
            }
        }

        @Override
        public InputStream getInputStream() throws IOException {
            connect();
            return new ByteArrayInputStream(content);
        }

        @Override
        public long getContentLengthLong() {
            try {
                connect();
                return content.length;
            } catch (IOException error) {
                return -1;
            }
        }

        @Override
        public JarFile getJarFile() throws IOException {
            if (file == null) {
                file = new JarFile(archive.path());
            }
            return file;
        }
    }
}
