/* The JVM describes its stubs in a list of StubCodeDesc that it does not export. The list's head is
 * a static variable, linked next to those of StubRoutines; it is recognised by leading to the call
 * stub, whose address is exported. */
#include "symbolizer/hotspot/walk/stub_names.h"

#include "symbolizer/base/text.h"

enum { PAGE_BYTES = CPU_SMALLEST_PAGE_BYTES, SEARCH_PAGES = 4, STUB_LIMIT = 2048, NAME_BYTES = 64 };

struct description {
    uint64_t next;
    uint64_t name;
    uint64_t start;
    uint64_t end;
};

void stub_names_free(struct stub_names *names)
{
    vector_free(&names->ranges);
    if (names->texts)
        string_table_free(names->texts);
}

/* The next one, a group, a name, in JDK 8 a number, the start and the end. */
static bool read_description(const struct blobs *blobs, uint64_t address, struct description *out)
{
    uint64_t words[6];
    size_t start = blobs->jvm->version == 8 ? 4 : 3;
    if (address % 8 || blobs_contain(blobs, address) ||
        !jvm_read(blobs->jvm, address, words, (start + 2) * sizeof(uint64_t)))
        return false;
    *out = (struct description){words[0], words[2], words[start], words[start + 1]};
    return blobs_contain(blobs, out->start);
}

static bool leads_to(const struct blobs *blobs, uint64_t address, uint64_t call_stub)
{
    struct description stub = {.next = address};
    for (size_t i = 0; i < STUB_LIMIT && read_description(blobs, stub.next, &stub); i++)
        if (call_stub >= stub.start && call_stub < stub.end)
            return true;
    return false;
}

static uint64_t search_list(const struct blobs *blobs)
{
    struct jvm *jvm = blobs->jvm;
    uint64_t call_stub = jvm_static(jvm, FIELD_CALL_STUB_RETURN);
    uint64_t home = jvm_value(jvm, FIELD_CALL_STUB_RETURN) / PAGE_BYTES * PAGE_BYTES;
    for (uint64_t i = 0; i <= 2 * SEARCH_PAGES; i++) {
        uint64_t page = i % 2 ? home + (i + 1) / 2 * PAGE_BYTES : home - i / 2 * PAGE_BYTES;
        uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
        if (!jvm_read(jvm, page, words, sizeof(words)))
            continue;
        for (size_t word = 0; word < PAGE_BYTES / sizeof(uint64_t); word++)
            if (leads_to(blobs, words[word], call_stub))
                return page + word * sizeof(uint64_t);
    }
    return 0;
}

static void read_new_stubs(struct stub_names *names, const struct blobs *blobs)
{
    if (!names->searched) {
        names->searched = true;
        names->list = search_list(blobs);
        names->texts = string_table_new();
    }
    uint64_t known = names->newest;
    struct description stub = {.next = jvm_word(blobs->jvm, names->list)};
    struct buffer printable = {0};
    bool first = true;
    for (uint64_t address = stub.next; address != known && names->ranges.count < STUB_LIMIT &&
                                       read_description(blobs, address, &stub);
         address = stub.next) {
        char name[NAME_BYTES];
        /* A stub has no end while it is being generated. */
        if (!stub.end || !jvm_read_text(blobs->jvm, stub.name, name, sizeof(name)))
            break;
        names->newest = first ? address : names->newest;
        first = false;
        printable.count = 0;
        text_add_printable(&printable, name);
        uint32_t id = string_table_add(names->texts, buffer_text(&printable));
        vector_push(&names->ranges,
                    (struct stub_range){stub.start, stub.end, string_table_text(names->texts, id)});
    }
    buffer_free(&printable);
}

static const char *find_known(const struct stub_names *names, uint64_t address)
{
    for (size_t i = 0; i < names->ranges.count; i++)
        if (address >= names->ranges.items[i].start && address < names->ranges.items[i].end)
            return names->ranges.items[i].name;
    return NULL;
}

const char *stub_names_find(struct stub_names *names, const struct blobs *blobs, uint64_t address)
{
    if (!find_known(names, address))
        read_new_stubs(names, blobs);
    return find_known(names, address);
}
