package java.text;

import java.util.Locale;
import minidvm.overlay.Add;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Supplies the number symbols of the most common locales without a locale provider.
 *
 * <p>Formatting any number needs these symbols. The JDK gets them from its locale providers, and
 * starting those takes many times longer than starting the VM. This patch has the symbols of the
 * root locale, English and US English built in. Other locales still use the providers.
 */
@Patch("java.text.DecimalFormatSymbols")
final class DecimalFormatSymbolsPatch {
    @Shadow private Locale locale;
    @Shadow private char zeroDigit;
    @Shadow private char digit;
    @Shadow private char decimalSeparator;
    @Shadow private char groupingSeparator;
    @Shadow private char monetarySeparator;
    @Shadow private char monetaryGroupingSeparator;
    @Shadow private char patternSeparator;
    @Shadow private char percent;
    @Shadow private String percentText;
    @Shadow private char perMill;
    @Shadow private String perMillText;
    @Shadow private char minusSign;
    @Shadow private String minusSignText;
    @Shadow private char exponential;
    @Shadow private String exponentialSeparator;
    @Shadow private String infinity;
    @Shadow private String NaN;

    @Original("getInstance") private static native DecimalFormatSymbols askProvider(Locale locale);

    @Original("initialize") private native void initializeFromProvider(Locale locale);

    @Replace
    public static final DecimalFormatSymbols getInstance(Locale locale) {
        return hasBuiltInSymbols(locale) ? new DecimalFormatSymbols(locale) : askProvider(locale);
    }

    @Replace
    private void initialize(Locale locale) {
        if (!hasBuiltInSymbols(locale)) {
            initializeFromProvider(locale);
            return;
        }
        this.locale = locale;
        zeroDigit = '0';
        digit = '#';
        decimalSeparator = '.';
        monetarySeparator = '.';
        groupingSeparator = ',';
        monetaryGroupingSeparator = ',';
        patternSeparator = ';';
        percent = '%';
        percentText = String.valueOf(percent);
        perMill = '\u2030';
        perMillText = String.valueOf(perMill);
        minusSign = '-';
        minusSignText = String.valueOf(minusSign);
        exponential = 'E';
        exponentialSeparator = String.valueOf(exponential);
        infinity = "\u221e";
        NaN = "NaN";
    }

    /**
     * Returns whether the built-in symbols apply. They do not if the property
     * {@code java.locale.providers} is set, because other providers may have other symbols.
     */
    @Add
    private static boolean hasBuiltInSymbols(Locale locale) {
        return (locale.equals(Locale.ROOT) || locale.equals(Locale.ENGLISH)
                || locale.equals(Locale.US))
                && System.getProperty("java.locale.providers") == null;
    }
}
