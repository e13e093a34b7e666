package dalvik.system;

/** Thrown by an allocation that exceeds a limit set through {@link VMDebug}. */
public class AllocationLimitError extends VirtualMachineError {
    private static final long serialVersionUID = 1L;

    public AllocationLimitError() {}

    public AllocationLimitError(String message) {
        super(message);
    }
}
