/* AsyncGetCallTrace guesses where the top frame is, and a wrong guess gives a wrong stack or a
 * crash. So it is called only where there is nothing to guess: in a whole interpreted or compiled
 * frame. The collector walks every other sample. */
#include "jvmagent/stacks.h"

#include "jvmagent/channel.h"
#include "jvmagent/methods.h"
#include "jvmagent/ring.h"
#include "jvmagent/session.h"
#include "jvmagent/vm.h"
#include "symbolizer/arch/agent_frame.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

enum {
    /* HotSpot's JavaThreadState, the same in every release. */
    THREAD_IN_JAVA = 8,
    /* No two blobs of the code cache share a block of this size. */
    CODE_BLOCK_BYTES = 64,
    BUFFER_COUNT = 64,
    /* What the kernel may have put on the stack for the handler. */
    SIGNAL_FRAME_BYTES = 16 * 1024,
};

/* AsyncGetCallTrace has no header. */
struct call_frame {
    jint bytecode_index;
    jmethodID method;
};
union buffer_frame {
    struct call_frame walked;
    struct agent_frame published;
};
_Static_assert(sizeof(struct call_frame) == sizeof(struct agent_frame), "converted in place");
struct call_trace {
    JNIEnv *jni;
    jint frame_count;
    union buffer_frame *frames;
};

static void (*get_call_trace)(struct call_trace *trace, jint depth, void *signal_context);
static uintptr_t interpreter_start;
static size_t interpreter_bytes;

/* One mapping, of which few pages are ever touched: the buffers, because a deep stack's frames do
 * not fit on what is left of it, and then a bit for each block of the code cache. */
static union buffer_frame *buffers;
static _Atomic uint8_t *stub_bits;
static atomic_bool buffer_taken[BUFFER_COUNT];

static atomic_int signal_number;
static struct sigaction action_before;

static bool in_code_cache(uintptr_t address)
{
    return address >= vm_layout.code_cache_start && address < vm_layout.code_cache_end;
}

static size_t code_block(uintptr_t address)
{
    return (address - vm_layout.code_cache_start) / CODE_BLOCK_BYTES;
}

void stacks_note_code(const void *address, size_t size, enum code_kind kind)
{
    uintptr_t start = (uintptr_t)address;
    if (!buffers || !size || !in_code_cache(start) || !in_code_cache(start + size - 1))
        return;
    if (kind == CODE_INTERPRETER) {
        interpreter_start = start;
        interpreter_bytes = size;
    }
    for (size_t block = code_block(start); block <= code_block(start + size - 1); block++) {
        uint8_t bit = 1U << block % 8;
        if (kind != CODE_COMPILED)
            stub_bits[block / 8] |= bit;
        else if (stub_bits[block / 8] & bit)
            stub_bits[block / 8] &= ~bit;
    }
}

static enum agent_stack_result check_state(uintptr_t thread, const struct interrupted *at)
{
    if (*(const uintptr_t *)thread != vm_layout.java_thread_vtable ||
        *(const volatile int *)(thread + vm_layout.thread.state_offset) != THREAD_IN_JAVA ||
        !in_code_cache(at->pc))
        return AGENT_STACK_IN_VM;
    if (at->pc - interpreter_start < interpreter_bytes) {
        uintptr_t stack_base = *(const uintptr_t *)(thread + vm_layout.thread.stack_base_offset);
        return frame_is_whole_interpreted(at, stack_base) ? AGENT_STACK_WALKED
                                                          : AGENT_STACK_PARTIAL_FRAME;
    }
    size_t block = code_block(at->pc);
    if (stub_bits[block / 8] & 1U << block % 8)
        return AGENT_STACK_IN_STUB;
    return frame_is_whole_compiled(at) ? AGENT_STACK_WALKED : AGENT_STACK_PARTIAL_FRAME;
}

static void walk(struct agent_stack_record *record, uintptr_t thread, union buffer_frame *frames,
                 void *context)
{
    struct call_trace trace = {(JNIEnv *)(thread + vm_layout.jni_offset), 0, frames};
    get_call_trace(&trace, (jint)session_settings.max_depth + 1, context);
    size_t count = trace.frame_count > 0 ? (size_t)trace.frame_count : 0;
    record->result = trace.frame_count < 0 ? trace.frame_count : AGENT_STACK_WALKED;
    bool has_work = false;
    for (size_t i = 0; i < count; i++) {
        struct call_frame frame = frames[i].walked;
        frames[i].published =
            (struct agent_frame){methods_want(frame.method, &has_work), frame.bytecode_index};
    }
    RING_WRITE(AGENT_RECORD_STACK, {record, sizeof(*record)}, {frames, count * sizeof(*frames)});
    if (has_work)
        channel_wake();
}

