#include "symbolizer/elf/parser_pool.h"

#include "symbolizer/base/clock.h"
#include "symbolizer/base/memory.h"
#include "symbolizer/base/thread.h"
#include "symbolizer/base/units.h"
#include "symbolizer/base/vector.h"
#include "symbolizer/elf/parser_failures.h"
#include "symbolizer/elf/parser_process.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* How long a question waits for the parser that has its file's tables, which another one would have
 * to read again; and how long it waits for each busy parser before one more is started. */
#define HOME_PATIENCE_NS (100 * NS_PER_MS)
#define START_PATIENCE_NS (15 * NS_PER_MS)
#define LONGEST_IDLE_NS (10 * NS_PER_SECOND)
#define LONGEST_EXIT_NS (500 * NS_PER_MS)
/* How long the parsers that exist must do, once a further one could not start. */
#define FULL_NS NS_PER_SECOND

/* The largest tables that are read at all take less than this while they are built. */
enum { MAX_PARSER_BYTES = 1 << 30 };

struct pooled_parser {
    struct parser_process process;
    uint64_t id;
    bool is_busy;
    /* While it reads a file's headers, that file; else NULL. */
    const struct file_identity *opening;
    /* The files that it is to forget after its answer. Nothing is sent to a busy parser, as an
     * unread message is the sign of one that was stopped. */
    VECTOR(uint64_t) unwanted_ids;
    /* It gets no further question: its memory is wanted, or it missed a QUESTION_FORGET. */
    bool is_retired;
    /* When it became busy or idle. */
    uint64_t since_ns;
};

struct parser_pool {
    atomic_uint_fast64_t cpu_ns;
    atomic_size_t memory_bytes;
    /* Starting a launcher takes a while, so it has a lock of its own, which is taken first. */
    pthread_mutex_t launcher_lock;
    struct parser_process launcher;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* The oldest first. */
    VECTOR(struct pooled_parser *) parsers;
    VECTOR(struct parser_process) dying;
    uint64_t full_until_ns;
    /* Of parsers and subjects. */
    uint64_t last_id;
    struct parser_failures *failures;
};

struct parser_pool *parser_pool_new(void)
{
    struct parser_pool *pool = memory_zeroed(1, sizeof(*pool));
    *pool = (struct parser_pool){.memory_bytes = MAX_PARSER_BYTES,
                                 .launcher_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .launcher = PARSER_PROCESS_NONE,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .failures = parser_failures_new()};
    /* If this fails, the first question tries again and tells why. */
    parser_process_spawn_launcher(&pool->launcher);
    return pool;
}

static void end_process_locked(struct parser_pool *pool, struct parser_process *process)
{
    if (!parser_process_end(process))
        vector_push(&pool->dying, *process);
    *process = PARSER_PROCESS_NONE;
}

static void remove_locked(struct parser_pool *pool, struct pooled_parser *parser)
{
    size_t kept = 0;
    for (size_t i = 0; i < pool->parsers.count; i++) {
        if (pool->parsers.items[i] != parser)
            pool->parsers.items[kept++] = pool->parsers.items[i];
    }
    pool->parsers.count = kept;
    end_process_locked(pool, &parser->process);
    vector_free(&parser->unwanted_ids);
    free(parser);
}

static void reap_locked(struct parser_pool *pool)
{
    for (size_t i = pool->dying.count; i-- > 0;) {
        if (parser_process_end(&pool->dying.items[i]))
            pool->dying.items[i] = pool->dying.items[--pool->dying.count];
    }
}

/* Returns whether any process was dying. */
static bool await_exits(struct parser_pool *pool)
{
    uint64_t deadline_ns = clock_monotonic_ns() + LONGEST_EXIT_NS;
    pthread_mutex_lock(&pool->lock);
    bool has_any = pool->dying.count;
    for (reap_locked(pool); pool->dying.count && clock_monotonic_ns() < deadline_ns;
         reap_locked(pool))
        thread_wait_until(&pool->changed, &pool->lock, clock_monotonic_ns() + NS_PER_MS / 2);
    pthread_mutex_unlock(&pool->lock);
    return has_any;
}

void parser_pool_trim(struct parser_pool *pool, bool all)
{
    pthread_mutex_lock(&pool->lock);
    uint64_t now_ns = clock_monotonic_ns();
    for (size_t i = pool->parsers.count; i-- > 0;) {
        struct pooled_parser *parser = pool->parsers.items[i];
        bool is_spare = i > 0 && now_ns - parser->since_ns > LONGEST_IDLE_NS;
        parser->is_retired |= all;
        if (!parser->is_busy && (is_spare || parser->is_retired))
            remove_locked(pool, parser);
    }
    reap_locked(pool);
    pthread_mutex_unlock(&pool->lock);
}

void parser_pool_free(struct parser_pool *pool)
{
    end_process_locked(pool, &pool->launcher);
    parser_pool_trim(pool, true);
    await_exits(pool);
    vector_free(&pool->parsers);
    vector_free(&pool->dying);
    parser_failures_free(pool->failures);
    free(pool);
}

