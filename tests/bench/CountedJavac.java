import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/** JavacLoop's work, to order. Answers with the number of compilations. */
public class CountedJavac {
    public static void main(String[] arguments) throws IOException {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files =
                JavacLoop.discarding(compiler.getStandardFileManager(null, null, null));
        List<JavaFileObject> sources = new ArrayList<>();
        while (sources.size() < 8) {
            sources.add(JavacLoop.source(sources.size()));
        }
        Orders orders = new Orders();
        System.out.println("ready");
        while (true) {
            int count = 0;
            for (long deadline = orders.nextDeadline(); System.nanoTime() < deadline; count++) {
                compiler.getTask(null, files, null, Arrays.asList("-proc:none"), null, sources)
                        .call();
            }
            System.out.println("done " + count);
        }
    }
}
