import java.nio.ByteBuffer;
import java.util.zip.*;

/** zlib between arrays and direct buffers, with dictionaries, new settings and damage. */
public class Main extends Attempts {
    static final byte[] TEXT = "to be or not to be, that is the question; ".repeat(50).getBytes(), DICTIONARY = "that is the question".getBytes();

    static ByteBuffer buffer(boolean direct, int size) { return direct ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size); }
    static ByteBuffer buffer(boolean direct, byte[] content) { return buffer(direct, content.length).put(content).flip(); }

    static long sum(Checksum sum, ByteBuffer bytes) {
        sum.update(7);
        sum.update(bytes.duplicate().position(1));
        return sum.getValue();
    }

    static Object roundTrip(boolean directText, boolean directPacked) throws DataFormatException {
        Deflater deflater = new Deflater();
        deflater.setDictionary(buffer(directText, DICTIONARY));
        deflater.setInput(buffer(directText, TEXT));
        ByteBuffer packed = buffer(directPacked, 4096), unpacked = buffer(directText, TEXT.length);
        deflater.deflate(packed, Deflater.SYNC_FLUSH);
        deflater.setStrategy(Deflater.HUFFMAN_ONLY);
        deflater.finish();
        while (!deflater.finished()) {
            deflater.deflate(packed);
        }
        Inflater inflater = new Inflater();
        inflater.setInput(packed.flip());
        Object asks = all(inflater.inflate(unpacked), inflater.needsDictionary(), inflater.getAdler());
        inflater.setDictionary(buffer(directPacked, DICTIONARY));
        inflater.inflate(unpacked);
        return all(asks, inflater.finished(), unpacked.flip().equals(ByteBuffer.wrap(TEXT)), sum(new CRC32(), packed), sum(new Adler32(), packed));
    }

    public static void main(String[] args) throws Exception {
        for (int kinds = 0; kinds < 4; kinds++) {
            int direct = kinds;
            show("round trip", () -> roundTrip(direct / 2 == 1, direct % 2 == 1));
        }
        Inflater inflater = new Inflater(true);
        inflater.setInput(new byte[] {0, 2, 0, -3, -1, 'o', 'k', 7});
        show("damaged", () -> inflater.inflate(new byte[10]));
        show("before the damage", () -> all(inflater.getBytesRead(), inflater.getBytesWritten()));
        show("unwanted dictionary", () -> { new Inflater().setDictionary(DICTIONARY); return null; });
        show("no such level", () -> new Deflater(12));
    }
}
