/* Names from ELF files, held against nm, objdump, addr2line and c++filt. */
#include "symbolizer/base/file.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/elf/parser/demangle.h"
#include "tests/unit/elf_support.h"
#include "tests/unit/unit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FULL SUBJECT("library-full.so")

static const char *function_at(struct elf_module *module, uint64_t file_address)
{
    const char *name = elf_module_locate(module, file_address, false).function;
    return name ? name : "(none)";
}

static const char *hidden_name(struct elf_module *module)
{
    return function_at(module, address_of_symbol(FULL, "hidden_work"));
}

static void assert_hidden_name(struct elf_module *module, const char *expected)
{
    assert_string_equal(hidden_name(module), expected);
    elf_module_release(module);
}

/* Opens /lib/library.so in a new root, after `script` has filled that. In the script, $S is the
 * folder of the subjects and $ID the place of the library's debug file by its build id. */
static struct elf_module *open_in_root(struct elf_cache *cache, const char *script)
{
    char root[] = "/tmp/asprof-root-XXXXXX";
    assert_non_null(mkdtemp(root));
    free(output_of("S=$(realpath %s) && cd %s && ID=usr/lib/debug/.build-id/$(readelf -n "
                   "$S/library-full.so | sed -n 's,.*Build ID: \\(..\\),\\1/,p').debug && "
                   "mkdir -p lib/.debug usr/lib/debug/lib $(dirname $ID) && %s",
                   SUBJECT(""), root, script));
    int root_fd = open(root, O_PATH | O_CLOEXEC);
    int fd = openat(root_fd, "lib/library.so", O_RDONLY | O_CLOEXEC);
    struct elf_module *module = elf_cache_open(cache, fd, "/lib/library.so", root_fd);
    file_close(&fd);
    file_close(&root_fd);
    assert_non_null(module);
    elf_module_locate(module, 0, false);
    free(output_of("rm -r %s", root));
    return module;
}

static void every_function_is_named_from_its_first_byte_to_its_last(void **state)
{
    const char *path = SUBJECT("frames-static");
    struct elf_module *module = open_module(*state, path);
    char *listing = output_of("nm -S %s | grep -E '^\\w+ \\w+ [tTWi] ' | sed 's/[.].*//'", path);
    size_t count = 0;
    for (char *line = listing; *line; line = strchr(line, '\n') + 1, count++) {
        char *rest = NULL;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t size = strtoull(rest, NULL, 16);
        const char *name = function_at(module, start);
        assert_string_equal(function_at(module, start + size - 1), name);
        bool listed = false;
        char *ending = memory_format(" %s\n", name);
        for (char *match = listing; !listed && (match = strstr(match + 1, ending));)
            listed =
                strtoull(match - strlen("0000000000000000 0000000000000000 T"), NULL, 16) == start;
        free(ending);
        if (!listed)
            fail_msg("%s is not at %" PRIx64, name, start);
    }
    assert_true(count > 500);
    free(listing);
    elf_module_release(module);
}

static void the_public_name_is_chosen_among_aliases(void **state)
{
    static const char *const names[] = {"read", "write", "malloc", "free",     "open",
                                        "fork", "raise", "fopen",  "nanosleep"};
    struct elf_module *module = open_module(*state, own_libc_path());
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        uint64_t address = 0;
        assert_true(elf_module_find_symbol(module, names[i], &address));
        assert_int_equal(address, address_of_symbol(own_libc_path(), names[i]));
        assert_string_equal(function_at(module, address), names[i]);
    }
    elf_module_release(module);
}

static void stripped_code_never_gets_a_neighbours_name(void **state)
{
    struct elf_module *module = open_module(*state, SUBJECT("library-full.stripped"));
    uint64_t address = 0;
    assert_string_equal(function_at(module, address_of_symbol(FULL, "library_run")), "library_run");
    assert_string_equal(function_at(module, address_of_symbol(FULL, "_fini")), "(none)");
    assert_false(elf_module_find_symbol(module, "hidden_work", &address));
    assert_true(elf_module_find_symbol(module, "library_counter", &address));
    assert_int_equal(address, address_of_symbol(FULL, "library_counter"));
    assert_string_equal(function_at(module, address), "(none)");
    assert_hidden_name(module, "(none)");
}

