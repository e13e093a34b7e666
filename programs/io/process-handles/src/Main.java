import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;

/** How a program is found and started, and what its handle tells. */
public class Main extends Attempts {
    static String output(ProcessBuilder builder) throws Exception { return new String(builder.start().getInputStream().readAllBytes()).trim(); }

    public static void main(String[] args) throws Exception {
        Path script = Files.writeString(Path.of("script"), "echo no first line, \"[$1]\" \"[$2]\"\n");
        show("not executable", () -> output(new ProcessBuilder("./script")));
        script.toFile().setExecutable(true);
        show("script", () -> output(new ProcessBuilder("./script", "", "a b")));
        show("no such folder", () -> output(new ProcessBuilder("true").directory(new File("absent"))));
        ProcessBuilder bare = new ProcessBuilder("env");
        bare.environment().clear();
        bare.environment().put("PATH", "/absent");
        show("found on our own PATH", () -> output(bare));
        show("the child's own descriptors", () -> {
            try (var open = Files.newInputStream(script)) {
                return output(new ProcessBuilder("ls", "-l", "/proc/self/fd")).contains("/script");
            }
        });

        Process cat = new ProcessBuilder("cat", "-u").start();
        cat.getOutputStream().write(1);
        cat.getOutputStream().flush();
        cat.getInputStream().read();
        ProcessHandle handle = cat.toHandle(), self = ProcessHandle.current();
        show("family", () -> all(handle.parent().get().equals(self), self.children().anyMatch(handle::equals), self.descendants().anyMatch(handle::equals)));
        ProcessHandle.Info info = handle.info();
        show("info", () -> all(info.command().isPresent(), info.arguments().get(), info.user().equals(self.info().user()),
                !info.startInstant().get().isBefore(self.info().startInstant().get())));
        show("terminated", () -> all(handle.destroy(), cat.waitFor(), handle.isAlive(), handle.destroy()));
    }
}
