#include "shorthand.h"

static NOINLINE void *return_address(long a, long b) { return a == 2 && b == 1 ? __builtin_return_address(0) : NULL; }
static NOINLINE void *call_site(void *(*function)(long, long), long a, long b) {
  void *volatile address = function(a, b);
  return address;
}

static void do_nothing(const thunkit_signature *signature, void *result, void **arguments, void *data) {
  (void)signature, (void)result, (void)arguments, (void)data;
}

TEST(a_jump_returns_straight_to_its_caller) {
  thunkit_recipe *recipe = recipe_of("void *f(long, long)", "void *f(long, long)");
  thunkit_recipe_pass(recipe, 0, 1);
  thunkit_function plain = finish(recipe, return_address, true);
  thunkit_recipe_hooks(recipe, do_nothing, NULL, NULL, NULL);
  thunkit_function hooked = finish(recipe, return_address, true);
  void *direct = call_site(return_address, 2, 1);
  errno = 77;
  HOT CHECK(call_site(AS(return_address, plain), 1, 2) == direct && call_site(AS(return_address, hooked), 1, 2) == direct);
  CHECK(errno == 77);
}

/* `odd` gives a - b + c by the convention ODD, and spoils what C preserves. `call_odd` calls its argument so, with
 * 50, 8 and a mark in a register that only ODD preserves. */
#if defined __x86_64__
#ifdef _WIN32
#define FIRST "rcx"
#else
#define FIRST "rdi"
#endif
#define ODD "arguments: r12 rax; result: rbx; preserves: r9"
__asm__(".intel_syntax noprefix; .text\n"
        "odd: mov rbx, r12; sub rbx, rax; add rbx, [rsp + 8]; xor r13d, r13d; xor r15d, r15d; xor esi, esi; ret\n"
        "call_odd: .irp r, rbx, rsi, rdi, r12, r13, r14, r15; push \\r; .endr; sub rsp, 176\n"
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups [rsp + 16 * (\\n - 5)], xmm\\n; .endr\n"
        "mov r12d, 50; mov eax, 8; mov qword ptr [rsp], 100; mov r9d, 1000; call " FIRST "; lea rax, [rbx + r9]\n"
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups xmm\\n, [rsp + 16 * (\\n - 5)]; .endr\n"
        "add rsp, 176; .irp r, r15, r14, r13, r12, rdi, rsi, rbx; pop \\r; .endr; ret\n.att_syntax");
#define SPOIL __asm__ volatile("xor %%r9d, %%r9d" ::: "r9")
#elif defined __aarch64__
#define ODD "arguments: x20 x9; result: x19; preserves: x3 x22 x23 x24 x25 x26 x27 x28 d8 d9 d10 d11 d12 d13 d14 d15"
__asm__(".text\n"
        "odd: ldr x19, [sp]; add x19, x19, x20; sub x19, x19, x9; mov x21, 0; ret\n"
        "call_odd: stp x19, x20, [sp, -32]!; stp x21, x30, [sp, 16]; mov x9, 100; str x9, [sp, -16]!\n"
        "mov x20, 50; mov x9, 8; mov x3, 1000; blr x0; add x0, x19, x3\n"
        "ldp x21, x30, [sp, 32]; ldp x19, x20, [sp, 16]; add sp, sp, 48; ret\n");
#define SPOIL __asm__ volatile("mov x3, 0" ::: "x3")
#else
#define ODD "arguments: ecx eax; result: ebx; preserves: edx"
__asm__(".intel_syntax noprefix; .text\n"
        "odd: mov ebx, ecx; sub ebx, eax; add ebx, [esp + 4]; ret\n"
        "call_odd: push ebx; push esi; push edi; mov esi, [esp + 16]; sub esp, 12; push 100\n"
        "mov ecx, 50; mov eax, 8; mov edx, 1000; call esi; lea eax, [ebx + edx]; add esp, 16; pop edi; pop esi; pop ebx; ret\n.att_syntax");
#define SPOIL __asm__ volatile("xor %%edx, %%edx" ::: "edx")
#endif
__attribute__((visibility("hidden"))) void odd(void);
__attribute__((visibility("hidden"))) intptr_t call_odd(thunkit_function);

static intptr_t plain(intptr_t a, intptr_t b, intptr_t c) {
  SPOIL;
  return a - b + c;
}

