#include "record/job/torchrun.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "trace/ipc/launcher_env.h"

/* The words after "torchrun" or "python -m torch.distributed.run", or NULL. */
static char *const *arguments_of(char *const *command)
{
    for (char *const *word = command; *word; word++)
        if (text_equal(basename(*word), "torchrun") ||
            text_starts_with(*word, "torch.distributed."))
            return word + 1;
    return NULL;
}

/* It reads --node-rank, --node_rank and PET_NODE_RANK alike. */
static const char *option(char *const *arguments, const char *variable)
{
    const char *name = variable + strlen("PET_");
    for (char *const *word = arguments; *word && !text_ends_with(*word, ".py"); word++) {
        if (!text_starts_with(*word, "--"))
            continue;
        const char *given = *word + 2, *wanted = name;
        for (; *wanted && (*given == '-' ? '_' : toupper((unsigned char)*given)) == *wanted;
             given++)
            wanted++;
        if (!*wanted && *given == '=')
            return given + 1;
        if (!*wanted && !*given && word[1])
            return word[1];
    }
    return launcher_text(variable);
}

void torchrun_identify(char *const *command, struct job_identity *identity)
{
    char *const *arguments = arguments_of(command);
    const char *nodes = arguments ? option(arguments, "PET_NNODES") : "";
    bool elastic = strchr(nodes, ':');
    if (!elastic && launcher_parse(nodes) <= 1)
        return;
    const char *endpoint = option(arguments, "PET_RDZV_ENDPOINT");
    const char *port = *endpoint ? strrchr(endpoint, ':') : option(arguments, "PET_MASTER_PORT");
    /* Without the address, which the first host may give as localhost. */
    snprintf(identity->job, sizeof identity->job, "torchrun");
    snprintf(identity->step, sizeof identity->step, "%s%s", option(arguments, "PET_RDZV_ID"),
             port ? port : "");
    identity->rank = launcher_parse(option(arguments, "PET_NODE_RANK"));
    identity->ranks = elastic ? 0 : launcher_parse(nodes);
}
