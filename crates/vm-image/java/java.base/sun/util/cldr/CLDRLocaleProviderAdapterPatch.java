package sun.util.cldr;

import java.util.Set;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** Listing the locales of the locale data takes longer than formatting a date, and English does not need the list. */
@Patch("sun.util.cldr.CLDRLocaleProviderAdapter")
final class CLDRLocaleProviderAdapterPatch {
    @Original("createLanguageTagSet") private native Set<String> listAllLanguageTags(String category);

    @Replace
    protected Set<String> createLanguageTagSet(String category) {
        return new LazyLanguageTags(() -> listAllLanguageTags(category));
    }
}
