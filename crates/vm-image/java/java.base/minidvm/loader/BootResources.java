package minidvm.loader;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import sun.net.www.protocol.image.Handler;

/** The resources of the embedded library. */
public final class BootResources {
    private BootResources() {}

    /** Null if there is no such resource. */
    public static InputStream open(String name) {
        byte[] content = read(name);
        return content == null ? null : new ByteArrayInputStream(content);
    }

    /** An {@code image:} URL, or null if there is no such resource. */
    public static URL find(String name) {
        try {
            return exists(name) ? new URL("image", "", -1, "/".concat(name), new Handler()) : null;
        } catch (MalformedURLException e) {
            throw new InternalError(e);
        }
    }

    private static native boolean exists(String name);

    private static native byte[] read(String name);
}
