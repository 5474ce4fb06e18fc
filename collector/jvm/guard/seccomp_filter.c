/* Classic BPF jumps only forward. So one pass in the program's order follows all paths at once:
 * where paths meet, a register stays known only if they agree on it. */
#include "collector/jvm/guard/seccomp_filter.h"

#include "symbolizer/base/memory.h"

#include <linux/seccomp.h>

struct word {
    bool known;
    uint32_t value;
};

/* The scratch memory comes first. */
enum { REGISTER_A = BPF_MEMWORDS, REGISTER_X, WORD_COUNT };

struct machine {
    bool reached;
    struct word words[WORD_COUNT];
};

struct run {
    const struct seccomp_call *call;
    /* The state before each instruction. */
    struct machine *machines;
    size_t length;
    seccomp_results results;
};

static const struct word UNKNOWN = {false, 0};

static struct word known(uint32_t value)
{
    return (struct word){true, value};
}

static void add_result(seccomp_results *results, uint32_t result)
{
    for (size_t i = 0; i < results->count; i++) {
        if (results->items[i] == result)
            return;
    }
    vector_push(results, result);
}

static void go_to(struct run *run, uint64_t index, const struct machine *machine)
{
    if (index >= run->length) {
        add_result(&run->results, SECCOMP_RET_KILL_PROCESS);
        return;
    }
    struct machine *next = &run->machines[index];
    if (!next->reached)
        *next = *machine;
    for (size_t i = 0; i < WORD_COUNT; i++)
        next->words[i].known &=
            machine->words[i].known && machine->words[i].value == next->words[i].value;
}

/* From `struct seccomp_data`, which is little-endian. */
static struct word load_data(const struct seccomp_call *call, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return known((uint32_t)call->number);
    if (offset == offsetof(struct seccomp_data, arch))
        return known(call->architecture);
    if (offset < offsetof(struct seccomp_data, args))
        return UNKNOWN;
    offset -= offsetof(struct seccomp_data, args);
    const struct seccomp_argument *argument = &call->arguments[offset / sizeof(uint64_t)];
    return (struct word){argument->known,
                         (uint32_t)(argument->value >> offset % sizeof(uint64_t) * 8)};
}

static bool load(const struct run *run, const struct sock_filter *instruction,
                 struct machine *machine)
{
    uint32_t k = instruction->k;
    bool to_a = BPF_CLASS(instruction->code) == BPF_LD;
    struct word *target = &machine->words[to_a ? REGISTER_A : REGISTER_X];
    int source = instruction->code - BPF_CLASS(instruction->code);
    if (source == BPF_IMM)
        *target = known(k);
    else if (source == BPF_LEN)
        *target = known(sizeof(struct seccomp_data));
    else if (source == BPF_MEM && k < BPF_MEMWORDS)
        *target = machine->words[k];
    else if (source == BPF_ABS && to_a && k < sizeof(struct seccomp_data) && k % 4 == 0)
        *target = load_data(run->call, k);
    else
        return false;
    return true;
}

static bool compute(int operation, struct word operand, struct word *a)
{
    uint32_t value = operand.value;
    switch (operation) {
    case BPF_ADD:
        a->value += value;
        break;
    case BPF_SUB:
        a->value -= value;
        break;
    case BPF_MUL:
        a->value *= value;
        break;
    case BPF_DIV:
        a->value /= value ? value : 1;
        break;
    case BPF_OR:
        a->value |= value;
        break;
    case BPF_XOR:
        a->value ^= value;
        break;
    case BPF_LSH:
        a->value <<= value % 32;
        break;
    case BPF_RSH:
        a->value >>= value % 32;
        break;
    case BPF_NEG:
        a->value = -a->value;
        break;
    case BPF_AND:
        a->value &= value;
        /* libseccomp masks the upper half of a 32-bit argument so. */
        a->known |= value == 0;
        break;
    default:
        return false;
    }
    a->known &= operand.known;
    return true;
}

