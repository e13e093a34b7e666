package minidvm.loader;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import sun.net.www.protocol.image.Handler;

/** Gives access to the resources of the class library that is embedded in minidvm. */
public final class BootResources {
    private BootResources() {}

    /** Opens a resource, or returns null if there is none with this name. */
    public static InputStream open(String name) {
        byte[] content = read(name);
        return content == null ? null : new ByteArrayInputStream(content);
    }

    /** Returns an {@code image:} URL for a resource, or null if there is none with this name. */
    public static URL find(String name) {
        try {
            return exists(name) ? new URL("image", "", -1, "/".concat(name), new Handler()) : null;
        } catch (MalformedURLException error) {
            throw new InternalError(error);
        }
    }

    private static native boolean exists(String name);

    private static native byte[] read(String name);
}
