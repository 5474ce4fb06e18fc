import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;

/**
 * Is its own Java agent, and keeps redefining two classes of one shape, so that the methods of one
 * come to lie where the other's were. Only `left` calls Left, and only `right` calls Right. The
 * arguments are how many steps a run makes (with few, more samples meet a method's entry), how many
 * steps and runs lie between redefinitions, after how many of those it collects, or 0, and how many
 * values a constant of the classes takes in turn.
 */
public class Redefined {
    static Instrumentation instrumentation;
    static long sink;
    static int steps;

    static class Left {
        static int step(int value) {
            return value + "edition a".length();
        }

        static void run() {
            for (int i = 0; i < steps; i++) {
                sink += step(i);
            }
        }
    }

    static class Right {
        static int step(int value) {
            return value + "edition a".length();
        }

        static void run() {
            for (int i = 0; i < steps; i++) {
                sink += step(i);
            }
        }
    }

    static void left() {
        Left.run();
    }

    static void right() {
        Right.run();
    }

    static void redefine(Class<?> type, char edition) throws Exception {
        byte[] bytes = read(type).replace("edition a", "edition " + edition)
                .getBytes(StandardCharsets.ISO_8859_1);
        instrumentation.redefineClasses(new ClassDefinition(type, bytes));
    }

    static String read(Class<?> type) throws IOException {
        try (InputStream in = Redefined.class.getResourceAsStream(type.getName() + ".class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return new String(bytes, StandardCharsets.ISO_8859_1);
        }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] arguments) throws Exception {
        steps = Integer.parseInt(arguments[0]);
        int calls = Integer.parseInt(arguments[1]);
        int roundsPerCollection = Integer.parseInt(arguments[2]);
        int editions = Integer.parseInt(arguments[3]);
        java.util.Random random = new java.util.Random(1);
        System.out.println("ready");
        for (int round = 0;; round++) {
            char edition = (char) ('a' + round % editions);
            redefine(random.nextBoolean() ? Left.class : Right.class, edition);
            for (int i = 0; i < calls / (steps + 1); i++) {
                left();
                right();
            }
            if (roundsPerCollection > 0 && round % roundsPerCollection == 0) {
                System.gc();
            }
        }
    }
}
