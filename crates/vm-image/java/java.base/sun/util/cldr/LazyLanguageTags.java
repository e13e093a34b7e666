package sun.util.cldr;

import java.util.AbstractSet;
import java.util.Iterator;
import java.util.Set;
import java.util.function.Supplier;

/** The tags of the supported locales. English is always among them, so they are listed only for other questions. */
final class LazyLanguageTags extends AbstractSet<String> {
    private final Supplier<Set<String>> lister;
    /** Null until it is needed. Racing threads make equal sets. */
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