TEST(named_registers_meet_assembly_both_ways) {
  const char *text = "intptr_t f(intptr_t, intptr_t, intptr_t)";
  thunkit_recipe *to = recipe_of(text, text), *from = recipe_of(text, text);
  CHECK(thunkit_recipe_conventions(to, ODD, NULL) && thunkit_recipe_conventions(from, NULL, ODD));
  thunkit_function to_odd = finish(to, odd, false), from_odd = finish(from, plain, false);
  HOT CHECK(AS(plain, to_odd)(50, lap, 100) == 150 - lap && call_odd(from_odd) == 1142);
}

static void halve_the_size(const thunkit_signature *signature, void *result, void **arguments, void *calls) {
  char spoilt[64];
  CHECK(thunkit_signature_count(signature) == 3 && !result && sprintf(spoilt, "%f %d %f", 1.5, 2, 2.5) > 0);
  *(size_t *)arguments[1] /= 2, ++*(int *)calls;
}

TEST(a_hook_traces_a_variadic_function) {
  const char *text = "int snprintf(char *, size_t, const char *, ...)";
  thunkit_recipe *recipe = recipe_of(text, text);
  int calls = 0;
  char printed[64];
  thunkit_recipe_hooks(recipe, halve_the_size, NULL, NULL, &calls);
  int (*traced)(char *, size_t, const char *, ...) = AS(snprintf, finish(recipe, snprintf, true));
  HOT {
    CHECK(traced(printed, 40, "%.1f %d %d %.1f %d %d %d %d %s", 0.5, 1, 2, 2.5, 3, 4, 5, 6, "cut") == 23);
    CHECK(!strcmp(printed, "0.5 1 2 2.5 3 4 5 6"));
  }
  CHECK(calls == 600);
}

typedef struct { unsigned char bytes[5003]; } page;
static NOINLINE int first_and_last(page a, page b) { return a.bytes[0] * 1000 + b.bytes[5002]; }

TEST(large_arguments_are_swapped_by_a_jump) {
  const char *text = "typedef struct { unsigned char bytes[5003]; } page; int f(page, page)";
  thunkit_recipe *recipe = recipe_of(text, text);
  static page a = {{1, [5002] = 2}}, b = {{3, [5002] = 4}};
  thunkit_recipe_pass(recipe, 0, 1);
  thunkit_function swapped = finish(recipe, first_and_last, true);
  HOT CHECK(AS(first_and_last, swapped)(a, b) == 3002);
}

TEST(a_failed_step_fails_the_plan) {
  thunkit_signature *misspelt = thunkit_signature_parse("int asb(int)");
  thunkit_plan *plain = thunkit_plan_new(thunkit_recipe_new(misspelt, misspelt));
  CHECK(!thunkit_adapter_new(plain, thunkit_library_function(thunkit_library_open("no-such-library"), misspelt)));
  CHECK(strstr(thunkit_error_message(), "no-such-library"));
  thunkit_recipe *recipe = recipe_of("int f(int)", "int f(int)");
  thunkit_recipe_conventions(recipe, "arguments: nowhere", NULL);
  thunkit_recipe_drop(recipe, 0);
  CHECK(!thunkit_adapter_new(thunkit_plan_new(recipe), abort) && strstr(thunkit_error_message(), "cannot use `nowhere`"));
  thunkit_recipe_free(recipe);
  CHECK(!thunkit_plan_new(recipe_of("int f(int *p)", "int f(float x)")) && strstr(thunkit_error_message(), "(`int *p`)"));
}

static long add(long a, long b) { return a + b; }
static void retarget(const thunkit_signature *signature, void *result, void **arguments, void *adapter) {
  (void)signature, (void)result, (void)arguments;
  CHECK(thunkit_adapter_retarget(*(thunkit_adapter **)adapter, (thunkit_function)add));
}

TEST(a_hook_may_bind_the_target_late) {
  thunkit_recipe *recipe = recipe_of("long f(long, long)", "long f(long)");
  thunkit_adapter *adapter;
  thunkit_recipe_bind(recipe, 1, &(thunkit_value){THUNKIT_VALUE_INT, 0, {0}});
  thunkit_recipe_hooks(recipe, retarget, NULL, NULL, &adapter);
  thunkit_plan *plan = thunkit_plan_new(recipe);
  HOT {
    adapter = thunkit_adapter_new_with(plan, abort, &(thunkit_value){THUNKIT_VALUE_INT, 0, {lap}}, 1);
    CHECK(((long (*)(long))thunkit_adapter_function(adapter))(5) == 5 + lap);
    thunkit_adapter_free(adapter);
  }
}
