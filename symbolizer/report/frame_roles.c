#include "symbolizer/report/frame_roles.h"

#include "symbolizer/base/text.h"

#include <ctype.h>
#include <string.h>

struct owner_row {
    enum code_owner owner;
    /* Ends with NULL. */
    const char *const *patterns;
};
#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
/* The first row that matches holds. */
static const struct owner_row java_owners[] = {
    /* The JDK's tools are programs like any other. */
    {OWNER_APPLICATION, PATTERNS("com.sun.tools.*")},
    {OWNER_JDK, PATTERNS("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "*$$Lambda*")},
    {OWNER_LIBRARY, PATTERNS(
        "jakarta.*", "org.apache.catalina.*", "org.apache.coyote.*", "org.apache.tomcat.*",
        "org.apache.jasper.*", "org.eclipse.jetty.*", "io.undertow.*", "org.xnio.*", "org.jboss.*",
        "org.glassfish.*", "io.netty.*", "io.vertx.*", "io.grpc.*", "io.quarkus.*",
        "io.micronaut.*", "org.springframework.*", "*CGLIB$$*", "reactor.*", "io.reactivex.*",
        "akka.*", "org.apache.pekko.*", "org.hibernate.*", "org.jooq.*", "org.apache.ibatis.*",
        "com.zaxxer.hikari.*", "org.h2.*", "org.postgresql.*", "com.mysql.*", "org.mariadb.*",
        "oracle.jdbc.*", "com.microsoft.sqlserver.*", "com.mongodb.*", "redis.clients.*",
        "io.lettuce.*", "org.apache.kafka.clients.*", "org.apache.commons.*", "org.apache.http.*",
        "org.apache.hc.*", "okhttp3.*", "okio.*", "com.fasterxml.*", "com.google.common.*",
        "com.google.gson.*", "com.google.protobuf.*", "org.slf4j.*", "ch.qos.logback.*",
        "org.apache.logging.*", "org.apache.juli.*", "io.micrometer.*", "io.opentelemetry.*",
        "kotlin.*", "kotlinx.*", "scala.*", "clojure.*", "groovy.*", "org.codehaus.groovy.*")},
    {0},
};

static const struct owner_row library_owners[] = {
    {OWNER_LIBC, PATTERNS("libc.so*", "libc-*.so", "libc.musl*", "ld-*.so*", "libpthread*.so*",
                          "libm.so*", "libm-*.so", "libdl*.so*", "librt*.so*", "libstdc++.so*",
                          "libgcc_s*", "libjemalloc.so*", "libtcmalloc*.so*", "[vdso]")},
    {OWNER_JVM, PATTERNS("libjvm.so*", "libjli.so*", "java", "*asprof-agent*")},
    {OWNER_JDK, PATTERNS("libjava.so*", "libnio.so*", "libnet.so*", "libzip.so*", "libjimage.so*",
                         "libverify.so*", "libmanagement*.so*")},
    {0},
};

/* For native frames without a library, in a profile of Java. */
static const struct owner_row name_owners[] = {
    {OWNER_JVM, PATTERNS("*::*", "JVM_*", "Unsafe_*", "jni_*", "*_stub", "*table stub")},
    {OWNER_JDK, PATTERNS("Java_java_*", "Java_sun_*", "Java_jdk_*")},
    {OWNER_APPLICATION, PATTERNS("Java_*")},
    {OWNER_LIBC, PATTERNS("*")},
    {0},
};

static const char *const *const job_patterns =
    PATTERNS("*.runWorker", "*Servlet.service", "*.getConnection", "*.borrow*");
/* clang-format on */

static bool matches_any(const char *const *patterns, const char *text)
{
    while (*patterns && !text_matches(*patterns, text))
        patterns++;
    return *patterns;
}

static enum code_owner find_owner(const struct owner_row *rows, const char *text)
{
    while (rows->patterns && !matches_any(rows->patterns, text))
        rows++;
    return rows->patterns ? rows->owner : OWNER_APPLICATION;
}

/* `a.B.c` or `B.c`, which collapsed stacks cannot tell from a native name for sure. */
static bool may_be_method(const char *name)
{
    const char *method = strrchr(name, '.');
    const char *dot = method ? memrchr(name, '.', (size_t)(method - name)) : NULL;
    return method && isupper((unsigned char)(dot ? dot[1] : *name)) && !strstr(name, "::");
}

static enum code_owner owner_of(enum frame_kind kind, const char *name, const char *library,
                                bool profile_has_java)
{
    if (frame_kind_is_java(kind) || (kind == FRAME_UNKNOWN && may_be_method(name)))
        return find_owner(java_owners, name);
    switch (kind) {
    case FRAME_KERNEL:
        return OWNER_KERNEL;
    case FRAME_STUB:
        return OWNER_JVM;
    case FRAME_FOREIGN_JIT:
        return OWNER_APPLICATION;
    case FRAME_NATIVE:
    case FRAME_UNKNOWN:
        if (*library)
            return find_owner(library_owners, library);
        return profile_has_java ? find_owner(name_owners, name) : OWNER_APPLICATION;
    default:
        return OWNER_NONE;
    }
}

/* `__se_sys_read` gives `[system call read]`. */
static uint32_t label_activity(struct string_table *names, const struct activity *activity,
                               const char *frame_name)
{
    const char *call = activity == &activity_of_system_call ? strstr(frame_name, "_sys_") : NULL;
    if (!call)
        return string_table_add(names, activity->label);
    struct buffer label = {0};
    buffer_add_text(&label, "[system call ");
    text_add_printable(&label, call + strlen("_sys_"));
    buffer_add_u8(&label, ']');
    uint32_t id = string_table_add(names, buffer_text(&label));
    buffer_free(&label);
    return id;
}

static struct frame_role role_of(const struct report *report, const struct profile *profile,
                                 uint32_t frame, bool profile_has_java)
{
    const struct profile_frame *entry = &profile->frames.items[frame];
    struct buffer text = {0};
    frame_name_add(&text, profile, frame, &(struct naming_options){.dotted = true});
    const char *name = buffer_text(&text);
    const char *library = profile_text(profile, profile->functions.items[entry->function].owner);
    /* Collapsed stacks can have a library before the name. */
    char *tick = entry->kind == FRAME_UNKNOWN ? strchr(name, '`') : NULL;
    if (tick) {
        *tick = '\0';
        library = name;
        name = tick + 1;
    }
    struct frame_role role = {
        .kind = entry->kind,
        .owner = owner_of(entry->kind, name, library, profile_has_java),
        .shows_job = matches_any(job_patterns, name),
        .shows_mount = strcmp(name, "jdk.internal.vm.Continuation.enterSpecial") == 0,
        .is_guessed = entry->kind == FRAME_UNKNOWN && !*library,
        .is_known = true,
    };
    if (role.owner == OWNER_KERNEL)
        role.activity = activity_of_kernel_frame(name);
    else if (role.owner != OWNER_NONE && role.owner != OWNER_APPLICATION)
        role.activity = activity_of_user_frame(name);
    if (role.activity)
        role.activity_label = label_activity(report->names, role.activity, name);
    buffer_free(&text);
    return role;
}

static void add_source(const struct report *report, const struct report_source *source,
                       frame_roles *roles)
{
    const struct profile *profile = source->profile;
    bool has_java = false;
    for (size_t i = 0; i < profile->frames.count; i++)
        has_java |= frame_kind_is_java(profile->frames.items[i].kind);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
        if (profile->frames.items[frame].kind == FRAME_SUSPECT)
            continue;
        uint32_t name = naming_frame(source->naming, frame);
        vector_extend(roles, (size_t)name + 1);
        if (!roles->items[name].is_known)
            roles->items[name] = role_of(report, profile, frame, has_java);
    }
}

void frame_roles_build(const struct report *report, frame_roles *roles)
{
    add_source(report, &report->source, roles);
    if (report->base.profile)
        add_source(report, &report->base, roles);
}
