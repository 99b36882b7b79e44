/* A library whose values are laid out differently on each target. */
#include <stddef.h>

struct mixed { char tag; long count; double weight; void *self; long double ratio; size_t sizes[2]; unsigned bits : 3; };

struct mixed changed(struct mixed value) {
  static int itself = 77;
  value.tag++, value.count--, value.weight *= 2, value.ratio *= 2, value.sizes[1]++, value.bits++;
  value.self = &itself;
  return value;
}

void change_each(struct mixed *values, int count) {
  while (count--) values[count] = changed(values[count]);
}

int size_of_mixed(void) { return sizeof(struct mixed); }
long through(long (*function)(long), long value) { return function(value); }
