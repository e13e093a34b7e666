package minidvm.host;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TimeZone;

/** Names a time zone of which the host has only the rules, by finding the library's zone that keeps the same time. */
final class ZoneMatcher {
    private static final long DAY_MILLIS = 86_400_000L;

    private ZoneMatcher() {}

    /**
     * Returns the zone that agrees with the host's for the longest time, counting back from the last day. It is null
     * if no zone agrees on the last {@code leastDays} days.
     *
     * @param offsets the host's offset from UTC, in seconds, at the start of each day since 1970
     */
    static String find(int[] offsets, int leastDays) {
        String[] names = TimeZone.getAvailableIDs();
        Arrays.sort(names);
        String best = null;
        int bestDays = leastDays - 1;
        for (String name : preferredFirst(names)) {
            int days = daysInAgreement(TimeZone.getTimeZone(name), offsets);
            if (days > bestDays) {
                best = name;
                bestDays = days;
            }
        }
        return best;
    }

    /** Of zones that keep the same time, one with a name such as {@code Europe/Berlin} is the likeliest. */
    private static List<String> preferredFirst(String[] names) {
        List<String> preferred = new ArrayList<>();
        List<String> others = new ArrayList<>();
        for (String name : names) {
            String area = name.substring(0, name.indexOf('/') + 1);
            boolean isPopulous = List.of("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/").contains(area);
            (isPopulous ? preferred : others).add(name);
        }
        preferred.addAll(others);
        return preferred;
    }

    private static int daysInAgreement(TimeZone zone, int[] offsets) {
        int day = offsets.length - 1;
        while (day >= 0 && zone.getOffset(day * DAY_MILLIS) == offsets[day] * 1000) {
            day--;
        }
        return offsets.length - 1 - day;
    }
}
