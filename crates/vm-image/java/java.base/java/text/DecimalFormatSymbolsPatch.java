package java.text;

import java.util.Locale;
import minidvm.overlay.Add;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;

/**
 * Formatting any number asks for these symbols, and finding them starts the locale providers, which costs many times
 * more than boot. The locales that most programs run in have the plain ones, so they need no provider.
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
        return isPlain(locale) ? new DecimalFormatSymbols(locale) : askProvider(locale);
    }

    @Replace
    private void initialize(Locale locale) {
        if (!isPlain(locale)) {
            initializeFromProvider(locale);
            return;
        }
        this.locale = locale;
        zeroDigit = '0';
        digit = '#';
        decimalSeparator = monetarySeparator = '.';
        groupingSeparator = monetaryGroupingSeparator = ',';
        patternSeparator = ';';
        percentText = String.valueOf(percent = '%');
        perMillText = String.valueOf(perMill = '\u2030');
        minusSignText = String.valueOf(minusSign = '-');
        exponentialSeparator = String.valueOf(exponential = 'E');
        infinity = "\u221e";
        NaN = "NaN";
    }

    @Add
    private static boolean isPlain(Locale locale) {
        return (locale.equals(Locale.ROOT) || locale.equals(Locale.ENGLISH) || locale.equals(Locale.US))
                && System.getProperty("java.locale.providers") == null;
    }
}
