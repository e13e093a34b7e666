package java.lang;

import dalvik.system.BaseDexClassLoader;
import java.io.InputStream;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import jdk.internal.loader.NativeLibraries;
import minidvm.loader.BootResources;
import minidvm.loader.JarPackages;
import minidvm.overlay.Add;
import minidvm.overlay.Lazy;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/** Boot makes a loader, so whatever only some programs need of one is made on first use. */
@Patch("java.lang.ClassLoader")
final class ClassLoaderPatch {
    @Shadow private String name;
    @Shadow private ClassLoader parent;
    @Shadow private Module unnamedModule;
    @Shadow private ConcurrentHashMap<String, Object> parallelLockMap;
    @Shadow private ConcurrentHashMap<String, Certificate[]> package2certs;
    @Shadow private ConcurrentHashMap<String, NamedPackage> packages;
    @Shadow private ProtectionDomain defaultDomain;
    @Shadow private NativeLibraries libraries;
    @Shadow Object assertionLock;
    /** The VM's side of this loader; 0 until it has one. */
    @Add private long vmLoader;

    @Shadow private native boolean trySetObjectField(String name, Object value);
    @Shadow private static native String nameAndId(ClassLoader loader);

    @Original("definePackage") private native Package definePlainPackage(Class<?> member);
    @Original("getDefinedPackage") private native Package recordedPackage(String name);
    @Original("packages") private native Stream<Package> recordedPackages();

    @Replace("<clinit>")
    private static void initialize() {}

    @Replace
    private ClassLoaderPatch(Void unused, String name, ClassLoader parent) {
        this.name = name;
        this.parent = parent;
        assertionLock = this;
        // No dex loader can be parallel-capable, since its superclass is not.
        if (!(self() instanceof BaseDexClassLoader) && self().isRegisteredAsParallelCapable()) {
            parallelLockMap = new ConcurrentHashMap<>();
            assertionLock = new Object();
        }
    }

    @Add
    private ClassLoader self() {
        return (ClassLoader) (Object) this;
    }

    @Lazy("nameAndId")
    private String describe() {
        return nameAndId(self());
    }

    @Lazy("nocerts")
    private static Certificate[] noCertificates() {
        return new Certificate[0];
    }

    @Lazy("unnamedModule")
    private Module unnamedModule() {
        if (unnamedModule == null) {
            trySetObjectField("unnamedModule", new Module(self()));
        }
        return unnamedModule;
    }

    @Lazy("package2certs")
    private ConcurrentHashMap<String, Certificate[]> packageCertificates() {
        if (package2certs == null) {
            trySetObjectField("package2certs", new ConcurrentHashMap<>());
        }
        return package2certs;
    }

    @Lazy("packages")
    private ConcurrentHashMap<String, NamedPackage> packagesByName() {
        if (packages == null) {
            trySetObjectField("packages", new ConcurrentHashMap<>());
        }
        return packages;
    }

    @Lazy("defaultDomain")
    private ProtectionDomain defaultDomain() {
        if (defaultDomain == null) {
            CodeSource nowhere = new CodeSource(null, (Certificate[]) null);
            trySetObjectField("defaultDomain", new ProtectionDomain(nowhere, null, self(), null));
        }
        return defaultDomain;
    }

    @Lazy("libraries")
    private NativeLibraries libraries() {
        if (libraries == null) {
            trySetObjectField("libraries", NativeLibraries.jniNativeLibraries(self()));
        }
        return libraries;
    }

    @Replace
    Package definePackage(Class<?> member) {
        if (self() instanceof BaseDexClassLoader && !member.isArray()) {
            definePackageFromManifest(member);
        }
        return definePlainPackage(member);
    }

    @Replace
    public final Package getDefinedPackage(String name) {
        if (self() instanceof BaseDexClassLoader && recordedPackage(name) == null) {
            definePackagesOfClassFiles();
        }
        return recordedPackage(name);
    }

    @Replace
    Stream<Package> packages() {
        if (self() instanceof BaseDexClassLoader) {
            definePackagesOfClassFiles();
        }
        return recordedPackages();
    }

    /** The JDK defines a package when it loads its first class. A dex loader waits until somebody asks. */
    @Add
    private void definePackagesOfClassFiles() {
        for (Class<?> member : JarPackages.loadedClassFiles(self())) {
            definePackage(member);
        }
    }

    @Add
    private void definePackageFromManifest(Class<?> member) {
        String packageName = member.getPackageName();
        if (packagesByName().get(packageName) instanceof Package) {
            return;
        }
        Map<String, String> attributes = JarPackages.attributes(member);
        if (!attributes.isEmpty()) {
            packagesByName().putIfAbsent(packageName, new Package(packageName,
                    attributes.get("Specification-Title"),
                    attributes.get("Specification-Version"),
                    attributes.get("Specification-Vendor"),
                    attributes.get("Implementation-Title"),
                    attributes.get("Implementation-Version"),
                    attributes.get("Implementation-Vendor"),
                    "true".equalsIgnoreCase(attributes.get("Sealed")) ? JarPackages.jarOf(member) : null,
                    self()));
        }
    }

    /** The library's own classes get their resources here, so this skips the making of a URL. */
    @Replace
    public static InputStream getSystemResourceAsStream(String name) {
        InputStream embedded = BootResources.open(name);
        return embedded != null ? embedded : ClassLoader.getSystemClassLoader().getResourceAsStream(name);
    }
}
