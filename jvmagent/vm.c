#include "jvmagent/vm.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

/* A JavaThread holds its JNIEnv, and is smaller than this. */
enum { THREAD_SIZE_LIMIT = 8192 };

static void *library;

void vm_open(JavaVM *vm)
{
    Dl_info place;
    if (!library && dladdr((void *)(*vm)->GetEnv, &place))
        library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void *vm_find_symbol(const char *name)
{
    return dlsym(library ? library : RTLD_DEFAULT, name);
}

static uintptr_t word_at(uintptr_t address)
{
    return address ? *(const uintptr_t *)address : 0;
}

static uintptr_t exported_word(const char *name)
{
    return word_at((uintptr_t)vm_find_symbol(name));
}

/* One column of a field's row in gHotSpotVMStructs, or 0 if there is no such row. */
static uintptr_t field_column(const char *type, const char *field, const char *column)
{
    uintptr_t stride = exported_word("gHotSpotVMStructEntryArrayStride");
    uintptr_t type_column = exported_word("gHotSpotVMStructEntryTypeNameOffset");
    uintptr_t field_name_column = exported_word("gHotSpotVMStructEntryFieldNameOffset");
    for (uintptr_t row = exported_word("gHotSpotVMStructs"); row && stride; row += stride) {
        const char *row_type = (const char *)word_at(row + type_column);
        const char *row_field = (const char *)word_at(row + field_name_column);
        if (!row_type || !row_field)
            break;
        if (strcmp(row_type, type) == 0 && strcmp(row_field, field) == 0)
            return word_at(row + exported_word(column));
    }
    return 0;
}

static uintptr_t field_offset(const char *type, const char *field)
{
    return field_column(type, field, "gHotSpotVMStructEntryOffsetOffset");
}

static uintptr_t static_word(const char *type, const char *field)
{
    return word_at(field_column(type, field, "gHotSpotVMStructEntryAddressOffset"));
}

static void find_code_cache(struct vm_layout *layout)
{
    layout->code_cache_start = static_word("CodeCache", "_low_bound");
    layout->code_cache_end = static_word("CodeCache", "_high_bound");
    /* JDK 8 has a single heap. */
    uintptr_t heap = static_word("CodeCache", "_heap");
    if (heap) {
        uintptr_t space = heap + field_offset("CodeHeap", "_memory");
        layout->code_cache_start = word_at(space + field_offset("VirtualSpace", "_low_boundary"));
        layout->code_cache_end = word_at(space + field_offset("VirtualSpace", "_high_boundary"));
    }
}

/* GetEnv would do this job, but it may allocate thread-local storage, which a handler must not. */
static void find_thread_key(JNIEnv *jni, struct vm_layout *layout)
{
    uintptr_t nearest = THREAD_SIZE_LIMIT;
    for (unsigned key = 0; key < PTHREAD_KEYS_MAX; key++) {
        uintptr_t thread = (uintptr_t)pthread_getspecific(key);
        uintptr_t offset = (uintptr_t)jni - thread;
        if (offset > 0 && offset < nearest) {
            layout->thread_key = key;
            layout->java_thread_vtable = word_at(thread);
            layout->jni_offset = nearest = offset;
        }
    }
}

bool vm_read_layout(JNIEnv *jni, struct vm_layout *layout)
{
    *layout = (struct vm_layout){
        .state_offset = field_offset("JavaThread", "_thread_state"),
        .stack_base_offset =
            field_offset("JavaThread", "_stack_base") ?: field_offset("Thread", "_stack_base"),
    };
    find_code_cache(layout);
    find_thread_key(jni, layout);
    if (!layout->state_offset || !layout->stack_base_offset || !layout->jni_offset ||
        layout->code_cache_start >= layout->code_cache_end)
        return false;
    /* Proves the key and the offset on the one thread whose stack is known. */
    uintptr_t base = word_at((uintptr_t)jni - layout->jni_offset + layout->stack_base_offset);
    return base - (uintptr_t)__builtin_frame_address(0) < (1 << 20);
}

bool vm_find_allocation_counter(JNIEnv *jni, struct vm_allocation_counter *counter)
{
    struct vm_layout layout;
    uintptr_t retired = field_offset("Thread", "_allocated_bytes");
    uintptr_t tlab = field_offset("Thread", "_tlab");
    uintptr_t top = field_offset("ThreadLocalAllocBuffer", "_top");
    if (!retired || !tlab || !top || !vm_read_layout(jni, &layout))
        return false;
    *counter = (struct vm_allocation_counter){
        retired - layout.jni_offset,
        tlab + field_offset("ThreadLocalAllocBuffer", "_start") - layout.jni_offset,
        tlab + top - layout.jni_offset};
    return true;
}

uint64_t vm_allocated_bytes(JNIEnv *jni, const struct vm_allocation_counter *counter)
{
    uintptr_t start = word_at((uintptr_t)jni + counter->tlab_start_offset);
    uintptr_t top = word_at((uintptr_t)jni + counter->tlab_top_offset);
    /* A collection may be retiring the TLAB just now. */
    uintptr_t used = start && top > start ? top - start : 0;
    return word_at((uintptr_t)jni + counter->retired_bytes_offset) + used;
}