static struct pooled_parser *find_home_locked(const struct parser_pool *pool,
                                              const struct parser_subject *subject)
{
    for (size_t i = 0; i < pool->parsers.count; i++) {
        if (pool->parsers.items[i]->id == subject->home)
            return pool->parsers.items[i];
    }
    return NULL;
}

static void send_forgets_locked(struct pooled_parser *parser)
{
    for (size_t i = 0; i < parser->unwanted_ids.count && !parser->is_retired; i++) {
        const struct parser_question question = {.kind = QUESTION_FORGET,
                                                 .file_id = parser->unwanted_ids.items[i]};
        parser->is_retired = parser_process_send(&parser->process, &question, -1, -1) != 0;
    }
    parser->unwanted_ids.count = 0;
}

static void forget_locked(struct parser_pool *pool, struct parser_subject *subject)
{
    struct pooled_parser *home = find_home_locked(pool, subject);
    if (home)
        vector_push(&home->unwanted_ids, subject->id);
    if (home && !home->is_busy)
        send_forgets_locked(home);
    subject->home = 0;
}

void parser_pool_forget(struct parser_pool *pool, struct parser_subject *subject)
{
    pthread_mutex_lock(&pool->lock);
    forget_locked(pool, subject);
    pthread_mutex_unlock(&pool->lock);
}

/* The first idle parser, else the one that became busy last; NULL if there is none. */
static struct pooled_parser *most_promising_locked(const struct parser_pool *pool)
{
    struct pooled_parser *latest = NULL;
    for (size_t i = 0; i < pool->parsers.count; i++) {
        struct pooled_parser *parser = pool->parsers.items[i];
        if (!parser->is_busy)
            return parser;
        if (!latest || parser->since_ns > latest->since_ns)
            latest = parser;
    }
    return latest;
}

/* An idle parser, the subject's home if that comes in time; NULL if a new one should start. */
static struct pooled_parser *await_parser_locked(struct parser_pool *pool,
                                                 const struct parser_subject *subject)
{
    uint64_t start_ns = clock_monotonic_ns();
    struct pooled_parser *parser;
    while ((parser = find_home_locked(pool, subject))) {
        if (!parser->is_busy)
            return parser;
        uint64_t deadline_ns = MIN(start_ns, parser->since_ns) + HOME_PATIENCE_NS;
        if (clock_monotonic_ns() >= deadline_ns)
            break;
        thread_wait_until(&pool->changed, &pool->lock, deadline_ns);
    }
    while ((parser = most_promising_locked(pool)) && parser->is_busy) {
        uint64_t deadline_ns = MIN(start_ns, parser->since_ns) +
                               MIN(pool->parsers.count * START_PATIENCE_NS, HOME_PATIENCE_NS);
        deadline_ns = MAX(deadline_ns, pool->full_until_ns);
        if (clock_monotonic_ns() >= deadline_ns)
            return NULL;
        thread_wait_until(&pool->changed, &pool->lock, deadline_ns);
    }
    return parser;
}

/* It is busy for the caller, who has yet to start its process. */
static struct pooled_parser *add_locked(struct parser_pool *pool)
{
    struct pooled_parser *parser = memory_zeroed(1, sizeof(*parser));
    *parser = (struct pooled_parser){
        .process = PARSER_PROCESS_NONE, .id = ++pool->last_id, .is_busy = true};
    vector_push(&pool->parsers, parser);
    return parser;
}

/* Makes a parser busy for the caller. If it is new, its process has yet to be started. */
static struct pooled_parser *take_locked(struct parser_pool *pool, struct parser_subject *subject,
                                         enum question_kind kind, bool needs_new)
{
    struct pooled_parser *parser = needs_new ? NULL : await_parser_locked(pool, subject);
    parser = parser ?: add_locked(pool);
    parser->is_busy = true;
    parser->opening = kind == QUESTION_HEADERS ? &subject->identity : NULL;
    parser->since_ns = clock_monotonic_ns();
    if (kind >= QUESTION_RULE && subject->home != parser->id) {
        forget_locked(pool, subject);
        subject->home = parser->id;
        subject->id = ++pool->last_id;
    }
    return parser;
}

/* Replaces the launcher if it has died or stalls. */
static int start_process(struct parser_pool *pool, struct pooled_parser *parser)
{
    int result = -EPIPE;
    pid_t tried_pid = 0;
    for (int attempt = 0; attempt < 2 && (result == -EPIPE || result == -ETIMEDOUT); attempt++) {
        struct parser_process process = PARSER_PROCESS_NONE;
        pthread_mutex_lock(&pool->launcher_lock);
        if (pool->launcher.pid == tried_pid) {
            pthread_mutex_lock(&pool->lock);
            end_process_locked(pool, &pool->launcher);
            pthread_mutex_unlock(&pool->lock);
        }
        result = pool->launcher.pid ? 0 : parser_process_spawn_launcher(&pool->launcher);
        result = result ?: parser_process_request(&pool->launcher, pool->memory_bytes, &process);
        tried_pid = pool->launcher.pid;
        pthread_mutex_unlock(&pool->launcher_lock);

        result = result ?: parser_process_greet(&process);
        pthread_mutex_lock(&pool->lock);
        if (result)
            end_process_locked(pool, &process);
        parser->process = process;
        pthread_mutex_unlock(&pool->lock);
    }
    return result;
}

