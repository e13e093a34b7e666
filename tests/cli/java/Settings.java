import java.text.DateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.TimeZone;

/** Prints the default locale, the default time zone, or a date in the default format. */
public class Settings {
    public static void main(String[] args) {
        System.out.println(switch (args[0]) {
            case "locale" -> Locale.getDefault() + String.format(" %.1f", 1.5);
            case "zone" -> TimeZone.getDefault().getID() + " " + TimeZone.getDefault().useDaylightTime();
            default -> DateFormat.getDateTimeInstance().format(new Date(0));
        });
    }
}
