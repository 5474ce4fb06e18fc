#include "symbolizer/input/input.h"

#include "symbolizer/base/memory.h"
#include "symbolizer/input/collapsed_reader.h"
#include "symbolizer/input/jfr/jfr_reader.h"
#include "symbolizer/input/reader.h"
#include "symbolizer/input/recording/recording_reader.h"

#include <errno.h>

/* From the surest sign to the least: magic at the start, magic anywhere, none. */
static const struct input_reader readers[] = {
    {jfr_recognises, jfr_read},
    {recording_recognises, recording_read},
    {collapsed_recognises, collapsed_read},
};

static int read_member(struct stream *stream, struct profile *profile, struct error *error)
{
    struct cursor start = stream_peek(stream, INPUT_SNIFF_BYTES);
    if (!start.size)
        return error_set(error, -ENODATA, "%s is empty", stream_name(stream));
    for (size_t i = 0; i < ARRAY_COUNT(readers); i++) {
        if (readers[i].recognises(start))
            return readers[i].read(stream, profile, error);
    }
    return error_set(error, -EINVAL,
                     "%s is not a recording, a JFR file or collapsed stacks (unknown bytes at "
                     "offset 0); name a file of one of those kinds",
                     stream_name(stream));
}

/* An archive may hold other files beside its profiles: it fails only if none of them reads. */
static int read_members(struct stream *stream, struct profile *profile, struct error *error)
{
    int result = -ENODATA;
    bool more = true;
    for (bool first = true; more; first = false) {
        struct error problem;
        int code = read_member(stream, profile, &problem);
        more = code != -EFBIG && stream_next_member(stream);
        if (code == -EFBIG || (result && (first || !code)))
            result = code ? error_set(error, code, "%s", problem.message) : 0;
        if (code && code != -EFBIG && (more || !first))
            profile_warn(profile, "%s", problem.message);
    }
    return result;
}

static int read_and_close(struct stream *stream, struct profile *profile, struct error *error)
{
    int result = read_members(stream, profile, error);
    struct error problem;
    int status = stream_status(stream, &problem);
    stream_close(stream);
    if (status == -EBADMSG && !result)
        profile_warn(profile, "%s; what came before it was read", problem.message);
    else if (status)
        return error_set(error, status, "%s", problem.message);
    return result;
}

int input_read(const char *path, struct profile *profile, struct error *error)
{
    struct stream *stream = NULL;
    int result = stream_open(path, &stream, error);
    return result ? result : read_and_close(stream, profile, error);
}

int input_read_memory(const char *name, const void *bytes, size_t size, struct profile *profile,
                      struct error *error)
{
    return read_and_close(stream_open_memory(name, bytes, size), profile, error);
}
