/* ELF files: symbols, demangling, unwind rules, and a step by each rule. */
#include "tests/fuzz/fuzz.h"

#include "symbolizer/elf/module.h"
#include "symbolizer/unwind/native_step.h"

enum { STACK_ADDRESS = 0x70000000, PROBED_BYTES = 8192, PROBE_STEP_BYTES = 101 };

static void probe(struct elf_module *module, uint64_t file_address, const struct snapshot *snapshot)
{
    elf_module_locate(module, file_address, true);
    struct frame_rule rule = elf_module_frame_rule(module, file_address, file_address % 2);
    struct walk_position position = {.registers.known = REGISTERS_ALL_KNOWN, .interrupted = true};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        position.registers.value[i] = STACK_ADDRESS + 16 * i;
    position.registers.value[REGISTER_PC] = file_address;
    const char *cause = NULL;
    native_step_by_rule(&rule, snapshot, &position, &cause);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* The file's bytes serve as the stack too. */
    const struct snapshot snapshot = {.stack = {STACK_ADDRESS, bytes, size}};
    struct elf_cache *cache = elf_cache_new();
    struct elf_module *module = elf_cache_open_image(cache, bytes, size);
    uint64_t file_address;
    if (module && elf_module_find_symbol(module, "text_matches", &file_address))
        probe(module, file_address, &snapshot);
    for (uint64_t offset = size % PROBE_STEP_BYTES; module && offset < PROBED_BYTES;
         offset += PROBE_STEP_BYTES) {
        if (elf_module_address_of_offset(module, offset, &file_address))
            probe(module, file_address, &snapshot);
    }
    elf_module_release(module);
    elf_cache_free(cache);
    return 0;
}
