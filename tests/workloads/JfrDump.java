import java.io.PrintStream;
import java.nio.file.Paths;
import java.time.Instant;
import java.util.StringJoiner;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Prints what the JDK's reader finds in a JFR file: a line of JSON for each event of a thread. */
public class JfrDump {
    static final String[] VALUES = {"state", "weight", "samples", "allocationSize", "tlabSize"};
    static final String[] CLASSES = {"objectClass", "monitorClass", "parkedClass", "thrownClass"};

    public static void main(String[] arguments) throws Exception {
        PrintStream out = new PrintStream(new java.io.BufferedOutputStream(System.out));
        try (RecordingFile file = new RecordingFile(Paths.get(arguments[0]))) {
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                if (event.hasField("sampledThread") || event.hasField("eventThread")) {
                    out.println(describe(event));
                }
            }
        }
        out.flush();
    }

    static String describe(RecordedEvent event) {
        StringJoiner json = new StringJoiner(",", "{", "}");
        Instant start = event.getStartTime();
        add(json, "type", event.getEventType().getName());
        add(json, "label", event.getEventType().getLabel());
        add(json, "time", start.getEpochSecond() * 1_000_000_000L + start.getNano());
        add(json, "duration", event.getDuration().toNanos());
        RecordedThread thread =
                event.getThread(event.hasField("sampledThread") ? "sampledThread" : "eventThread");
        if (thread != null) {
            String javaName = thread.getJavaName();
            add(json, "thread", javaName != null ? javaName : thread.getOSName());
            add(json, "tid", thread.getOSThreadId());
            if (thread.getThreadGroup() != null) {
                add(json, "group", thread.getThreadGroup().getName());
            }
        }
        for (String name : VALUES) {
            if (event.hasField(name)) {
                add(json, name, event.getValue(name));
            }
        }
        if (event.hasField("samplingPeriod")) {
            add(json, "samplingPeriod", event.getDuration("samplingPeriod").toNanos());
        }
        for (String name : CLASSES) {
            RecordedClass type = event.hasField(name) ? event.getClass(name) : null;
            if (type != null) {
                add(json, "class", type.getName());
            }
        }
        RecordedStackTrace stack = event.getStackTrace();
        if (stack != null) {
            add(json, "truncated", stack.isTruncated());
            json.add("\"frames\":" + describe(stack));
        }
        return json.toString();
    }

    /** Leaf first: class, method, line, type. */
    static String describe(RecordedStackTrace stack) {
        StringJoiner frames = new StringJoiner(",", "[", "]");
        for (RecordedFrame frame : stack.getFrames()) {
            frames.add("[" + quote(frame.getMethod().getType().getName()) + ","
                    + quote(frame.getMethod().getName()) + "," + frame.getLineNumber() + ","
                    + quote(frame.getType()) + "]");
        }
        return frames.toString();
    }

    static void add(StringJoiner json, String name, Object value) {
        json.add(quote(name) + ":" + (value instanceof String ? quote((String) value) : value));
    }

    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char letter : text.toCharArray()) {
            boolean plain = letter >= ' ' && letter < 127 && letter != '"' && letter != '\\';
            quoted.append(plain ? String.valueOf(letter) : String.format("\\u%04x", (int) letter));
        }
        return quoted.append('"').toString();
    }
}
