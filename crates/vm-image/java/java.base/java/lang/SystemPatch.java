package java.lang;

import java.io.BufferedInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.InputStream;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import jdk.internal.misc.VM;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Shortens the start-up of the class library.
 *
 * <p>The JDK starts in three phases. The first builds the system properties and the standard
 * streams, and installs signal handlers. The second starts the module system, and the third sets up
 * the security manager and the system class loader. minidvm runs only the first phase, and this
 * patch reduces it to what every program needs. The system properties are built on first use.
 */
@Patch("java.lang.System")
final class SystemPatch {
    /** The JDK's initialisation level for a VM that has finished starting. */
    @Add private static final int BOOTED = 4;

    /** The value of {@code allowSecurityManager} that forbids installing a security manager. */
    @Add private static final int SECURITY_MANAGER_REFUSED = 1;

    @Shadow private static Properties props;
    @Shadow private static String lineSeparator;
    @Shadow private static int allowSecurityManager;

    @Shadow private static native void setJavaLangAccess();
    @Shadow private static native Properties createProperties(Map<String, String> initial);
    @Shadow private static native void setIn0(InputStream in);
    @Shadow private static native void setOut0(PrintStream out);
    @Shadow private static native void setErr0(PrintStream err);

    /** Starts the class library. The VM calls this once, before any program code runs. */
    @Replace
    private static void initPhase1() {
        setJavaLangAccess();
        allowSecurityManager = SECURITY_MANAGER_REFUSED;
        lineSeparator = VM.getSavedProperty("line.separator");
        setIn0(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
        setOut0(standardStream(FileDescriptor.out));
        setErr0(standardStream(FileDescriptor.err));
        VM.initLevel(BOOTED);
    }

    /**
     * Creates a standard stream. It is native so that it can call the private constructor that
     * {@code PrintStreamPatch} adds.
     */
    @Add private static native PrintStream standardStream(FileDescriptor descriptor);

    /** Builds the system properties on first use. If threads race, the first result is kept. */
    @Lazy("props")
    private static Properties properties() {
        if (props == null) {
            Map<String, String> all = new HashMap<>(VM.getSavedProperties());
            VersionProps.init(all);
            Properties initial = createProperties(all);
            synchronized (VM.class) {
                if (props == null) {
                    props = initial;
                }
            }
        }
        return props;
    }
}
