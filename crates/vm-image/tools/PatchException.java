/**
 * Reports that a patch does not match the JDK, or breaks one of the rules that
 * {@code minidvm.overlay.Patch} states.
 */
final class PatchException extends RuntimeException {
    private static final long serialVersionUID = 1;

    PatchException(String place, String problem) {
        super(place + ": " + problem);
    }
}
