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
 * The class library's part of a fork server, which preloads classes once and then forks a child
 * process for each program. The VM calls the methods of this class.
 *
 * <p>A child must forget what the class library learned about the server's process, such as its
 * locale and time zone. But it must keep the settings that the preloaded classes made themselves.
 * This class tells the two apart by comparing the state before and after preloading.
 */
final class ForkServer {
    private static Map<Object, Object> propertiesBefore;
    private static Locale localeBefore;
    private static Locale displayLocaleBefore;
    private static Locale formatLocaleBefore;

    /** The system properties that the preloaded classes set. */
    private static Map<Object, Object> ownProperties;

    /** Whether the preloaded classes set the default locale. The VM reads this field. */
    private static boolean hasOwnLocale;

    /**
     * Whether the preloaded classes set the locale for displaying text. The VM reads this field.
     */
    private static boolean hasOwnDisplayLocale;

    /**
     * Whether the preloaded classes set the locale for formatting values. The VM reads this field.
     */
    private static boolean hasOwnFormatLocale;

    private ForkServer() {}

    /**
     * Warms up some commonly used parts of the class library, so that no child pays for their first
     * use, and records the initial settings. None of these parts keeps a thread, an open file or a
     * random seed, which a child could not safely inherit.
     */
    static void beforePreload() throws Throwable {
        String text = String.format("%s, %05d, %.2f", "a", 1, 1.5);
        Pattern.compile(",\\s*").splitAsStream(text).sorted().collect(Collectors.joining());
        Runnable.class.getAnnotation(FunctionalInterface.class);
        MethodHandles.publicLookup()
                .findVirtual(String.class, "trim", MethodType.methodType(String.class))
                .invoke(text);
        TimeZone.getTimeZone("UTC");

        propertiesBefore = new HashMap<>(System.getProperties());
        localeBefore = Locale.getDefault();
        displayLocaleBefore = Locale.getDefault(Locale.Category.DISPLAY);
        formatLocaleBefore = Locale.getDefault(Locale.Category.FORMAT);
        Seeds.beforePreload();
    }

    /**
     * Records the settings that preloading changed, and flushes the standard streams, so that
     * buffered output is not printed again by every child.
     */
    static void afterPreload() {
        Seeds.afterPreload();
        System.out.flush();
        System.err.flush();

        ownProperties = new HashMap<>(System.getProperties());
        ownProperties.entrySet().removeAll(propertiesBefore.entrySet());
        hasOwnLocale = Locale.getDefault() != localeBefore;
        hasOwnDisplayLocale = Locale.getDefault(Locale.Category.DISPLAY) != displayLocaleBefore;
        hasOwnFormatLocale = Locale.getDefault(Locale.Category.FORMAT) != formatLocaleBefore;
        forgetServersTimeZone();
    }

    /**
     * Makes each child look up its own time zone, unless the preloaded classes chose one. They can
     * do so with {@code TimeZone.setDefault}, or by setting the property {@code user.timezone}.
     */
    private static void forgetServersTimeZone() {
        String zone = System.getProperty("user.timezone");
        if (zone == null || !zone.equals(TimeZone.getDefault().getID())) {
            return;
        }

        // The preloaded classes may not have set the property, because the class library also sets
        // it when it looks up the host's zone. To find out, look up the host's zone again. If the
        // property named that zone, assume that the class library set it.
        System.clearProperty("user.timezone");
        TimeZone.setDefault(null);
        if (zone.equals(TimeZone.getDefault().getID())) {
            ownProperties.remove("user.timezone");
        }
        System.setProperty("user.timezone", zone);
        TimeZone.setDefault(null);
    }

    /**
     * Runs in each new child. It sets the properties that the preloaded classes had set, and seeds
     * their random generators again.
     */
    static void inChild() {
        System.getProperties().putAll(ownProperties);
        Seeds.inChild();
    }
}
