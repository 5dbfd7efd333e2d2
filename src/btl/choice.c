#include "btl/choice.h"

#include <stdio.h>
#include <string.h>

#include "base/param.h"

enum { NAME_BYTES = 64 };

/* Copies the next name of the list at `*rest` and steps past it. */
static bool next_name(const char **rest, char name[NAME_BYTES])
{
    *rest += strspn(*rest, ", ");
    size_t length = strcspn(*rest, ", ");
    snprintf(name, NAME_BYTES, "%.*s", (int)length, *rest);
    *rest += length;
    return length > 0;
}

static const char *provider_of(const char *name)
{
    return !strncmp(name, "ofi:", 4) && name[4] ? name + 4 : NULL;
}

enum status btl_choice_check(void)
{
    char name[NAME_BYTES];
    for (const char *rest = params.btl; next_name(&rest, name);) {
        if (!strcmp(name, "self") || !strcmp(name, "shm") || !strcmp(name, "ofi"))
            continue;
        if (!provider_of(name))
            return fail(ERR_ARG,
                        "there is no transport named '%s'. --btl and PLAIT_BTL take a list of "
                        "self, shm, ofi and ofi:PROVIDER, such as shm,ofi:tcp",
                        name);
    }
    return OK;
}

bool btl_allowed(const char *wanted)
{
    char name[NAME_BYTES];
    for (const char *rest = params.btl; next_name(&rest, name);) {
        if (!strcmp(name, wanted) || (!strcmp(name, "ofi") && provider_of(wanted)) ||
            (!strcmp(wanted, "ofi") && provider_of(name)))
            return true;
    }
    return !*params.btl;
}

const char *btl_named_provider(int index)
{
    static char name[NAME_BYTES];
    for (const char *rest = params.btl; next_name(&rest, name);)
        if (provider_of(name) && index-- == 0)
            return provider_of(name);
    return NULL;
}
