/* The collector's side of bpf/mirror.h: copies of a waiting thread's memory. */
#pragma once

#include "bpf/mirror.h"

#include <stdbool.h>

struct wall_mirror;

struct wall_mirror *wall_mirror_new(struct sampler_mirror *shared);
void wall_mirror_free(struct wall_mirror *mirror);
/* Adds what the iterator lacks. Returns false if it has not paused for another round. */
bool wall_mirror_serve(struct wall_mirror *mirror);
