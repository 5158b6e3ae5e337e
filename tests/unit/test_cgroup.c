#include "monitor/processes/cgroup.h"
#include "unit/unit.h"

#define ID "0bc5eac79e3ae7a0c2651f14722aa10fa333eb2325c2ca97da33aa284cda81b0"
#define OTHER_ID "ffffeac79e3ae7a0c2651f14722aa10fa333eb2325c2ca97da33aa284cda81b0"
#define POD "0b7632a2-a56e-4278-987a-22de18008dbe"
#define POD_SLICE "pod0b7632a2_a56e_4278_987a_22de18008dbe.slice"
#define STATIC_POD "c704ef4c297ab11032b83ce52cbfc87b"
#define USER "0::/user.slice/user-1000.slice/user@1000.service/"

static const struct {
    const char *text;
    struct workload expected;
} cases[] = {
    {"", {""}},
    {"no path\n0::/\n", {""}},
    {"0::/user.slice/user-1000.slice/session-3.scope\n", {""}},

    {"7:cpuset:/\n6:freezer:/slurm/uid_1000/job_1234/step_0\n0::/\n", {"1234"}},
    {"6:freezer:/slurm_n1/uid_0/job_7/step_batch/task_0\n", {"7"}},
    {"0::/system.slice/slurmstepd.scope/job_1234/step_0/user/task_1\n", {"1234"}},
    {"0::/system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0/user\n", {"sEKNKTV3WPV500"}},
    {"0::/system.slice/slurmstepd.scope/system\n", {""}},
    {"0::/system.slice/job_1234\n", {""}},
    {"0::/system.slice/slurmstepd.scope/job_12345678901234567890\n", {""}},
    {"0::/system.slice/slurmstepd.scope/job_1/step_0/uid_0/job_2\n", {"1"}},
    {USER "app.slice/slurmstepd.scope/job_5\n", {""}},

    {"4:memory:/docker/" ID "\n", {"", "", ID}},
    {"0::/system.slice/docker-" ID ".scope\n", {"", "", ID}},
    {"0::/../docker-" ID ".scope/docker/" OTHER_ID "\n", {"", "", ID}},
    {"0::/default/" ID "\n", {"", "", ID}},
    {"0::/libpod_parent/libpod-" ID "\n", {"", "", ID}},
    {USER "user.slice/libpod-" ID ".scope/container\n", {"", "", ID}},
    {"0::/machine.slice/libpod-conmon-" ID ".scope\n", {""}},
    {"6:freezer:/slurm/uid_1/job_9/step_0\n4:memory:/docker/" ID "\n", {"9", "", ID}},

    {"3:cpu,cpuacct:/kubepods/burstable/pod" POD "/" ID "\n", {"", POD, ID}},
    {"0::/kubepods/pod" STATIC_POD "/crio-" ID "\n", {"", STATIC_POD, ID}},
    {"0::/kubepods.slice/kubepods-" POD_SLICE "/crio-" ID ".scope/container\n", {"", POD, ID}},
    {"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-" POD_SLICE
     "/cri-containerd-" ID ".scope\n",
     {"", POD, ID}},
    {"4:memory:/system.slice/containerd.service/kubepods-besteffort-" POD_SLICE
     ":cri-containerd:" ID "\n",
     {"", POD, ID}},
    {"0::/docker/" OTHER_ID "/kubelet/kubepods/pod" POD "/" ID "\n", {"", POD, ID}},
};

TEST(each_layout_gives_its_workload)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct workload found = workload_of_cgroups(cases[i].text);
        if (!workload_equal(&found, &cases[i].expected))
            fail_msg("%s gave job '%s', pod '%s', container '%s'", cases[i].text, found.slurm_job,
                     found.pod, found.container);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_layout_gives_its_workload)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
