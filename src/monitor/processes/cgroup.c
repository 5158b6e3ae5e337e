/* The layouts, where ID is 64 hexadecimal digits:
 *
 *     Slurm, v1      /slurm[_NODE]/uid_U/job_N/step_S
 *     Slurm, v2      /system.slice/[NODE_]slurmstepd.scope/job_N/step_S, or SLUID for job_N
 *     Docker         /docker/ID                  /system.slice/docker-ID.scope
 *     Podman         /libpod_parent/libpod-ID    /machine.slice/libpod-ID.scope[/container]
 *     containerd     /NAMESPACE/ID               /system.slice/nerdctl-ID.scope
 *     Kubernetes     /kubepods[/QOS]/podUID/[crio-]ID
 *                    /kubepods.slice/.../kubepods[-QOS]-podUID.slice/RUNTIME-ID.scope
 *                    .../kubepods[-QOS]-podUID.slice:cri-containerd:ID
 *
 * The outermost match wins, since a job or container may name the cgroups below its own. */
#include "monitor/processes/cgroup.h"

#include "base/memory.h"
#include "base/text.h"

#define HEX "0123456789abcdef"
#define CONTAINER_DIGITS 64
#define SLUID_DIGITS 13
#define UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32 /* a hash, without dashes */

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static void parse_slurm_job(struct workload *found, const char *parent, const char *name)
{
    bool in_scope = text_ends_with(parent, "slurmstepd.scope");
    bool is_sluid = name[0] == 's' && strlen(name) == 1 + SLUID_DIGITS &&
                    consists_of(name + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ");
    if (in_scope && is_sluid)
        SET_TEXT(found->slurm_job, "%s", name);
    else if ((in_scope || text_starts_with(parent, "uid_")) && text_starts_with(name, "job_") &&
             consists_of(name + 4, "0123456789") && strlen(name + 4) < sizeof found->slurm_job)
        SET_TEXT(found->slurm_job, "%s", name + 4);
}

static void parse_pod(struct workload *found, const char *name)
{
    const char *in_slice = strstr(name, "kubepods") ? strstr(name, "-pod") : NULL;
    const char *uid = in_slice ? in_slice + 4 : text_starts_with(name, "pod") ? name + 3 : "";
    size_t length = strspn(uid, HEX "-_");
    if ((length != UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
        (uid[length] && !text_equal(uid + length, ".slice")))
        return;
    SET_TEXT(found->pod, "%.*s", (int)length, uid);
    for (char *c = found->pod; (c = strchr(c, '_'));)
        *c = '-'; /* systemd reserves the dash */
    /* Any container so far holds the whole node, as in kind. */
    found->container[0] = '\0';
}

static void parse_container(struct workload *found, const char *name)
{
    const char *dash = strrchr(name, '-'), *id = dash ? dash + 1 : name;
    if (strspn(id, HEX) == CONTAINER_DIGITS && !strstr(name, "conmon-") &&
        (!id[CONTAINER_DIGITS] || text_equal(id + CONTAINER_DIGITS, ".scope")))
        SET_TEXT(found->container, "%.*s", CONTAINER_DIGITS, id);
}

static struct workload workload_of_path(char *path)
{
    struct workload found = {0};
    bool delegated = false; /* to a user, who could then pose as any job or pod */
    for (const char *parent = "", *name; (name = strsep(&path, "/:")); parent = name) {
        delegated |= text_starts_with(name, "user@");
        if (!delegated && !found.slurm_job[0] && !found.pod[0])
            parse_slurm_job(&found, parent, name);
        if (!delegated && !found.pod[0])
            parse_pod(&found, name);
        if (!found.container[0])
            parse_container(&found, name);
    }
    return found;
}

struct workload workload_of_cgroups(const char *text)
{
    struct workload all = {0};
    char *copy = copy_string(text), *rest = copy;
    /* Under v1, Slurm and a container's runtime may each use only some of the hierarchies. */
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct workload found = workload_of_path(strchr(line, '/'));
        if (!all.slurm_job[0])
            SET_TEXT(all.slurm_job, "%s", found.slurm_job);
        if (!all.pod[0])
            SET_TEXT(all.pod, "%s", found.pod);
        if (!all.container[0])
            SET_TEXT(all.container, "%s", found.container);
    }
    free(copy);
    return all;
}

bool workload_equal(const struct workload *a, const struct workload *b)
{
    return text_equal(a->slurm_job, b->slurm_job) && text_equal(a->pod, b->pod) &&
           text_equal(a->container, b->container);
}
