#include "collector/jvm/jvm_list.h"

#include "collector/process/image.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>

static char *name_from_memory(pid_t pid, struct elf_cache *modules)
{
    struct image *image = image_find(pid, modules);
    image_reload(image);
    struct hotspot *hotspot = NULL;
    char *name = image_open_hotspot(image, &hotspot, NULL)
                     ? NULL
                     : jvm_name_from_command(hotspot_java_command(hotspot));
    hotspot_free(hotspot);
    image_free(image);
    return name;
}

static char *find_name(pid_t pid, const struct jvm_mappings *mappings, struct elf_cache *modules)
{
    return jvm_name_from_counters(pid, mappings) ?: name_from_memory(pid, modules) ?: jvm_name(pid);
}

static char *program_name(pid_t pid)
{
    struct buffer comm = {0};
    proc_read_thread(pid, pid, "comm", &comm);
    const char *text = buffer_text(&comm);
    char *name = memory_format("%.*s", (int)strcspn(text, "\n"), text);
    buffer_free(&comm);
    return name;
}

static char *user_name(uid_t uid)
{
    char space[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(uid, &entry, space, sizeof(space), &found);
    return found ? memory_copy_text(found->pw_name) : memory_format("%u", uid);
}

void jvm_list(jvm_descriptions *jvms)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    struct elf_cache *modules = elf_cache_new();
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct jvm_mappings mappings;
        struct proc_status status;
        if (pid <= 0 || jvm_read_mappings(pid, &mappings) < 0 || !mappings.libjvm[0] ||
            proc_read_status(pid, &status) < 0)
            continue;
        char *version = jvm_version(pid, &mappings);
        vector_push(jvms, (struct jvm_description){
                              .pid = pid,
                              .name = find_name(pid, &mappings, modules) ?: program_name(pid),
                              .version = version ?: memory_copy_text("?"),
                              .user = user_name(status.uid),
                          });
    }
    elf_cache_free(modules);
    closedir(proc);
}

void jvm_descriptions_free(jvm_descriptions *jvms)
{
    for (size_t i = 0; i < jvms->count; i++) {
        free(jvms->items[i].name);
        free(jvms->items[i].version);
        free(jvms->items[i].user);
    }
    vector_free(jvms);
}

static bool name_fits(const char *name, const char *wanted, bool loosely)
{
    if (strcmp(name, wanted) == 0 || !loosely)
        return strcmp(name, wanted) == 0;
    if (text_ends_with(name, ".jar"))
        return text_starts_with(name, wanted) && strcmp(name + strlen(wanted), ".jar") == 0;
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot + 1, wanted) == 0;
}

static int resolve_name(const char *wanted, pid_t *pid, struct error *error)
{
    jvm_descriptions jvms = {0};
    struct buffer fitting = {0};
    size_t count = 0;
    jvm_list(&jvms);
    for (int loosely = 0; loosely <= 1 && count == 0; loosely++) {
        for (size_t i = 0; i < jvms.count; i++) {
            if (!name_fits(jvms.items[i].name, wanted, loosely))
                continue;
            *pid = jvms.items[i].pid;
            buffer_format(&fitting, "%s%d (%s)", count++ ? ", " : "", *pid, jvms.items[i].name);
        }
    }
    int result = 0;
    if (count == 0)
        result = error_set(error, -ESRCH,
                           "no JVM is named '%s'; 'sudo asprof-sys list' shows them all", wanted);
    else if (count > 1)
        result = error_set(error, -EINVAL, "'%s' fits several JVMs; give one of these pids: %s",
                           wanted, buffer_text(&fitting));
    buffer_free(&fitting);
    jvm_descriptions_free(&jvms);
    return result;
}

static int resolve_number(const char *text, pid_t *pid, struct error *error)
{
    uint64_t number;
    if (units_parse_count(text, 1, INT_MAX, &number, NULL) < 0)
        return error_set(error, -EINVAL, "'%s' is no pid; give a pid or a JVM's name", text);
    *pid = (pid_t)number;
    struct proc_status status;
    if (proc_read_status(*pid, &status) < 0)
        return error_set(error, -ESRCH,
                         "no process has pid %d; 'asprof-sys list' shows the running JVMs", *pid);
    if (status.pid != *pid)
        return error_set(error, -ESRCH, "%d is a thread of process %d; use -p %d --filter %d", *pid,
                         status.pid, status.pid, *pid);
    return 0;
}

int jvm_resolve_pids(const char *argument, pid_list *pids, struct error *error)
{
    char *items = memory_copy_text(argument);
    char *rest = items;
    int result = 0;
    for (const char *item; result == 0 && (item = strsep(&rest, ","));) {
        pid_t pid = 0;
        bool is_number = item[strspn(item, "-0123456789")] == '\0';
        result = is_number ? resolve_number(item, &pid, error) : resolve_name(item, &pid, error);
        bool known = false;
        for (size_t i = 0; i < pids->count; i++)
            known |= pids->items[i] == pid;
        if (result == 0 && !known)
            vector_push(pids, pid);
    }
    free(items);
    return result;
}
