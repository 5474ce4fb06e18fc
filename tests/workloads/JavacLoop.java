import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Compiles generated sources on the main thread, in memory, again and again. */
public class JavacLoop {
    static JavaFileObject source(int number) {
        StringBuilder text = new StringBuilder("import java.util.*; import java.util.stream.*;\n");
        text.append("class Unit" + number + "<T extends Comparable<T>> {\n");
        for (int i = 0; i < 6; i++) {
            text.append("Map<String, List<T>> group" + i + "(List<T> items, int limit) {\n"
                    + "  for (T item : items) switch (item.toString()) {\n"
                    + "    case \"a\": limit += " + i + "; break; default: limit--; }\n"
                    + "  try { new Thread() { public void run() { items.clear(); } }.start(); }\n"
                    + "  catch (IllegalStateException e) { throw new Error(\"at \" + limit, e); }\n"
                    + "  return items.stream().filter(item -> item != null).sorted().limit(limit)\n"
                    + "      .collect(Collectors.groupingBy(item -> item + \"" + i + "\"));\n"
                    + "}\n");
        }
        text.append("}\n");
        return new SimpleJavaFileObject(URI.create("text:///Unit" + number + ".java"),
                JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreErrors) {
                return text;
            }
        };
    }

    static JavaFileManager discarding(JavaFileManager files) {
        return new ForwardingJavaFileManager<JavaFileManager>(files) {
            @Override
            public JavaFileObject getJavaFileForOutput(Location location, String name,
                    JavaFileObject.Kind kind, FileObject sibling) {
                return new SimpleJavaFileObject(URI.create("nowhere:///class"), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return new ByteArrayOutputStream();
                    }
                };
            }
        };
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = discarding(compiler.getStandardFileManager(null, null, null));
        List<JavaFileObject> sources = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            sources.add(source(i));
        }
        while (compiler.getTask(null, files, null, Arrays.asList("-proc:none"), null, sources)
                .call()) {
            // Once more.
        }
    }
}
