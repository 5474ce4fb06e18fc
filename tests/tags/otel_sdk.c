/* The variable of OTEP 4947, for a program or for a library in each way of reaching it. */
#ifndef BALLAST_BYTES
#define BALLAST_BYTES 24
#endif

__thread char otel_ballast[BALLAST_BYTES] __attribute__((aligned(64))) = {1};
__thread void *otel_thread_ctx_v1;

void otel_attach(void *record);

void otel_attach(void *record)
{
    otel_thread_ctx_v1 = record;
}
