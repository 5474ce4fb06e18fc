#include "collector/jvm/discovery.h"

#include "collector/jvm/target.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"
#include "symbolizer/base/units.h"

#include <dirent.h>
#include <errno.h>
#include <pwd.h>

bool jvm_is_library(const char *path)
{
    const char *name = text_base_name(path);
    return strcmp(name, "libjvm.so") == 0 || strcmp(name, "libjvm.so (deleted)") == 0;
}

bool jvm_is_mapped(pid_t pid)
{
    struct target_mappings mappings;
    return target_read_mappings(pid, &mappings) == 0 && mappings.libjvm[0];
}

/* From a jar's path, `module/Class`, `a.b.Class` or `a/b/Class`. */
static char *name_from_main(const char *main, size_t length)
{
    char *whole = memory_format("%.*s", (int)length, main);
    const char *base = text_base_name(whole);
    char *name = *base ? memory_copy_text(base) : NULL;
    free(whole);
    return name;
}

char *jvm_name_from_command(const char *java_command)
{
    if (!java_command)
        return NULL;
    size_t length = strcspn(java_command, " ");
    /* The launcher joins words with spaces, which a jar's path may also hold. */
    const char *jar = strstr(java_command, ".jar");
    bool cut_path = java_command[0] == '/' && !memmem(java_command, length, ".war", 4) &&
                    !memmem(java_command, length, ".java", 5);
    if (cut_path && jar && jar > java_command + length && (jar[4] == ' ' || jar[4] == '\0'))
        length = (size_t)(jar + 4 - java_command);
    if (memmem(java_command, length, ".launcher.", 10) &&
        text_starts_with(java_command, "jdk.compiler/") && java_command[length])
        return jvm_name_from_command(java_command + length + 1);
    return name_from_main(java_command, length);
}

static bool takes_next_argument(const char *option)
{
    static const char *const options[] = {
        "-cp",
        "-classpath",
        "--class-path",
        "-p",
        "--module-path",
        "--upgrade-module-path",
        "--add-modules",
        "--limit-modules",
        "--add-exports",
        "--add-opens",
        "--add-reads",
        "--patch-module",
        "--enable-native-access",
        "--source",
    };
    for (size_t i = 0; i < ARRAY_COUNT(options); i++) {
        if (strcmp(option, options[i]) == 0)
            return true;
    }
    return false;
}

char *jvm_name_from_arguments(const char *arguments, size_t size)
{
    struct cursor words = cursor_over(arguments, size);
    const char *program = cursor_text(&words);
    if (!program || strcmp(text_base_name(program), "java") != 0)
        return NULL;
    for (const char *word; (word = cursor_text(&words));) {
        if (text_starts_with(word, "--module="))
            word += strlen("--module=");
        if (takes_next_argument(word))
            cursor_text(&words);
        else if (word[0] != '-' && word[0] != '@')
            return name_from_main(word, strlen(word));
    }
    return NULL;
}

static char *find_name(pid_t pid, const struct target_mappings *mappings)
{
    char *command = target_perf_text(pid, mappings, "sun.rt.javaCommand");
    char *name = jvm_name_from_command(command);
    free(command);
    struct buffer arguments = {0};
    if (!name && target_read_proc(pid, "cmdline", &arguments) == 0)
        name = jvm_name_from_arguments((const char *)arguments.items, arguments.count);
    buffer_free(&arguments);
    return name;
}

char *jvm_name(pid_t pid)
{
    struct target_mappings mappings;
    return target_read_mappings(pid, &mappings) == 0 ? find_name(pid, &mappings) : NULL;
}

static char *program_name(pid_t pid)
{
    struct buffer comm = {0};
    target_read_proc(pid, "comm", &comm);
    const char *text = buffer_text(&comm);
    char *name = memory_format("%.*s", (int)strcspn(text, "\n"), text);
    buffer_free(&comm);
    return name;
}

/* From the `release` file of the JDK, in one of the folders above libjvm. */
static char *version_from_release(pid_t pid, const char *libjvm)
{
    static const char key[] = "JAVA_VERSION=\"";
    char *folder = memory_copy_text(libjvm);
    char *version = NULL;
    char *slash;
    for (int level = 0; level < 5 && !version && (slash = strrchr(folder, '/')); level++) {
        *slash = '\0';
        char *path = memory_format("%s/release", folder);
        struct buffer release = {0};
        target_read_file(pid, path, 1 << 16, &release);
        const char *value = strstr(buffer_text(&release), key);
        if (value) {
            value += strlen(key);
            version = memory_format("%.*s", (int)strcspn(value, "\"\n"), value);
        }
        buffer_free(&release);
        free(path);
    }
    free(folder);
    return version;
}

static char *find_version(pid_t pid, const struct target_mappings *mappings)
{
    return target_perf_text(pid, mappings, "java.property.java.version")
               ?: version_from_release(pid, mappings->libjvm);
}

unsigned jvm_feature_version(pid_t pid)
{
    struct target_mappings mappings;
    char *version = target_read_mappings(pid, &mappings) == 0 ? find_version(pid, &mappings) : NULL;
    if (!version)
        return 0;
    const char *feature = text_starts_with(version, "1.") ? version + 2 : version;
    unsigned number = (unsigned)strtoul(feature, NULL, 10);
    free(version);
    return number;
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
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct target_mappings mappings;
        struct target_status status;
        if (pid <= 0 || target_read_mappings(pid, &mappings) < 0 || !mappings.libjvm[0] ||
            target_read_status(pid, &status) < 0)
            continue;
        char *version = find_version(pid, &mappings);
        vector_push(jvms, (struct jvm_description){
                              .pid = pid,
                              .name = find_name(pid, &mappings) ?: program_name(pid),
                              .version = version ?: memory_copy_text("?"),
                              .user = user_name(status.uid),
                          });
    }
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
    struct target_status status;
    if (target_read_status(*pid, &status) < 0)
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
