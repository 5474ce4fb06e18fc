#include "jvmagent/vm.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

enum {
    /* A JavaThread holds its JNIEnv, and is smaller than this. */
    THREAD_SIZE_LIMIT = 8192,
    /* glibc keeps the values of the first pthread keys this early in its struct pthread. */
    SLOT_LIMIT_BYTES = 1536,
};

#define FIELD_NAME_COLUMN "gHotSpotVMStructEntryFieldNameOffset"

struct vm_layout vm_layout;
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
    uintptr_t field_name_column = exported_word(FIELD_NAME_COLUMN);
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

/* From the thread pointer, which on some CPUs lies above the struct pthread. */
static int32_t find_thread_slot(uintptr_t thread)
{
    uintptr_t start = (uintptr_t)pthread_self();
    for (uintptr_t slot = start; slot < start + SLOT_LIMIT_BYTES; slot += sizeof(thread)) {
        if (word_at(slot) == thread)
            return (int32_t)(slot - (uintptr_t)__builtin_thread_pointer());
    }
    return 0;
}

static uint32_t thread_field_offset(const char *field)
{
    return (uint32_t)(field_offset("JavaThread", field) ?: field_offset("Thread", field));
}

static uintptr_t tlab_field_offset(const char *field)
{
    uintptr_t tlab = thread_field_offset("_tlab");
    /* The first field has an offset of 0, so only its name tells that it is there. */
    bool is_there = field_column("ThreadLocalAllocBuffer", field, FIELD_NAME_COLUMN);
    return tlab && is_there ? tlab + field_offset("ThreadLocalAllocBuffer", field) : 0;
}

void vm_read_layout(JNIEnv *jni)
{
    struct vm_layout *layout = &vm_layout;
    if (layout->is_known)
        return;
    find_code_cache(layout);
    find_thread_key(jni, layout);
    uintptr_t thread = (uintptr_t)jni - layout->jni_offset;
    layout->thread = (struct agent_thread_layout){
        .slot_offset = find_thread_slot(thread),
        .state_offset = thread_field_offset("_thread_state"),
        .stack_base_offset = thread_field_offset("_stack_base"),
        .stack_size_offset = thread_field_offset("_stack_size"),
    };
    layout->allocated_bytes_offset = thread_field_offset("_allocated_bytes");
    layout->tlab_start_offset = tlab_field_offset("_start");
    layout->tlab_top_offset = tlab_field_offset("_top");
    layout->tlab_end_offset = tlab_field_offset("_end");
    /* The last condition proves the key and the offsets on the one thread whose stack is known. */
    layout->is_known = layout->jni_offset && layout->thread.slot_offset &&
                       layout->thread.state_offset && layout->thread.stack_base_offset &&
                       layout->thread.stack_size_offset &&
                       layout->code_cache_start < layout->code_cache_end &&
                       vm_stack_has_room(thread, (uintptr_t)__builtin_frame_address(0), 0);
}

bool vm_stack_has_room(uintptr_t thread, uintptr_t address, uintptr_t room_bytes)
{
    uintptr_t base = word_at(thread + vm_layout.thread.stack_base_offset);
    uintptr_t size = word_at(thread + vm_layout.thread.stack_size_offset);
    return address < base && base - address + room_bytes <= size;
}

/* The address of a field in the calling thread's JavaThread, or 0 if it is unknown. */
static uintptr_t own_field(JNIEnv *jni, uintptr_t offset)
{
    return vm_layout.is_known && offset ? (uintptr_t)jni - vm_layout.jni_offset + offset : 0;
}

uint64_t vm_allocated_bytes(JNIEnv *jni)
{
    uintptr_t retired_field = own_field(jni, vm_layout.allocated_bytes_offset);
    uintptr_t start = word_at(own_field(jni, vm_layout.tlab_start_offset));
    uintptr_t top = word_at(own_field(jni, vm_layout.tlab_top_offset));
    /* A collection may be retiring the TLAB just now. */
    uintptr_t used = start && top > start ? top - start : 0;
    return retired_field ? word_at(retired_field) + used : 0;
}

/* Does what ThreadLocalAllocBuffer::set_sample_end does: lowers `_end`, so that the next allocation
 * takes the slow path, which restores it from `_allocation_end`. The only other writer is a
 * collection that retires the TLAB. It zeroes `_end`, and the exchange never undoes that. */
void vm_set_sample_point(JNIEnv *jni)
{
    uintptr_t *end_field = (uintptr_t *)own_field(jni, vm_layout.tlab_end_offset);
    uintptr_t end = end_field ? __atomic_load_n(end_field, __ATOMIC_ACQUIRE) : 0;
    uintptr_t start = word_at(own_field(jni, vm_layout.tlab_start_offset));
    uintptr_t top = word_at(own_field(jni, vm_layout.tlab_top_offset));
    if (start && start <= top && top < end)
        __atomic_compare_exchange_n(end_field, &end, top, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED);
}
