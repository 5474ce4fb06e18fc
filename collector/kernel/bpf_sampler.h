/* Loads the BPF sampler, attaches it to the events, and drains its rings. */
#pragma once

#include "bpf/exits.h"
#include "collector/kernel/observation.h"
#include "collector/kernel/sampling_plan.h"
#include "collector/kernel/wall_clock.h"

struct bpf_outlets;
struct bpf_sampler;
typedef VECTOR(char *) note_list;

/* Samples nothing yet. The message is the cause alone, such as `it needs root`. */
int bpf_sampler_load(const struct sampling_plan *plan, struct bpf_sampler **out,
                     struct error *error);
/* `epoll_fd` becomes readable when a ring is filling up. */
int bpf_sampler_start(struct bpf_sampler *sampler, int epoll_fd, struct error *error);
void bpf_sampler_resume(struct bpf_sampler *sampler);
void bpf_sampler_stop(struct bpf_sampler *sampler);
void bpf_sampler_free(struct bpf_sampler *sampler);

struct bpf_outlets *bpf_sampler_outlets(struct bpf_sampler *sampler);
/* After the last drain: adds a message for each kind of loss that has no exact count. */
void bpf_sampler_complain(const struct bpf_sampler *sampler, note_list *notes);
/* As bpf_cpu_events_follow(). */
int bpf_sampler_follow_cpus(struct bpf_sampler *sampler, const id_ranges *online,
                            struct error *error);
/* NULL without the wall event. */
struct wall_clock *bpf_sampler_wall_clock(struct bpf_sampler *sampler);

/* The rest may be called from any thread. */

/* NULL without the event nativemem. */
struct allocator_probes *bpf_sampler_allocator_probes(struct bpf_sampler *sampler);
/* NULL forgets the JVM. Returns 0 or a negative errno. */
int bpf_sampler_describe_jvm(struct bpf_sampler *sampler, const struct sampler_image *image,
                             const struct sampler_jvm *jvm);
/* The same for where an image has its tags. */
int bpf_sampler_describe_tags(struct bpf_sampler *sampler, const struct sampler_image *image,
                              const struct sampler_tag_source *source);
/* Has BPF keep how the process ends, however soon it is reaped. Returns whether it will. The plan's
 * pids are watched from the start. */
bool bpf_sampler_watch_exit(struct bpf_sampler *sampler, pid_t pid);
/* Stops watching a process that is gone. Returns whether its end was seen. */
bool bpf_sampler_take_exit(struct bpf_sampler *sampler, pid_t pid, struct exit_record *record);
/* No samples of the observed thread for that long, or until the kernel's name for it changes. */
void bpf_sampler_mute_thread(struct bpf_sampler *sampler, const struct observation *observation,
                             uint64_t duration_ns);
/* The wall clock's next tick copies that thread's stack, even if it has not run. */
void bpf_sampler_copy_thread_again(struct bpf_sampler *sampler, uint32_t tid);
void bpf_sampler_ignore_blocker(struct bpf_sampler *sampler, const struct sampler_blocker *blocker);
/* When the thread entered the futex call that it is in, or 0 if it is in none. If the sampler has
 * seen no such call of it, it is from now on taken to have entered one at `assumed_ns`. */
uint64_t bpf_sampler_futex_start_ns(struct bpf_sampler *sampler, uint32_t tid, uint64_t assumed_ns);
/* For `stalls`: when the thread's last wait began, or `assumed_ns` if it has not been seen. */
uint64_t bpf_sampler_sleep_start_ns(struct bpf_sampler *sampler, uint32_t tid, uint64_t assumed_ns);
/* Puts a breakpoint into that one process. Returns a descriptor whose closing removes it, or a
 * negative errno. */
int bpf_sampler_attach_uprobe(struct bpf_sampler *sampler, uint32_t event, pid_t pid, int file_fd,
                              uint64_t file_offset);
