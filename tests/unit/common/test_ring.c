#include <pthread.h>
#include <sched.h>

#include "common/wire/ring.h"
#include "unit.h"

enum { CAPACITY = 4096, WRITERS = 3, RECORDS = 30000 };

struct fixture {
    struct ring_control control;
    alignas(16) unsigned char data[CAPACITY];
    struct ring ring;
    _Atomic uint32_t writers;
};

static void prepare(struct fixture *fixture)
{
    memset(fixture, 0, sizeof *fixture);
    fixture->ring = (struct ring){.control = &fixture->control, .data = fixture->data, .capacity = CAPACITY};
}

static bool take(struct ring *ring, struct ring_record *record, unsigned char *copy)
{
    uint64_t next = ring->position;
    if (!ring_peek(ring, &next, record))
        return false;
    memcpy(copy, record->payload, record->size);
    ring_release(ring, next);
    return true;
}

static void *write_records(void *context)
{
    struct fixture *fixture = context;
    uint32_t kind = ++fixture->writers;
    uint64_t seed = (uint64_t)kind << 32;
    for (int i = 0; i < RECORDS; i++) {
        struct ring_record record;
        for (size_t size = random_below(&seed, 300); !ring_reserve(&fixture->ring, kind, size, &record);)
            sched_yield();
        memset(record.payload, i, record.size);
        ring_commit(&fixture->ring, &record);
    }
    return NULL;
}

TEST(each_writers_records_arrive_whole_and_in_order_across_wraps_and_rewinds)
{
    static struct fixture fixture;
    prepare(&fixture);
    struct ring reader = fixture.ring;
    pthread_t threads[WRITERS];
    uint64_t seeds[WRITERS + 1], counts[WRITERS + 1] = {0};
    for (uint64_t i = 0; i < WRITERS; i++) {
        seeds[i + 1] = (i + 1) << 32;
        pthread_create(&threads[i], NULL, write_records, &fixture);
    }
    for (int taken = 0; taken < WRITERS * RECORDS;) {
        struct ring_record record;
        unsigned char copy[CAPACITY], expected[CAPACITY];
        if (!take(&reader, &record, copy)) {
            ring_rewind(&reader);
            sched_yield();
            continue;
        }
        assert_in_range(record.kind, 1, WRITERS);
        assert_int_equal(record.size, random_below(&seeds[record.kind], 300));
        memset(expected, (int)counts[record.kind]++, record.size);
        assert_memory_equal(copy, expected, record.size);
        taken++;
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
}

TEST(a_full_ring_refuses_and_an_abandoned_record_is_skipped)
{
    static struct fixture fixture;
    prepare(&fixture);
    struct ring *ring = &fixture.ring;
    struct ring_record abandoned, finished, record;
    unsigned char copy[CAPACITY];
    assert_true(ring_reserve(ring, 1, 2000, &abandoned) && ring_reserve(ring, 2, 2000, &finished));
    assert_false(ring_reserve(ring, 3, 100, &record));
    ring_commit(ring, &finished);

    assert_false(take(ring, &record, copy));
    assert_true(ring_skip_abandoned(ring) && take(ring, &record, copy));
    assert_int_equal(record.kind, 2);
    assert_false(ring_skip_abandoned(ring));
}

TEST(a_ring_that_is_drained_often_stays_in_its_first_bytes)
{
    static struct fixture fixture;
    prepare(&fixture);
    struct ring_record record;
    unsigned char copy[CAPACITY];
    for (int i = 0; i < 1000; i++) {
        assert_true(ring_reserve(&fixture.ring, 1, 48, &record));
        ring_commit(&fixture.ring, &record);
        assert_true(take(&fixture.ring, &record, copy));
        ring_rewind(&fixture.ring);
    }
    assert_int_equal(fixture.ring.touched, 64);
}

TEST(a_scribbled_ring_is_never_read_out_of_bounds)
{
    static struct fixture fixture;
    for (uint64_t round = 0, seed = 0; round < 500; round++) {
        prepare(&fixture);
        struct ring_record record;
        while (ring_reserve(&fixture.ring, 1, random_below(&seed, 64), &record))
            ring_commit(&fixture.ring, &record);
        for (int i = 0; i < 50; i++)
            fixture.data[random_below(&seed, CAPACITY)] = (unsigned char)random_below(&seed, 256);
        fixture.control.head += random_below(&seed, 2) << 40;
        for (uint64_t next = 0; ring_peek(&fixture.ring, &next, &record);)
            assert_true((unsigned char *)record.payload + record.size <= fixture.data + CAPACITY);
    }
}

RUN_TESTS(cmocka_unit_test(each_writers_records_arrive_whole_and_in_order_across_wraps_and_rewinds),
          cmocka_unit_test(a_full_ring_refuses_and_an_abandoned_record_is_skipped),
          cmocka_unit_test(a_ring_that_is_drained_often_stays_in_its_first_bytes),
          cmocka_unit_test(a_scribbled_ring_is_never_read_out_of_bounds))
