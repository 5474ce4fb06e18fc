/* Which modules exist, and for how long. No file is read or closed under the cache's lock. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/module_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Enough for the libraries of a stream of short-lived programs. */
enum { MAX_IDLE_MODULES = 48 };

struct root_identity {
    uint64_t mount;
    uint64_t device;
    uint64_t inode;
};

struct elf_root {
    struct elf_cache *cache;
    struct root_identity identity;
    int fd;
    size_t references;
};

/* The root counts because it decides which debug files a module gets. */
struct module_key {
    struct file_identity file;
    struct root_identity root;
    /* How many modules of this file and root come before it, each with a shortage. */
    uint64_t attempt;
};

struct elf_cache {
    pthread_mutex_t lock;
    struct hash_map modules;
    struct hash_map roots;
    /* Modules without references, the oldest first. */
    VECTOR(struct elf_module *) idle;
    struct parser_pool *parsers;
    atomic_uint parked_count;
    const struct debug_source *source;
};

struct elf_cache *elf_cache_new(void)
{
    struct elf_cache *cache = memory_zeroed(1, sizeof(*cache));
    *cache = (struct elf_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .modules = HASH_MAP_OF(struct module_key, struct elf_module *),
                                .roots = HASH_MAP_OF(struct root_identity, struct elf_root *),
                                .parsers = parser_pool_new()};
    return cache;
}

void elf_cache_use_source(struct elf_cache *cache, const struct debug_source *source)
{
    cache->source = source;
}

const struct debug_source *elf_cache_source(const struct elf_cache *cache)
{
    return cache->source;
}

static struct root_identity identify_root(int root_fd)
{
    struct statx status = {0};
    if (root_fd < 0 ||
        statx(root_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
        return (struct root_identity){0};
    return (struct root_identity){status.stx_mnt_id,
                                  (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
                                  status.stx_ino};
}

/* Takes over `*fd` if the root is new. Roots of unknown identity share nothing. */
static struct elf_root *find_root_locked(struct elf_cache *cache, struct root_identity identity,
                                         int *fd)
{
    struct elf_root **known = hash_map_find(&cache->roots, &identity);
    if (known) {
        (*known)->references++;
        return *known;
    }
    if (!file_may_keep(*fd))
        return NULL;
    struct elf_root *root = memory_copy(&(struct elf_root){cache, identity, *fd, 1}, sizeof(*root));
    *fd = -1;
    if (identity.inode)
        *(struct elf_root **)hash_map_put(&cache->roots, &identity, NULL) = root;
    return root;
}

struct elf_root *elf_cache_share_root(struct elf_cache *cache, int root_fd)
{
    struct root_identity identity = identify_root(root_fd);
    pthread_mutex_lock(&cache->lock);
    struct elf_root *root = find_root_locked(cache, identity, &root_fd);
    pthread_mutex_unlock(&cache->lock);
    file_close(&root_fd);
    return root;
}

struct elf_root *elf_root_retain(struct elf_root *root)
{
    if (root) {
        pthread_mutex_lock(&root->cache->lock);
        root->references++;
        pthread_mutex_unlock(&root->cache->lock);
    }
    return root;
}

void elf_root_release(struct elf_root *root)
{
    if (!root)
        return;
    pthread_mutex_lock(&root->cache->lock);
    bool is_unused = --root->references == 0;
    if (is_unused)
        hash_map_remove(&root->cache->roots, &root->identity);
    pthread_mutex_unlock(&root->cache->lock);
    if (is_unused) {
        file_close(&root->fd);
        free(root);
    }
}

int elf_root_fd(const struct elf_root *root)
{
    return root ? root->fd : -1;
}

/* Frees the oldest idle module if there are more than `keep`. */
static bool evict_one(struct elf_cache *cache, size_t keep)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->idle.count <= keep) {
        pthread_mutex_unlock(&cache->lock);
        return false;
    }
    struct elf_module *module = cache->idle.items[0];
    memmove(cache->idle.items, cache->idle.items + 1, --cache->idle.count * sizeof(module));
    struct elf_root *root = module->root;
    struct module_key key = {.file = module->subject.identity, .attempt = module->attempt};
    if (root)
        key.root = root->identity;
    hash_map_remove(&cache->modules, &key);
    pthread_mutex_unlock(&cache->lock);

    elf_module_free(module);
    elf_root_release(root);
    return true;
}

void elf_cache_trim(struct elf_cache *cache)
{
    while (evict_one(cache, 0))
        continue;
    parser_pool_trim(cache->parsers, false);
}

void elf_cache_start_parser(struct elf_cache *cache)
{
    parser_pool_start_one(cache->parsers);
}

void elf_cache_limit_parsers(struct elf_cache *cache, size_t memory_bytes)
{
    parser_pool_limit(cache->parsers, memory_bytes);
}

void elf_cache_end_parsers(struct elf_cache *cache)
{
    parser_pool_trim(cache->parsers, true);
}

size_t elf_cache_parser_bytes(struct elf_cache *cache)
{
    return parser_pool_bytes(cache->parsers);
}

uint64_t elf_cache_parser_cpu_ns(struct elf_cache *cache)
{
    return parser_pool_cpu_ns(cache->parsers);
}

char *elf_cache_take_note(struct elf_cache *cache)
{
    return parser_pool_take_note(cache->parsers);
}

void elf_cache_free(struct elf_cache *cache)
{
    if (!cache)
        return;
    elf_cache_trim(cache);
    hash_map_free(&cache->modules);
    hash_map_free(&cache->roots);
    vector_free(&cache->idle);
    parser_pool_free(cache->parsers);
    free(cache);
}

static struct elf_module *find_locked(struct elf_cache *cache, const struct module_key *key)
{
    struct elf_module **slot = hash_map_find(&cache->modules, key);
    if (!slot)
        return NULL;
    if ((*slot)->references++ == 0) {
        size_t kept = 0;
        for (size_t i = 0; i < cache->idle.count; i++) {
            if (cache->idle.items[i] != *slot)
                cache->idle.items[kept++] = cache->idle.items[i];
        }
        cache->idle.count = kept;
    }
    return *slot;
}

static struct elf_module *find(struct elf_cache *cache, const struct module_key *key)
{
    pthread_mutex_lock(&cache->lock);
    struct elf_module *module = find_locked(cache, key);
    pthread_mutex_unlock(&cache->lock);
    return module;
}

int elf_cache_hold_file(struct elf_cache *cache, int fd, struct held_file *file)
{
    return held_file_open(fd, &cache->parked_count, file);
}

/* Takes over `file` and `root`. */
static struct elf_module *add(struct elf_cache *cache, const struct module_key *key,
                              struct held_file file, const void *image, const char *path,
                              struct elf_root *root)
{
    struct elf_module *module = elf_module_new(cache->parsers, file, path, key->file, image);
    if (!module) {
        int cause = errno;
        elf_root_release(root);
        errno = cause;
        return NULL;
    }
    module->root = root;
    module->root_fd = elf_root_fd(root);
    module->attempt = key->attempt;
    module->cache = cache;
    module->references = 1;

