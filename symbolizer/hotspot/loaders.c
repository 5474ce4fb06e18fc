#include "symbolizer/hotspot/loaders.h"

#include "symbolizer/base/memory.h"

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

static bool has_built_in_object(struct objects *objects, uint64_t loader)
{
    uint64_t object = objects_from_field(objects, loader, FIELD_LOADER_OBJECT);
    for (size_t i = 0; object && i < ARRAY_COUNT(BUILT_IN_CLASSES); i++)
        if (objects_has_class(objects, object, BUILT_IN_CLASSES[i]))
            return true;
    return false;
}

bool loaders_keep_for_good(struct loaders *loaders, uint64_t loader, uint64_t class)
{
    struct jvm *jvm = loaders->objects->jvm;
    if (!loader)
        return false;
    if (!loaders->boot)
        loaders->boot = find_boot_loader(jvm, class);
    if (loader == loaders->boot)
        return true;
    for (size_t i = 0; i < loaders->built_in_count; i++)
        if (loaders->built_in[i] == loader)
            return true;

    /* A hidden class has a ClassLoaderData to itself, with the object of its host's loader. */
    if (!has_built_in_object(loaders->objects, loader) ||
        jvm_field(jvm, loader, FIELD_LOADER_IS_HIDDEN) || jvm->gone)
        return false;
    /* JDK 8 does not tell which are hidden, and the address of such a one may be used again. Its
     * lambdas do no harm here, since their names never come back. */
    if (jvm_has(jvm, FIELD_LOADER_IS_HIDDEN) && loaders->built_in_count < BUILT_IN_LOADER_COUNT)
        loaders->built_in[loaders->built_in_count++] = loader;
    return true;
}
