#include "symbolizer/hotspot/redefinitions.h"

#include <string.h>

enum {
    /* JDK 8 starts again at 0 if the new constant pool holds all of the old one. */
    FIRST_VERSION_WITH_EDITIONS = 11,
    /* From then on, a redefinition frees old methods in its own pause. Before, a collection did. */
    FIRST_VERSION_FREEING_AT_ONCE = 12,
};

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

void redefinitions_find_phase(struct redefinitions *redefinitions, const struct jvm *jvm,
                              const struct hotspot_target *target)
{
    if (frees_at_once(jvm) && !redefinitions->loads_address)
        redefinitions->phase_address = target->find_symbol(
            target->memory.context, "_ZN20SafepointSynchronize18_safepoint_counterE");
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
    redefinitions->pauses_mark = redefinitions->seen_mark = read_mark(collections, jvm);
    redefinitions->mark_had_changed = redefinitions->pauses_mark != 0;
    redefinitions_look_for_agent(redefinitions, jvm);
    if (!redefinitions->are_possible || !redefinitions->pauses_mark)
        return UINT64_MAX;
    return frees_at_once(jvm) ? 0 : collections_quiet_ns(collections, jvm);
}

/* A class may be loaded at any moment. */
static enum succession look_without_counters(struct redefinitions *redefinitions, struct jvm *jvm)
{
    bool may_have_paused = redefinitions->are_likely;
    if (redefinitions->phase_address) {
        uint64_t before = redefinitions->phase;
        redefinitions->phase = jvm_word(jvm, redefinitions->phase_address);
        may_have_paused = redefinitions->phase != before || redefinitions->phase % 2;
    }
    if (!frees_at_once(jvm) || jvm->gone)
        return SUCCESSION_NONE;
    if (may_have_paused)
        return SUCCESSION_ANY;
    return redefinitions->are_likely ? SUCCESSION_LATE : SUCCESSION_NONE;
}

enum succession redefinitions_look(struct redefinitions *redefinitions,
                                   const struct collections *collections, struct jvm *jvm)
{
    if (!redefinitions->are_possible)
        return SUCCESSION_NONE;
    if (!redefinitions->loads_address)
        return look_without_counters(redefinitions, jvm);
    uint64_t load_count = jvm_word(jvm, redefinitions->loads_address);
    if (load_count == redefinitions->load_count)
        return SUCCESSION_NONE;
    uint64_t mark = read_mark(collections, jvm);
    if (jvm->gone)
        return SUCCESSION_NONE;
    /* A pause is counted as it begins, so the last look may have come before its work. */
    bool was_unfinished = redefinitions->mark_had_changed;
    redefinitions->mark_had_changed = mark != redefinitions->pauses_mark;
    redefinitions->load_count = load_count;
    redefinitions->pauses_mark = mark;
    return was_unfinished || redefinitions->mark_had_changed ? SUCCESSION_ANY : SUCCESSION_NONE;
}

bool redefinitions_look_for_pause(struct redefinitions *redefinitions,
                                  const struct collections *collections, struct jvm *jvm)
{
    if (!redefinitions->are_possible || !redefinitions->are_likely)
        return false;
    uint64_t before = redefinitions->seen_mark;
    redefinitions->seen_mark = read_mark(collections, jvm);
    return redefinitions->seen_mark != before && !jvm->gone;
}

bool redefinitions_have_editions(const struct jvm *jvm)
{
    return jvm->version >= FIRST_VERSION_WITH_EDITIONS;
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
