#include "monitor/processes/identity.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */
#define START_TIME_FIELD 22

/* Returns a new string, which is empty if the file cannot be read. */
static char *read_proc(pid_t pid, const char *name)
{
    char path[64], *text = NULL;
    size_t size = 0;
    SET_TEXT(path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    bool has_text = file && getdelim(&text, &size, '\0', file) > 0;
    if (file)
        fclose(file);
    if (has_text)
        return text;
    free(text);
    return copy_string("");
}

static uint64_t start_ticks_of(pid_t pid)
{
    char *stat = read_proc(pid, "stat");
    const char *field = strrchr(stat, ')'); /* ends the second field, which may hold anything */
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    uint64_t ticks = field ? strtoull(field, NULL, 10) : 0;
    free(stat);
    return ticks;
}

/* Inside a container, a driver may give the host's pids, which here belong to other processes. So
 * there a pid is trusted only if its process has loaded the driver. */
static bool is_the_drivers_process(pid_t pid)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == INITIAL_PID_NAMESPACE)
        return true;
    char *maps = read_proc(pid, "maps");
    bool has_driver = strstr(maps, "/libcuda.so") || strstr(maps, "/dev/nvidia");
    free(maps);
    return has_driver;
}

/* A container's root is someone else, though it has root's uid. */
static bool is_own(const struct process_identity *identity)
{
    char *status = read_proc(identity->pid, "status");
    const char *uids = strstr(status, "\nUid:");
    bool same_user = uids && strtoul(uids + strlen("\nUid:"), NULL, 10) == getuid();
    free(status);
    return same_user && (getuid() != 0 || !workload_is_known(&identity->workload));
}

struct process_identity process_identify(pid_t pid, const struct process_identity *known)
{
    struct process_identity identity = {pid, start_ticks_of(pid)}, unknown = identity;
    /* A pid of another namespace stays one, whatever comes and goes under that number here. */
    if (known &&
        (!known->found || !identity.start_ticks || identity.start_ticks == known->start_ticks))
        return *known;
    if (!identity.start_ticks || !is_the_drivers_process(pid))
        return (struct process_identity){pid};
    char *cgroups = read_proc(pid, "cgroup"), *name = read_proc(pid, "comm");
    identity.found = true;
    identity.workload = workload_of_cgroups(cgroups);
    if (is_own(&identity))
        SET_TEXT(identity.name, "%.*s", (int)strcspn(name, "\n"), name);
    free(cgroups);
    free(name);
    return start_ticks_of(pid) == identity.start_ticks ? identity : unknown;
}
