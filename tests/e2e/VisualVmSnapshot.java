import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.PrintStream;
import org.graalvm.visualvm.lib.jfluid.global.CommonConstants;
import org.graalvm.visualvm.lib.jfluid.results.cpu.CPUResultsSnapshot;
import org.graalvm.visualvm.lib.jfluid.results.cpu.FlatProfileContainer;
import org.graalvm.visualvm.lib.jfluid.results.cpu.PrestimeCPUCCTNode;
import org.graalvm.visualvm.lib.profiler.LoadedSnapshot;

/** Prints the rows that VisualVM shows for each snapshot: file, view, name and figures, by tabs. */
public class VisualVmSnapshot {
    static PrintStream out;
    static String file;

    public static void main(String[] paths) throws Exception {
        out = new PrintStream(new java.io.BufferedOutputStream(System.out), false, "UTF-8");
        for (String path : paths) {
            file = path;
            LoadedSnapshot loaded =
                    LoadedSnapshot.loadSnapshot(new DataInputStream(new FileInputStream(path)));
            CPUResultsSnapshot snapshot = (CPUResultsSnapshot) loaded.getSnapshot();
            boolean isSampled =
                    loaded.getSettings().getCPUProfilingType() == CommonConstants.CPU_SAMPLED;
            row("about", loaded.getUserComments(), isSampled ? 1 : 0,
                    snapshot.getTimeTaken() - snapshot.getBeginTime());
            printChildren(snapshot.getRootNode(CPUResultsSnapshot.METHOD_LEVEL_VIEW), "");
            printFlat("methods", snapshot, CPUResultsSnapshot.METHOD_LEVEL_VIEW);
            printFlat("classes", snapshot, CPUResultsSnapshot.CLASS_LEVEL_VIEW);
        }
        out.flush();
    }

    static void printChildren(PrestimeCPUCCTNode parent, String path) {
        for (int i = 0; i < parent.getNChildren(); i++) {
            PrestimeCPUCCTNode node = (PrestimeCPUCCTNode) parent.getChild(i);
            if (node.isSelfTimeNode()) continue;
            boolean hasCpuTime = node.getContainer().isCollectingTwoTimeStamps();
            row("tree", path + node.getNodeName(), node.getNCalls(), node.getTotalTime0(),
                    hasCpuTime ? node.getTotalTime1() : -1);
            printChildren(node, path + node.getNodeName() + ";");
        }
    }

    static void printFlat(String name, CPUResultsSnapshot snapshot, int view) {
        FlatProfileContainer flat = snapshot.getFlatProfile(-1, view);
        for (int i = 0; i < flat.getNRows(); i++) {
            row(name, flat.getMethodNameAtRow(i), flat.getTimeInMcs0AtRow(i),
                    flat.getTotalTimeInMcs0AtRow(i));
        }
    }

    static void row(String view, String name, long... figures) {
        out.print(file + "\t" + view + "\t" + name);
        for (long figure : figures) out.print("\t" + figure);
        out.println();
    }
}
