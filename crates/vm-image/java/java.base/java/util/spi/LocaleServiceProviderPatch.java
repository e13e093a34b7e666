package java.util.spi;

import java.util.Locale;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import sun.util.locale.provider.AvailableLanguageTags;

/**
 * Speeds up the test of whether a provider supports a locale.
 *
 * <p>The JDK creates every available locale, about a thousand, and compares each with the requested
 * one. The class library's own providers support the root locale, and one locale for each entry in
 * a set of language tags. This patch therefore first looks for the requested locale's tag in that
 * set, and uses the JDK's code only if the tag is not there.
 */
@Patch("java.util.spi.LocaleServiceProvider")
final class LocaleServiceProviderPatch {
    @Original("isSupportedLocale") private native boolean isAmongAvailableLocales(Locale locale);

    @Replace
    public boolean isSupportedLocale(Locale locale) {
        if ((Object) this instanceof AvailableLanguageTags provider) {
            Locale plain = locale.stripExtensions();
            String tag = plain.toLanguageTag();
            if (plain.equals(Locale.ROOT)) {
                return true;
            }
            // A tag cannot express every locale, so check that it converts back to this one.
            if (provider.getAvailableLanguageTags().contains(tag)
                && Locale.forLanguageTag(tag).equals(plain)) {
                return true;
            }
        }
        return isAmongAvailableLocales(locale);
    }
}
