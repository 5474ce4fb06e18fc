/* Keeps plain perf events out of step with every program.
 *
 * A new period would not reach the copies of an event that threads have inherited, and would drop
 * the part of the old one that has passed. But turning an event off and on reaches all copies, and
 * each goes on from where it stopped. So every event has a twin, and the two take turns of random
 * length. Each turn shifts the other against the program, and together they count everything once.
 *
 *     first   x-----x--      ---x-        ----x-----x-
 *     twin            --x-----   --x-----x--
 *
 * A turn costs two system calls, so only pairs that are giving samples take turns. One thread at a
 * time may call these functions, and all but perf_twins_add() accept NULL. */
#pragma once

#include "symbolizer/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct perf_twins;

/* A turn lasts `turn_ns` on average, or longer if that would cost too much. */
int perf_twins_start(uint64_t turn_ns, struct perf_twins **out, struct error *error);
/* No event is turned on after this. */
void perf_twins_stop(struct perf_twins *twins);
/* Every pair must have been removed. */
void perf_twins_free(struct perf_twins *twins);

/* The first is on, and its twin off. Both stay the caller's. Returns a negative errno. */
int perf_twins_add(struct perf_twins *twins, const int fds[2]);
/* Before the pair is closed. */
void perf_twins_remove(struct perf_twins *twins, const int fds[2]);

/* Takes a sample's PERF_SAMPLE_ID and time, and makes `*id` that of the pair's first. Both are on
 * for a moment between turns: false means that it was the other's turn. */
bool perf_twins_accept(struct perf_twins *twins, uint64_t *id, uint64_t time_ns);
/* The pair takes turns for a while. */
void perf_twins_stir(struct perf_twins *twins, uint64_t id);
