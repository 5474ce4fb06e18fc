#include "symbolizer/hotspot/redefinitions.h"

#include <string.h>

/* From then on, a redefinition frees old methods in its own pause. Before, a collection did. */
enum { FIRST_VERSION_FREEING_AT_ONCE = 12 };

void redefinitions_note_counter(struct redefinitions *redefinitions, const char *name,
                                uint64_t address)
{
    if (strcmp(name, "java.cls.loadedClasses") == 0)
        redefinitions->loads_address = address;
}

static bool frees_at_once(const struct jvm *jvm)
{
    return jvm->version >= FIRST_VERSION_FREEING_AT_ONCE;
}

/* Has changed by the time that an old method is freed. */
static uint64_t read_mark(const struct collections *collections, struct jvm *jvm)
{
    return collections_old_mark(collections, jvm) +
           (frees_at_once(jvm) ? collections_other_pauses_mark(collections, jvm) : 0);
}

void redefinitions_look_for_agent(struct redefinitions *redefinitions, struct jvm *jvm)
{
    if (!redefinitions->are_possible)
        redefinitions->are_possible = jvm_static(jvm, FIELD_CAN_REDEFINE);
}

uint64_t redefinitions_begin(struct redefinitions *redefinitions,
                             const struct collections *collections, struct jvm *jvm)
{
    redefinitions->are_likely = !frees_at_once(jvm);
    redefinitions->load_count = jvm_word(jvm, redefinitions->loads_address);
    redefinitions->pauses_mark = read_mark(collections, jvm);
    redefinitions->mark_had_changed = redefinitions->pauses_mark != 0;
    redefinitions_look_for_agent(redefinitions, jvm);
    if (!redefinitions->are_possible || !redefinitions->pauses_mark)
        return UINT64_MAX;
    return frees_at_once(jvm) ? 0 : collections_quiet_ns(collections, jvm);
}

bool redefinitions_look(struct redefinitions *redefinitions, const struct collections *collections,
                        struct jvm *jvm)
{
    if (!redefinitions->are_possible)
        return false;
    if (!redefinitions->loads_address)
        return frees_at_once(jvm) && redefinitions->are_likely && !jvm->gone;
    uint64_t load_count = jvm_word(jvm, redefinitions->loads_address);
    if (load_count == redefinitions->load_count)
        return false;
    uint64_t mark = read_mark(collections, jvm);
    if (jvm->gone)
        return false;
    /* A pause is counted as it begins, so the last look may have come before its work. */
    bool was_unfinished = redefinitions->mark_had_changed;
    redefinitions->mark_had_changed = mark != redefinitions->pauses_mark;
    redefinitions->load_count = load_count;
    redefinitions->pauses_mark = mark;
    return was_unfinished || redefinitions->mark_had_changed;
}

bool redefinitions_await_load(const struct redefinitions *redefinitions,
                              const struct collections *collections, struct jvm *jvm)
{
    return redefinitions->are_possible && redefinitions->are_likely &&
           read_mark(collections, jvm) != redefinitions->pauses_mark;
}

static bool is_archived(struct jvm *jvm, uint64_t address)
{
    return address >= jvm_static(jvm, FIELD_ARCHIVE_START) &&
           address < jvm_static(jvm, FIELD_ARCHIVE_END);
}

/* `ConstantPool::_version` is not exported, and follows the length in every JDK. It starts at 0,
 * except in the archive of shared classes. */
uint32_t redefinitions_note_pool(struct redefinitions *redefinitions, struct jvm *jvm,
                                 const struct jvm_record *pool)
{
    struct cursor cursor = cursor_over(pool->bytes, pool->size);
    cursor_seek(&cursor, jvm_value(jvm, FIELD_POOL_LENGTH) + sizeof(uint32_t));
    uint32_t edition = cursor_little_endian(&cursor, sizeof(uint32_t));
    if (edition && redefinitions->are_possible && !redefinitions->are_likely)
        redefinitions->are_likely = !is_archived(jvm, pool->address);
    return edition;
}
