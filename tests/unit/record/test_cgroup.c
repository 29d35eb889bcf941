// Reads made-up trees of control groups, in a temporary folder.
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "record/session/cgroup.h"
#include "unit.h"

struct tree {
    char top[32];
    struct cgroups groups;
};

static void tree_init(struct tree *tree, const char *membership)
{
    *tree = (struct tree){.top = "/tmp/plait-groups-XXXXXX"};
    assert_non_null(mkdtemp(tree->top));
    buffer_add_text(&tree->groups.membership, membership);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void tree_fini(struct tree *tree)
{
    nftw(tree->top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    cgroups_fini(&tree->groups);
}

static void add_mount(struct tree *tree, const char *root, const char *folder, const char *type_and_options)
{
    buffer_printf(&tree->groups.mounts, "37 36 0:33 %s %s/%s rw shared:9 - %s\n", root, tree->top, folder,
                  type_and_options);
}

static void add_file(const struct tree *tree, const char *name, const char *text)
{
    SCOPED(drop_memory) char *path = alloc_printf("%s/%s", tree->top, name);
    for (char *slash = path + strlen(tree->top); (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int64_t count_kills(struct tree *tree)
{
    SCOPED(drop_memory) char *counter = cgroups_find_oom_counter(&tree->groups);
    return cgroup_read_oom_kills(counter);
}

TEST(in_the_first_version_a_job_has_the_limits_above_it_and_only_its_own_kills)
{
    SCOPED(tree_fini) struct tree tree;
    tree_init(&tree, "5:cpuset:/other\n4:memory:/jobs/1/step\n3:cpu,cpuacct:/jobs/1/step\n0::/\n");
    add_mount(&tree, "/", "cpuset", "cgroup cgroup rw,cpuset");
    add_mount(&tree, "/", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
    add_mount(&tree, "/", "memory", "cgroup cgroup rw,memory");
    add_mount(&tree, "/", "unified", "cgroup2 cgroup2 rw");
    add_file(&tree, "cpu,cpuacct/jobs/1/cpu.cfs_quota_us", "250000\n");
    add_file(&tree, "cpu,cpuacct/jobs/1/cpu.cfs_period_us", "100000\n");
    add_file(&tree, "cpu,cpuacct/jobs/1/step/cpu.cfs_quota_us", "-1\n");
    add_file(&tree, "cpu,cpuacct/jobs/1/step/cpu.cfs_period_us", "100000\n");
    add_file(&tree, "memory/jobs/1/memory.limit_in_bytes", "1000000\n");
    add_file(&tree, "memory/jobs/1/step/memory.limit_in_bytes", "9223372036854771712\n");
    add_file(&tree, "memory/jobs/1/step/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
    add_file(&tree, "memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 70\n");

    assert_int_equal(cgroups_cpu_quota(&tree.groups), 3);
    assert_int_equal(cgroups_memory_limit(&tree.groups), 1000000);
    assert_int_equal(count_kills(&tree), 2);
}

TEST(a_container_sees_its_own_group_at_the_mount)
{
    SCOPED(tree_fini) struct tree tree;
    tree_init(&tree, "3:cpu:/pods/a\\x2db/app\n");
    add_mount(&tree, "/pods/a", "another", "cgroup cgroup rw,cpu");
    add_mount(&tree, "/pods/a\\134x2db", "cpu", "cgroup cgroup rw,cpu");
    add_file(&tree, "cpu/cpu.cfs_quota_us", "400000\n");
    add_file(&tree, "cpu/cpu.cfs_period_us", "100000\n");
    add_file(&tree, "cpu/app/cpu.cfs_quota_us", "200000\n");
    add_file(&tree, "cpu/app/cpu.cfs_period_us", "100000\n");

    assert_int_equal(cgroups_cpu_quota(&tree.groups), 2);
    assert_int_equal(cgroups_memory_limit(&tree.groups), 0);
}

TEST(in_the_second_version_the_nearest_group_with_the_controller_counts_the_kills)
{
    SCOPED(tree_fini) struct tree tree;
    tree_init(&tree, "0::/jobs/1/step\n");
    add_mount(&tree, "/", "all", "cgroup2 cgroup2 rw,nsdelegate");
    add_file(&tree, "all/jobs/cpu.max", "50000 100000\n");
    add_file(&tree, "all/jobs/memory.max", "4096\n");
    add_file(&tree, "all/jobs/memory.events", "oom 9\noom_kill 9\n");
    add_file(&tree, "all/jobs/1/memory.max", "max\n");
    add_file(&tree, "all/jobs/1/memory.events", "oom 4\noom_kill 1\n");
    add_file(&tree, "all/jobs/1/step/cpu.max", "max 100000\n");

    assert_int_equal(cgroups_cpu_quota(&tree.groups), 1);
    assert_int_equal(cgroups_memory_limit(&tree.groups), 4096);
    assert_int_equal(count_kills(&tree), 1);
}

RUN_TESTS(cmocka_unit_test(in_the_first_version_a_job_has_the_limits_above_it_and_only_its_own_kills),
          cmocka_unit_test(a_container_sees_its_own_group_at_the_mount),
          cmocka_unit_test(in_the_second_version_the_nearest_group_with_the_controller_counts_the_kills))
