import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Random;

/**
 * Keeps loading two classes of one shape and has them unloaded, so that each comes back to where
 * both have been. Only `left` calls Left, and only `right` calls Right. The argument is how many
 * runs a class makes. With a second one, another thread runs code that is never unloaded.
 */
public class Reloaded {
    static class Loader extends ClassLoader {
        Runnable define(byte[] bytes) throws Exception {
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor()
                    .newInstance();
        }
    }

    public static class Left implements Runnable {
        int sum;

        void step() {
            sum++;
        }

        @Override
        public void run() {
            step();
        }
    }

    public static class Right implements Runnable {
        int sum;

        void step() {
            sum++;
        }

        @Override
        public void run() {
            step();
        }
    }

    static class Bystander extends Thread {
        final Random random = new Random(1);

        Bystander() {
            super("Bystander");
        }

        @Override
        public void run() {
            for (;;) {
                random.nextInt();
            }
        }
    }

    static void left(Runnable runner, int runs) {
        for (int i = 0; i < runs; i++) {
            runner.run();
        }
    }

    static void right(Runnable runner, int runs) {
        for (int i = 0; i < runs; i++) {
            runner.run();
        }
    }

    static byte[] read(String name) throws IOException {
        try (InputStream in = Reloaded.class.getResourceAsStream("Reloaded$" + name + ".class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return bytes;
        }
    }

    public static void main(String[] arguments) throws Exception {
        int runs = Integer.parseInt(arguments[0]);
        byte[] left = read("Left"), right = read("Right");
        Random random = new Random(1);
        if (arguments.length > 1) {
            new Bystander().start();
        }
        System.out.println("ready");
        for (;;) {
            if (random.nextBoolean()) {
                left(new Loader().define(left), runs);
            } else {
                right(new Loader().define(right), runs);
            }
            System.gc();
        }
    }
}
