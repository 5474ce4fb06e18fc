import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Each line of standard input asks for so many milliseconds of work. In between, the JVM rests. */
class Orders {
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

    /** Waits for an order, and returns the System.nanoTime at which its work ends. */
    long nextDeadline() throws IOException {
        String line = input.readLine();
        if (line == null) {
            System.exit(0);
        }
        return System.nanoTime() + Long.parseLong(line) * 1000000;
    }
}
