import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.List;
import java.util.Locale;

/** The locales whose symbols come from no provider have the ones that a provider would give. */
public class Main {
    public static void main(String[] args) {
        for (Locale locale : List.of(Locale.ROOT, Locale.ENGLISH, Locale.US)) {
            DecimalFormatSymbols s = DecimalFormatSymbols.getInstance(locale);
            List<Object> symbols = List.of(s.getZeroDigit(), s.getDigit(), s.getDecimalSeparator(),
                    s.getGroupingSeparator(), s.getMonetaryDecimalSeparator(), s.getMonetaryGroupingSeparator(),
                    s.getPatternSeparator(), s.getPercent(), s.getPerMill(), s.getMinusSign(), s.getExponentSeparator(),
                    s.getInfinity(), s.getNaN(), s.getCurrencySymbol(), s.getInternationalCurrencySymbol());
            System.out.println("'" + locale + "' " + symbols);
            System.out.println(new DecimalFormat("#,##0.0%;(#)", s).format(-1234.5) + " "
                    + new DecimalFormat("0.0E0\u2030", s).format(-0.5) + " " + String.format(locale, "%,010.2f", 1234.5));
        }
    }
}
