/* hanging FOLDER FOLDER PROGRAM...
 *
 * Opens numbered files in both folders, prints `ready` and its pid, and waits for SIGUSR1, by when
 * the folders no longer answer. Then 100 children each map a file as code, and so does this
 * process. All of those spin in `hung_spin`. The other children deserve their samples: one in
 * `long_spin`, ten in `brief_spin`, and ten that execute PROGRAM. The first comes so soon after the
 * 100 that those cannot yet be known to hang. It prints `done`, and exits at the next SIGUSR1. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noipa, used))

enum { HUNG_CHILDREN = 100, BRIEF_CHILDREN = 10, BALLAST_BYTES = 64 << 10 };

static volatile uint64_t sink;

KEPT void spin(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (int i = 0; i < 20011; i++)
            sink = sink * 31 + 7;
    }
}

/* Its large stack fills the collector's queues. */
KEPT void hung_spin(int fd, long milliseconds)
{
    volatile char ballast[BALLAST_BYTES];
    for (size_t i = 0; i < sizeof(ballast); i += 1024)
        ballast[i] = 1;
    prctl(PR_SET_NAME, "hung");
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        exit(1);
    spin(milliseconds);
}

KEPT void long_spin(void)
{
    prctl(PR_SET_NAME, "long");
    spin(300);
}

KEPT void brief_spin(void)
{
    prctl(PR_SET_NAME, "brief");
    spin(10);
}

static void run_child(void (*work)(void), char **program)
{
    pid_t child = fork();
    if (child == 0 && work)
        work();
    else if (child == 0)
        execv(program[0], program);
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    signal(SIGTERM, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);

    int fds[HUNG_CHILDREN + 1];
    for (int i = 0; i <= HUNG_CHILDREN; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%d", argv[1 + i % 2], i);
        /* From this close on, the kernel knows that a close need not wait for the server. */
        close(open(path, O_RDONLY));
        fds[i] = open(path, O_RDONLY | O_CLOEXEC);
        if (fds[i] < 0)
            return 1;
    }
    printf("ready %d\n", getpid());
    sigwaitinfo(&awaited, NULL);

    int spinning[2];
    if (pipe(spinning))
        return 1;
    for (int i = 1; i <= HUNG_CHILDREN; i++) {
        if (fork() == 0) {
            hung_spin(fds[i], 4);
            close(spinning[1]);
            pause();
        }
    }
    close(spinning[1]);
    char nothing;
    if (read(spinning[0], &nothing, 1))
        return 1;
    for (int i = 0; i < BRIEF_CHILDREN; i++) {
        run_child(brief_spin, NULL);
        if (i == 0)
            hung_spin(fds[0], 100);
        run_child(NULL, argv + 3);
    }
    run_child(long_spin, NULL);
    puts("done");
    sigwaitinfo(&awaited, NULL);
    return 0;
}
