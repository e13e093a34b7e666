package sun.net.www.protocol.image;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import minidvm.loader.BootResources;

/**
 * Opens URLs of the form {@code image:/NAME}, which name the resources of the class library that is
 * embedded in minidvm. {@link URL} finds this class by the name of its package.
 */
public final class Handler extends URLStreamHandler {
    public Handler() {}

    @Override
    protected URLConnection openConnection(URL target) {
        return new URLConnection(target) {
            private InputStream content;

            @Override
            public void connect() throws IOException {
                if (content == null && url.getPath().startsWith("/")) {
                    content = BootResources.open(url.getPath().substring(1));
                }
                if (content == null) {
                    throw new FileNotFoundException(url.toString());
                }
            }

            @Override
            public InputStream getInputStream() throws IOException {
                connect();
                return content;
            }
        };
    }
}
