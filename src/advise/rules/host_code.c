/* The GPU waits for host code that is neither a launch nor the loading of data. */
#include "advise/rules/registry.h"

static void find(const struct evidence *evidence, struct finding *finding)
{
    /* Nothing is known of that code, so it may be impossible to shorten. */
    finding_of_waits(finding, evidence, WAIT_HOST, "while the host ran other code", 0, 1);
    finding->remedy = copy_string(
        "Launch the next piece of GPU work before that code runs, or move the code to another "
        "thread. Log, evaluate and save less often.");
}

const struct rule host_code_rule = {"host-code", "Shorten the host code between launches", find};
