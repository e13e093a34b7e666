import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.FileSystems;
import java.nio.file.WatchService;
import java.util.concurrent.FutureTask;

/** A thread that waits in the kernel holds up no collection, and comes back when it is told to. */
public class Main extends Attempts {
    interface Waker { void wake(Thread thread) throws Exception; }

    static void block(String label, Attempt wait, Waker waker) throws Exception {
        FutureTask<Object> task = new FutureTask<>(wait::run);
        Thread thread = new Thread(task);
        thread.start();
        while (!isWaiting(thread.getStackTrace())) {
            Thread.sleep(5);
        }
        System.gc();
        waker.wake(thread);
        show(label, task::get);
    }

    static boolean isWaiting(StackTraceElement[] frames) {
        return frames.length > 0 && frames[0].isNativeMethod() && frames[0].getMethodName().matches("read.*|accept|receive0|wait|park");
    }

    public static void main(String[] args) throws Exception {
        InetSocketAddress anyPort = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        Process cat = new ProcessBuilder("cat").start();
        block("stream", () -> cat.getInputStream().read(), thread -> cat.getOutputStream().close());
        Pipe pipe = Pipe.open();
        block("pipe", () -> pipe.source().read(ByteBuffer.allocate(1)), Thread::interrupt);
        ServerSocketChannel server = ServerSocketChannel.open().bind(anyPort);
        block("accept", server::accept, thread -> server.close());
        DatagramChannel datagrams = DatagramChannel.open().bind(anyPort);
        block("receive", () -> datagrams.receive(ByteBuffer.allocate(1)), thread -> datagrams.close());
        Selector selector = Selector.open();
        block("select", selector::select, thread -> selector.wakeup());
        WatchService watcher = FileSystems.getDefault().newWatchService();
        block("watch", watcher::take, thread -> watcher.close());
    }
}
