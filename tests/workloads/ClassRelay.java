import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads classes of one shape, runs each hot and has it unloaded, so that metadata and code come to
 * lie where others were. Class `Runner<digit>…` has method `spin<digit>`, and only `lane<digit>`
 * calls it.
 */
public class ClassRelay {
    static class Loader extends ClassLoader {
        Runnable define(String template, int lane, int serial) throws Exception {
            byte[] bytes = template.replace("Runner_00000", "Runner" + lane + (10000 + serial))
                    .replace("spin_", "spin" + lane).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor()
                    .newInstance();
        }
    }

    public static class Runner_00000 implements Runnable {
        long seed;

        void spin_() {
            for (int i = 0; i < 500; i++) {
                seed = seed * seed + 7;
            }
        }

        @Override
        public void run() {
            for (int i = 0; i < 40000; i++) {
                spin_();
            }
        }
    }

    static void lane0(Runnable runner) {
        runner.run();
    }

    static void lane1(Runnable runner) {
        runner.run();
    }

    static void lane2(Runnable runner) {
        runner.run();
    }

    static String template() throws IOException {
        try (InputStream in = ClassRelay.class.getResourceAsStream("ClassRelay$Runner_00000.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return new String(bytes, StandardCharsets.ISO_8859_1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = template();
        System.out.println("ready");
        for (int serial = 0;; serial = (serial + 1) % 90000) {
            if (serial % 3 == 0) {
                lane0(new Loader().define(template, 0, serial));
            } else if (serial % 3 == 1) {
                lane1(new Loader().define(template, 1, serial));
            } else {
                lane2(new Loader().define(template, 2, serial));
            }
            if (serial % 4 == 0) {
                System.gc();
            }
        }
    }
}
