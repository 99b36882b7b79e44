/* The functions of module.c. NAME() gives each overlay's copy of them names of its own. */
struct large {
  long long words[1500];
};
struct aligned {
  int value;
} __attribute__((aligned(64)));

int NAME(version)(void);
int NAME(add)(void);
int NAME(around)(void (*inside)(void));
long double NAME(many)(int a, int b, int c, int d, int e, int f, int g, int h, int i, double j);
struct large NAME(large)(struct large value, int more);
int NAME(aligned)(struct aligned a, int b, struct aligned c);
