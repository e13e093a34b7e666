package dalvik.system;

/** Thrown by the allocation that a limit set through {@link VMDebug} refuses. */
public class AllocationLimitError extends VirtualMachineError {
    private static final long serialVersionUID = 1L;

    public AllocationLimitError() {}

    public AllocationLimitError(String message) {
        super(message);
    }
}