static void give_back_locked(struct parser_pool *pool, struct pooled_parser *parser, int result)
{
    parser->is_busy = false;
    parser->opening = NULL;
    parser->since_ns = clock_monotonic_ns();
    parser->is_retired |= result != 0;
    send_forgets_locked(parser);
    if (parser->is_retired)
        remove_locked(pool, parser);
    pthread_cond_broadcast(&pool->changed);
}

void parser_pool_start_one(struct parser_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct pooled_parser *parser = add_locked(pool);
    pthread_mutex_unlock(&pool->lock);
    /* If this fails, the first question tries again and tells why. */
    int result = start_process(pool, parser);
    pthread_mutex_lock(&pool->lock);
    give_back_locked(pool, parser, result);
    pthread_mutex_unlock(&pool->lock);
}

/* Lets go of the lock meanwhile. Sets `*was_sent` unless the file cannot be the cause. Returns
 * -EBUSY if the parser cannot start and there is another to wait for. */
static int ask_once_locked(struct parser_pool *pool, struct pooled_parser *parser,
                           const struct parser_question *question, const int *fds,
                           struct parser_answer *answer, bool *was_sent)
{
    pthread_mutex_unlock(&pool->lock);
    int result = parser->process.pid ? 0 : start_process(pool, parser);
    /* A process counts against the limits on tasks until it is reaped. */
    if (result == -EAGAIN && await_exits(pool))
        result = start_process(pool, parser);
    bool has_started = !result;
    result = result ?: parser_process_send(&parser->process, question, fds[0], fds[1]);
    *was_sent = !result;
    result =
        result ?: parser_process_receive(&parser->process, question->kind, answer, &pool->cpu_ns);
    pthread_mutex_lock(&pool->lock);
    give_back_locked(pool, parser, result);
    if (has_started || !pool->parsers.count)
        return result;
    pool->full_until_ns = clock_monotonic_ns() + FULL_NS;
    return -EBUSY;
}

static bool is_opening_locked(const struct parser_pool *pool, const struct file_identity *file)
{
    for (size_t i = 0; i < pool->parsers.count; i++) {
        const struct file_identity *opening = pool->parsers.items[i]->opening;
        if (opening && memcmp(opening, file, sizeof(*file)) == 0)
            return true;
    }
    return false;
}

int parser_pool_ask(struct parser_pool *pool, struct parser_subject *subject,
                    struct parser_question *question, int fd, int debug_fd,
                    struct parser_answer *answer, uint64_t *retry_ns)
{
    question->has_file = fd >= 0;
    question->has_debug_file = debug_fd >= 0;
    question->is_vdso = subject->is_vdso;
    pthread_mutex_lock(&pool->lock);
    /* However many processes map a file that blocks, it should take only one parser. */
    while (question->kind == QUESTION_HEADERS && is_opening_locked(pool, &subject->identity))
        pthread_cond_wait(&pool->changed, &pool->lock);
    int result = parser_failures_check(pool->failures, subject, question->kind, retry_ns);
    /* An old parser may have died of anything: of its limits, or of the OOM killer. */
    for (bool is_second = false, asks = !result; asks;) {
        bool needs_new = is_second && result != -EBUSY;
        struct pooled_parser *parser = take_locked(pool, subject, question->kind, needs_new);
        bool was_sent;
        question->file_id = subject->id;
        result = ask_once_locked(pool, parser, question, (int[]){fd, debug_fd}, answer, &was_sent);
        if (result == -EBUSY)
            continue;
        asks = !is_second && (result == -EPIPE || result == -EBADMSG);
        is_second = true;
        if (result && !asks && was_sent)
            *retry_ns = parser_failures_blame(pool->failures, subject, question->kind, result);
        else if (result && !asks)
            *retry_ns = parser_failures_pause(pool->failures, result);
    }
    pthread_mutex_unlock(&pool->lock);
    return result;
}

void parser_pool_limit(struct parser_pool *pool, size_t memory_bytes)
{
    pool->memory_bytes = MIN(memory_bytes, MAX_PARSER_BYTES);
}

char *parser_pool_take_note(struct parser_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    char *note = parser_failures_take_note(pool->failures);
    pthread_mutex_unlock(&pool->lock);
    return note;
}

size_t parser_pool_bytes(struct parser_pool *pool)
{
    size_t bytes = 0;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->parsers.count; i++)
        bytes += parser_process_bytes(&pool->parsers.items[i]->process);
    pthread_mutex_unlock(&pool->lock);
    return bytes;
}

uint64_t parser_pool_cpu_ns(struct parser_pool *pool)
{
    return pool->cpu_ns;
}
