import static java.net.StandardSocketOptions.*;

import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.concurrent.Future;

/** Options, errors, and the less common kinds of socket. Each talks only to another that this program has opened. */
public class Main extends Attempts {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(LOOPBACK, 0);

    static ByteBuffer bytes(String text) { return ByteBuffer.wrap(text.getBytes()); }

    public static void main(String[] args) throws Exception {
        NetworkInterface local = NetworkInterface.getByInetAddress(LOOPBACK);
        show("interface", () -> all(local.isLoopback(), local.isUp(), local.getMTU() > 0, local.getHardwareAddress(),
                local.equals(NetworkInterface.getByIndex(local.getIndex())), NetworkInterface.getByName("no such")));
        try (Socket deaf = new Socket()) {
            deaf.bind(ANY_PORT);
            show("not listening", () -> new Socket(LOOPBACK, deaf.getLocalPort()));
            show("port taken", () -> SocketChannel.open().bind(deaf.getLocalSocketAddress()));
        }
        try (ServerSocket server = new ServerSocket(0, 1, LOOPBACK); Socket client = new Socket(LOOPBACK, server.getLocalPort())) {
            Socket peer = server.accept();
            show("peer", () -> all(peer.getInetAddress(), peer.getPort() == client.getLocalPort()));
            client.setOption(SO_RCVBUF, 40_000).setOption(SO_KEEPALIVE, true).setOOBInline(true);
            show("options", () -> all(client.getReceiveBufferSize(), client.getKeepAlive(), client.getSoLinger()));
            peer.sendUrgentData(42);
            show("urgent", () -> all(client.getInputStream().read(), client.getInputStream().available()));
            peer.setSoLinger(true, 0);
            peer.close();
            show("reset", () -> client.getInputStream().read());
        }
        try (DatagramChannel from = DatagramChannel.open().bind(ANY_PORT); DatagramChannel to = DatagramChannel.open().bind(ANY_PORT)) {
            from.connect(to.getLocalAddress()).write(new ByteBuffer[] {bytes("post"), bytes("card")});
            ByteBuffer inbox = ByteBuffer.allocate(16);
            show("datagram", () -> all(to.receive(inbox).equals(from.getLocalAddress()), inbox.position(), from.disconnect().isConnected()));
            show("no datagram", () -> all(to.configureBlocking(false).isBlocking(), to.receive(inbox), to.getOption(IP_MULTICAST_TTL)));
        }
        UnixDomainSocketAddress path = UnixDomainSocketAddress.of("socket");
        try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(path);
                SocketChannel client = SocketChannel.open(path); SocketChannel peer = server.accept()) {
            show("unix domain", () -> all(server.getLocalAddress(), peer.getRemoteAddress(), client.write(bytes("abc")), peer.read(bytes("....."))));
            show("long path", () -> ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(UnixDomainSocketAddress.of("x".repeat(200))));
        }
        try (AsynchronousServerSocketChannel server = AsynchronousServerSocketChannel.open().bind(ANY_PORT);
                AsynchronousSocketChannel client = AsynchronousSocketChannel.open()) {
            Future<AsynchronousSocketChannel> peer = server.accept();
            client.connect(server.getLocalAddress()).get();
            Future<Integer> read = peer.get().read(bytes("....."));
            show("asynchronous", () -> all(client.write(bytes("abcd")).get(), read.get()));
        }
        show("inherited", System::inheritedChannel);
    }
}