static void plt_stubs_have_the_names_that_objdump_gives(void **state)
{
    const char *const paths[] = {FULL, SUBJECT("library-marked.so"), SUBJECT("frames-dynamic")};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++) {
        struct elf_module *module = open_module(*state, paths[i]);
        char *listing = output_of("objdump -d %s | grep '@plt>:' | tr -d '<>:'", paths[i]);
        size_t count = 0;
        char *rest = NULL;
        for (char *line = strtok_r(listing, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest)) {
            uint64_t address = strtoull(line, &line, 16);
            assert_string_equal(function_at(module, address), line + 1);
            assert_string_equal(function_at(module, address + 7), line + 1);
            count++;
        }
        assert_true(count >= 3);
        free(listing);
        elf_module_release(module);
    }
}

static void a_stub_to_an_indirect_function_is_named_after_it(void **state)
{
    const char *path = SUBJECT("frames-static");
    char *target = output_of("objdump -d --disassemble=__strdup %s | "
                             "sed -n 's/.*call *//p' | head -1",
                             path);
    struct elf_module *module = open_module(*state, path);
    assert_string_equal(function_at(module, strtoull(target, NULL, 16)), "strlen@plt");
    free(target);
    elf_module_release(module);
}

static void the_vdsos_jump_targets_are_named(void **state)
{
    const char *path = SUBJECT("library-full.stripped");
    struct buffer image = read_whole_file(path);
    struct elf_module *module = elf_cache_open_image(*state, image.items, image.count);
    assert_ptr_equal(elf_cache_open_image(*state, image.items, image.count), module);
    elf_module_release(module);
    buffer_free(&image);
    assert_string_equal(function_at(module, address_of_symbol(FULL, "jump_target")),
                        "library_jump");
    assert_hidden_name(module, "(none)");
}

static void debug_files_are_found_under_the_targets_root(void **state)
{
    static const char *const scripts[] = {
        "cp $S/library-full.stripped lib/library.so; cp $S/library-full.debug $ID",
        "cp $S/library-full.stripped lib/library.so; cp $S/library-full.debug x; ln -s /x $ID",
        "cp $S/library-full.linked lib/library.so; cp $S/library-full.debug lib",
        "cp $S/library-full.linked lib/library.so; cp $S/library-full.debug lib/.debug",
        "cp $S/library-full.linked lib/library.so; cp $S/library-full.debug usr/lib/debug/lib",
        "cp $S/library-no_id.linked lib/library.so; cp $S/library-no_id.debug lib",
        "cp $S/library-full.mini lib/library.so",
        ("cp $S/library-full.linked lib/library.so; cp $S/library-other.debug $ID; "
         "cp $S/library-full.debug lib"),
    };
    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++)
        assert_hidden_name(open_in_root(*state, scripts[i]), "hidden_work");
}

static void debug_files_that_are_wrong_or_outside_the_root_are_not_used(void **state)
{
    static const char *const scripts[] = {
        "cp $S/library-full.stripped lib/library.so; cp $S/library-other.debug $ID",
        ("cp $S/library-no_id.linked lib/library.so; "
         "cp $S/library-other_no_id.debug lib/library-no_id.debug"),
        "cp $S/library-full.stripped lib/library.so; ln -s $S/library-full.debug $ID",
        ("cp $S/library-full.stripped lib/library.so; "
         "ln -s ../../../../../../../../..$S/library-full.debug $ID"),
        "cp $S/library-full.stripped lib/library.so; mkfifo $ID",
    };
    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++)
        assert_hidden_name(open_in_root(*state, scripts[i]), "(none)");
}

