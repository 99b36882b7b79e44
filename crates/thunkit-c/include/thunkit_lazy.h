/* Values by name and by need. This is a part of thunkit.h; include that.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

/* An argument by name or by need is a wide pointer whose code takes no argument, and returns the address of the
 * value. The callee reads or assigns through that address. A thunkit_delayed owns what such a pointer leads to. */
typedef struct thunkit_delayed thunkit_delayed;

/* Evaluates such an argument, whoever made it. It works with every compiler. An exception passes through. */
void *thunkit_evaluate(thunkit_wide argument);

/* Finds a place, or computes a value into memory of its own, and returns the address. */
typedef void *thunkit_locate(void *data);

/* Stores a value, and returns whether it could. */
typedef bool thunkit_compute(void *value, void *data);

/* Frees `data`. Where one is given it is called exactly once, also if the call that takes it fails. It must not
 * throw. It may free other delayed values: a chain of any length takes constant stack. */
typedef void thunkit_release(void *data);

/* By name: each use calls `locate`, on the user's thread. `release` may be NULL. */
thunkit_delayed *thunkit_by_name(thunkit_locate *locate, void *data, thunkit_release *release);

/* Each use gives this address. It serves as an argument of either mode. */
thunkit_delayed *thunkit_by_name_of(void *variable);

/* By need: the first use calls `compute`, and then `release`, which may be NULL. Other threads wait for that.
 * The value has `size` bytes, which start as zeros, aligned for any type of that size up to 64.
 *
 * `compute` may use other delayed values, and the stack grows under it as needed. If it returns false or throws,
 * it is not called again, and each later use fails. It must not longjmp, and an exception that leaves a grown
 * piece of stack ends the process. */
thunkit_delayed *thunkit_by_need(size_t size, thunkit_compute *compute, void *data, thunkit_release *release);

/* By need: the first use evaluates `argument`, which must still be valid then, and copies `size` bytes. */
thunkit_delayed *thunkit_by_need_of(size_t size, thunkit_wide argument);

/* Uses it, and gives the address of the value. It fails with THUNKIT_ERROR_FORCE for a value that depends on
 * itself, on one thread or across several, and for one whose function has failed. */
void *thunkit_force(const thunkit_delayed *delayed);

/* Whether it is by need, and has its value. */
bool thunkit_is_forced(const thunkit_delayed *delayed);

/* The argument to pass. It is valid until the last handle is freed. A callee cannot be told of a failure, so
 * where thunkit_force would fail, calling this prints the reason and ends the process. */
thunkit_wide thunkit_delayed_wide(const thunkit_delayed *delayed);

/* Another handle to the same value, to be freed in its turn. */
thunkit_delayed *thunkit_delayed_share(const thunkit_delayed *delayed);

/* The last handle must not be freed while the value is in use. */
void thunkit_delayed_free(thunkit_delayed *delayed);
