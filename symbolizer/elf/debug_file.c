/* The search for a module's separate debug file: by build id and by .gnu_debuglink, under the
 * target's root and then in our own /usr/lib/debug. A parser judges each candidate. */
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

static bool is_wanted(struct elf_module *module, const struct held_file *file)
{
    struct parser_question question = {.kind = QUESTION_DEBUG_FILE};
    struct parser_answer answer;
    /* Files under /proc claim to be empty, and reading some of them has effects. */
    if (!file_identity_read(file->status_fd, &module->debug_identity) ||
        module->debug_identity.size == 0)
        return false;
    int result = elf_module_ask(module, &question, elf_module_file(module), file->fd, &answer);
    if (result)
        module->debug_retry_ns = module->retry_ns;
    return !result && answer.found;
}

/* Makes the file at `path` the module's debug file, if it has none yet and this is the one. */
static void try_path(struct search *search, int root_fd, struct buffer *path)
{
    struct held_file *file = &search->module->debug_file;
    if (file->fd < 0) {
        int fd = file_open_in_root(root_fd, buffer_text(path));
        int result = fd < 0 ? fd : elf_cache_hold_file(search->module->cache, fd, file);
        file_close(&fd);
        if (file_is_shortage(result))
            search->shortage = result;
        if (!result && !is_wanted(search->module, file))
            held_file_close(file);
    }
    buffer_free(path);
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