static void a_debug_file_that_was_missed_for_want_of_descriptors_is_found_later(void **state)
{
    const char *path = SUBJECT("library-full.linked");
    uint64_t address = address_of_symbol(FULL, "hidden_work");
    elf_cache_trim(*state);
    struct elf_module *first = open_module(*state, path);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    const char *name = elf_module_locate(first, address, false).function;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_null(name);
    assert_int_equal(elf_module_shortage(first), -EMFILE);

    struct elf_module *second = open_module(*state, path);
    elf_module_release(first);
    assert_hidden_name(second, "hidden_work");
}

static struct elf_module *open_bytes(struct elf_cache *cache, const struct buffer *bytes)
{
    int fd = file_holding(bytes->items, bytes->count);
    struct elf_module *module = elf_cache_open(cache, fd, "/library.so", -1);
    file_close(&fd);
    return module;
}

static void files_with_one_build_id_keep_their_own_names(void **state)
{
    struct buffer bytes = read_whole_file(FULL);
    struct elf_module *genuine = open_bytes(*state, &bytes);
    for (uint8_t *name = NULL; (name = memmem(bytes.items, bytes.count, "hidden_work", 11));)
        memcpy(name, "forged", 6); /* NOLINT(bugprone-not-null-terminated-result) */
    struct elf_module *forged = open_bytes(*state, &bytes);
    struct elf_module *stripped = open_module(*state, SUBJECT("library-full.stripped"));
    assert_hidden_name(stripped, "(none)");
    assert_hidden_name(forged, "forged_work");
    assert_hidden_name(genuine, "hidden_work");
    buffer_free(&bytes);
}

static void copies_of_a_file_share_their_tables(void **state)
{
    (void)state;
    struct buffer bytes = read_whole_file(own_libc_path());
    uint64_t address = address_of_symbol(own_libc_path(), "qsort");
    size_t costs[2];
    int fds[2];
    struct parser *parser = parser_new();
    for (size_t i = 0; i < ARRAY_COUNT(costs); i++) {
        size_t before = __sanitizer_get_current_allocated_bytes();
        fds[i] = file_holding(bytes.items, bytes.count);
        assert_string_equal(ask_parser(parser, fds[i], QUESTION_NAME, address)->text, "qsort");
        assert_int_equal(ask_parser(parser, fds[i], QUESTION_RULE, address)->rule.kind,
                         FRAME_RULE_OFFSET);
        costs[i] = __sanitizer_get_current_allocated_bytes() - before;
    }
    parser_free(parser);
    file_close(&fds[0]);
    file_close(&fds[1]);
    assert_in_range(costs[1], 0, costs[0] / 3);
    buffer_free(&bytes);
}

static void a_file_that_was_overwritten_lends_no_names(void **state)
{
    struct buffer full = read_whole_file(FULL);
    struct buffer other = read_whole_file(SUBJECT("library-other.so"));
    const struct buffer replacements[] = {other, {full.items, 100, 0}, full};
    for (size_t i = 0; i < ARRAY_COUNT(replacements); i++) {
        int fd = file_holding(full.items, full.count);
        struct elf_module *module = elf_cache_open(*state, fd, "/library.so", -1);
        assert_int_equal(ftruncate(fd, 0), 0);
        assert_int_equal(pwrite(fd, replacements[i].items, replacements[i].count, 0),
                         replacements[i].count);
        assert_int_equal(futimens(fd, (struct timespec[]){{1, 0}, {1, 0}}), 0);
        assert_hidden_name(module,
                           replacements[i].count == full.count && i > 0 ? "hidden_work" : "(none)");
        file_close(&fd);
    }
    buffer_free(&full);
    buffer_free(&other);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void unused_modules_give_back_their_descriptors(void **state)
{
    struct buffer bytes = read_whole_file(FULL);
    elf_cache_trim(*state);
    size_t before = count_descriptors();
    for (int i = 0; i < 300; i++)
        elf_module_release(open_bytes(*state, &bytes));
    assert_in_range(count_descriptors(), before + 1, before + 64);
    elf_cache_trim(*state);
    assert_int_equal(count_descriptors(), before);
    buffer_free(&bytes);
}

struct worker {
    pthread_t thread;
    struct elf_cache *cache;
    uint64_t address;
    int right;
};

static void *look_up_again_and_again(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0; i < 200; i++) {
        struct elf_module *module =
            open_module(worker->cache, i % 2 ? FULL : SUBJECT("library-full.linked"));
        worker->right += strcmp(function_at(module, worker->address), "hidden_work") == 0 &&
                         elf_module_frame_rule(module, worker->address, true).cfa_offset == 8;
        elf_module_release(module);
        elf_cache_trim(worker->cache);
    }
    return NULL;
}

