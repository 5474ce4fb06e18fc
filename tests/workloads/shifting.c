/* shifting LIBRARY: calls the library's `library_run` for ever. It prints `ready`, and between
 * calls obeys lines of input, each of which it answers with `done`:
 *
 *     leave       goes on in a new thread, and ends this one
 *     move        replaces the library's code with a copy in anonymous memory
 *     replace     replaces it with other code
 *     unprotect   makes it writable, as a tool does that patches code
 *     restore     writes the function's first byte as it was at the start */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, ALL_RIGHTS = PROT_READ | PROT_WRITE | PROT_EXEC };

static long (*library_run)(long rounds);
static char first_byte;
static char *code;
static size_t code_bytes;

static int find_code(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        uintptr_t start = file->dlpi_addr + file->dlpi_phdr[i].p_vaddr;
        if ((uintptr_t)library_run - start < file->dlpi_phdr[i].p_memsz) {
            code = (char *)(start - start % PAGE_BYTES);
            code_bytes = start % PAGE_BYTES + file->dlpi_phdr[i].p_memsz;
        }
    }
    return code != NULL;
}

static void map_anew(void)
{
    if (mmap(code, code_bytes, ALL_RIGHTS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != code)
        err(1, "mmap");
}

static void move_code(void)
{
    char *copy = memcpy(malloc(code_bytes), code, code_bytes);
    map_anew();
    memcpy(code, copy, code_bytes);
    mprotect(code, code_bytes, PROT_READ | PROT_EXEC);
    free(copy);
}

static void replace_code(void)
{
    /* again: dec %rdi; jnz again; ret */
    static const char count_down[] = "\x48\xff\xcf\x75\xfb\xc3";
    char *fresh = mmap(NULL, code_bytes, ALL_RIGHTS, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(fresh, 0x90, code_bytes);
    memcpy(fresh + ((char *)library_run - code), count_down, sizeof(count_down));
    mremap(fresh, code_bytes, code_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, code);
    mprotect(code, code_bytes, PROT_READ | PROT_EXEC);
}

static __attribute__((noinline)) void *serve(void *unused)
{
    for (char line[32];; library_run(1000000)) {
        if (poll(&(struct pollfd){.events = POLLIN}, 1, 0) <= 0)
            continue;
        if (!fgets(line, sizeof(line), stdin))
            exit(0);
        if (strcmp(line, "move\n") == 0)
            move_code();
        else if (strcmp(line, "replace\n") == 0)
            replace_code();
        else if (strcmp(line, "unprotect\n") == 0)
            mprotect(code, code_bytes, ALL_RIGHTS);
        else if (strcmp(line, "restore\n") == 0)
            *(char *)library_run = first_byte;
        puts("done");
        pthread_t next;
        if (strcmp(line, "leave\n") == 0 && pthread_create(&next, NULL, serve, NULL) == 0)
            pthread_exit(unused);
    }
}

int main(int argc, char **argv)
{
    library_run = argc == 2 ? dlsym(dlopen(argv[1], RTLD_NOW), "library_run") : NULL;
    if (!library_run || !dl_iterate_phdr(find_code, NULL))
        errx(2, "usage: shifting LIBRARY");
    first_byte = *(char *)library_run;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    serve(NULL);
}
