package android.os;

/**
 * Android's description of the device that a program runs on. Most values can be set through the
 * system property that has the same name as on Android, as in {@code -D ro.product.model=Pixel}.
 */
public class Build {
    public static final String UNKNOWN = "unknown";

    public static final String BOARD = property("ro.product.board");
    public static final String BOOTLOADER = property("ro.bootloader");
    public static final String BRAND = System.getProperty("ro.product.brand", "minidvm");
    public static final String DEVICE = property("ro.product.device");
    public static final String DISPLAY = property("ro.build.display.id");
    public static final String FINGERPRINT = property("ro.build.fingerprint");
    public static final String HARDWARE = property("ro.hardware");
    public static final String HOST = property("ro.build.host");
    public static final String ID = property("ro.build.id");
    public static final String MANUFACTURER = property("ro.product.manufacturer");
    public static final String MODEL = System.getProperty("ro.product.model", "minidvm");
    public static final String PRODUCT = property("ro.product.name");
    public static final String SERIAL = property("ro.serialno");
    public static final String TAGS = System.getProperty("ro.build.tags", "release-keys");
    public static final String TYPE = System.getProperty("ro.build.type", "user");
    public static final String USER = property("ro.build.user");
    public static final long TIME = Long.getLong("ro.build.date.utc", 0) * 1000;

    public static final String[] SUPPORTED_ABIS =
            System.getProperty("ro.product.cpu.abilist", hostAbi()).split(",");
    public static final String[] SUPPORTED_64_BIT_ABIS = {SUPPORTED_ABIS[0]};
    public static final String[] SUPPORTED_32_BIT_ABIS = {};
    public static final String CPU_ABI = SUPPORTED_ABIS[0];
    public static final String CPU_ABI2 = "";

    public Build() {}

    /**
     * The version of Android. The default is Android 14, the first version whose class library is
     * based on Java 17.
     */
    public static class VERSION {
        public static final int SDK_INT = Integer.getInteger("ro.build.version.sdk", 34);
        public static final String SDK = Integer.toString(SDK_INT);
        public static final int PREVIEW_SDK_INT = 0;
        public static final String RELEASE = System.getProperty("ro.build.version.release", "14");
        public static final String CODENAME =
                System.getProperty("ro.build.version.codename", "REL");
        public static final String INCREMENTAL = property("ro.build.version.incremental");
        public static final String SECURITY_PATCH =
                System.getProperty("ro.build.version.security_patch", "");
        public static final String BASE_OS = System.getProperty("ro.build.version.base_os", "");

        public VERSION() {}
    }

    private static String property(String name) {
        return System.getProperty(name, UNKNOWN);
    }

    private static String hostAbi() {
        return System.getProperty("os.arch").equals("aarch64") ? "arm64-v8a" : "x86_64";
    }
}