static void threads_open_use_and_evict_modules_at_once(void **state)
{
    struct worker workers[4];
    uint64_t address = address_of_symbol(FULL, "hidden_work");
    for (size_t i = 0; i < ARRAY_COUNT(workers); i++) {
        workers[i] = (struct worker){.cache = *state, .address = address};
        pthread_create(&workers[i].thread, NULL, look_up_again_and_again, &workers[i]);
    }
    for (size_t i = 0; i < ARRAY_COUNT(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].right, 200);
    }
}

static void source_lines_are_those_that_addr2line_gives(void **state)
{
    static const char *const paths[] = {FULL, SUBJECT("library-marked.so"),
                                        SUBJECT("library-full.linked")};
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++) {
        const char *listed = i == 1 ? paths[i] : FULL;
        struct elf_module *module = open_module(*state, paths[i]);
        char *addresses =
            output_of("objdump -d -j .text %s | grep -v 'nop\\|xchg' | "
                      "sed -n 's/^ *\\(\\w*\\):\\t.*\\t.*/\\1/p' | addr2line -aps -e %s",
                      listed, listed);
        size_t with_line = 0;
        for (char *line = addresses; *line; line = strchr(line, '\n') + 1) {
            struct elf_location location =
                elf_module_locate(module, strtoull(line, &line, 16), true);
            assert_int_equal(location.line, strtoul(strchr(line + 1, ':') + 1, NULL, 10));
            if (location.line)
                assert_non_null(strstr(location.source_file, "tests/symbols/library.c"));
            with_line += location.line > 0;
        }
        assert_true(with_line > 20);
        assert_int_equal(
            elf_module_locate(module, address_of_symbol(listed, "hidden_work"), false).line, 0);
        free(addresses);
        elf_module_release(module);
    }
}

static void lines_are_found_among_the_c_librarys_thousands_of_units(void **state)
{
    const char *path = own_libc_path();
    char *functions =
        output_of("nm -D %s | sed -n 's/ T .*//p' | addr2line -aps -e %s | sed '/?/d'", path, path);
    if (!*functions) {
        free(functions);
        print_message("the C library has no debug file; install libc6-dbg\n");
        skip();
        return;
    }
    struct elf_module *module = open_module(*state, path);
    for (char *line = functions; *line; line = strchr(line, '\n') + 1) {
        uint32_t found = elf_module_locate(module, strtoull(line, &line, 16), true).line;
        assert_int_equal(found, strtoul(strchr(line + 1, ':') + 1, NULL, 10));
    }
    free(functions);
    elf_module_release(module);
}

/* Without the index, libdw keeps every entry up to the one that is asked for. */
static void an_unwind_rule_is_found_through_the_index(void **state)
{
    (void)state;
    struct parser *parser = parser_new();
    int fd = open(own_libc_path(), O_RDONLY | O_CLOEXEC);
    char *functions =
        output_of("nm -Dn %s | sed -n 's/ T .*//p' | sed -n '1p;$p'", own_libc_path());
    char *last = NULL;
    ask_parser(parser, fd, QUESTION_RULE, strtoull(functions, &last, 16));
    size_t before = __sanitizer_get_current_allocated_bytes();
    assert_int_equal(ask_parser(parser, fd, QUESTION_RULE, strtoull(last, NULL, 16))->rule.kind,
                     FRAME_RULE_OFFSET);
    assert_in_range(__sanitizer_get_current_allocated_bytes(), 0, before + 16384);
    free(functions);
    parser_free(parser);
    file_close(&fd);
}

