import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.function.IntUnaryOperator;

/**
 * Has a fresh copy of one class compiled again and again, by on-stack replacement too, and then
 * breaks what the compiler assumed while its frames are on the stack.
 */
public class DeoptStorm {
    static volatile Object sink;

    public static class Step {
        int apply(int number) {
            return number + 1;
        }
    }

    public static class LateStep extends Step {
        @Override
        int apply(int number) {
            return number + 2;
        }
    }

    public static class Victim implements IntUnaryOperator {
        Step step = new Step();

        int inner(int number, boolean surprise) {
            if (surprise) {
                step = new LateStep();
            }
            return step.apply(number);
        }

        int outer(int number, boolean surprise) {
            return inner(number, surprise) + new int[number & 15].length;
        }

        @Override
        public int applyAsInt(int rounds) {
            int sum = 0;
            for (int i = 0; i < rounds; i++) {
                sum += outer(i, i == rounds - 1000);
            }
            return sum;
        }
    }

    static class Copier extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("DeoptStorm$")) {
                return super.loadClass(name, resolve);
            }
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (InputStream in = getSystemResourceAsStream(name + ".class")) {
                for (int next; (next = in.read()) >= 0;) {
                    bytes.write(next);
                }
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
            return defineClass(name, bytes.toByteArray(), 0, bytes.size());
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        while (true) {
            Object victim = new Copier().loadClass("DeoptStorm$Victim").getConstructor()
                    .newInstance();
            sink = ((IntUnaryOperator) victim).applyAsInt(500000);
        }
    }
}
