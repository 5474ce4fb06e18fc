import java.nio.file.Paths;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Prints, for each JFR file, how many events with a stack the JDK finds, and their weight. */
public class SumEvents {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            long count = 0;
            long weight = 0;
            for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(file))) {
                if (event.hasField("stackTrace")) {
                    count++;
                    weight += event.hasField("weight") ? event.getLong("weight") : 0;
                }
            }
            System.out.println(count + " " + weight);
        }
    }
}
