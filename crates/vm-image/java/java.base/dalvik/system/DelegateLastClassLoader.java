package dalvik.system;

import java.io.IOException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import jdk.internal.loader.BootLoader;

/**
 * Android's class loader that prefers its own classes to those of its parent. It searches the class
 * library first, then its own path, and its parent last.
 */
public final class DelegateLastClassLoader extends PathClassLoader {
    private final boolean delegateResourceLoading;

    public DelegateLastClassLoader(String dexPath, ClassLoader parent) {
        this(dexPath, null, parent, true);
    }

    public DelegateLastClassLoader(String dexPath, String librarySearchPath, ClassLoader parent) {
        this(dexPath, librarySearchPath, parent, true);
    }

    /**
     * Creates a loader that asks its parent for resources only if {@code delegateResourceLoading}
     * is true.
     */
    public DelegateLastClassLoader(
            String dexPath, String librarySearchPath, ClassLoader parent,
            boolean delegateResourceLoading) {
        super(dexPath, librarySearchPath, parent);
        this.delegateResourceLoading = delegateResourceLoading;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Class<?> found = findLoadedClass(name);
        if (found == null) {
            found = BootLoader.loadClassOrNull(name);
        }
        try {
            return found != null ? found : findClass(name);
        } catch (ClassNotFoundException absentHere) {
            try {
                if (getParent() != null) {
                    return getParent().loadClass(name);
                }
            } catch (ClassNotFoundException absentInParent) {
                absentHere.addSuppressed(absentInParent);
            }
            throw absentHere;
        }
    }

    @Override
    public URL getResource(String name) {
        URL url = BootLoader.findResource(name);
        if (url == null) {
            url = findResource(name);
        }
        return url == null && asksParentForResources() ? getParent().getResource(name) : url;
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        List<URL> urls = Collections.list(BootLoader.findResources(name));
        urls.addAll(Collections.list(findResources(name)));
        if (asksParentForResources()) {
            urls.addAll(Collections.list(getParent().getResources(name)));
        }
        return Collections.enumeration(urls);
    }

    private boolean asksParentForResources() {
        return delegateResourceLoading && getParent() != null;
    }
}
