/* The events that can be recorded. pipeline/event_kind.h says what describes one. */
#pragma once

#include "collector/pipeline/event_kind.h"

/* The table of events, in the order of `list`. ROW(NAME) stands for the file NAME.c, which defines
 * `NAME_kinds`: mostly one kind, and then a row without a name. */
#define EVENT_FILES(ROW) \
    ROW(cpu)             \
    ROW(wall)            \
    ROW(alloc)           \
    ROW(lock)            \
    ROW(stalls)          \
    ROW(nativemem)       \
    ROW(nativelock)      \
    ROW(exceptions)      \
    ROW(counter)         \
    ROW(tracepoint)      \
    ROW(kprobe)          \
    ROW(uprobe)

#define EVENT_DECLARE(file) extern const struct event_kind file##_kinds[];
EVENT_FILES(EVENT_DECLARE)

/* The table's kinds by number, and NULL after the last. */
const struct event_kind *events_kind(size_t index);

/* The length of the first name in a list with commas. Those inside a function's brackets are part
 * of its name. */
size_t events_name_length(const char *list);
/* Tells the event from its name, which it borrows, without asking the kernel. */
int events_parse(const char *name, struct event *event, struct error *error);
int events_set_interval(struct event *event, const char *text, struct error *error);
/* For `--live`. False if none of the events has such a form. */
bool events_keep_live(event_list *events);
/* Call it last. Returns false if the events are then too many for a recording. */
bool events_add_companions(event_list *events);
/* Asks the kernel whether it has the event, and completes it. */
int events_probe(struct event *event, struct error *error);

/* Whether the named event can be recorded here, with BPF or without. Nothing is sampled. */
int events_try(const char *name, struct error *error);
/* Whether the BPF sampler loads for it. The message is the cause alone. */
int events_try_bpf(const char *name, struct error *cause);
