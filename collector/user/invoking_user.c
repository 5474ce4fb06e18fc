#include "collector/user/invoking_user.h"

#include "symbolizer/base/units.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool read_id(const char *variable, uint64_t *id)
{
    const char *text = getenv(variable);
    return text && units_parse_count(text, 0, UINT32_MAX - 1, id, NULL) == 0;
}

bool invoking_user_find(struct invoking_user *user)
{
    uint64_t uid, gid;
    if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
        return false;
    *user = (struct invoking_user){(uid_t)uid, (gid_t)gid};
    return true;
}

/* Not setgroups(), which libc applies to every thread. */
static int set_thread_groups(size_t count, const gid_t *groups)
{
    return syscall(SYS_setgroups, count, groups) ? -errno : 0;
}

static int take_groups(struct invoking_user user)
{
    VECTOR(gid_t) groups = {0};
    vector_push(&groups, user.gid);
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(user.uid, &entry, strings, sizeof(strings), &found);
    int count = 1;
    while (found && getgrouplist(found->pw_name, user.gid, groups.items, &count) < 0)
        vector_reserve(&groups, (size_t)count);
    int result = set_thread_groups((size_t)count, groups.items);
    vector_free(&groups);
    return result;
}

/* Given an invalid id, these calls change nothing and return the current one. */
static bool has_identity(struct invoking_user user)
{
    return (uid_t)setfsuid((uid_t)-1) == user.uid && (gid_t)setfsgid((gid_t)-1) == user.gid;
}

int invoking_user_enter(struct file_rights *saved, struct error *error)
{
    *saved = (struct file_rights){0};
    struct invoking_user user;
    if (!invoking_user_find(&user) || has_identity(user))
        return 0;
    vector_extend(&saved->groups, (size_t)getgroups(0, NULL));
    if (getgroups((int)saved->groups.count, saved->groups.items) < 0)
        saved->groups.count = 0;
    prctl(PR_GET_PDEATHSIG, &saved->parent_death_signal);
    saved->changed = true;
    int result = take_groups(user);
    setfsgid(user.gid);
    setfsuid(user.uid);
    if (!result && has_identity(user))
        return 0;
    invoking_user_leave(saved);
    return error_set(error, -EPERM,
                     "cannot make files as user %u, who ran sudo: this needs CAP_SETUID and "
                     "CAP_SETGID; unset SUDO_UID to make them as root",
                     user.uid);
}

void invoking_user_leave(struct file_rights *saved)
{
    int kept = errno;
    if (saved->changed) {
        setfsuid(geteuid());
        setfsgid(getegid());
        set_thread_groups(saved->groups.count, saved->groups.items);
        prctl(PR_SET_PDEATHSIG, saved->parent_death_signal);
    }
    vector_free(&saved->groups);
    saved->changed = false;
    errno = kept;
}
