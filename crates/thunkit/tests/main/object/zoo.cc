// The C++ side of `zoo.rs`. It needs no header in Microsoft's ABI, so that clang alone can build it.
#ifdef _MSC_VER
class type_info {
 public:
  virtual ~type_info();
  void *cache;
  char raw[1];
  const char *name() const { return raw; }
};
namespace std {
using ::type_info;
}
extern "C" {
void *malloc(size_t), free(void *);
int _fltused;
extern const int table_of_type_info __asm__("??_7type_info@@6B@") = 0;
}
void *operator new(size_t size) { return malloc(size); }
void operator delete(void *memory, size_t) noexcept { free(memory); }
#else
#include <typeinfo>
#endif

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C"
#endif

// A function that checks returns the line that failed, or 0.
#define CHECK(condition) \
  if (!(condition)) return __LINE__

static int alive;
EXPORT int *count_of_alive() { return &alive; }

struct Point { float x, y; };

// It knows its own address, so it shows a move as bytes.
struct Anchored {
  const Anchored *self;
  int value;
  Anchored(int value) : self(this), value(value) { alive++; }
  Anchored(const Anchored &other) : Anchored(other.value) {}
  ~Anchored() { alive -= self == this ? 1 : 1000; }
};

struct Token {
  int value;
  Token(int value) : value(value) { alive++; }
  ~Token() { alive--; }
};

struct Tagged { int tag; char mark; };

namespace zoo {
class Named {
 public:
  char initial = 'n';
  virtual const char *name() const = 0;
  virtual ~Named() {}
};

class Shape : public Tagged {
 public:
  virtual ~Shape() {}
  virtual double scale(double by) = 0;
  virtual Point centre() const = 0;
  virtual double scale(int x, int y) = 0;
  virtual double scale(double by) const = 0;
  virtual Shape *same(bool is_null) = 0;
  virtual Anchored add(Anchored a, Token b) = 0;
  virtual Token token() = 0;
  virtual int run(void (*step)(int), int number) = 0;
  short sides = 3;
};

class Labelled : public Named, public Shape {
 public:
  char colour = 'r';
  Labelled *same(bool is_null) override = 0;
  virtual long long sum(char a, short b, int c, long long d, float e, double f, int g, int h, int i) = 0;
};

class Listener {
 public:
  virtual int hear(int number) = 0;
  virtual ~Listener() {}
};

class Stranger {
 public:
  virtual ~Stranger() {}
};

class Guest : public Stranger {};

// Within the private base, its own base is public.
class Host : public Listener, private Guest {
 public:
  int hear(int) override { return 0; }
  Stranger *stranger() { return this; }
};

class Square : public Listener, public Labelled {
 public:
  int side = 5;
  Square() { alive++, tag = 7; }
  ~Square() { alive--; }
  const char *name() const override { return "square"; }
  double scale(double by) override { return side * by; }
  Point centre() const override { return {side / 2.f, 1}; }
  double scale(int x, int y) override { return side * x + y; }
  double scale(double by) const override { return -side * by; }
  Labelled *same(bool is_null) override { return is_null ? nullptr : this; }
  Anchored add(Anchored a, Token b) override { return a.self == &a ? a.value + b.value + side : -1; }
  Token token() override { return side; }
  int run(void (*step)(int), int number) override { return step(number), side; }
  long long sum(char a, short b, int c, long long d, float e, double f, int g, int h, int i) override {
    return side + a + b + c + d + e + f + g + 10 * h + 100 * i;
  }
  int hear(int number) override { return side + number; }
};
}  // namespace zoo

using namespace zoo;

static bool same(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

EXPORT Shape *new_square() { return new Square; }

EXPORT Stranger *new_hosted() { return (new Host)->stranger(); }

// It holds for a square of either language.
EXPORT int check_square(Shape *shape) {
  const Shape *constant = shape;
  CHECK(shape->tag == 7 && shape->sides == 3);
  CHECK(shape->scale(2.) == 10 && constant->scale(2.) == -10 && shape->scale(2, 1) == 11);
  CHECK(shape->centre().x == 2.5 && shape->centre().y == 1);
  int before = alive;
  {
    Anchored sum = shape->add(10, 20);
    CHECK(sum.self == &sum && sum.value == 35 && shape->token().value == 5);
  }
  CHECK(alive == before);

  Labelled *labelled = dynamic_cast<Labelled *>(shape);
  Listener *listener = dynamic_cast<Listener *>(shape);
  CHECK(labelled == static_cast<Labelled *>(shape) && listener && !dynamic_cast<Stranger *>(shape));
  CHECK(dynamic_cast<void *>(shape) == listener && dynamic_cast<Named *>(listener) == labelled);
  CHECK(same(typeid(*listener).name(), typeid(Square).name()) && same(typeid(*shape).name(), typeid(Square).name()));
  CHECK(shape->same(false) == shape && labelled->same(false) == labelled && !shape->same(true) && !labelled->same(true));
  CHECK(same(labelled->name(), "square") && labelled->initial == 'n' && labelled->colour == 'r');
  CHECK(labelled->sum(1, 2, 3, 4, 5, 6, 7, 8, 9) == 1013 && listener->hear(2) == 7);
#ifndef _MSC_VER
  try {
    shape->run([](int number) { throw number; }, 42);
    CHECK(false);
  } catch (int thrown) {
    CHECK(thrown == 42);
  }
#endif
  return 0;
}

EXPORT void delete_through(Shape *shape, int base) {
  if (base == 0) delete shape;
  if (base == 1) delete dynamic_cast<Named *>(shape);
  if (base == 2) delete dynamic_cast<Labelled *>(shape);
  if (base == 3) delete dynamic_cast<Listener *>(shape);
}

struct IUnknown {
  virtual int QueryInterface(const void *guid, void **found) = 0;
  virtual unsigned AddRef() = 0;
  virtual unsigned Release() = 0;
};
struct IRead : IUnknown { virtual int Read() = 0; };
struct IWrite : IUnknown { virtual void Write(int) = 0; };

// It takes the caller's reference, of which there is one more.
EXPORT int check_stream(IRead *reader, const void *write_guid, const void *unknown_guid) {
  void *writer, *identities[2];
  CHECK(reader->QueryInterface(write_guid, &writer) == 0 && writer != reader);
  ((IWrite *)writer)->Write(8);
  CHECK(reader->Read() == 8 && reader->QueryInterface(unknown_guid, identities) == 0);
  CHECK(((IWrite *)writer)->QueryInterface(unknown_guid, identities + 1) == 0 && identities[0] == identities[1]);
  CHECK(reader->Release() == 4 && ((IWrite *)writer)->Release() == 3 && reader->Release() == 2 && reader->Release() == 1);
  return 0;
}
