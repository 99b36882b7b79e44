// GCC gives the static a unique symbol, with which the loader keeps the library for good.
inline int &counter() {
  static int count;
  return count;
}

extern "C" int unique_add() { return ++counter(); }
