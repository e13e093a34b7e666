package minidvm.zygote;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The library's side of a fork server. A child forgets what the library learned of the server's process, but keeps
 * what the preloaded classes chose for themselves.
 */
final class ForkServer {
    private static Map<Object, Object> propertiesBefore;
    private static Locale localeBefore;

    private static Map<Object, Object> ownProperties;
    /** The VM reads it. */
    private static boolean hasOwnLocale;

    private ForkServer() {}

    /** Pays once for the first use of much-used parts of the library. None of them keeps a thread, a file or a seed. */
    static void beforePreload() throws Throwable {
        String text = String.format("%s, %05d, %.2f", "a", 1, 1.5);
        Pattern.compile(",\\s*").splitAsStream(text).sorted().collect(Collectors.joining());
        Runnable.class.getAnnotation(FunctionalInterface.class);
        MethodHandles.publicLookup().findVirtual(String.class, "trim", MethodType.methodType(String.class)).invoke(text);
        TimeZone.getTimeZone("UTC");

        propertiesBefore = new HashMap<>(System.getProperties());
        localeBefore = Locale.getDefault();
        Seeds.beforePreload();
    }

    static void afterPreload() {
        Seeds.afterPreload();
        System.out.flush();
        System.err.flush();
        ownProperties = new HashMap<>(System.getProperties());
        ownProperties.entrySet().removeAll(propertiesBefore.entrySet());
        hasOwnLocale = Locale.getDefault() != localeBefore;
        // The library sets this property when it looks up the host's zone.
        String hostZone = System.getProperty("user.timezone");
        if (hostZone != null && hostZone.equals(TimeZone.getDefault().getID())) {
            ownProperties.remove("user.timezone");
            TimeZone.setDefault(null);
        }
    }

    static void inChild() {
        System.getProperties().putAll(ownProperties);
        Seeds.inChild();
    }
}
