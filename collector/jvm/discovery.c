#include "collector/jvm/discovery.h"

#include "symbolizer/arch/cpu.h"
#include "symbolizer/base/cursor.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/text.h"

bool jvm_is_mapped(pid_t pid)
{
    struct jvm_mappings mappings;
    return jvm_read_mappings(pid, &mappings) == 0 && mappings.libjvm[0];
}

/* HotSpot catches SIGQUIT well before it can answer. It starts its service thread once it can. */
bool jvm_has_started(pid_t pid, const struct jvm_mappings *mappings)
{
    enum { JDK_8_LEAST_THREADS = 6 };
    struct proc_status status;
    /* JDK 8, the last with this folder, may name no threads, but catches the signal late enough. */
    if (strstr(mappings->libjvm, "/lib/" CPU_JAVA_NAME "/"))
        return proc_read_status(pid, &status) == 0 && status.thread_count >= JDK_8_LEAST_THREADS;
    return mappings->openj9 || proc_find_thread(pid, "Service Thread");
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
    /* An @argfile may hold the main class, and then the words after it are the program's. It is not
     * read: the target could name a file that only the collector may see. */
    bool is_doubtful = false;
    for (const char *word; (word = cursor_text(&words));) {
        if (text_starts_with(word, "--module="))
            return name_from_main(strchr(word, '=') + 1, strlen(strchr(word, '=') + 1));
        if (takes_next_argument(word))
            cursor_text(&words);
        else if (word[0] != '-' && word[0] != '@')
            return is_doubtful ? NULL : name_from_main(word, strlen(word));
        else if (strcmp(word, "-jar") == 0 || strcmp(word, "-m") == 0 ||
                 strcmp(word, "--module") == 0)
            is_doubtful = false;
        else
            is_doubtful |= word[0] == '@';
    }
    return NULL;
}

char *jvm_name_from_counters(pid_t pid, const struct jvm_mappings *mappings)
{
    char *command = jvm_perf_text(pid, mappings, "sun.rt.javaCommand");
    char *name = jvm_name_from_command(command);
    free(command);
    return name;
}

char *jvm_name(pid_t pid)
{
    struct jvm_mappings mappings;
    if (jvm_read_mappings(pid, &mappings))
        return NULL;
    char *name = jvm_name_from_counters(pid, &mappings);
    struct buffer arguments = {0};
    if (!name && proc_read(pid, "cmdline", &arguments) == 0)
        name = jvm_name_from_arguments((const char *)arguments.items, arguments.count);
    buffer_free(&arguments);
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
        proc_read_in_root(pid, path, 1 << 16, &release);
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

char *jvm_version(pid_t pid, const struct jvm_mappings *mappings)
{
    return jvm_perf_text(pid, mappings, "java.property.java.version")
               ?: version_from_release(pid, mappings->libjvm);
}

unsigned jvm_feature_version(pid_t pid)
{
    struct jvm_mappings mappings;
    char *version = jvm_read_mappings(pid, &mappings) == 0 ? jvm_version(pid, &mappings) : NULL;
    if (!version)
        return 0;
    const char *feature = text_starts_with(version, "1.") ? version + 2 : version;
    unsigned number = (unsigned)strtoul(feature, NULL, 10);
    free(version);
    return number;
}
