// Does work that a careless attach would spoil, and checks each result. It prints a line once it has begun,
// and when its stdin ends, how many rounds it did. At the first wrong result it exits with 1.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "wrong: %s (errno %d)\n", #condition, errno); \
            _exit(1); \
        } \
    } while (0)

static atomic_long rounds;

static void *allocate(void *unused)
{
    enum { KEPT = 256 };
    unsigned char *blocks[KEPT] = {0};
    size_t sizes[KEPT] = {0};
    for (uint32_t random = (uint32_t)gettid();; rounds++) {
        random = random * 1664525 + 1013904223;
        size_t at = random >> 24;
        for (size_t i = 0; i < sizes[at]; i += 61)
            CHECK(blocks[at][i] == (unsigned char)at);
        free(blocks[at]);
        sizes[at] = 1 + (random >> 4) % (at ? 3000 : 300000);
        CHECK((blocks[at] = malloc(sizes[at])) != NULL);
        memset(blocks[at], (int)at, sizes[at]);
    }
    return unused;
}

typedef uint64_t lanes __attribute__((vector_size(64)));

// All of its state stays in registers, with the widest vectors that the machine has.
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static uint64_t
checksum(uint64_t seed)
{
    lanes a = {seed, 2, 3, 4, 5, 6, 7, 8}, b = a * 3, c = a * 5;
    long double on_the_side = (long double)seed;
    for (int i = 0; i < 300000; i++) {
        a += b ^ (c >> 7);
        b ^= (c << 9) + a;
        c += a ^ (b >> 13);
        on_the_side = on_the_side * 0.999L + 1;
    }
    uint64_t sum = (uint64_t)(on_the_side * 1e9L);
    for (int i = 0; i < 8; i++)
        sum = sum * 31 + (a[i] ^ b[i] ^ c[i]);
    return sum;
}

static volatile uint64_t seed = 1;
static uint64_t first_checksum;

static void *compute(void *unused)
{
    for (errno = EDOM;; rounds++)
        CHECK(checksum(seed) == first_checksum && errno == EDOM);
    return unused;
}

static void *poll_busily(void *unused)
{
    int poller = epoll_create1(0), counter = eventfd(0, 0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, counter, &event) == 0);
    for (eventfd_t value;; rounds++) {
        CHECK(eventfd_write(counter, 7) == 0 && epoll_wait(poller, &event, 1, -1) == 1);
        CHECK(eventfd_read(counter, &value) == 0 && value == 7);
        CHECK(epoll_wait(poller, &event, 1, rounds % 200 == 0) == 0);
    }
    return unused;
}

static int ends[2];
static pthread_t writer;
static char load[1 << 20];

static void *write_much(void *unused)
{
    for (;; rounds++)
        CHECK(write(ends[1], load, sizeof load) == sizeof load);
    return unused;
}

static void *write_pieces(void *unused)
{
    enum { CUT = 300007 };
    struct iovec pieces[] = {{load, CUT}, {load, 0}, {load + CUT, sizeof load - CUT}};
    for (;; rounds++) {
        CHECK(writev(ends[1], pieces, 3) == sizeof load);
        CHECK(sendmsg(ends[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 3}, 0) == sizeof load);
    }
    return unused;
}

static void *read_pieces(void *unused)
{
    static char whole[sizeof load];
    struct iovec pieces[] = {{whole, 1000}, {whole + 1000, sizeof whole - 1000}};
    for (;;) {
        struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 2};
        CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == sizeof whole);
        CHECK(memcmp(whole, load, sizeof whole) == 0);
    }
    return unused;
}

static void *read_much(void *unused)
{
    static char piece[1 << 14];
    for (size_t at = 0;;) {
        ssize_t size = read(ends[0], piece, sizeof piece);
        CHECK(size > 0);
        for (ssize_t i = 0; i < size; i++, at++)
            CHECK(piece[i] == load[at % sizeof load]);
    }
    return unused;
}

static void *send_ignored_signals(void *unused)
{
    for (;; usleep(200))
        CHECK(pthread_kill(writer, SIGWINCH) == 0);
    return unused;
}

static void *pass_messages(void *unused)
{
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    for (;; rounds++)
        CHECK(send(ends[1], load, 100, 0) == 100 && recv(ends[0], load, sizeof load, MSG_WAITALL) == 100);
    return unused;
}

static void on_signal(int signo, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(signo == SIGRTMIN && info->si_code == SI_QUEUE && info->si_value.sival_int == (int)rounds++);
}

static void *take_signals(void *unused)
{
    sigset_t ours, now;
    sigemptyset(&ours);
    sigaddset(&ours, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    for (;;) {
        CHECK(checksum(seed) == first_checksum);
        CHECK(pthread_sigmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGUSR1) &&
              !sigismember(&now, SIGRTMIN) && !sigismember(&now, SIGUSR2));
    }
    return unused;
}

static void get_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    pid_t receiver = getpid();
    if (fork() != 0)
        return;
    for (int sent = 0; getppid() == receiver; usleep(100))
        sent += sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = sent}) == 0;
    _exit(0);
}

static pthread_t start(void *(*work)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    return thread;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    first_checksum = checksum(seed);
    for (size_t i = 0; i < sizeof load; i++)
        load[i] = (char)(i % 251);
    if (strcmp(mode, "malloc") == 0) {
        start(allocate);
        start(allocate);
    } else if (strcmp(mode, "vectors") == 0) {
        start(compute);
    } else if (strcmp(mode, "epoll") == 0) {
        start(poll_busily);
    } else if (strcmp(mode, "pipe") == 0) {
        CHECK(pipe(ends) == 0);
        writer = start(write_much);
        start(read_much);
        start(send_ignored_signals);
    } else if (strcmp(mode, "pieces") == 0) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        start(write_pieces);
        start(read_pieces);
    } else if (strcmp(mode, "messages") == 0) {
        start(pass_messages);
    } else if (strcmp(mode, "signals") == 0) {
        get_signals();
        start(take_signals);
    } else {
        CHECK(strcmp(mode, "read") == 0);
    }
    CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
    char bytes[8];
    CHECK(read(STDIN_FILENO, bytes, sizeof bytes) == 3 && memcmp(bytes, "end", 3) == 0);
    long before = rounds;
    while (strcmp(mode, "read") != 0 && rounds == before) // nothing is stuck
        usleep(1000);
    printf("%ld\n", (long)rounds + 1);
    fflush(stdout);
    _exit(0);
}
