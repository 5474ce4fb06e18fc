#include "collector/pipeline/breakpoint.h"

#include "symbolizer/arch/instruction.h"
#include "symbolizer/base/text.h"

#include <string.h>

static const char *explain(const struct file_mapping *now, const struct mapping *file)
{
    if (!strstr(now->path, text_base_name(file->path)))
        return "runs from a copy of its file, as in huge pages, where the kernel sets no "
               "breakpoint";
    if (now->is_writable)
        return "lies on a page that the program or another tool has made writable, where the "
               "kernel sets no breakpoint";
    return "has no breakpoint: another tool may have written over it";
}

static const struct file_mapping *find_code(const file_mappings *listed, uint64_t address)
{
    for (size_t i = 0; i < listed->count; i++) {
        const struct file_mapping *mapping = &listed->items[i];
        if (mapping->is_executable && mapping->start <= address && address < mapping->end)
            return mapping;
    }
    return NULL;
}

/* From Linux 6.18 on, a breakpoint on a `nop` as long as a call turns into a call of a kernel's
 * page. */
static bool calls_trampoline(const uint8_t code[CPU_DIRECT_CALL_BYTES], uint64_t address,
                             const file_mappings *listed)
{
    struct instruction call;
    if (!instruction_decode(code, CPU_DIRECT_CALL_BYTES, &call) || call.effect != EFFECT_CALL)
        return false;
    const struct file_mapping *callee =
        find_code(listed, address + call.length + (uint64_t)call.amount);
    return callee && text_starts_with(callee->path, "[uprobes");
}

const char *breakpoint_fault(struct image *image, uint64_t address)
{
    const struct mapping *file = address_space_find(image->space, address);
    struct memory_reader memory = image_memory(image);
    uint8_t code[CPU_DIRECT_CALL_BYTES];
    if (!file || !file->module || image_open_memory(image) ||
        memory.read(memory.context, address, code, sizeof(code)) ||
        memcmp(code, CPU_BREAKPOINT, sizeof(CPU_BREAKPOINT) - 1) == 0)
        return NULL;
    struct buffer text = {0};
    file_mappings listed = {0};
    image_list_mappings(image, &text, &listed);
    const struct file_mapping *now = find_code(&listed, address);
    const char *fault =
        now && !calls_trampoline(code, address, &listed) ? explain(now, file) : NULL;
    vector_free(&listed);
    buffer_free(&text);
    return fault;
}
