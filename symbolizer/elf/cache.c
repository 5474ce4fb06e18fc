/* Which modules exist, and for how long. No file is read or closed under the cache's lock. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/module_private.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Enough for the libraries of a stream of short-lived programs. */
enum { MAX_IDLE_MODULES = 48 };

struct root_identity {
    uint64_t mount;
    uint64_t device;
    uint64_t inode;
};

/* One descriptor serves all modules that were opened under a root. */
struct target_root {
    struct root_identity identity;
    int fd;
    size_t references;
};

/* The root counts because it decides which debug files a module gets. */
struct module_key {
    struct file_identity file;
    struct root_identity root;
};

struct elf_cache {
    pthread_mutex_t lock;
    struct hash_map modules;
    struct hash_map roots;
    /* Modules without references, the oldest first. */
    VECTOR(struct elf_module *) idle;
    struct shared_tables shared;
};

struct elf_cache *elf_cache_new(void)
{
    elf_version(EV_CURRENT);
    struct elf_cache *cache = memory_zeroed(1, sizeof(*cache));
    *cache = (struct elf_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .modules = HASH_MAP_OF(struct module_key, struct elf_module *),
                                .roots = HASH_MAP_OF(struct root_identity, struct target_root *),
                                .shared.lock = PTHREAD_MUTEX_INITIALIZER};
    return cache;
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

static struct target_root *retain_root(struct elf_cache *cache, struct root_identity identity,
                                       int root_fd)
{
    struct target_root **slot = hash_map_put(&cache->roots, &identity, NULL);
    if (!*slot) {
        *slot = memory_zeroed(1, sizeof(**slot));
        (*slot)->identity = identity;
        (*slot)->fd = identity.inode ? fcntl(root_fd, F_DUPFD_CLOEXEC, 0) : -1;
    }
    (*slot)->references++;
    return *slot;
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
    struct target_root *root = module->root;
    hash_map_remove(&cache->modules, &(struct module_key){module->identity, root->identity});
    bool root_unused = --root->references == 0;
    if (root_unused)
        hash_map_remove(&cache->roots, &root->identity);
    pthread_mutex_unlock(&cache->lock);

    elf_module_free(module);
    if (root_unused) {
        file_close(&root->fd);
        free(root);
    }
    return true;
}

void elf_cache_trim(struct elf_cache *cache)
{
    while (evict_one(cache, 0))
        continue;
}

void elf_cache_free(struct elf_cache *cache)
{
    if (!cache)
        return;
    elf_cache_trim(cache);
    hash_map_free(&cache->modules);
    hash_map_free(&cache->roots);
    vector_free(&cache->idle);
    vector_free(&cache->shared.tables);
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

static struct elf_module *add(struct elf_cache *cache, const struct module_key *key,
                              struct elf_file file, const char *path, int root_fd)
{
    struct elf_module *module = elf_module_new(file, &cache->shared);
    if (!module)
        return NULL;
    module->cache = cache;
    module->references = 1;
    module->identity = key->file;
    module->path = memory_copy_text(path ? path : "");

    pthread_mutex_lock(&cache->lock);
    struct elf_module *opened_meanwhile = find_locked(cache, key);
    if (!opened_meanwhile) {
        module->root = retain_root(cache, key->root, root_fd);
        module->root_fd = module->root->fd;
        *(struct elf_module **)hash_map_put(&cache->modules, key, NULL) = module;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!opened_meanwhile)
        return module;
    elf_module_free(module);
    return opened_meanwhile;
}

struct elf_module *elf_cache_open(struct elf_cache *cache, int fd, const char *path, int root_fd)
{
    struct module_key key = {.root = identify_root(root_fd)};
    if (!file_identity_read(fd, &key.file))
        return NULL;
    struct elf_module *module = find(cache, &key);
    if (module)
        return module;
    return add(cache, &key, (struct elf_file){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)}, path, root_fd);
}

struct elf_module *elf_cache_open_image(struct elf_cache *cache, const void *image, size_t size)
{
    struct module_key key = {.file = {.inode = hash_bytes(image, size), .size = size}};
    /* The hash is not proof against forgery, so the bytes decide. */
    for (struct elf_module *module = NULL; (module = find(cache, &key)); key.file.modified_ns++) {
        if (module->file.image && memcmp(module->file.image, image, size) == 0)
            return module;
        elf_module_release(module);
    }
    return add(cache, &key, (struct elf_file){-1, memory_copy(image, size), size}, NULL, -1);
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
