/* What the setters of remote.rs need. Both sides draw the same numbers. */
struct setter {
  const struct type *type;
  void (*set)(void *);
};

static unsigned long long state;

static unsigned long long draw(void) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return state ^ state >> 32;
}

static void scramble(void *bytes, size_t count) {
  while (count--) ((unsigned char *)bytes)[count] = draw() >> 40;
}