static void assert_demangled(const char *symbol, const char *expected)
{
    struct buffer name = {0};
    demangle(symbol, &name);
    assert_string_equal(buffer_text(&name), expected);
    buffer_free(&name);
}

static void names_are_demangled_as_by_cxxfilt(void **state)
{
    (void)state;
    char *pairs = output_of("nm -D --without-symbol-versions --defined-only -j "
                            "$(gcc -print-file-name=libstdc++.so.6) | tr '\\n' ' ' | "
                            "sed 's/\\([^ ]*\\) /.._\\1 \\1\\n/g' | c++filt --no-verbose");
    size_t count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(pairs, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *expected = strchr(line, ' ');
        *expected++ = 0;
        assert_demangled(line + strlen(".._"), expected);
        count++;
    }
    assert_true(count > 1000);
    free(pairs);
}

static void a_compilers_variants_get_the_name_of_their_function(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"parse.isra.0.part.3.cold", "parse"},
        {"_ZN4Tree4walkEi.constprop.0", "Tree::walk(int)"},
        {"_Znwm@plt", "operator new(unsigned long)@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"runtime.memmove.abi0", "runtime.memmove"},
        {"main.partition", "main.partition"},
        {"work._omp_fn.0", "work._omp_fn.0"},
        {"_Zbroken", "_Zbroken"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++)
        assert_demangled(pairs[i][0], pairs[i][1]);
}

static void a_name_that_would_demangle_to_gigabytes_stays_mangled(void **state)
{
    (void)state;
    struct buffer symbol = {0};
    buffer_add_text(&symbol, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        buffer_format(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    assert_demangled(buffer_text(&symbol), buffer_text(&symbol));
    buffer_free(&symbol);
}

int main(void)
{
    elf_become_parser_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_function_is_named_from_its_first_byte_to_its_last),
        cmocka_unit_test(the_public_name_is_chosen_among_aliases),
        cmocka_unit_test(stripped_code_never_gets_a_neighbours_name),
        cmocka_unit_test(plt_stubs_have_the_names_that_objdump_gives),
        cmocka_unit_test(a_stub_to_an_indirect_function_is_named_after_it),
        cmocka_unit_test(the_vdsos_jump_targets_are_named),
        cmocka_unit_test(debug_files_are_found_under_the_targets_root),
        cmocka_unit_test(debug_files_that_are_wrong_or_outside_the_root_are_not_used),
        cmocka_unit_test(a_debug_file_that_was_missed_for_want_of_descriptors_is_found_later),
        cmocka_unit_test(files_with_one_build_id_keep_their_own_names),
        cmocka_unit_test(copies_of_a_file_share_their_tables),
        cmocka_unit_test(a_file_that_was_overwritten_lends_no_names),
        cmocka_unit_test(unused_modules_give_back_their_descriptors),
        cmocka_unit_test(threads_open_use_and_evict_modules_at_once),
        cmocka_unit_test(source_lines_are_those_that_addr2line_gives),
        cmocka_unit_test(lines_are_found_among_the_c_librarys_thousands_of_units),
        cmocka_unit_test(an_unwind_rule_is_found_through_the_index),
        cmocka_unit_test(names_are_demangled_as_by_cxxfilt),
        cmocka_unit_test(a_compilers_variants_get_the_name_of_their_function),
        cmocka_unit_test(a_name_that_would_demangle_to_gigabytes_stays_mangled),
    };
    return cmocka_run_group_tests(tests, set_up_cache, tear_down_cache);
}
