#include "collector/procfs/pods.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/profile/pod_name.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <string.h>

#define LINKS_FOLDER "/var/log/containers"

/* The kubelet cuts a name that is too long, and so the id at its end. */
enum { FEWEST_ID_DIGITS = 12, MOST_CONTAINERS = 20000 };

struct container {
    char *name;
    char *id;
};
typedef VECTOR(struct container) container_list;

/* `POD_NAMESPACE_CONTAINER-ID.log`. None of the names may hold an underscore. */
static void add_container(char *link, container_list *containers)
{
    const char *pod = strsep(&link, "_"), *namespace = strsep(&link, "_");
    char *id = link ? strrchr(link, '-') : NULL;
    size_t digits = id ? strspn(++id, "0123456789abcdef") : 0;
    if (digits < FEWEST_ID_DIGITS || strcmp(id + digits, ".log") != 0)
        return;
    id[-1] = id[digits] = '\0';
    vector_push(containers, (struct container){memory_format("%s/%s/%s", namespace, pod, link),
                                               memory_copy_text(id)});
}

static int list_containers(container_list *containers)
{
    DIR *links = opendir(LINKS_FOLDER);
    if (!links)
        return -errno;
    for (struct dirent *link; containers->count < MOST_CONTAINERS && (link = readdir(links));)
        add_container(link->d_name, containers);
    closedir(links);
    return 0;
}

static void free_containers(container_list *containers)
{
    for (size_t i = 0; i < containers->count; i++) {
        free(containers->items[i].name);
        free(containers->items[i].id);
    }
    vector_free(containers);
}

/* The outermost: a container may give the cgroups inside it any name. */
static const struct container *container_in(const container_list *containers, const char *path)
{
    const struct container *found = NULL;
    const char *first = NULL;
    for (size_t i = 0; i < containers->count; i++) {
        const char *place = strstr(path, containers->items[i].id);
        if (place && (!first || place < first)) {
            first = place;
            found = &containers->items[i];
        }
    }
    return found;
}

bool pods_are_listed(void)
{
    container_list containers = {0};
    list_containers(&containers);
    bool has_any = containers.count;
    free_containers(&containers);
    return has_any;
}

char *pods_name_of(const char *cgroup)
{
    container_list containers = {0};
    list_containers(&containers);
    const struct container *container = container_in(&containers, cgroup);
    char *name = container ? memory_copy_text(container->name) : NULL;
    free_containers(&containers);
    return name;
}

struct folder_search {
    const char *pattern;
    container_list containers;
    char *folder;
    const struct container *first;
    /* Of another pod that matches too. */
    const struct container *second;
};

/* A container's cgroup lies directly in its pod's, which has `pod` and the pod's id in its name. */
static void search_hierarchy(struct folder_search *search, const char *top)
{
    FTS *walk =
        fts_open((char *[]){(char *)top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (FTSENT *entry; walk && !search->second && (entry = fts_read(walk));) {
        const struct container *container =
            entry->fts_info == FTS_D ? container_in(&search->containers, entry->fts_name) : NULL;
        if (!container)
            continue;
        fts_set(walk, entry, FTS_SKIP);
        if (!pod_name_matches(search->pattern, container->name) ||
            !strstr(entry->fts_parent->fts_name, "pod"))
            continue;
        char *folder =
            memory_format("%.*s", entry->fts_pathlen - entry->fts_namelen - 1, entry->fts_path);
        if (!search->folder) {
            search->folder = memory_copy_text(folder);
            search->first = container;
        } else if (strcmp(folder, search->folder) != 0) {
            search->second = container;
        }
        free(folder);
    }
    if (walk)
        fts_close(walk);
}

int pods_find_folder(const char *pattern, char **folder, struct error *error)
{
    static const char *const tops[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/pids",
                                       "/sys/fs/cgroup/memory", "/sys/fs/cgroup/unified"};
    if (strchr(pattern, '/') != strrchr(pattern, '/'))
        return error_set(error, -EINVAL,
                         "a pod is recorded whole; give POD or NAMESPACE/POD, and choose the "
                         "container with 'report --pod'");
    struct folder_search search = {.pattern = pattern};
    int result = list_containers(&search.containers);
    if (result)
        error_format(error,
                     "--pod needs " LINKS_FOLDER " (%s); run on a Kubernetes node, or mount the "
                     "node's folder there",
                     strerror(-result));
    for (size_t i = 0; !result && !search.folder && i < ARRAY_COUNT(tops); i++)
        search_hierarchy(&search, tops[i]);
    if (!result && !search.folder)
        result = error_set(error, -ENOENT,
                           "no running pod under /sys/fs/cgroup matches '%s'; 'asprof-sys list' "
                           "shows those of JVMs",
                           pattern);
    if (!result && search.second)
        result = error_set(error, -EINVAL,
                           "'%s' matches several pods, as those of %s and %s; name one, or record "
                           "the host and use 'report --pod'",
                           pattern, search.first->name, search.second->name);
    free_containers(&search.containers);
    if (result)
        free(search.folder);
    else
        *folder = search.folder;
    return result;
}