static bool jump(struct run *run, size_t index, const struct sock_filter *instruction,
                 struct word operand)
{
    const struct machine *machine = &run->machines[index];
    struct word a = machine->words[REGISTER_A];
    bool holds;
    switch (BPF_OP(instruction->code)) {
    case BPF_JA:
        go_to(run, index + 1 + instruction->k, machine);
        return true;
    case BPF_JEQ:
        holds = a.value == operand.value;
        break;
    case BPF_JGT:
        holds = a.value > operand.value;
        break;
    case BPF_JGE:
        holds = a.value >= operand.value;
        break;
    case BPF_JSET:
        holds = a.value & operand.value;
        break;
    default:
        return false;
    }
    bool decided = a.known && operand.known;
    if (holds || !decided)
        go_to(run, index + 1 + instruction->jt, machine);
    if (!holds || !decided)
        go_to(run, index + 1 + instruction->jf, machine);
    return true;
}

/* Returns false if the instruction is not valid, or returns what is not known. */
static bool step(struct run *run, size_t index, const struct sock_filter *instruction)
{
    struct machine machine = run->machines[index];
    struct word *a = &machine.words[REGISTER_A];
    struct word *x = &machine.words[REGISTER_X];
    int code = instruction->code;
    struct word operand = BPF_SRC(code) == BPF_X ? *x : known(instruction->k);
    switch (BPF_CLASS(code)) {
    case BPF_LD:
    case BPF_LDX:
        if (!load(run, instruction, &machine))
            return false;
        break;
    case BPF_ST:
    case BPF_STX:
        if (instruction->k >= BPF_MEMWORDS)
            return false;
        machine.words[instruction->k] = code == BPF_ST ? *a : *x;
        break;
    case BPF_ALU:
        /* Dividing by zero ends the program with the result 0. */
        if (BPF_OP(code) == BPF_DIV && !(operand.known && operand.value)) {
            add_result(&run->results, SECCOMP_RET_KILL_THREAD);
            if (operand.known)
                return true;
        }
        if (!compute(BPF_OP(code), operand, a))
            return false;
        break;
    case BPF_JMP:
        return jump(run, index, instruction, operand);
    case BPF_RET:
        operand = BPF_RVAL(code) == BPF_A ? *a : known(instruction->k);
        if (operand.known)
            add_result(&run->results, operand.value);
        return operand.known;
    default:
        if (BPF_MISCOP(code) == BPF_TAX)
            *x = *a;
        else
            *a = *x;
    }
    go_to(run, index + 1, &machine);
    return true;
}

static seccomp_results run_one(const struct task_filter *filter, const struct seccomp_call *call)
{
    struct run run = {.call = call, .length = filter->length};
    run.machines = memory_zeroed(filter->length, sizeof(*run.machines));
    const struct machine start = {true, {[REGISTER_A] = known(0), [REGISTER_X] = known(0)}};
    go_to(&run, 0, &start);
    for (size_t i = 0; i < filter->length; i++) {
        if (run.machines[i].reached && !step(&run, i, &filter->instructions[i]))
            add_result(&run.results, SECCOMP_RET_KILL_PROCESS);
    }
    free(run.machines);
    return run.results;
}

/* Of two filters' results the kernel takes the lower rank, and of equal ranks the newer filter's.
 */
static int32_t rank(uint32_t result)
{
    return (int32_t)(result & SECCOMP_RET_ACTION_FULL);
}

static int32_t highest_rank(const seccomp_results *results)
{
    int32_t highest = INT32_MIN;
    for (size_t i = 0; i < results->count; i++)
        highest = rank(results->items[i]) > highest ? rank(results->items[i]) : highest;
    return highest;
}

static seccomp_results combine(const seccomp_results *newer, const seccomp_results *older)
{
    seccomp_results both = {0};
    int32_t highest_newer = highest_rank(newer);
    int32_t highest_older = highest_rank(older);
    for (size_t i = 0; i < newer->count; i++) {
        if (rank(newer->items[i]) <= highest_older)
            vector_push(&both, newer->items[i]);
    }
    for (size_t i = 0; i < older->count; i++) {
        if (rank(older->items[i]) < highest_newer)
            add_result(&both, older->items[i]);
    }
    return both;
}

seccomp_results seccomp_filter_run(const struct task_filter *newest,
                                   const struct seccomp_call *call)
{
    seccomp_results results = {0};
    vector_push(&results, SECCOMP_RET_ALLOW);
    for (const struct task_filter *filter = newest; filter; filter = filter->previous) {
        seccomp_results newer = results;
        seccomp_results older = run_one(filter, call);
        results = combine(&newer, &older);
        vector_free(&newer);
        vector_free(&older);
    }
    return results;
}
