/* The file of `record --capture`. It is private, since it holds raw stacks. */
#pragma once

#include "collector/export/output_options.h"

struct capture_file;

/* Becomes the capture sink of `settings`. `*out` is NULL if the options ask for no capture; the
 * other calls accept that. */
int capture_file_open(const struct output_options *options, struct session_settings *settings,
                      struct capture_file **out, struct error *error);
/* After the session: gives the file its name, or says why there is none. */
int capture_file_publish(struct capture_file *file, struct error *error);
void capture_file_free(struct capture_file *file);
