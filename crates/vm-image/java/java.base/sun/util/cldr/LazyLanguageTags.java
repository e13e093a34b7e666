package sun.util.cldr;

import java.util.AbstractSet;
import java.util.Iterator;
import java.util.Set;
import java.util.function.Supplier;

/**
 * The language tags, such as {@code de-CH}, of all supported locales. The set is built when it is
 * first needed. English is always supported, so asking about it does not build the set.
 */
final class LazyLanguageTags extends AbstractSet<String> {
    private final Supplier<Set<String>> lister;

    /** The full set, or null until it is needed. Threads that race build equal sets. */
    private volatile Set<String> allTags;

    LazyLanguageTags(Supplier<Set<String>> lister) {
        this.lister = lister;
    }

    @Override
    public boolean contains(Object tag) {
        return "en".equals(tag) || "en-US".equals(tag) || allTags().contains(tag);
    }

    @Override
    public boolean isEmpty() {
        return false;
    }

    @Override
    public int size() {
        return allTags().size();
    }

    @Override
    public Iterator<String> iterator() {
        return allTags().iterator();
    }

    private Set<String> allTags() {
        if (allTags == null) {
            allTags = lister.get();
        }
        return allTags;
    }
}
