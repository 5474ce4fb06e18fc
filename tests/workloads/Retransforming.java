import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.List;

/** A Java agent that retransforms the classes of java.util at the start, and then does nothing. */
public class Retransforming {
    public static void premain(String options, Instrumentation instrumentation) throws Exception {
        List<Class<?>> classes = new ArrayList<>();
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            if (type.getName().matches("java\\.util\\.\\w+")) {
                classes.add(type);
            }
        }
        instrumentation.retransformClasses(classes.toArray(new Class<?>[0]));
    }
}
