#include "collector/pipeline/java_view.h"

#include "collector/jvm/discovery.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/units.h"

#include <errno.h>
#include <sys/param.h>

#define YOUTH_NS (5 * NS_PER_SECOND)
#define SHORTEST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_SECOND)

/* After a failure that is unlikely to pass, the pause is this share of the time spent trying. */
enum { PAUSE_DIVISOR = 8 };

/* While ld.so is still mapping libjvm, its tables read as garbage. So the layout counts as unknown
 * only in a JVM that has started. Tables that stay unfilled say nothing of the layout: a program
 * with threads of its own may have loaded libjvm and not created its JVM yet. */
static int open_hotspot(struct java_view *view, struct image *image)
{
    int result = image_open_hotspot(image, &view->hotspot, &view->error);
    if (result != -ENOTSUP && (result != -EAGAIN || view->is_young))
        return result;
    struct jvm_mappings mappings;
    jvm_read_mappings(image->pid, &mappings);
    if (!jvm_has_started(image->pid, &mappings))
        return -EAGAIN;
    result = image_open_hotspot(image, &view->hotspot, &view->error);
    return result == -EAGAIN ? -ENODATA : result;
}

bool java_view_try(struct java_view *view, struct image *image, uint64_t now_ns)
{
    if (view->hotspot || now_ns < view->next_try_ns)
        return false;
    view->first_try_ns = view->first_try_ns ?: now_ns;
    uint64_t age_ns = now_ns - view->first_try_ns;
    view->is_young = age_ns < YOUTH_NS;
    int result = open_hotspot(view, image);
    /* An unknown layout leads to an attach, so a second try must confirm it. */
    bool is_unconfirmed = result == -ENOTSUP && !view->was_unknown;
    view->was_unknown = result == -ENOTSUP;
    if (is_unconfirmed) {
        view->next_try_ns = now_ns + SHORTEST_PAUSE_NS;
        return true;
    }
    view->state = !result                                         ? JAVA_VIEW_OPEN
                  : result == -EAGAIN || file_is_shortage(result) ? JAVA_VIEW_PENDING
                  : result == -ENOTSUP                            ? JAVA_VIEW_UNKNOWN_LAYOUT
                                                                  : JAVA_VIEW_UNREADABLE;
    if (!result)
        view->error.message[0] = '\0';
    else if (view->state != JAVA_VIEW_PENDING)
        view->next_try_ns =
            now_ns + MIN(MAX(age_ns / PAUSE_DIVISOR, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    else if (!view->is_young)
        view->next_try_ns = now_ns + SHORTEST_PAUSE_NS;
    return true;
}
