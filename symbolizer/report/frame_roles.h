/* Whose code a frame is, as far as its name and library tell. */
#pragma once

#include "symbolizer/report/activities.h"
#include "symbolizer/report/report.h"

/* From far to near, as the engineer who reads the report sees it. */
enum code_owner {
    /* A marker, the class of an allocation, or `[no stack]`. */
    OWNER_NONE,
    OWNER_KERNEL,
    OWNER_LIBC,
    OWNER_JVM,
    OWNER_JDK,
    /* A well-known Java server, framework or driver. */
    OWNER_LIBRARY,
    /* All other code. */
    OWNER_APPLICATION,
    OWNER_COUNT,
};

struct frame_role {
    /* The activity that it begins, or NULL, and that one's label in `report->names`. */
    const struct activity *activity;
    uint32_t activity_label;
    enum frame_kind kind : 8;
    enum code_owner owner : 8;
    /* A thread that is in it has a job to do, unless a frame further in says that it is idle. */
    bool shows_job;
    /* A virtual thread is mounted here. */
    bool shows_mount;
    /* The input tells neither its kind nor its library. */
    bool is_guessed;
    bool is_known;
};

/* By the id of a name in `report->names`. */
typedef VECTOR(struct frame_role) frame_roles;

/* Adds the roles of all the frames of the report and of its base. */
void frame_roles_build(const struct report *report, frame_roles *roles);

static inline struct frame_role frame_roles_of(const frame_roles *roles, uint32_t name)
{
    return name < roles->count ? roles->items[name] : (struct frame_role){0};
}
