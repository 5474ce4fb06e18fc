import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Calls C through the foreign-function API, which calls back to do args[0] steps of work. */
public final class ForeignRoundTrip {
    static volatile long sink;
    static int steps;

    static void comeBack() {
        long value = sink;
        for (int i = 0; i < steps; i++) {
            value = value * 33 + (value >>> 5);
        }
        sink = value;
    }

    static void goOut(MethodHandle function, MemorySegment callback) throws Throwable {
        function.invokeExact(callback);
    }

    public static void main(String[] args) throws Throwable {
        steps = Integer.parseInt(args[0]);
        System.loadLibrary("call_back");
        Linker linker = Linker.nativeLinker();
        MethodHandle function = linker.downcallHandle(
                SymbolLookup.loaderLookup().find("call_back_many_times").orElseThrow(),
                FunctionDescriptor.ofVoid(ValueLayout.ADDRESS));
        MemorySegment callback = linker.upcallStub(
                MethodHandles.lookup().findStatic(
                        ForeignRoundTrip.class, "comeBack", MethodType.methodType(void.class)),
                FunctionDescriptor.ofVoid(), Arena.global());
        goOut(function, callback);
        System.out.println("ready");
        while (true) {
            goOut(function, callback);
        }
    }
}