static bool walk_into_free_buffer(struct agent_stack_record *record, uintptr_t thread,
                                  void *context)
{
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        if (buffer_taken[i] || atomic_exchange(&buffer_taken[i], true))
            continue;
        walk(record, thread, buffers + i * (session_settings.max_depth + 1), context);
        buffer_taken[i] = false;
        return true;
    }
    record->result = AGENT_STACK_NO_BUFFER;
    return false;
}

/* Not inlined, so that the handler takes no stack before it knows that there is some. */
static __attribute__((noinline)) void answer(uintptr_t thread, void *context)
{
    struct interrupted at = frame_interrupted(context);
    struct agent_stack_record record = {
        .time_ns = session_time_ns(), .pc = at.pc, .sp = at.sp, .tid = session_current_tid()};
    record.result = check_state(thread, &at);
    if (record.result != AGENT_STACK_WALKED || !walk_into_free_buffer(&record, thread, context))
        RING_WRITE(AGENT_RECORD_STACK, {&record, sizeof(record)});
}

/* The sampler has checked the stack too, but anyone may send this signal. */
static void on_signal(int number, siginfo_t *details, void *context)
{
    (void)details;
    uintptr_t thread = (uintptr_t)pthread_getspecific(vm_layout.thread_key);
    if (!thread ||
        !vm_stack_has_room(thread, (uintptr_t)__builtin_frame_address(0),
                           AGENT_STACK_RESERVE_BYTES - SIGNAL_FRAME_BYTES) ||
        !session_enter())
        return;
    int errno_before = errno;
    /* An application that has kept this handler may call it in a session without stacks. */
    if (number == signal_number)
        answer(thread, context);
    errno = errno_before;
    session_leave();
}

bool stacks_prepare(void)
{
    get_call_trace = vm_find_symbol("AsyncGetCallTrace");
    if (!get_call_trace || !vm_layout.is_known) {
        session_report(AGENT_PROBLEM_UNKNOWN_VM);
        return false;
    }
    size_t frame_count = (size_t)BUFFER_COUNT * (session_settings.max_depth + 1);
    buffers =
        session_map(frame_count * sizeof(*buffers) + code_block(vm_layout.code_cache_end) / 8 + 1);
    stub_bits = buffers ? (_Atomic uint8_t *)(buffers + frame_count) : NULL;
    return buffers;
}

void stacks_start(void)
{
    /* Both are ignored by default, so that one that comes late, or after exec, does nothing. */
    static const int candidates[] = {SIGURG, SIGWINCH};
    /* The JVM probes memory by faulting. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

    /* A Go library's threads need SA_ONSTACK of every handler. */
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
        sigdelset(&action.sa_mask, faults[i]);
    for (size_t i = 0; i < sizeof(candidates) / sizeof(candidates[0]) && !signal_number; i++) {
        if (sigaction(candidates[i], NULL, &action_before) == 0 &&
            (action_before.sa_handler == SIG_DFL || action_before.sa_handler == SIG_IGN) &&
            sigaction(candidates[i], &action, NULL) == 0)
            signal_number = candidates[i];
    }
    channel->status.signal =
        (struct agent_signal){(uint64_t)signal_number, (uintptr_t)on_signal, vm_layout.thread};
    if (!signal_number)
        session_report(AGENT_PROBLEM_NO_SIGNAL);
}

void stacks_check_signal(void)
{
    struct sigaction action;
    if (signal_number && sigaction(signal_number, NULL, &action) == 0 &&
        action.sa_sigaction != on_signal) {
        signal_number = 0;
        channel->status.signal.number = 0;
        session_report(AGENT_PROBLEM_NO_SIGNAL);
    }
}

void stacks_stop(void)
{
    stacks_check_signal();
    if (signal_number)
        sigaction(signal_number, &action_before, NULL);
    signal_number = 0;
    buffers = NULL;
}
