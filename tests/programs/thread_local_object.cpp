// A library with a thread-local that has a destructor. It begins with a 1, as greenlet's and many of Rust's
// do.
struct Counter {
    volatile long value = 1;
    ~Counter()
    {
        value = 0;
    }
};

static thread_local Counter counter;

extern "C" long count_on_this_thread()
{
    return counter.value;
}
