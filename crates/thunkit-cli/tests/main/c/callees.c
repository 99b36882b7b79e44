/* Functions for `thunkit call`. */
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct point { int x, y; };
struct shape { char name[4]; struct point corners[2]; union { float weight; int tag; }; unsigned open : 1; const char *note; };
enum colour { RED = 1, GREEN = 2, BLUE = 4 };

#define ECHO(name, type) type name(type value) { return value; }
ECHO(echo_i8, signed char) ECHO(echo_int, int) ECHO(echo_u64, unsigned long) ECHO(echo_i128, __int128) ECHO(echo_bool, _Bool)
ECHO(echo_half, _Float16) ECHO(echo_float, float) ECHO(echo_double, double) ECHO(echo_long, long double) ECHO(echo_quad, _Float128)
ECHO(echo_complex, double complex) ECHO(echo_pointer, void *) ECHO(echo_shape, struct shape) ECHO(echo_colour, enum colour)
typedef float four __attribute__((vector_size(16)));
ECHO(echo_four, four)

void nothing(void) {}
int sum_points(const struct point *points, int count) { return count ? points->x + points->y + sum_points(points + 1, count - 1) : 0; }
int total_length(char **words) { return *words ? strlen(*words) + total_length(words + 1) : 0; }
int recurse(int depth) { volatile char frame[1000] = {0}; return recurse(depth + 1) + frame[0]; }

int from_struct(int unused, ...) {
  va_list list;
  va_start(list, unused);
  return va_arg(list, struct point).y;
}

struct node { int value; struct node *next; };
int second(struct node *list) { return list->next->value; }
