#include "collector/process/image.h"

#include "collector/jvm/discovery.h"
#include "collector/process/cgroup_name.h"
#include "collector/process/mapped_file.h"
#include "symbolizer/base/clock.h"
#include "symbolizer/base/file.h"
#include "symbolizer/base/hash_map.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

enum {
    LARGEST_MAPS_BYTES = 256 << 20,
    /* The kernel cuts a process's name to this length. */
    SHORT_NAME_LENGTH = 15,
    /* Fields of /proc/PID/stat, counted from the state. */
    STAT_START_TIME = 19,
    STAT_START_STACK = 25,
};

static struct image *image_new(pid_t pid, struct elf_cache *modules, const char *name,
                               uint64_t unix_ns)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    struct image *image = memory_zeroed(1, sizeof(*image));
    image->pid = pid;
    image->identity = image->start_unix_ns = unix_ns;
    image->name = memory_copy_text(name);
    image->modules = modules;
    image->proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    image->root_fd = image->memory_fd = -1;
    image->cgroup = cgroup_name_read(image->proc_fd);
    return image;
}

/* What a process that may already be gone most likely shared with the one before it. */
static void inherit(struct image *image, const struct image *earlier)
{
    if (earlier->root_fd >= 0)
        image->root_fd = fcntl(earlier->root_fd, F_DUPFD_CLOEXEC, 0);
    if (!*image->cgroup) {
        free(image->cgroup);
        image->cgroup = memory_copy_text(earlier->cgroup);
    }
}

