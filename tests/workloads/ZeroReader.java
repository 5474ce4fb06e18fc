import java.io.FileInputStream;
import java.io.IOException;

/** Keeps one thread in read(), and the collector and the compilers busy with another. */
public final class ZeroReader {
    static void readZeros() {
        byte[] block = new byte[8192];
        try (FileInputStream zeros = new FileInputStream("/dev/zero")) {
            while (zeros.read(block) > 0) {
                block[0]++;
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        new Thread(ZeroReader::readZeros, "reader of zeros, with a long name").start();
        System.out.println("ready");
        System.in.read();
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < 5_000; i++) {
                String.format("%d %s", i, Integer.toHexString(i)).matches("[0-9]+ .*f");
            }
            System.gc();
        }
        System.out.println("done");
    }
}
