#include "collector/kernel/kprobes.h"

#include "collector/kernel/perf_event.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/near_names.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/parser/demangle.h"

#include <errno.h>
#include <string.h>

/* What runs while a sample is taken. The kernel keeps a kprobe's program from entering itself, but
 * not from entering our other programs. A probe here would count their work as the target's, and
 * could strike while they hold a lock. */
static const struct {
    const char *use;
    const char *patterns[12];
} own_path[] = {
    {"to run its BPF programs",
     {"bpf_*", "__bpf_*", "*htab_*", "*array_map_*", "*pcpu_freelist_*", "migrate_disable",
      "migrate_enable", "ktime_get_mono_fast_ns"}},
    {"to get its events",
     {"perf_*", "__perf_*", "trace_*", "*kprobe*", "*ftrace*", "uprobe_*", "*irq_work*"}},
    {"to walk the kernel's stack",
     {"*callchain*", "unwind_*", "__unwind_*", "*orc_find", "get_stack_info*", "stack_access_ok",
      "kunwind_*", "arch_stack_walk*"}},
    {"to read memory",
     {"*_nofault*", "fixup_exception", "kernelmode_fixup_or_oops", "search_ex*table*",
      "ex_handler_*"}},
    {"for its locks",
     {"_raw_spin_*", "*queued_spin_*", "__rcu_read_*", "preempt_count_*", "rcu_is_watching"}},
};

struct wanted {
    /* NULL for any. */
    const char *module;
    const char *function;
};

/* A line of the list: `ffffffffc0a01000 t name.isra.0\t[module]`. */
struct listed {
    struct kprobe_place place;
    char function[256];
    char module[64];
};

static int refuse_own_path(const char *function, struct error *error)
{
    for (size_t i = 0; i < ARRAY_COUNT(own_path); i++) {
        for (const char *const *pattern = own_path[i].patterns; *pattern; pattern++) {
            if (text_matches(*pattern, function))
                return error_set(error, -EDEADLK,
                                 "%s is not safe to probe: it belongs to the code that the sampler "
                                 "itself needs %s; probe a function that calls it",
                                 function, own_path[i].use);
        }
    }
    return 0;
}

/* False unless the line is where calls enter a function. */
static bool parse_line(char *line, struct listed *listed)
{
    char *rest = NULL;
    listed->place.address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return false;
    rest += 3;
    const char *symbol = strsep(&rest, "\t\n");
    const char *module = rest && *rest == '[' ? rest + 1 : "";
    size_t length = strlen(symbol);
    if (length >= sizeof(listed->place.symbol) || text_starts_with(symbol, "__pfx_") ||
        text_starts_with(symbol, "__cfi_") || demangle_piece(symbol) == PIECE_COLD)
        return false;
    memcpy(listed->place.symbol, symbol, length + 1);
    *(char *)mempcpy(listed->function, symbol, demangle_stem_length(symbol, length)) = '\0';
    *(char *)mempcpy(listed->module, module, strnlen(module, sizeof(listed->module) - 1)) = '\0';
    listed->module[strcspn(listed->module, "]")] = '\0';
    return true;
}

static int tell_absence(const char *name, const struct near_names *near, struct error *error)
{
    struct buffer list = {0};
    near_names_list(near, &list);
    if (near->count)
        error_format(error, "this kernel has no function %s; did you mean %s?", name,
                     buffer_text(&list));
    else
        error_format(error,
                     "this kernel has no function %s; it may be inlined, or in a module that is "
                     "not loaded",
                     name);
    buffer_free(&list);
    return -ENOENT;
}

static int collect(FILE *symbols, const struct wanted *wanted, kprobe_places *places,
                   struct near_names *near, struct error *error)
{
    kprobe_places inner = {0};
    struct listed listed;
    int result = 0;
    for (char line[1024]; !result && fgets_unlocked(line, sizeof(line), symbols);) {
        if (!parse_line(line, &listed) ||
            (wanted->module && strcmp(listed.module, wanted->module) != 0))
            continue;
        bool is_exact = strcmp(listed.place.symbol, wanted->function) == 0;
        if (is_exact || strcmp(listed.function, wanted->function) == 0) {
            bool is_inner = !is_exact && demangle_piece(listed.place.symbol) == PIECE_INNER;
            vector_push(is_inner ? &inner : places, listed.place);
            result = refuse_own_path(listed.function, error);
        } else if (!places->count) {
            near_names_offer(near, listed.function, strlen(listed.function));
        }
    }
    if (!places->count) {
        vector_free(places);
        *places = inner;
    } else {
        vector_free(&inner);
    }
    return result;
}

/* Without addresses a probe goes by its symbol, and the kernel would take the first of that name.
 */
static bool has_hidden_namesakes(const kprobe_places *places)
{
    for (size_t i = 0; i < places->count; i++) {
        for (size_t j = 0; j < i && !places->items[i].address; j++) {
            if (strcmp(places->items[i].symbol, places->items[j].symbol) == 0)
                return true;
        }
    }
    return false;
}

int kprobes_find(FILE *symbols, const char *name, kprobe_places *places, struct error *error)
{
    char *text = memory_copy_text(name);
    if (text_ends_with(text, "_[k]"))
        text[strlen(text) - strlen("_[k]")] = '\0';
    char *function = text;
    const char *module = strchr(text, '`') ? strsep(&function, "`") : NULL;
    struct near_names near = {.wanted = function};
    int result = collect(symbols, &(struct wanted){module, function}, places, &near, error);
    if (!result && !places->count)
        result = tell_absence(name, &near, error);
    if (!result && places->count > KPROBE_MOST_PLACES)
        result = error_set(error, -E2BIG,
                           "%zu functions are named %s, and at most %d can be probed; probe one "
                           "that calls the one you mean",
                           places->count, function, KPROBE_MOST_PLACES);
    if (!result && has_hidden_namesakes(places))
        result = error_set(error, -EPERM,
                           "several functions are named %s, and /proc/kallsyms hides their "
                           "addresses; that needs CAP_SYSLOG, and kernel.kptr_restrict below 2",
                           function);
    free(text);
    return result;
}

void kprobes_aim(const struct kprobe_place *place, struct perf_event_attr *attributes)
{
    attributes->kprobe_addr = place->address;
    attributes->kprobe_func = place->address ? 0 : (uintptr_t)place->symbol;
}

int kprobes_explain(int code, const struct kprobe_place *place, struct error *error)
{
    if (code == -EINVAL || code == -EILSEQ || code == -EBUSY)
        return error_set(error, code,
                         "the kernel allows no probe on %s, as on all code that it marks notrace "
                         "or needs for probes; probe a function that calls it",
                         place->symbol);
    if (code == -ENOENT || code == -EADDRNOTAVAIL)
        return error_set(error, code, "the kernel cannot tell where %s is", place->symbol);
    return perf_event_explain(code, place->symbol, error);
}
