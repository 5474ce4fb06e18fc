/* Publishes its context as OTEP 4719 and OTEP 4947 say, and splits its time 3:1 between two traces.
 * It loads the library argv[1], or has otel_sdk.c linked in.
 *
 * A line of input adds a third key, and `serve_cart` then has an attribute with that key. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct record {
    uint8_t trace_id[16], span_id[8], valid, flags;
    uint16_t attribute_bytes;
    uint8_t attributes[612];
};

struct header {
    char signature[8];
    uint32_t version, payload_bytes;
    _Atomic uint64_t published_ns;
    uint8_t *payload;
};

/* No message here is longer than a length of one byte can say. */
struct message {
    uint8_t bytes[256];
    size_t size;
};

static void (*attach)(void *record);
static atomic_bool has_third_key;
static volatile uint64_t sink;

static void add_field(struct message *message, int number, const void *bytes, size_t size)
{
    message->bytes[message->size++] = (uint8_t)(number << 3 | 2);
    message->bytes[message->size++] = (uint8_t)size;
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static struct message string_value(const char *text)
{
    struct message value = {0};
    add_field(&value, 1, text, strlen(text));
    return value;
}

static void add_attribute(struct message *context, const char *key, struct message value)
{
    struct message pair = {0};
    add_field(&pair, 1, key, strlen(key));
    add_field(&pair, 2, value.bytes, value.size);
    add_field(context, 2, pair.bytes, pair.size);
}

static void publish(struct header *header, size_t key_count)
{
    static const char *const keys[] = {"http.route", "http.method", "user.id"};
    static struct message context;
    header->published_ns = 0;
    struct message array = {0}, value = {0};
    for (size_t i = 0; i < key_count; i++) {
        struct message key = string_value(keys[i]);
        add_field(&array, 1, key.bytes, key.size);
    }
    add_field(&value, 5, array.bytes, array.size);
    context.size = 0;
    add_attribute(&context, "threadlocal.schema_version", string_value("tlsdesc_v1_dev"));
    add_attribute(&context, "threadlocal.attribute_key_map", value);
    memcpy(header->signature, "OTEL_CTX", sizeof(header->signature));
    header->version = 2;
    header->payload_bytes = (uint32_t)context.size;
    header->payload = context.bytes;
    header->published_ns = key_count;
}

static void add_value(struct record *record, uint8_t key, const char *value)
{
    uint8_t *end = record->attributes + record->attribute_bytes;
    end[0] = key;
    end[1] = (uint8_t)strlen(value);
    memcpy(end + 2, value, end[1]);
    record->attribute_bytes += 2 + end[1];
}

static struct record make_record(uint8_t id, const char *route)
{
    struct record record = {.valid = 1};
    for (uint8_t i = 0; i < 16; i++)
        record.trace_id[i] = id + i;
    memset(record.span_id, id, sizeof(record.span_id));
    add_value(&record, 0, "replaced by the later value");
    add_value(&record, 1, "GET");
    add_value(&record, 0, route);
    return record;
}

#define WORK(name, rounds)                        \
    static __attribute__((noipa)) void name(void) \
    {                                             \
        for (int i = 0; i < (rounds); i++)        \
            sink = sink * 31 + 7;                 \
    }
WORK(serve_cart, 30000)
WORK(serve_pay, 10000)
WORK(amid_update, 2000)
WORK(detached, 2000)

static void *serve(void *unused)
{
    for (;;) {
        struct record cart = make_record(0x10, "/cart"), pay = make_record(0xa0, "/pay");
        if (has_third_key)
            add_value(&cart, 2, "ann");
        attach(&cart);
        serve_cart();
        attach(&pay);
        serve_pay();
        *(volatile uint8_t *)&pay.valid = 0;
        amid_update();
        attach(NULL);
        detached();
    }
    return unused;
}

int main(int argc, char **argv)
{
    attach = dlsym(dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW), "otel_attach");
    int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);
    struct header *header =
        ftruncate(fd, sizeof(*header))
            ? MAP_FAILED
            : mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (!attach || header == MAP_FAILED)
        return 1;
    publish(header, 2);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
        publish(header, 3);
        has_third_key = true;
    }
    return 0;
}
