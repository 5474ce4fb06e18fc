/* What the page's terms mean, in plain words. */

const ALLOCATED = 'Bytes allocated in the Java heap';

/** By the event's name. */
const EVENT_MEANINGS = new Map([
    ['cpu', 'Time on a CPU. Threads that wait do not count'],
    ['cpu-time', 'Time on a CPU, as JFR samples it by each thread’s CPU clock'],
    ['wall', 'Elapsed time of every thread, whether it ran or waited'],
    ['native', 'Time in Java native methods, running or waiting'],
    ['alloc', `${ALLOCATED}. The last frame is the class`],
    ['allocation-tlab', `${ALLOCATED}, sampled when a thread needed a new buffer`],
    ['allocation-outside-tlab', `${ALLOCATED}, for objects too large for a thread’s buffer`],
    ['allocation-sample', `${ALLOCATED}, as JFR’s throttled sampler saw them`],
    ['live', `${ALLOCATED} that were still in use at the end`],
    ['lock', 'Time blocked on a Java lock. The last frame is the lock’s class'],
    ['monitor-blocked', 'Time blocked on entering a synchronized block or method'],
    ['lock-park', 'Time parked on a lock of java.util.concurrent'],
    ['idle-park', 'Time parked while waiting for work, as on a queue or a condition'],
    ['park', 'Time parked, on a lock or while waiting for work'],
    ['stalls', 'Pauses and long waits: who waited, then the cause, then who is to blame'],
    ['exceptions', 'Throwables created. The last frame is the class'],
    ['errors', 'Java errors created. The last frame is the class'],
    ['io', 'Time in reads and writes of files and sockets'],
    ['file-read', 'Time in reads of files'],
    ['file-write', 'Time in writes to files'],
    ['socket-read', 'Time in reads of sockets, with the wait for data'],
    ['socket-write', 'Time in writes to sockets'],
    ['trace', 'Time in calls of the traced methods'],
    ['nativemem', 'Bytes asked of malloc, new and mmap, whether they were freed or not'],
    ['nativeleak', 'Native bytes that were not freed by the end'],
    ['nativeleak-unconfirmed', 'Native bytes whose free may have gone unseen'],
    ['nativelock', 'Time blocked on a native lock'],
    ['page-faults', 'Touches of memory that the kernel first had to map'],
    ['minor-faults', 'Page faults that needed no disk'],
    ['major-faults', 'Page faults that had to wait for a disk'],
    ['context-switches', 'Times that a thread left its CPU'],
    ['cpu-migrations', 'Times that a thread moved to another CPU'],
    ['cycles', 'Clock cycles of the CPU'],
    ['instructions', 'Instructions that the CPU completed'],
    ['cache-references', 'Accesses to the CPU’s last cache'],
    ['cache-misses', 'Accesses that missed the CPU’s last cache'],
    ['branch-instructions', 'Branches that the CPU took or passed'],
    ['branch-misses', 'Branches that the CPU predicted wrongly'],
]);

/** @param {string} id */
export function explainEvent(id) {
    const hits = id.includes(':') ? 'Hits of this kernel tracepoint' : 'Occurrences of this event';
    return EVENT_MEANINGS.get(id) ?? (/^[ku]probe:/.test(id) ? 'Calls of this function' : hits);
}

export const STATE_MEANINGS = new Map([
    ['running', 'On a CPU'],
    ['runnable', 'Ready to run, but waiting for a CPU: all were busy, or a quota was used up'],
    ['sleeping', 'Waiting for something else, such as a lock, I/O, a timer or work to do'],
    ['not known', 'The input does not say what the thread was doing'],
]);

const AT_BAD_FRAME = 'A Java frame led to no valid caller, mostly at a safepoint';

/** Why a stack is incomplete or a sample was lost, and the names in `Header.facts`. */
export const TERM_MEANINGS = new Map([
    ['Samples', 'Each is one look at a thread’s stack. More samples give surer shares'],
    ['Lost', 'Taken but dropped. Their weight is shown as [lost], without frames'],
    ['Incomplete stacks', 'The frames shown are right, but their outer callers are missing'],
    ['Truncated stacks', 'Deeper than the recorder’s limit, so the outer callers were cut off'],
    ['From the agent', 'The JVM itself gave the stack'],
    ['From the outside walker', 'The stack was read from the JVM’s memory'],
    ['Incomplete', 'Neither gave the whole stack'],
    ['no stack', 'The input has the event, but no frames for it'],
    ['no room', 'The stack did not fit the collector’s queues. Raise --memory'],
    ['exited', 'The JVM ended before its code could be named'],
    ['code replaced', 'A class was unloaded or redefined just after the sample'],
    ['frozen frames', 'A virtual thread moved on before its frames were read'],
    ['interpreted frame', AT_BAD_FRAME],
    ['compiled frame', AT_BAD_FRAME],
    ['stub frame', AT_BAD_FRAME],
    ['entry frame', AT_BAD_FRAME],
    ['no last Java frame', 'The thread waited outside any Java method'],
    ['Java frames are off', 'Recorded with --java off'],
    ['no Java walker', 'Neither the walker nor the agent could read this JVM'],
    ['unverified root', 'The stack ends where the thread is not known to start'],
    ['unnamed method', 'The name of a method did not arrive from the agent'],
    ['no unwind information', 'Native code lacks the tables that lead to its caller'],
    ['stack switch', 'The caller is on another stack, as for a signal handler or cgo'],
    ['unknown code', 'The address is in no executable mapping'],
    ['lost register', 'Finding the caller takes a register that was not saved'],
    ['bad native frame', 'An unwind table leads to no return address'],
    ['32-bit program', 'Only 64-bit code is walked'],
    ['stack not copied', 'A frame lies outside the bytes that the sampler could read'],
    ['left the CPU unsampled', 'The thread left its CPU before its stack was taken'],
    ['out of descriptors', 'The collector could not open the process’s files'],
    ['out of memory', 'The collector had no memory to read the process'],
    ['damaged recording', 'The frame was defined in a damaged part of the file'],
    ['ring full', 'The kernel’s buffer filled before the collector read it'],
    ['collector too slow', 'Samples came faster than they were walked'],
    ['memory budget', 'The collector had no room for more samples'],
    ['output blocked', 'Writing the recording stalled'],
    ["agent's ring full", 'The JVM made samples faster than they were read'],
    ['TLAB older than the recording', 'The thread’s allocation buffer dates from before the start'],
    ['target hangs', 'Reading the process’s files or memory did not return'],
    ['while recording', 'The input says no more about the cause'],
]);

/** By a fact's topic. */
export const TOPIC_MEANINGS = new Map([
    [
        'inlining',
        'In code that was compiled before the recording, which inlined method was running is an ' +
            'estimate. Such methods are marked “(approximate)”.',
    ],
    [
        'jvms',
        'Java stacks come from an agent inside the JVM, or are read from outside. “Because” says ' +
            'why a JVM got less than was asked.',
    ],
    ['thinned', 'Under load only some occurrences are sampled, and weigh more for it.'],
]);
