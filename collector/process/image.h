/* One program image of a process, from its fork or exec to its exec or exit, followed in order of
 * time. Any call may wait for the target's files or memory. Not thread-safe. */
#pragma once

#include "collector/process/opening_files.h"
#include "collector/procfs/maps.h"
#include "collector/procfs/proc_folder.h"
#include "symbolizer/arch/snapshot.h"
#include "symbolizer/base/buffer.h"
#include "symbolizer/hotspot/hotspot.h"
#include "symbolizer/unwind/address_space.h"

#include <sys/types.h>

/* Hears of each ELF file that is mapped, while it is open. */
struct image_listener {
    void (*file_mapped)(void *context, const struct mapping *mapping, int fd);
    void *context;
};

/* Anyone may read the fields. */
struct image {
    pid_t pid;
    /* The same in every recording of an image that was already running. */
    uint64_t identity;
    /* When it began, or at least its process. */
    uint64_t start_unix_ns;
    char *name;
    /* Empty if unknown. */
    char *cgroup;
    struct address_space *space;
    /* Its `module` is NULL unless libjvm is mapped and readable. */
    struct mapping libjvm;
    bool maps_libjvm;
    /* It came by fork, so whatever it maps was set up by its parent. */
    bool is_forked;
    /* Some file is mapped as code. */
    bool has_program;
    /* `space` has the mapping of some file. */
    bool has_files;
    /* We have been denied the list of its mappings. */
    bool is_refused;
    /* NULL if it could not be opened. */
    struct elf_root *root;
    /* The owner sets this if other threads may open the same files. */
    struct opening_files *opening;

    /* Private. */
    struct elf_cache *modules;
    struct image_listener listener;
    int memory_fd;
    struct proc_folder folder;
    /* The two shortages are negative errnos. */
    int file_shortage;
    int memory_shortage;
    bool lacks_files;
    uint64_t retry_ns;
    uint64_t retry_pause_ns;
    /* A JVM has been opened, so `libjvm` stays. */
    bool has_jvm;
    /* In the program's own code, if we saw that being mapped. */
    uint64_t program_address;
    bool root_is_fresh;
};

/* An image that was running before we heard of it. Call image_reload next. */
struct image *image_find(pid_t pid, struct elf_cache *modules);
/* The image that follows `earlier` by an exec of `name`. `earlier` may be NULL. */
struct image *image_after_exec(pid_t pid, const struct image *earlier, struct elf_cache *modules,
                               const char *name, uint64_t unix_ns);
struct image *image_after_fork(pid_t pid, const struct image *parent, uint64_t unix_ns);
void image_free(struct image *image);

void image_listen(struct image *image, struct image_listener listener);
/* Takes the mappings from /proc, unless the process is gone. */
void image_reload(struct image *image);
/* Appends what /proc lists now, executable or not. The paths point into `text`. */
void image_list_mappings(struct image *image, struct buffer *text, file_mappings *listed);
void image_map(struct image *image, const struct file_mapping *mapping, uint64_t unix_ns);
/* Reloads, ever more rarely, for as long as some file could not be opened. */
void image_retry(struct image *image, uint64_t now_ns);
/* A negative errno while the image lacks a file or its memory for want of our own descriptors or
 * memory; else 0. */
int image_shortage(const struct image *image);
/* Call between runs of other calls. It closes all but a JVM's memory, and expects that the process
 * may change its root. */
void image_rest(struct image *image);
void image_rename(struct image *image, const char *name);

/* False once the process has been reaped. */
bool image_exists(struct image *image);
/* Reads this image's memory and never a later one's. Its context is the image. */
struct memory_reader image_memory(struct image *image);
/* Returns 0, or why the memory cannot be read. */
int image_open_memory(struct image *image);
/* Never writes to a later image. Call image_open_memory first. Returns 0 or a negative errno. */
int image_write_byte(struct image *image, uint64_t address, uint8_t byte);
/* The image's JVM, once image_open_hotspot has succeeded. */
struct hotspot_target image_hotspot_target(struct image *image);
/* hotspot_open on the image's JVM, which must not outlive the image. Also fails, with the reason,
 * if the memory or libjvm cannot be read. */
int image_open_hotspot(struct image *image, struct hotspot **out, struct error *error);
