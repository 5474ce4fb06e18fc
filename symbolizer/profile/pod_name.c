#include "symbolizer/profile/pod_name.h"

#include "symbolizer/base/text.h"

#include <stdio.h>
#include <string.h>

struct pod_name pod_name_split(const char *text)
{
    struct pod_name name = {0};
    sscanf(text, "%255[^/]/%255[^/]/%255[^/]", name.namespace, name.pod, name.container);
    return name;
}

bool pod_name_matches(const char *pattern, const char *text)
{
    const struct pod_name name = pod_name_split(text);
    if (!*name.pod)
        return false;
    if (!strchr(pattern, '/'))
        return text_matches(pattern, name.pod);
    const struct pod_name wanted = pod_name_split(pattern);
    return text_matches(wanted.namespace, name.namespace) && text_matches(wanted.pod, name.pod) &&
           (!*wanted.container || text_matches(wanted.container, name.container));
}
