#include "kinds.h"

// Fails each allocation of a megabyte or more in turn. There must be one, and each must end as an error.
void fail_each_large_allocation(const char *name, void (*work)(Trial));
