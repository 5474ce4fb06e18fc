import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.ByteBuffer;

/**
 * Is its own Java agent. It calls Worker from `before` until a line of input comes, redefines it
 * with its code 1,000 lines further down, and calls it from `after`. Each prints Worker's line as
 * the JVM's own stack trace has it.
 */
public class MovedLines {
    static Instrumentation instrumentation;
    static Object sink;

    static class Worker {
        static int work(boolean tells) { sink = new int[64]; return tells ? callersLine() : 0; }
    }

    static int callersLine() {
        return new Throwable().getStackTrace()[1].getLineNumber();
    }

    static int workUntilInput() throws Exception {
        int line = Worker.work(true);
        System.out.println("line " + line);
        while (System.in.available() == 0) {
            for (int i = 0; i < 10_000; i++) {
                Worker.work(false);
            }
        }
        System.in.read();
        return line;
    }

    static int before() throws Exception {
        return workUntilInput();
    }

    static void after() throws Exception {
        workUntilInput();
    }

    /** A LineNumberTable of one entry is: its length (6), the count (1), the index (0), the line. */
    static void move(int line) throws Exception {
        InputStream in = MovedLines.class.getResourceAsStream("MovedLines$Worker.class");
        ByteBuffer bytes = ByteBuffer.allocate(in.available());
        new DataInputStream(in).readFully(bytes.array());
        for (int i = 0; i + 10 <= bytes.capacity(); i++) {
            if (bytes.getLong(i) == 0x6_0001_0000L && bytes.getShort(i + 8) == line) {
                bytes.putShort(i + 8, (short) (line + 1000));
            }
        }
        instrumentation.redefineClasses(new ClassDefinition(Worker.class, bytes.array()));
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        move(before());
        after();
        System.in.read();
    }
}
