// The program's own malloc, which can be made to fail.
#include <stddef.h>

// From now on, the allocation of at least `least` bytes that follows `spared` others fails.
void fail_allocation(long spared, size_t least);

// Stops that, and says whether one did fail.
bool stop_failing_allocations();

// The bytes that this thread has asked for so far.
size_t bytes_allocated();
