#include "collector/events/java_trimming.h"

#include "symbolizer/base/text.h"

#include <string.h>

static size_t skip_to_java(const struct walked_stack *walk, size_t index)
{
    while (index < walk->frames.count && !frame_kind_is_java(walk->frames.items[index].kind))
        index++;
    return index;
}

/* The method at `index` if it has that name, else NULL. */
static const struct java_method *method_named(const struct walked_stack *walk, size_t index,
                                              const char *name)
{
    if (index >= walk->frames.count || !frame_kind_is_java(walk->frames.items[index].kind))
        return NULL;
    const struct java_method *method = walk->frames.items[index].method;
    return strcmp(method->name, name) == 0 ? method : NULL;
}

static void drop_leaves(struct walked_stack *walk, size_t count)
{
    walk->frames.count -= count;
    if (count)
        memmove(walk->frames.items, walk->frames.items + count,
                walk->frames.count * sizeof(*walk->frames.items));
}

bool java_confirm_exception(const struct walked_stack *walk, const char *class_name)
{
    /* These are never unloaded, and far too seldom loaded to be a successor. */
    bool is_confirmed =
        text_starts_with(class_name, "java/") &&
        (text_ends_with(class_name, "Exception") || text_ends_with(class_name, "Error"));
    for (size_t i = 0; !is_confirmed && i < walk->frames.count; i++) {
        const struct java_method *constructor = method_named(walk, i, "<init>");
        is_confirmed = constructor && strcmp(constructor->class_name, class_name) == 0;
    }
    return is_confirmed;
}

/*     JVM_FillInStackTrace
 *     Throwable.fillInStackTrace       once or more
 *     Throwable.<init>                 the constructors, up to the exception's own class
 *     IllegalStateException.<init>
 *     Parser.<init>                    the creation site, which may be a constructor too */
bool java_trim_exception(struct walked_stack *walk, const char *class_name)
{
    size_t first = skip_to_java(walk, 0);
    while (method_named(walk, first, "fillInStackTrace"))
        first++;
    if (first < walk->frames.count && !method_named(walk, first, "<init>"))
        return false;

    /* Without the class, there is no telling its constructors from the creation site's. */
    size_t end = first;
    const struct java_method *constructor;
    for (size_t i = first; class_name && (constructor = method_named(walk, i, "<init>")); i++) {
        if (strcmp(constructor->class_name, class_name) == 0)
            end = i + 1;
        else if (end > first)
            break;
    }
    /* When the JVM itself throws, its frames lie between the constructor and the Java code. */
    size_t site = skip_to_java(walk, end);
    drop_leaves(walk, site < walk->frames.count ? site : end);
    return true;
}

void java_trim_to_java(struct walked_stack *walk)
{
    drop_leaves(walk, skip_to_java(walk, 0));
}

bool java_trim_park(struct walked_stack *walk)
{
    size_t first = skip_to_java(walk, 0);
    if (first == walk->frames.count)
        return walk->incomplete;
    if (!method_named(walk, first, "park"))
        return false;
    drop_leaves(walk, first);
    return true;
}

static bool is_lock_plumbing(const struct java_method *method)
{
    return text_starts_with(method->class_name, "java/util/concurrent/locks/") ||
           text_starts_with(method->class_name, "java/util/concurrent/Semaphore") ||
           text_ends_with(method->class_name, "/misc/Unsafe");
}

/* How many of the innermost frames are those of a lock. */
static size_t count_lock_frames(const struct walked_stack *walk)
{
    size_t count = 0;
    while (count < walk->frames.count && frame_kind_is_java(walk->frames.items[count].kind) &&
           is_lock_plumbing(walk->frames.items[count].method))
        count++;
    return count;
}

bool java_confirm_lock(const struct walked_stack *walk)
{
    size_t count = count_lock_frames(walk);
    const char *called = count ? walk->frames.items[count - 1].method->name : "";
    return strcasestr(called, "lock") || text_starts_with(called, "acquire");
}

void java_trim_unlock(struct walked_stack *walk)
{
    java_trim_to_java(walk);
    drop_leaves(walk, count_lock_frames(walk));
}