static void refresh_root(struct image *image)
{
    int fd = image->root_is_fresh
                 ? -1
                 : openat(image->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    image->root_is_fresh = true;
    if (fd >= 0) {
        file_close(&image->root_fd);
        image->root_fd = fd;
    }
}

void image_expire_root(struct image *image)
{
    image->root_is_fresh = false;
}

/* /proc adds a kernel worker's work of the moment to its name: `kworker/0:1-events`. */
static char *without_current_work(char *name)
{
    if (text_starts_with(name, "kworker/") && !text_starts_with(name, "kworker/R-"))
        name[strcspn(name, "-+")] = '\0';
    return name;
}

/* pid (name) state … */
static void read_name_and_identity(struct image *image)
{
    struct buffer text = {0};
    file_read_at(image->proc_fd, "stat", 4096, &text);
    char *name = strchr(buffer_text(&text), '(');
    char *fields = name ? strrchr(name, ')') : NULL;
    if (fields) {
        *fields++ = '\0';
        image_rename(image, without_current_work(name + 1));
        const char *field;
        for (int index = 0; (field = strtok_r(fields, " ", &fields)); index++) {
            if (index == STAT_START_TIME || index == STAT_START_STACK)
                image->identity = image->identity * 31 + hash_bytes(field, strlen(field));
            if (index == STAT_START_TIME)
                image->start_unix_ns =
                    clock_unix_ns() - clock_read_ns(CLOCK_BOOTTIME) +
                    strtoull(field, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
        }
    }
    buffer_free(&text);
}

struct image *image_find(pid_t pid, struct elf_cache *modules)
{
    struct image *image = image_new(pid, modules, "", 0);
    image->space = address_space_new();
    read_name_and_identity(image);
    return image;
}

struct image *image_after_exec(pid_t pid, const struct image *earlier, struct elf_cache *modules,
                               const char *name, uint64_t unix_ns)
{
    struct image *image = image_new(pid, modules, name, unix_ns);
    image->space = address_space_new();
    if (earlier)
        inherit(image, earlier);
    return image;
}

struct image *image_after_fork(pid_t pid, const struct image *parent, uint64_t unix_ns)
{
    struct image *image = image_new(pid, parent->modules, parent->name, unix_ns);
    image->space = address_space_copy(parent->space);
    image->is_forked = image->has_program = true;
    image->maps_libjvm = parent->maps_libjvm;
    image->libjvm = parent->libjvm;
    elf_module_retain(image->libjvm.module);
    inherit(image, parent);
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_module_release(image->libjvm.module);
    address_space_free(image->space);
    file_close(&image->proc_fd);
    file_close(&image->root_fd);
    file_close(&image->memory_fd);
    free(image->name);
    free(image->cgroup);
    free(image);
}

void image_listen(struct image *image, struct image_listener listener)
{
    image->listener = listener;
}

void image_rename(struct image *image, const char *name)
{
    free(image->name);
    image->name = memory_copy_text(name);
}

/* The first file that a process maps is its program, whose name the kernel may have cut short. */
static void complete_name(struct image *image, const char *path)
{
    if (!image->has_program && strlen(image->name) == SHORT_NAME_LENGTH &&
        text_starts_with(text_base_name(path), image->name))
        image_rename(image, text_base_name(path));
    image->has_program = true;
}

static void note_file(struct image *image, uint64_t start, int fd)
{
    const struct mapping *added = address_space_find(image->space, start);
    if (!added)
        return;
    complete_name(image, added->path);
    if (jvm_is_library(added->path) && !image->libjvm.module) {
        image->maps_libjvm = true;
        image->is_forked = false;
        image->libjvm = *added;
        image->libjvm.path = "";
        elf_module_retain(added->module);
    }
    if (added->module && image->listener.file_mapped)
        image->listener.file_mapped(image->listener.context, added, fd);
}

static struct elf_module *open_own_vdso(struct elf_cache *modules)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    return header ? elf_cache_open_image(modules, header,
                                         header->e_shoff +
                                             (size_t)header->e_shnum * header->e_shentsize)
                  : NULL;
}

void image_map(struct image *image, const struct file_mapping *mapping, uint64_t unix_ns)
{
    char path[PATH_MAX];
    size_t length = strlen(mapping->path);
    if (text_ends_with(mapping->path, DELETED_SUFFIX))
        length -= strlen(DELETED_SUFFIX);
    snprintf(path, sizeof(path), "%.*s", (int)length, mapping->path);

    struct mapping added = {mapping->start, mapping->end, mapping->file_offset, path, NULL, 0};
    int fd = -1;
    if (mapping->inode) {
        refresh_root(image);
        fd = mapped_file_open(image->proc_fd, image->root_fd, mapping, path, unix_ns);
        added.module = fd < 0 ? NULL : elf_cache_open(image->modules, fd, path, image->root_fd);
    } else if (strcmp(path, "[vdso]") == 0 && mapping->start > UINT32_MAX) {
        /* Every 64-bit process has the same one as we do. */
        added.module = open_own_vdso(image->modules);
    }
    address_space_map(image->space, &added);
    if (mapping->inode)
        note_file(image, mapping->start, fd);
    elf_module_release(added.module);
    file_close(&fd);
}

static void map_listed(void *image, const struct file_mapping *mapping)
{
    image_map(image, mapping, 0);
}

void image_reload(struct image *image)
{
    struct buffer text = {0};
    if (file_read_at(image->proc_fd, "maps", LARGEST_MAPS_BYTES, &text) == 0) {
        buffer_text(&text);
        maps_parse((char *)text.items, map_listed, image);
    }
    buffer_free(&text);
}

bool image_exists(const struct image *image)
{
    return image->proc_fd >= 0 && faccessat(image->proc_fd, "stat", F_OK, 0) == 0;
}

int image_open_memory(struct image *image)
{
    if (image->memory_fd < 0)
        image->memory_fd = openat(image->proc_fd, "mem", O_RDONLY | O_CLOEXEC);
    return image->memory_fd < 0 ? -errno : 0;
}

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct image *image = context;
    ssize_t got = pread(image->memory_fd, out, size, (off_t)address);
    /* The descriptor is bound to one address space, and reads nothing once that is gone. */
    return got == (ssize_t)size ? 0 : got == 0 ? -ESRCH : -EFAULT;
}

struct memory_reader image_memory(struct image *image)
{
    return (struct memory_reader){read_memory, image};
}

static uint64_t find_jvm_symbol(void *context, const char *name)
{
    const struct image *image = context;
    uint64_t address;
    return elf_module_find_symbol(image->libjvm.module, name, &address)
               ? address + image->libjvm.load_bias
               : 0;
}

struct hotspot_target image_hotspot_target(struct image *image)
{
    return (struct hotspot_target){image_memory(image), find_jvm_symbol};
}

int image_open_hotspot(struct image *image, struct hotspot **out, struct error *error)
{
    int result = image_open_memory(image);
    if (result == -EACCES || result == -EPERM)
        return error_set(error, result,
                         "no permission to read its memory, which needs root or CAP_SYS_PTRACE");
    if (result)
        return error_set(error, result, "it exited before it could be read");
    if (!image->libjvm.module)
        return error_set(error, -ENOENT, "its libjvm.so cannot be read");
    const struct hotspot_target target = image_hotspot_target(image);
    return hotspot_open(&target, out, error);
}
