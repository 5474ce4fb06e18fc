/* Where one JVM keeps what: the part of its exported structure tables that a walk needs. */
#pragma once

#include "symbolizer/hotspot/hotspot.h"

/* Each row: our name, whether every JVM must have it, and its spellings over the versions. A
 * spelling is `Type::field`, a type (for its size) or a constant. */
/* clang-format off */
#define LAYOUT_ROWS(ROW) \
    ROW(CALL_STUB_RETURN, true, "StubRoutines::_call_stub_return_address") \
    ROW(CALL_WRAPPER_SLOT, false, "frame::entry_frame_call_wrapper_offset") \
    ROW(CALL_WRAPPER_ANCHOR, true, "JavaCallWrapper::_anchor") \
    ROW(ANCHOR_SP, true, "JavaFrameAnchor::_last_Java_sp") \
    ROW(ANCHOR_PC, true, "JavaFrameAnchor::_last_Java_pc") \
    ROW(ANCHOR_FP, true, "JavaFrameAnchor::_last_Java_fp") \
    ROW(INTERPRETER, true, "AbstractInterpreter::_code") \
    ROW(VERSION_MAJOR, true, "Abstract_VM_Version::_vm_major_version") \
    ROW(VERSION_MINOR, true, "Abstract_VM_Version::_vm_minor_version") \
    ROW(VERSION_RELEASE, true, "Abstract_VM_Version::_s_vm_release") \
    ROW(JAVA_COMMAND, true, "Arguments::_java_command") \
    ROW(FLAGS, true, "JVMFlag::flags", "Flag::flags") \
    ROW(FLAG_COUNT, true, "JVMFlag::numFlags", "Flag::numFlags") \
    ROW(FLAG_BYTES, true, "JVMFlag", "Flag") \
    ROW(FLAG_NAME, true, "JVMFlag::_name", "Flag::_name") \
    ROW(FLAG_ADDRESS, true, "JVMFlag::_addr", "Flag::_addr") \
    ROW(FLAG_TYPE, false, "JVMFlag::_type", "Flag::_type") \
    ROW(FLAG_BITS, false, "JVMFlag::_flags", "Flag::_flags") \
    ROW(COUNTERS, true, "PerfMemory::_prologue") \
    ROW(COUNTERS_FIRST, true, "PerfDataPrologue::entry_offset") \
    ROW(COUNTERS_COUNT, true, "PerfDataPrologue::num_entries") \
    ROW(COUNTER_BYTES, true, "PerfDataEntry::entry_length") \
    ROW(COUNTER_NAME, true, "PerfDataEntry::name_offset") \
    ROW(COUNTER_VALUE, true, "PerfDataEntry::data_offset") \
    ROW(CAN_REDEFINE, false, "JvmtiExport::_can_hotswap_or_post_breakpoint") \
    ROW(HEAP, true, "Universe::_collectedHeap") \
    ROW(HEAP_COLLECTIONS, true, "CollectedHeap::_total_collections") \
    ROW(CODE_HEAP, false, "CodeCache::_heap") \
    ROW(CODE_HEAPS, false, "CodeCache::_heaps") \
    ROW(LIST_LENGTH, true, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
    ROW(LIST_ITEMS, true, "GrowableArray<int>::_data") \
    ROW(CODE_HEAP_MEMORY, true, "CodeHeap::_memory") \
    ROW(CODE_HEAP_MAP, true, "CodeHeap::_segmap") \
    ROW(CODE_HEAP_SHIFT, true, "CodeHeap::_log2_segment_size") \
    ROW(SPACE_START, true, "VirtualSpace::_low_boundary") \
    ROW(SPACE_END, true, "VirtualSpace::_high_boundary") \
    ROW(BLOCK_BYTES, true, "HeapBlock") \
    ROW(BLOCK_LENGTH, true, "HeapBlock::Header::_length") \
    ROW(BLOCK_USED, true, "HeapBlock::Header::_used") \
    ROW(BLOB_NAME, true, "CodeBlob::_name") \
    ROW(BLOB_SIZE, true, "CodeBlob::_size") \
    ROW(BLOB_CODE, true, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
    ROW(BLOB_DATA, true, "CodeBlob::_data_offset") \
    ROW(BLOB_FRAME_WORDS, true, "CodeBlob::_frame_size") \
    ROW(BLOB_FRAME_COMPLETE, true, "CodeBlob::_frame_complete_offset") \
    ROW(BLOB_MUTABLE, false, "CodeBlob::_mutable_data") \
    ROW(BLOB_MUTABLE_SIZE, false, "CodeBlob::_mutable_data_size") \
    ROW(BLOB_RELOCATION_SIZE, false, "CodeBlob::_relocation_size") \
    ROW(NMETHOD_BYTES, true, "nmethod") \
    ROW(NMETHOD_METHOD, true, "nmethod::_method", "CompiledMethod::_method") \
    ROW(NMETHOD_ID, true, "nmethod::_compile_id") \
    ROW(NMETHOD_TIER, true, "nmethod::_comp_level") \
    ROW(NMETHOD_STUBS, true, "nmethod::_stub_offset") \
    ROW(NMETHOD_EXCEPTION, true, "nmethod::_exception_offset") \
    ROW(NMETHOD_DEOPT, false, "nmethod::_deoptimize_offset", \
        "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset") \
    ROW(NMETHOD_DEOPT_ENTRY, false, "nmethod::_deopt_handler_entry_offset") \
    ROW(NMETHOD_DEOPT_HANDLE, false, "nmethod::_deoptimize_mh_offset", \
        "CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deopt_mh_handler_offset") \
    ROW(NMETHOD_ORIGINAL_PC, true, "nmethod::_orig_pc_offset") \
    ROW(NMETHOD_METADATA, false, "nmethod::_metadata_offset") \
    ROW(NMETHOD_SCOPES, true, "nmethod::_scopes_data_offset", \
        "CompiledMethod::_scopes_data_begin") \
    ROW(NMETHOD_PC_DESCS, true, "nmethod::_scopes_pcs_offset") \
    ROW(NMETHOD_DEPENDENCIES, false, "nmethod::_dependencies_offset") \
    ROW(NMETHOD_IMMUTABLE, false, "nmethod::_immutable_data") \
    ROW(NMETHOD_IMMUTABLE_SIZE, false, "nmethod::_immutable_data_size") \
    ROW(PC_DESC_BYTES, true, "PcDesc") \
    ROW(PC_DESC_PC, true, "PcDesc::_pc_offset") \
    ROW(PC_DESC_SCOPE, true, "PcDesc::_scope_decode_offset") \
    ROW(METHOD_BYTES, true, "Method") \
    ROW(METHOD_CONST_METHOD, true, "Method::_constMethod") \
    ROW(METHOD_ACCESS, true, "Method::_access_flags") \
    ROW(CONST_METHOD_BYTES, true, "ConstMethod") \
    ROW(CONST_METHOD_POOL, true, "ConstMethod::_constants") \
    ROW(CONST_METHOD_WORDS, true, "ConstMethod::_constMethod_size") \
    ROW(CONST_METHOD_FLAGS, true, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
    ROW(CONST_METHOD_HAS_LINES, true, "ConstMethod::_has_linenumber_table", \
        "ConstMethodFlags::_misc_has_linenumber_table") \
    ROW(CONST_METHOD_CODE_SIZE, true, "ConstMethod::_code_size") \
    ROW(CONST_METHOD_NAME, true, "ConstMethod::_name_index") \
    ROW(CONST_METHOD_SIGNATURE, true, "ConstMethod::_signature_index") \
    ROW(POOL_BYTES, true, "ConstantPool") \
    ROW(POOL_CLASS, true, "ConstantPool::_pool_holder") \
    ROW(POOL_CACHE, true, "ConstantPool::_cache") \
    ROW(POOL_LENGTH, true, "ConstantPool::_length") \
    ROW(POOL_SOURCE, false, "ConstantPool::_source_file_name_index") \
    ROW(SYMBOL_LENGTH, true, "Symbol::_length") \
    ROW(SYMBOL_TEXT, true, "Symbol::_body") \
    ROW(VM_SYMBOLS, false, "Symbol::_vm_symbols[0]") \
    ROW(CLASS_NAME, true, "Klass::_name") \
    ROW(CLASS_SUPER, true, "Klass::_super") \
    ROW(CLASS_SHAPE, true, "Klass::_layout_helper") \
    ROW(CLASS_LOADER, false, "Klass::_class_loader_data", "InstanceKlass::_class_loader_data") \
    ROW(CLASS_POOL, true, "InstanceKlass::_constants") \
    ROW(CLASS_SOURCE, false, "InstanceKlass::_source_file_name_index") \
    ROW(CLASS_FIELD_ARRAY, false, "InstanceKlass::_fields") \
    ROW(CLASS_FIELD_COUNT, false, "InstanceKlass::_java_fields_count") \
    ROW(CLASS_FIELD_STREAM, false, "InstanceKlass::_fieldinfo_stream") \
    ROW(LOADER_OBJECT, false, "ClassLoaderData::_class_loader") \
    ROW(OOP_BASE, false, "Universe::_narrow_oop._base", "CompressedOops::_narrow_oop._base", \
        "CompressedOops::_base") \
    ROW(OOP_SHIFT, false, "Universe::_narrow_oop._shift", "CompressedOops::_narrow_oop._shift", \
        "CompressedOops::_shift") \
    ROW(CLASS_BASE, false, "Universe::_narrow_klass._base", \
        "CompressedKlassPointers::_narrow_klass._base", "CompressedKlassPointers::_base") \
    ROW(CLASS_SHIFT, false, "Universe::_narrow_klass._shift", \
        "CompressedKlassPointers::_narrow_klass._shift", "CompressedKlassPointers::_shift") \
    ROW(MARK_CLASS_SHIFT, false, "markWord::klass_shift") \
    ROW(THREAD_FIRST, false, "Threads::_thread_list") \
    ROW(THREAD_NEXT, false, "JavaThread::_next") \
    ROW(THREAD_LIST, false, "ThreadsSMRSupport::_java_thread_list") \
    ROW(THREAD_LIST_LENGTH, false, "ThreadsList::_length") \
    ROW(THREAD_LIST_ITEMS, false, "ThreadsList::_threads") \
    ROW(THREAD_ANCHOR, true, "JavaThread::_anchor") \
    ROW(THREAD_STACK_TOP, true, "JavaThread::_stack_base", "Thread::_stack_base") \
    ROW(THREAD_STACK_SIZE, true, "JavaThread::_stack_size", "Thread::_stack_size") \
    ROW(THREAD_OBJECT, true, "JavaThread::_threadObj") \
    ROW(THREAD_VIRTUAL, false, "JavaThread::_vthread") \
    ROW(THREAD_SYSTEM, true, "JavaThread::_osthread", "Thread::_osthread") \
    ROW(THREAD_PENDING_MONITOR, false, "JavaThread::_current_pending_monitor", \
        "Thread::_current_pending_monitor") \
    ROW(MONITOR_OBJECT, false, "ObjectMonitor::_object") \
    ROW(THREAD_ALLOCATED_BYTES, false, "Thread::_allocated_bytes") \
    ROW(THREAD_TLAB, false, "Thread::_tlab") \
    ROW(TLAB_START, false, "ThreadLocalAllocBuffer::_start") \
    ROW(TLAB_TOP, false, "ThreadLocalAllocBuffer::_top") \
    ROW(TLAB_END, false, "ThreadLocalAllocBuffer::_end") \
    ROW(SYSTEM_THREAD_POINTER, true, "OSThread::_pthread_id") \
    ROW(SYSTEM_THREAD_ID, true, "OSThread::_thread_id") \
    LAYOUT_METHOD_ID_ROWS(ROW) \
    LAYOUT_INLINING_ROWS(ROW) \
    LAYOUT_THREAD_STATE_ROWS(ROW) \
    LAYOUT_HEAP_ROWS(ROW) \
    LAYOUT_ZGC_ROWS(ROW, Z) \
    LAYOUT_ZGC_ROWS(ROW, X)

/* For the ids by which the agent names methods. No walk needs these. */
#define LAYOUT_METHOD_ID_ROWS(ROW) \
    ROW(CONST_METHOD_NUMBER, false, "ConstMethod::_method_idnum") \
    ROW(CLASS_METHOD_IDS, false, "InstanceKlass::_methods_jmethod_ids")

/* For the methods that compiled code has inlined without saying so. No walk needs these. */
#define LAYOUT_INLINING_ROWS(ROW) \
    ROW(NMETHOD_NULL_CHECKS, false, "nmethod::_nul_chk_table_offset") \
    ROW(NMETHOD_HANDLERS, false, "nmethod::_handler_table_offset") \
    ROW(METHOD_INTRINSIC, false, "Method::_intrinsic_id") \
    ROW(CLASS_METHODS, false, "InstanceKlass::_methods") \
    ROW(CACHE_BYTES, false, "ConstantPoolCache") \
    ROW(CACHE_METHODS, false, "ConstantPoolCache::_resolved_method_entries") \
    ROW(CACHE_ENTRY_BYTES, false, "ConstantPoolCacheEntry", "ResolvedMethodEntry") \
    ROW(CACHE_ENTRY_POOL_INDEX, false, "ConstantPoolCacheEntry::_indices", \
        "ResolvedMethodEntry::_cpool_index")

/* For the owners of locks, and for finding virtual threads. No walk needs these. */
#define LAYOUT_THREAD_STATE_ROWS(ROW) \
    ROW(THREAD_WAITING_MONITOR, false, "JavaThread::_current_waiting_monitor", \
        "Thread::_current_waiting_monitor") \
    ROW(THREAD_LOCKS, false, "JavaThread::_lock_stack") \
    ROW(THREAD_LOCKS_END, false, "LockStack::_top") \
    ROW(THREAD_LOCKS_FIRST, false, "LockStack::_base[0]") \
    ROW(THREAD_OWNER_ID, false, "JavaThread::_monitor_owner_id") \
    ROW(MONITOR_OWNER, false, "ObjectMonitor::_owner") \
    ROW(MONITOR_STACK_LOCKER, false, "ObjectMonitor::_stack_locker") \
    ROW(MONITOR_ANONYMOUS, false, "ObjectMonitor::ANONYMOUS_OWNER") \
    ROW(MONITOR_DEFLATER, false, "ObjectMonitor::DEFLATER_MARKER") \
    ROW(LOADER_CLASSES, false, "ClassLoaderData::_klasses") \
    ROW(CLASS_NEXT, false, "Klass::_next_link") \
    ROW(CLASS_MIRROR, false, "Klass::_java_mirror")

/* For the room in the Java heap. No walk needs these. */
#define LAYOUT_HEAP_ROWS(ROW) \
    ROW(CONTIGUOUS_BOTTOM, false, "Space::_bottom", "ContiguousSpace::_bottom") \
    ROW(CONTIGUOUS_TOP, false, "ContiguousSpace::_top") \
    ROW(CONTIGUOUS_END, false, "Space::_end", "ContiguousSpace::_end") \
    ROW(SPACE_COMMITTED_END, false, "VirtualSpace::_high") \
    ROW(GENERATIONS, false, "GenCollectedHeap::_gens") \
    ROW(GENERATION_SPACE, false, "Generation::_virtual_space") \
    ROW(SERIAL_YOUNG, false, "GenCollectedHeap::_young_gen", "SerialHeap::_young_gen") \
    ROW(SERIAL_OLD, false, "GenCollectedHeap::_old_gen", "SerialHeap::_old_gen") \
    ROW(SERIAL_EDEN, false, "DefNewGeneration::_eden_space") \
    ROW(SERIAL_SURVIVORS, false, "DefNewGeneration::_from_space") \
    ROW(SERIAL_OLD_SPACE, false, "OneContigSpaceCardGeneration::_the_space", \
        "TenuredGeneration::_the_space") \
    ROW(CMS_SPACE, false, "ConcurrentMarkSweepGeneration::_cmsSpace") \
    ROW(CMS_DICTIONARY, false, "CompactibleFreeListSpace::_dictionary") \
    ROW(CMS_DICTIONARY_WORDS, false, "AFLBinaryTreeDictionary::_total_size") \
    ROW(MUTABLE_BOTTOM, false, "ImmutableSpace::_bottom", "MutableSpace::_bottom") \
    ROW(MUTABLE_TOP, false, "MutableSpace::_top") \
    ROW(MUTABLE_END, false, "ImmutableSpace::_end", "MutableSpace::_end") \
    ROW(PARALLEL_YOUNG, false, "ParallelScavengeHeap::_young_gen") \
    ROW(PARALLEL_OLD, false, "ParallelScavengeHeap::_old_gen") \
    ROW(PARALLEL_EDEN, false, "PSYoungGen::_eden_space") \
    ROW(PARALLEL_SURVIVORS, false, "PSYoungGen::_from_space") \
    ROW(PARALLEL_OLD_SPACE, false, "PSOldGen::_object_space") \
    ROW(PARALLEL_OLD_MAX, false, "PSOldGen::_max_gen_size") \
    ROW(G1_MANAGER, false, "G1CollectedHeap::_hrm") \
    ROW(G1_TABLE, false, "HeapRegionManager::_regions", "G1HeapRegionManager::_regions") \
    ROW(G1_TABLE_BASE, false, "G1HeapRegionTable::_base") \
    ROW(G1_TABLE_LENGTH, false, "G1HeapRegionTable::_length") \
    ROW(G1_TABLE_BIAS, false, "G1HeapRegionTable::_bias") \
    ROW(G1_TABLE_SHIFT, false, "G1HeapRegionTable::_shift_by") \
    ROW(G1_REGION_TOP, false, "G1OffsetTableContigSpace::_top", "G1ContiguousSpace::_top", \
        "HeapRegion::_top", "G1HeapRegion::_top") \
    ROW(SHENANDOAH_REGIONS, false, "ShenandoahHeap::_regions") \
    ROW(SHENANDOAH_REGION_COUNT, false, "ShenandoahHeap::_num_regions") \
    ROW(SHENANDOAH_REGION_BYTES, false, "ShenandoahHeapRegion::RegionSizeBytes") \
    ROW(SHENANDOAH_REGION_STATE, false, "ShenandoahHeapRegion::_state") \
    ROW(SHENANDOAH_EMPTY, false, "ShenandoahHeapRegion::_empty_committed") \
    ROW(SHENANDOAH_UNCOMMITTED, false, "ShenandoahHeapRegion::_empty_uncommitted") \
    ROW(EPSILON_RESERVED, false, "EpsilonHeap::_virtual_space") \
    ROW(EPSILON_SPACE, false, "EpsilonHeap::_space") \
    ROW(Z_PARTITIONS, false, "ZPageAllocator::_partitions") \
    ROW(Z_PARTITION_COUNT, false, "ZNUMA::_count") \
    ROW(Z_PARTITION_USED, false, "ZPartition::_used")

#define LAYOUT_ZGC_ROWS(ROW, Z) \
    ROW(Z##_GLOBALS, false, #Z "GlobalsForVMStructs::_instance_p") \
    ROW(Z##_STALE_MASK, false, #Z "GlobalsForVMStructs::_" #Z "AddressWeakBadMask", \
        #Z "GlobalsForVMStructs::_" #Z "PointerLoadBadMask") \
    ROW(Z##_OFFSET_MASK, false, #Z "GlobalsForVMStructs::_" #Z "AddressOffsetMask") \
    ROW(Z##_HEAP, false, #Z "CollectedHeap::_heap") \
    ROW(Z##_HEAP_BYTES, false, #Z "Heap") \
    ROW(Z##_ALLOCATOR, false, #Z "Heap::_page_allocator") \
    ROW(Z##_USED, false, #Z "PageAllocator::_used") \
    ROW(Z##_PAGES, false, #Z "Heap::_page_table") \
    ROW(Z##_MAP, false, #Z "Heap::_forwarding_table") \
    ROW(Z##_TABLE_BYTES, false, #Z "Forwarding") \
    ROW(Z##_TABLE_PAGE, false, #Z "Forwarding::_virtual") \
    ROW(Z##_TABLE_SHIFT, false, #Z "Forwarding::_object_alignment_shift") \
    ROW(Z##_TABLE_LENGTH, false, #Z "Forwarding::_entries")

enum field {
#define LAYOUT_ENUMERATOR(name, ...) FIELD_##name,
    LAYOUT_ROWS(LAYOUT_ENUMERATOR)
#undef LAYOUT_ENUMERATOR
    FIELD_COUNT
};
/* clang-format on */

/* No offset or size in a validated layout is larger. */
enum { LAYOUT_STRUCTURE_LIMIT = 65536 };

struct layout_entry {
    /* A member's offset, a static field's address, a type's size or a constant. */
    uint64_t value;
    /* Of a field, in bytes: 1 to 8. */
    uint8_t width;
    bool present;
    /* The field points to the place that holds an object's address. */
    bool is_handle;
};

struct layout {
    struct layout_entry entries[FIELD_COUNT];
};

/* Fails as `hotspot_open` does. */
int layout_read(const struct hotspot_target *target, struct layout *layout, struct error *error);
