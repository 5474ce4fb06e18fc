#include "symbolizer/formats/input.h"

#include "symbolizer/formats/formats.h"

#include <errno.h>

static int read_member(struct stream *stream, struct profile *profile, struct error *error)
{
    struct cursor start = stream_peek(stream, INPUT_SNIFF_BYTES);
    if (!start.size)
        return error_set(error, -ENODATA, "%s is empty", stream_name(stream));
    int result = format_of_content(start)->read(stream, profile, error);
    if (result != -ENOMSG)
        return result;
    struct buffer inputs = {0};
    formats_list_inputs(&inputs);
    error_format(error, "%s is not %s: %s", stream_name(stream), buffer_text(&inputs),
                 error->message);
    buffer_free(&inputs);
    return -EINVAL;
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
