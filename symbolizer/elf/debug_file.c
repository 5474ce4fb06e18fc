/* The search for a module's separate debug file: by build id and by .gnu_debuglink, under the
 * target's root, then in our own /usr/lib/debug, and last from the cache's source. A parser judges
 * each candidate. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/file_in_root.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/elf/module_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* Where a link's file may be: in front of and behind the folder of the file that has the link. */
static const struct {
    const char *prefix;
    const char *suffix;
    bool also_on_host;
} link_places[] = {{"", "", false}, {"", ".debug/", false}, {DEBUG_FOLDER, "", true}};

struct search {
    struct elf_module *module;
    /* A negative errno if a place could not be tried for want of descriptors or memory. */
    int shortage;
};

/* Returns 0, -ENOEXEC if it is not the module's debug file, or why that is not known. */
static int judge(struct elf_module *module, const struct held_file *file, bool is_fetched)
{
    struct parser_question question = {.kind = QUESTION_DEBUG_FILE, .needs_build_id = is_fetched};
    struct parser_answer answer;
    /* Files under /proc claim to be empty, and reading some of them has effects. */
    if (!file_identity_read(file->status_fd, &module->debug_identity) ||
        module->debug_identity.size == 0)
        return -ENOEXEC;
    int result = elf_module_ask(module, &question, elf_module_file(module), file->fd, &answer);
    if (result)
        module->debug_retry_ns = module->retry_ns;
    return result ?: answer.found ? 0 : -ENOEXEC;
}

/* Makes `fd` the module's debug file if it is the one, and closes it. It may be a negative errno.
 * Returns as judge() does. */
static int try_file(struct search *search, int fd, bool is_fetched)
{
    struct held_file *file = &search->module->debug_file;
    int result = fd < 0 ? fd : elf_cache_hold_file(search->module->cache, fd, file);
    file_close(&fd);
    if (file_is_shortage(result))
        search->shortage = result;
    if (!result && (result = judge(search->module, file, is_fetched)))
        held_file_close(file);
    return result;
}

static void try_path(struct search *search, int root_fd, struct buffer *path)
{
    if (search->module->debug_file.fd < 0)
        try_file(search, file_open_in_root(root_fd, buffer_text(path)), false);
    buffer_free(path);
}

static void ask_source(struct search *search)
{
    struct elf_module *module = search->module;
    const struct debug_source *source = elf_cache_source(module->cache);
    if (!source || module->debug_file.fd >= 0 || module->image || !module->build_id.size ||
        (module->has_symbols && (module->has_lines || !source->wants_lines)))
        return;
    const debug_news_ns *news = module->debug_news;
    int fd = source->find(source->context, &module->build_id, module->subject.path, &news);
    module->debug_news = news;
    /* A file that was overwritten matches nothing, which is not the source's fault. */
    if (fd >= 0 && try_file(search, fd, true) == -ENOEXEC && elf_module_file(module) >= 0)
        source->reject(source->context, &module->build_id);
}

static void search_root(struct search *search, int root_fd, bool is_host)
{
    const struct elf_build_id *id = &search->module->build_id;
    const char *path = search->module->subject.path, *link = search->module->debug_link;
    struct buffer place = {0};
    if (id->size) {
        buffer_format(&place, DEBUG_FOLDER "/.build-id/%02x/", id->bytes[0]);
        for (size_t i = 1; i < id->size; i++)
            buffer_format(&place, "%02x", id->bytes[i]);
        buffer_add_text(&place, ".debug");
        try_path(search, root_fd, &place);
    }
    int folder_length = (int)(text_base_name(path) - path);
    for (size_t i = 0; *link && i < ARRAY_COUNT(link_places); i++) {
        if (is_host && (!link_places[i].also_on_host || strstr(path, "/../")))
            continue;
        buffer_format(&place, "%s/%.*s%s%s", link_places[i].prefix, folder_length, path,
                      link_places[i].suffix, link);
        try_path(search, root_fd, &place);
    }
}

static void seek(struct elf_module *module)
{
    int host_fd = open("/", O_PATH | O_CLOEXEC);
    struct search search = {module, host_fd < 0 && file_is_shortage(-errno) ? -errno : 0};
    search_root(&search, module->root_fd >= 0 ? module->root_fd : host_fd, false);
    if (module->root_fd >= 0)
        search_root(&search, host_fd, true);
    file_close(&host_fd);
    ask_source(&search);
    module->shortage = module->debug_file.fd < 0 ? search.shortage : 0;
}

int elf_module_debug_file(struct elf_module *module)
{
    if (!module->debug_file_sought)
        seek(module);
    module->debug_file_sought = true;
    struct file_identity now;
    bool is_intact = module->debug_file.fd >= 0 &&
                     file_identity_read(module->debug_file.status_fd, &now) &&
                     memcmp(&now, &module->debug_identity, sizeof(now)) == 0;
    return is_intact ? module->debug_file.fd : -1;
}
