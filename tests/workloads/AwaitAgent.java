import java.nio.file.Files;
import java.nio.file.Paths;

/** Exits as soon as a collector's agent is at work in it, and fails if none comes. */
public final class AwaitAgent {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 3000; i++) {
            byte[] maps = Files.readAllBytes(Paths.get("/proc/self/maps"));
            if (new String(maps, "ISO-8859-1").contains("asprof-shared")) {
                System.out.println("profiled");
                return;
            }
            Thread.sleep(10);
        }
        System.exit(1);
    }
}
