#include "collector/process/image.h"

#include "collector/process/libjvm.h"
#include "collector/process/mapped_file.h"
#include "collector/process/moved_code.h"
#include "collector/procfs/cgroup_name.h"
#include "collector/procfs/trace_rights.h"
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
#include <sys/param.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"
#define FIRST_RETRY_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_PAUSE_NS (10 * NS_PER_SECOND)

enum {
    LARGEST_MAPS_BYTES = 256 << 20,
    /* The kernel cuts a process's name to this length. */
    SHORT_NAME_LENGTH = 15,
};

/* Returns `result`, which is of an attempt to open one of the image's files. */
static int note_failure(struct image *image, int result)
{
    image->lacks_files |= result < 0;
    if (file_is_shortage(result))
        image->file_shortage = result;
    return result;
}

/* Returns a descriptor or a negative errno. */
static int open_in_proc(struct image *image, const char *name, int flags)
{
    int folder_fd = proc_folder_open_live(&image->folder);
    if (folder_fd < 0)
        return folder_fd;
    int fd = openat(folder_fd, name, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static struct image *image_new(pid_t pid, struct elf_cache *modules, const char *name,
                               uint64_t unix_ns)
{
    struct image *image = memory_zeroed(1, sizeof(*image));
    image->pid = pid;
    image->identity = image->start_unix_ns = unix_ns;
    image->name = memory_copy_text(name);
    image->modules = modules;
    image->folder = PROC_FOLDER_OF(pid);
    image->memory_fd = -1;
    image->cgroup = cgroup_name_read(proc_folder_open_live(&image->folder));
    return image;
}

/* What a process that may already be gone most likely shared with the one before it. */
static void inherit(struct image *image, const struct image *earlier)
{
    image->root = elf_root_retain(earlier->root);
    if (!*image->cgroup) {
        free(image->cgroup);
        image->cgroup = memory_copy_text(earlier->cgroup);
    }
}

static void refresh_root(struct image *image)
{
    if (image->root_is_fresh)
        return;
    image->root_is_fresh = true;
    int fd = open_in_proc(image, "root", O_PATH | O_DIRECTORY);
    struct elf_root *root = fd < 0 ? NULL : elf_cache_share_root(image->modules, fd);
    if (root) {
        elf_root_release(image->root);
        image->root = root;
    } else if (fd >= 0 || file_is_shortage(fd)) {
        note_failure(image, fd < 0 ? fd : -EMFILE);
    }
}

void image_rest(struct image *image)
{
    image->root_is_fresh = false;
    proc_folder_close(&image->folder);
    if (!image->has_jvm)
        file_close(&image->memory_fd);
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
    file_read_at(proc_folder_open(&image->folder), "stat", 4096, &text);
    char *name = strchr(buffer_text(&text), '(');
    char *fields = name ? strrchr(name, ')') : NULL;
    if (fields) {
        *fields++ = '\0';
        image_rename(image, without_current_work(name + 1));
        const char *field;
        for (int index = 0; (field = strtok_r(fields, " ", &fields)); index++) {
            if (index == PROC_STAT_START_TIME || index == PROC_STAT_START_STACK)
                image->identity = image->identity * 31 + hash_bytes(field, strlen(field));
            if (index == PROC_STAT_START_TIME)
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
    image->program_address = parent->program_address;
    image->has_files = parent->has_files;
    image->lacks_files = parent->lacks_files;
    image->file_shortage = parent->file_shortage;
    image->maps_libjvm = parent->maps_libjvm;
    image->libjvm = parent->libjvm;
    elf_module_retain(image->libjvm.module);
    inherit(image, parent);
    /* It may wait long for a worker. */
    image_rest(image);
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_module_release(image->libjvm.module);
    address_space_free(image->space);
    proc_folder_close(&image->folder);
    elf_root_release(image->root);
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
    image->has_files = true;
    /* A launcher may unload one libjvm, and start its JVM with another. */
    if (jvm_is_library(added->path) && !image->has_jvm &&
        (added->module || !image->libjvm.module)) {
        image->is_forked &= image->maps_libjvm;
        image->maps_libjvm = true;
        elf_module_release(image->libjvm.module);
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

/* A mapping's file while it is open. `fd` is -1 and `module` NULL where there is none. */
struct opened_file {
    char path[PATH_MAX];
    int fd;
    struct elf_module *module;
};

static void open_file(struct image *image, const struct file_mapping *mapping, uint64_t unix_ns,
                      struct opened_file *file)
{
    size_t length = strlen(mapping->path);
    if (text_ends_with(mapping->path, DELETED_SUFFIX))
        length -= strlen(DELETED_SUFFIX);
    snprintf(file->path, sizeof(file->path), "%.*s", (int)length, mapping->path);
    file->fd = -1;
    file->module = NULL;
    if (mapping->inode) {
        refresh_root(image);
        int root_fd = elf_root_fd(image->root);
        file->fd = mapped_file_open(image->opening, proc_folder_last_live(&image->folder), root_fd,
                                    mapping, file->path, unix_ns);
        if (file->fd >= 0)
            file->module = elf_cache_open(image->modules, file->fd, file->path, root_fd);
        if (file->fd >= 0 && !file->module && errno != ENOEXEC)
            note_failure(image, -errno);
        else if (file->fd < 0 && !mapping_is_anonymous(&(struct mapping){.path = file->path}))
            note_failure(image, file->fd);
    } else if (strcmp(file->path, "[vdso]") == 0 && mapping->start > UINT32_MAX) {
        /* Every 64-bit process has the same one as we do. */
        file->module = open_own_vdso(image->modules);
        if (!file->module && errno != ENOEXEC)
            note_failure(image, -errno);
    }
}

static void close_file(struct opened_file *file)
{
    elf_module_release(file->module);
    file_close(&file->fd);
}

static void add_mapping(struct image *image, const struct file_mapping *mapping,
                        const struct opened_file *file)
{
    address_space_map(image->space,
                      &(struct mapping){mapping->start, mapping->end, mapping->file_offset,
                                        file->path, file->module, 0});
    if (mapping->inode)
        note_file(image, mapping->start, file->fd);
}

void image_list_mappings(struct image *image, struct buffer *text, file_mappings *listed)
{
    int fd = open_in_proc(image, "maps", O_RDONLY);
    int result = fd < 0 ? fd : file_read_all(fd, LARGEST_MAPS_BYTES, text);
    file_close(&fd);
    image->is_refused = result == -EACCES || result == -EPERM;
    if (!result)
        maps_list((char *)buffer_text(text), listed);
    else if (file_is_shortage(result))
        note_failure(image, result);
}

static void map_moved_code(struct image *image, const file_mappings *listed)
{
    moved_code_suspects suspects = {0};
    moved_code_list_suspects(listed, image->space, &suspects);
    for (size_t i = 0; i < suspects.count; i++) {
        struct opened_file file;
        struct file_mapping original;
        open_file(image, suspects.items[i].neighbour, 0, &file);
        if (file.module && moved_code_place(suspects.items[i], file.module, &original) &&
            (image_open_memory(image) ||
             !moved_code_differs(&original, file.fd, image_memory(image))))
            add_mapping(image, &original, &file);
        close_file(&file);
    }
    vector_free(&suspects);
}

static bool holds_file(const struct image *image, uint64_t address, const char *path)
{
    const struct mapping *mapping = address_space_find(image->space, address);
    return mapping && strcmp(mapping->path, path) == 0;
}

/* After an exec whose record is still on its way, no file is where it was. */
static bool is_of_later_image(const struct image *image, const file_mappings *listed)
{
    for (size_t i = 0; i < listed->count; i++) {
        const struct mapping *known = address_space_find(image->space, listed->items[i].start);
        /* perf and /proc can differ in a path's root, and in DELETED_SUFFIX. */
        if (listed->items[i].inode && known && *known->path &&
            text_starts_with(text_base_name(listed->items[i].path), text_base_name(known->path)))
            return false;
    }
    return image->has_files;
}

enum reading {
    READ_ALL,
    READ_IF_SAME_IMAGE,
    /* The rest stays as perf's records have told it so far. */
    READ_MOVED_CODE,
};

static void read_mappings(struct image *image, enum reading reading)
{
    struct buffer text = {0};
    file_mappings listed = {0};
    bool only_moved_code = reading == READ_MOVED_CODE;
    image_list_mappings(image, &text, &listed);
    if (reading == READ_IF_SAME_IMAGE && is_of_later_image(image, &listed))
        listed.count = 0;
    if (listed.count && !only_moved_code) {
        image->lacks_files = image->root_is_fresh = false;
        image->file_shortage = 0;
    }
    for (size_t i = 0; !only_moved_code && i < listed.count; i++) {
        struct opened_file file;
        if (!listed.items[i].is_executable)
            continue;
        open_file(image, &listed.items[i], 0, &file);
        /* What was opened before a shortage is better than nothing. */
        if (file.module || !image->file_shortage || !listed.items[i].inode ||
            !holds_file(image, listed.items[i].start, file.path))
            add_mapping(image, &listed.items[i], &file);
        close_file(&file);
    }
    map_moved_code(image, &listed);
    vector_free(&listed);
    buffer_free(&text);
}

void image_reload(struct image *image)
{
    read_mappings(image, READ_ALL);
}

void image_retry(struct image *image, uint64_t now_ns)
{
    if (now_ns < image->retry_ns)
        return;
    address_space_retry(image->space, now_ns);
    note_failure(image, address_space_shortage(image->space));
    image->retry_pause_ns =
        image->lacks_files
            ? MIN(2 * image->retry_pause_ns ?: FIRST_RETRY_PAUSE_NS, LONGEST_RETRY_PAUSE_NS)
            : 0;
    image->retry_ns = now_ns + (image->retry_pause_ns ?: FIRST_RETRY_PAUSE_NS);
    if (!image->lacks_files)
        return;
    read_mappings(image, READ_IF_SAME_IMAGE);
    note_failure(image, address_space_shortage(image->space));
    if (!*image->cgroup) {
        free(image->cgroup);
        image->cgroup = cgroup_name_read(proc_folder_open_live(&image->folder));
    }
}

int image_shortage(const struct image *image)
{
    return image->file_shortage ?: image->memory_shortage;
}

void image_map(struct image *image, const struct file_mapping *mapping, uint64_t unix_ns)
{
    struct opened_file file;
    open_file(image, mapping, unix_ns, &file);
    if (file.module && !image->has_program)
        image->program_address = mapping->start;
    /* Either the code was moved, or its library was unloaded, which perf does not tell. A program
     * is never unloaded, so its case is clear even if it has exited by now. */
    const struct mapping *old = address_space_find(image->space, mapping->start);
    const struct mapping *program = address_space_find(image->space, image->program_address);
    bool replaces_code = !file.module && old && old->module;
    bool is_program =
        replaces_code && program && program->module == old->module && mapping->end <= old->end;
    if (!is_program)
        add_mapping(image, mapping, &file);
    if (replaces_code && !is_program)
        read_mappings(image, READ_MOVED_CODE);
    /* A daemon may fork after it has mapped libjvm, and only then start its JVM. */
    if (image->maps_libjvm && strcmp(text_base_name(file.path), "libjava.so") == 0)
        image->is_forked = false;
    close_file(&file);
}

bool image_exists(struct image *image)
{
    proc_folder_close(&image->folder);
    bool exists = proc_folder_open(&image->folder) != -ESRCH;
    proc_folder_close(&image->folder);
    return exists;
}

int image_open_memory(struct image *image)
{
    if (image->memory_fd < 0)
        image->memory_fd = open_in_proc(image, "mem", O_RDONLY);
    return MIN(image->memory_fd, 0);
}

static int read_memory(void *context, uint64_t address, void *out, size_t size)
{
    const struct image *image = context;
    ssize_t got = pread(image->memory_fd, out, size, (off_t)address);
    /* The descriptor is bound to one address space, and reads nothing once that is gone. */
    return got == (ssize_t)size ? 0 : got == 0 ? -ESRCH : -EFAULT;
}

int image_write_byte(struct image *image, uint64_t address, uint8_t byte)
{
    int fd = open_in_proc(image, "mem", O_WRONLY);
    if (fd < 0)
        return fd;
    /* If the older descriptor still reads, there has been no exec, and both are of one image. */
    uint8_t before;
    int result = read_memory(image, address, &before, sizeof(before));
    if (!result && pwrite(fd, &byte, sizeof(byte), (off_t)address) != sizeof(byte))
        result = -EFAULT;
    close(fd);
    return result;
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
    if (!result && !file_may_keep(image->memory_fd))
        result = -EMFILE;
    image->memory_shortage = file_is_shortage(result) ? result : 0;
    int shortage = image->libjvm.module ? image->memory_shortage : image_shortage(image);
    if (shortage)
        return error_set(error, shortage, "the collector is %s", file_shortage_name(shortage));
    if (result == -EACCES || result == -EPERM)
        return error_set(error, result, "no permission to read its memory: %s",
                         trace_rights_refusal());
    if (result)
        return error_set(error, result, "it exited before it could be read");
    if (!image->libjvm.module)
        return error_set(error, -ENOENT, "its libjvm.so cannot be read");
    const struct hotspot_target target = image_hotspot_target(image);
    result = hotspot_open(&target, out, error);
    image->has_jvm |= !result;
    if (result && elf_module_retry_ns(image->libjvm.module) > clock_monotonic_ns())
        return error_set(error, -ENOENT, "its libjvm.so cannot be parsed");
    return result;
}
