import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.zip.Adler32;

/**
 * Spends its time in hand-written code of the JVM, much of which pushes registers in the midst of a
 * compiled method. Calls go from {@code main} through {@code text} or {@code numbers} to one leaf.
 */
public class Intrinsics {
    static final int LENGTH = 3000;
    static char[] chars = new String(new char[LENGTH]).replace('\0', 'a').toCharArray();
    static String narrow = new String(chars) + "b";
    static String otherNarrow = new String(chars) + "c";
    static String wide = new String(chars) + "\u20ac";
    static String otherWide = new String(chars) + "\u20ad";
    static byte[] bytes = narrow.getBytes(StandardCharsets.ISO_8859_1);
    static byte[] otherBytes = otherNarrow.getBytes(StandardCharsets.ISO_8859_1);
    static BigInteger big = BigInteger.valueOf(3).pow(700);
    static volatile double real = 12345.678;
    static volatile long sink;

    static void compare() {
        sink = narrow.compareTo(otherNarrow) + wide.compareTo(otherWide) + narrow.compareTo(wide)
                + wide.compareTo(narrow);
    }

    static void search() {
        sink = narrow.indexOf('b') + wide.indexOf('\u20ac') + wide.indexOf("some word")
                + (narrow.equals(otherNarrow) || Arrays.equals(bytes, otherBytes) ? 1 : 0);
    }

    static void convert() {
        sink = new String(chars).length() + narrow.toCharArray().length
                + new String(bytes, StandardCharsets.UTF_8).length()
                + Base64.getEncoder().encode(bytes).length;
    }

    static void multiply() {
        sink = big.multiply(big.add(BigInteger.ONE)).bitLength() + big.multiply(big).bitLength();
    }

    static void approximate() {
        for (int i = 0; i < 10; i++) {
            sink = (long) (Math.sin(real) + Math.tan(real) + Math.log(real) + Math.exp(-real)
                    + real % 0.37) + (int) (real * 1e30);
        }
    }

    static void hash() {
        Adler32 checksum = new Adler32();
        checksum.update(bytes, 0, LENGTH);
        sink = checksum.getValue() + Arrays.hashCode(bytes);
    }

    static void text() {
        compare();
        search();
        convert();
    }

    static void numbers() {
        multiply();
        approximate();
        hash();
    }

    public static void main(String[] arguments) {
        for (int i = 0;; i++) {
            text();
            numbers();
            if (i == 30000) {
                System.out.println("ready");
            }
        }
    }
}
