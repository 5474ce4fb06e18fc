#include "collector/kernel/interrupt_frames.h"

#include "symbolizer/base/text.h"

void interrupt_frames_drop(struct kernel_names *names, struct observed_sample *sample)
{
    for (bool was_entry = false; sample->kernel_depth && !was_entry; sample->kernel_depth--) {
        struct kernel_name name;
        uint64_t call_address = *sample->kernel_stack++ - 1;
        was_entry = !kernel_names_find(names, call_address, sample->snapshot.time_ns, &name) &&
                    text_starts_with(name.function, CPU_INTERRUPT_ENTRY_PREFIX) &&
                    text_ends_with(name.function, CPU_INTERRUPT_ENTRY_SUFFIX);
    }
}
