/** The overlay does not fit the JDK, or breaks a rule of {@code minidvm.overlay.Patch}. */
final class PatchException extends RuntimeException {
    private static final long serialVersionUID = 1;

    PatchException(String place, String problem) {
        super(place + ": " + problem);
    }
}
