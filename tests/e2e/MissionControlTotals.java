import java.io.File;
import java.util.Set;
import org.openjdk.jmc.common.item.Aggregators;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkAggregators;
import org.openjdk.jmc.flightrecorder.jdk.JdkFilters;

/** Prints what Mission Control's parser adds up in the JFR file that the argument names. */
public class MissionControlTotals {
    public static void main(String[] arguments) throws Exception {
        IItemCollection all = JfrLoaderToolkit.loadEvents(new File(arguments[0]));
        IItemCollection cpu = all.apply(JdkFilters.EXECUTION_SAMPLE);
        IQuantity samples = cpu.getAggregate(Aggregators.count());
        Set<?> threads = cpu.getAggregate(Aggregators.distinct(JfrAttributes.EVENT_THREAD));
        IQuantity allocated = all.getAggregate(JdkAggregators.OBJ_ALLOC_TOTAL_SUM);
        IQuantity waited = all.apply(ItemFilters.type("jdk.JavaMonitorEnter", "jdk.ThreadPark"))
                .getAggregate(Aggregators.sum(JfrAttributes.DURATION));
        System.out.println("cpu=" + samples.longValue());
        System.out.println("threads=" + threads.size());
        System.out.println("alloc=" + allocated.longValueIn(UnitLookup.BYTE));
        System.out.println("lock=" + waited.longValueIn(UnitLookup.NANOSECOND));
    }
}
