package sun.util.cldr;

import java.util.Set;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Postpones listing the supported locales.
 *
 * <p>The JDK builds the set of all their language tags before it uses any locale, which takes
 * longer than formatting a date. This patch returns a {@link LazyLanguageTags}, so that a program
 * that uses only English never builds it.
 */
@Patch("sun.util.cldr.CLDRLocaleProviderAdapter")
final class CLDRLocaleProviderAdapterPatch {
    @Original("createLanguageTagSet")
    private native Set<String> listAllLanguageTags(String category);

    @Replace
    protected Set<String> createLanguageTagSet(String category) {
        return new LazyLanguageTags(() -> listAllLanguageTags(category));
    }
}
