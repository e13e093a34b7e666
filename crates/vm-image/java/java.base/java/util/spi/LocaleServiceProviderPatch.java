package java.util.spi;

import java.util.Locale;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import sun.util.locale.provider.AvailableLanguageTags;

@Patch("java.util.spi.LocaleServiceProvider")
final class LocaleServiceProviderPatch {
    @Original("isSupportedLocale") private native boolean isAmongAvailableLocales(Locale locale);

    /**
     * The JDK's body makes every available locale, about a thousand, to compare with this one. The library's own
     * providers make them from their language tags and add the root, so finding the tag gives the same answer.
     */
    @Replace
    public boolean isSupportedLocale(Locale locale) {
        if ((Object) this instanceof AvailableLanguageTags provider) {
            Locale plain = locale.stripExtensions();
            String tag = plain.toLanguageTag();
            if (plain.equals(Locale.ROOT)
                    || provider.getAvailableLanguageTags().contains(tag) && Locale.forLanguageTag(tag).equals(plain)) {
                return true;
            }
        }
        return isAmongAvailableLocales(locale);
    }
}
