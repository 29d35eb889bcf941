// Uses Intel's static ITT library in the way that its argument names.
#include <ittnotify.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static __itt_domain *domain;

static __itt_string_handle *name(const char *text)
{
    return __itt_string_handle_create(text);
}

static void begin(const char *text)
{
    __itt_task_begin(domain, __itt_null, __itt_null, name(text));
}

__attribute__((noinline)) static void kept(double seconds)
{
    spin(seconds);
}

__attribute__((noinline)) static void dropped(double seconds)
{
    spin(seconds + 0.001);
}

static void *end_elsewhere(void *id)
{
    __itt_thread_set_name("helper");
    kept(0.05);
    __itt_task_end_overlapped(domain, *(__itt_id *)id);
    return NULL;
}

static void tasks(void)
{
    begin("outer");
    kept(0.1);
    begin("inner");
    kept(0.2);
    __itt_task_end(domain);
    __itt_task_end(domain);

    __itt_id first = __itt_id_make(&first, 1), second = __itt_id_make(&second, 2);
    __itt_task_begin_overlapped(domain, first, __itt_null, name("first"));
    __itt_task_begin_overlapped(domain, second, __itt_null, name("second"));
    __itt_task_end_overlapped(domain, first);
    pthread_t helper;
    pthread_create(&helper, NULL, end_elsewhere, &second);
    pthread_join(helper, NULL);

    __itt_domain *other = __itt_domain_create("other");
    __itt_task_begin(other, __itt_null, __itt_null, name("apart"));
    __itt_task_end(other);
}

static void frames(void)
{
    __itt_frame_begin_v3(domain, NULL);
    kept(0.05);
    __itt_frame_begin_v3(domain, NULL);
    kept(0.05);
    __itt_frame_end_v3(domain, NULL);
    __itt_timestamp start = __itt_get_timestamp();
    kept(0.05);
    __itt_frame_submit_v3(domain, NULL, start, __itt_get_timestamp());

    __itt_event with_end = __itt_event_create("with end, and more", 8),
                alone = __itt_event_create("alone", 5);
    __itt_event_start(with_end);
    kept(0.05);
    __itt_event_end(with_end);
    __itt_event_start(alone);
    __itt_marker(domain, __itt_null, name("marker"), __itt_scope_global);
}

static void *count_up(void *counter)
{
    for (int i = 0; i < 1000; i++)
        __itt_counter_inc(counter);
    return NULL;
}

static void values(void)
{
    __itt_counter items = __itt_counter_create("items", "client");
    pthread_t helper;
    pthread_create(&helper, NULL, count_up, items);
    count_up(items);
    pthread_join(helper, NULL);
    __itt_counter_dec_delta(items, 1958);
    __itt_counter_set_value(__itt_counter_create_typed("loss", "client", __itt_metadata_double),
                            &(double){-0.25});

    int32_t shape[] = {2, -3, 4};
    begin("described");
    __itt_metadata_add(domain, __itt_null, name("shape"), __itt_metadata_s32, 3, shape);
    __itt_metadata_add(domain, __itt_null, name("rate"), __itt_metadata_float, 1, &(float){0.5F});
    __itt_metadata_str_add(domain, __itt_null, name("file"), "a \"b\".txt, and more", 9);
    __itt_task_end(domain);
    begin("formatted");
    __itt_formatted_metadata_add(domain, name("%s of %d"), "batch", 32);
    __itt_task_end(domain);
}

static void control(void)
{
    __itt_pause();
    begin("paused");
    dropped(0.1);
    __itt_task_end(domain);
    __itt_resume();
    begin("resumed");
    kept(0.1);
    __itt_task_end(domain);
    __itt_detach();
    begin("detached");
    dropped(0.1);
    __itt_task_end(domain);
    puts("ran to its end");
}

static atomic_int gate, has_come;

static void *pass_gate(void *unused)
{
    double before = seconds_on(CLOCK_MONOTONIC);
    __itt_sync_prepare(&gate);
    double start = seconds_on(CLOCK_MONOTONIC);
    has_come = 1;
    while (!gate)
        count_to(1000);
    double inside = seconds_on(CLOCK_MONOTONIC) - start;
    __itt_sync_acquired(&gate);
    printf("[%f, %f]\n", inside, seconds_on(CLOCK_MONOTONIC) - before);
    return unused;
}

__attribute__((noinline)) static void open_gate(void)
{
    __itt_sync_releasing(&gate);
    gate = 1;
}

static void own_lock(void)
{
    __itt_sync_create(&gate, "Gate", "the gate", 0);
    pthread_t waiter;
    pthread_create(&waiter, NULL, pass_gate, NULL);
    while (!has_come)
        usleep(1000);
    usleep(300000);
    open_gate();
    pthread_join(waiter, NULL);
    __itt_sync_destroy(&gate);
}

static void misuse(void)
{
    begin("parent");
    if (!fork()) {
        begin("child");
        __itt_task_end(domain);
        _exit(0);
    }
    wait(NULL);
    __itt_task_end(domain);
    __itt_task_end(domain);
    __itt_task_begin(domain, __itt_null, __itt_null, NULL);
    __itt_task_end(domain);
    __itt_task_end_overlapped(domain, __itt_id_make(domain, 7));
    __itt_metadata_add(domain, __itt_null, NULL, __itt_metadata_unknown, 1, NULL);
    __itt_counter_set_value(NULL, NULL);
    __itt_event_end(12345);
    __itt_thread_set_name(NULL);
    __itt_sync_acquired(&gate);
    __itt_task_begin_ex(domain, NULL, 1, __itt_null, __itt_null, name("by its own clock"));
    begin("never ended");
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"tasks", tasks},     {"frames", frames},     {"values", values},
                {"control", control}, {"own-lock", own_lock}, {"misuse", misuse}};
    domain = __itt_domain_create("client");
    name("outer"); // made by the client itself, which has not yet loaded the collector
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (count > 1 && strcmp(arguments[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
