#include "symbolizer/hotspot/staleness/loaders.h"

#include "symbolizer/base/memory.h"

#include <sys/param.h>

static const char *const BUILT_IN_CLASSES[] = {
    "jdk/internal/loader/ClassLoaders$AppClassLoader",
    "jdk/internal/loader/ClassLoaders$PlatformClassLoader",
    "sun/misc/Launcher$AppClassLoader",
    "sun/misc/Launcher$ExtClassLoader",
};

/* It has no object, but neither has a freed loader. So it is known as that of Object. */
static uint64_t find_boot_loader(struct jvm *jvm, uint64_t class)
{
    for (size_t i = 0; class && i < OBJECTS_SUPERCLASS_LIMIT; i++) {
        if (jvm_symbol_is(jvm, jvm_field(jvm, class, FIELD_CLASS_NAME), "java/lang/Object"))
            return jvm_field(jvm, class, FIELD_CLASS_LOADER);
        class = jvm_field(jvm, class, FIELD_CLASS_SUPER);
    }
    return 0;
}

/* A hidden or anonymous class has a ClassLoaderData to itself, with the object of its host's
 * loader. But that object points back only to its own, in a field that the JVM adds. */
static bool points_back(struct objects *objects, uint64_t object, uint64_t loader)
{
    uint64_t words[64];
    size_t count = MIN(objects_size(objects, object), sizeof(words)) / sizeof(*words);
    bool read = jvm_read(objects->jvm, object, words, count * sizeof(*words));
    for (size_t i = 0; read && i < count; i++)
        if (words[i] == loader)
            return true;
    return false;
}

static bool has_built_in_object(struct objects *objects, uint64_t loader)
{
    uint64_t object = objects_from_field(objects, loader, FIELD_LOADER_OBJECT);
    for (size_t i = 0; object && i < ARRAY_COUNT(BUILT_IN_CLASSES); i++)
        if (objects_has_class(objects, object, BUILT_IN_CLASSES[i]))
            return points_back(objects, object, loader);
    return false;
}

bool loaders_keep_for_good(struct loaders *loaders, uint64_t loader, uint64_t class, uint64_t batch)
{
    uint64_t *built_in = loaders->built_in;
    if (!built_in[0])
        built_in[0] = find_boot_loader(loaders->objects->jvm, class);
    if (!loader || (loader == loaders->other && batch == loaders->other_batch))
        return false;
    for (size_t i = 0; i < BUILT_IN_LOADER_COUNT; i++)
        if (built_in[i] == loader)
            return true;

    /* The loader's object may have moved within the batch. It is then tried again in the next. */
    jvm_begin_metadata_reads(loaders->objects->jvm, batch);
    bool is_built_in = has_built_in_object(loaders->objects, loader);
    jvm_end_metadata_reads(loaders->objects->jvm);
    if (is_built_in) {
        built_in[built_in[1] ? 2 : 1] = loader;
    } else {
        loaders->other = loader;
        loaders->other_batch = batch;
    }
    return is_built_in;
}