    pthread_mutex_lock(&cache->lock);
    struct elf_module *opened_meanwhile = find_locked(cache, key);
    if (!opened_meanwhile)
        *(struct elf_module **)hash_map_put(&cache->modules, key, NULL) = module;
    pthread_mutex_unlock(&cache->lock);
    if (!opened_meanwhile)
        return module;
    elf_module_free(module);
    elf_root_release(root);
    return opened_meanwhile;
}

static struct elf_module *add_file(struct elf_cache *cache, const struct module_key *key, int fd,
                                   const char *path, int root_fd)
{
    struct held_file file;
    int result = elf_cache_hold_file(cache, fd, &file);
    int root_copy = key->root.inode ? fcntl(root_fd, F_DUPFD_CLOEXEC, 0) : -1;
    struct elf_root *root = root_copy < 0 ? NULL : elf_cache_share_root(cache, root_copy);
    if (!result && (root || !key->root.inode))
        return add(cache, key, file, NULL, path, root);
    held_file_close(&file);
    elf_root_release(root);
    errno = EMFILE;
    return NULL;
}

struct elf_module *elf_cache_open(struct elf_cache *cache, int fd, const char *path, int root_fd)
{
    struct module_key key = {.root = identify_root(root_fd)};
    if (!file_identity_read(fd, &key.file)) {
        errno = ENOEXEC;
        return NULL;
    }
    struct elf_module *module, *lesser = NULL;
    for (; (module = find(cache, &key)) && module->shortage; key.attempt++) {
        elf_module_release(lesser);
        lesser = module;
    }
    module = module ?: add_file(cache, &key, fd, path, root_fd);
    if (module)
        elf_module_release(lesser);
    return module ?: lesser;
}

struct elf_module *elf_cache_open_image(struct elf_cache *cache, const void *image, size_t size)
{
    struct module_key key = {.file = {.inode = hash_bytes(image, size), .size = size}};
    /* The hash is not proof against forgery, so the bytes decide. */
    for (struct elf_module *module = NULL; (module = find(cache, &key)); key.file.modified_ns++) {
        if (module->image && memcmp(module->image, image, size) == 0)
            return module;
        elf_module_release(module);
    }
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    int result = fd < 0 ? -errno : file_write_all(fd, image, size);
    if (!result)
        return add(cache, &key, (struct held_file){.status_fd = fd, .fd = fd}, image, "[vdso]",
                   NULL);
    file_close(&fd);
    errno = -result;
    return NULL;
}

struct elf_module *elf_module_retain(struct elf_module *module)
{
    if (module) {
        pthread_mutex_lock(&module->cache->lock);
        module->references++;
        pthread_mutex_unlock(&module->cache->lock);
    }
    return module;
}

void elf_module_release(struct elf_module *module)
{
    if (!module)
        return;
    struct elf_cache *cache = module->cache;
    pthread_mutex_lock(&cache->lock);
    bool unused = --module->references == 0;
    if (unused)
        vector_push(&cache->idle, module);
    pthread_mutex_unlock(&cache->lock);
    if (unused)
        evict_one(cache, MAX_IDLE_MODULES);
}
