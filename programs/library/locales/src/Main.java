import java.text.BreakIterator;
import java.text.Collator;
import java.text.NumberFormat;
import java.time.LocalDate;
import java.time.format.DateTimeFormatter;
import java.time.format.FormatStyle;
import java.time.temporal.WeekFields;
import java.util.ArrayList;
import java.util.Currency;
import java.util.List;
import java.util.Locale;
import java.util.TimeZone;

/** Each kind of locale data: formats, names, calendars, collation rules, and the dictionary for Thai. */
public class Main {
    public static void main(String[] args) {
        DateTimeFormatter fullDate = DateTimeFormatter.ofLocalizedDate(FormatStyle.FULL);
        for (String tag : List.of("en-GB", "de-CH", "ru-RU", "ja-JP", "ar-EG")) {
            Locale locale = Locale.forLanguageTag(tag);
            System.out.println(String.join(" | ", tag,
                    String.format(locale, "%,.2f", -1234567.5),
                    NumberFormat.getCurrencyInstance(locale).format(12.5),
                    fullDate.withLocale(locale).format(LocalDate.of(2024, 3, 5)),
                    WeekFields.of(locale).getFirstDayOfWeek().toString(),
                    Locale.FRANCE.getDisplayName(locale),
                    Currency.getInstance("JPY").getDisplayName(locale),
                    TimeZone.getTimeZone("Europe/Paris").getDisplayName(locale)));
        }

        List<String> words = new ArrayList<>(List.of("\u00e4pple", "zebra", "apa"));
        words.sort(Collator.getInstance(Locale.forLanguageTag("sv")));
        System.out.println(words);

        BreakIterator thaiWords = BreakIterator.getWordInstance(Locale.forLanguageTag("th"));
        thaiWords.setText("\u0e01\u0e32\u0e23\u0e17\u0e14\u0e25\u0e2d\u0e07");
        System.out.println(thaiWords.next() + " " + thaiWords.next());
    }
}
