/* Turns the text of one collapsed stack, `a;b;c`, into a thread and a stack of a profile. */
#pragma once

#include "symbolizer/profile/profile.h"

enum { COLLAPSED_DEPTH_LIMIT = 1 << 16 };

struct collapsed_frames;

struct collapsed_frames *collapsed_frames_new(struct profile *profile);
void collapsed_frames_free(struct collapsed_frames *frames);

/* Sets the sample's thread and stack, and cuts `text` into pieces. Returns false if the stack is
 * deeper than the limit. */
bool collapsed_frames_parse(struct collapsed_frames *frames, char *text,
                            struct profile_sample *sample);
/* The first marker, such as `[lost]`, in the stack that was parsed last; or NULL. */
const char *collapsed_frames_marker(const struct collapsed_frames *frames);
