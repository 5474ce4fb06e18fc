/* Preloaded, it stands for a name server that does not answer. No query leaves the process. */
#include <netdb.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    (void)name, (void)service, (void)req, (void)pai;
    static const char news[] = "looking up\n";
    if (write(STDERR_FILENO, news, sizeof(news) - 1) > 0)
        sleep(120);
    return EAI_AGAIN;
}
