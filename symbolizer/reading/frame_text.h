/* Frames from formats that have only a text for each, such as `java/lang/Thread.run_[j]`. */
#pragma once

#include "symbolizer/profile/profile.h"

#define FRAME_TEXT_JAVA_CHARACTERS \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$/."

/* By its annotation, which is cut off, or else by its form. FRAME_UNKNOWN if neither tells. */
enum frame_kind frame_text_take_kind(char *text);
/* A Java method is parted from its class. */
struct profile_function frame_text_function(struct profile *profile, const char *text,
                                            enum frame_kind kind);
