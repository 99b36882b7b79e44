/* What C tests share. `check.c` runs the one that its first argument names. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#define TEST(name) extern "C" void test_##name(void)
#else
#define TEST(name) void test_##name(void)
#endif

#define CHECK(condition) ((condition) ? (void)0 : failed(__FILE__, __LINE__, #condition))
void failed(const char *file, int line, const char *condition) __attribute__((noreturn));

/* One of Microsoft's conventions, where it is a second one. */
#if defined __x86_64__ && defined __linux__
#define MS_ABI __attribute__((ms_abi))
#define FFI_SECOND_ABI FFI_WIN64
#elif defined __i386__
#define MS_ABI __attribute__((stdcall))
#else
#define MS_ABI
#define FFI_SECOND_ABI FFI_DEFAULT_ABI
#endif

/* Repeats a statement until it has run interpreted, been promoted and run compiled. */
#define HOT for (int lap = 0; lap < 600; lap++)

/* Whether the test runs under a policy that forbids new code. */
extern bool is_hardened;

/* The rest is for Linux. */

/* Bytes that end where their page does. */
void *at_page_end(size_t size);

/* How many of the process's mappings have these permissions, such as "r-xp". '?' matches any. */
int count_mappings(const char *permissions, bool only_anonymous);

/* Runs `work` in a child, and gives its wait status and the start of its standard error. */
int in_child(void (*work)(void), char errors[256]);

/* Makes a system call fail with `error`, or kill if that is 0. For mprotect, only if it asks for code. */
void forbid(int system_call, int error);

/* Makes every system call kill, but for write and exit_group. */
void forbid_all_but_leaving(void);

#ifdef __cplusplus
}
#endif
