/* Adapters. This is a part of thunkit.h; include that.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

typedef struct thunkit_recipe thunkit_recipe;
typedef struct thunkit_plan thunkit_plan;
typedef struct thunkit_adapter thunkit_adapter;

/* Adapters: plain function pointers that change what they must, and go on to a target.
 *
 * A recipe says what to change, a plan is made from it, and that makes any number of adapters. Parameters are
 * counted from 0. Each of the target's that is neither bound nor passed something takes the next of the
 * adapter's that is neither passed nor dropped. Scalars convert as by a cast. If a step fails, so does the plan.
 *
 * A parameter in a parsed signature may have a mode: [reference], [copy], [name] or [need]. An adapter converts
 * between them. */

thunkit_recipe *thunkit_recipe_new(const thunkit_signature *target, const thunkit_signature *wanted);

/* Each is NULL for that of its signature, a name such as "win64", or lists of registers such as
 * "arguments: rax rbx xmm0; result: rax; preserves: r12 r13". */
bool thunkit_recipe_conventions(thunkit_recipe *recipe, const char *target, const char *wanted);

/* `to` is a parameter of the target, and `from` one of the adapter. */
bool thunkit_recipe_pass(thunkit_recipe *recipe, size_t to, size_t from);
bool thunkit_recipe_bind(thunkit_recipe *recipe, size_t to, const thunkit_value *value);
bool thunkit_recipe_drop(thunkit_recipe *recipe, size_t from);

/* Adds to a pointer. If `keeps_null`, NULL stays NULL. */
bool thunkit_recipe_offset(thunkit_recipe *recipe, size_t to, ptrdiff_t bytes, bool keeps_null);
bool thunkit_recipe_offset_result(thunkit_recipe *recipe, ptrdiff_t bytes, bool keeps_null);
bool thunkit_recipe_chain(thunkit_recipe *recipe, void *static_chain);

/* Hooks for before the target, after it, and for an exception that leaves it. Any may be NULL. Each gets the
 * target's signature, and may change its arguments. Only `after` has a result, which it may change too. The
 * first two may throw. */
bool thunkit_recipe_hooks(thunkit_recipe *recipe, thunkit_handler *before, thunkit_handler *after,
                          thunkit_handler *on_unwind, void *data);
void thunkit_recipe_free(thunkit_recipe *recipe);

/* An impossible request fails here, with a message that names the parameter. */
thunkit_plan *thunkit_plan_new(const thunkit_recipe *recipe);

/* Whether the target returns straight to the adapter's caller. */
bool thunkit_plan_is_jump(const thunkit_plan *plan);
bool thunkit_plan_compile(const thunkit_plan *plan);
void thunkit_plan_free(thunkit_plan *plan);

thunkit_adapter *thunkit_adapter_new(const thunkit_plan *plan, thunkit_function target);

/* The same, with other values in place of the bound ones, in the order of the target's parameters. */
thunkit_adapter *thunkit_adapter_new_with(const thunkit_plan *plan, thunkit_function target,
                                          const thunkit_value *values, size_t count);

/* The function pointer. The adapter must not be freed before each call of it has returned. */
thunkit_function thunkit_adapter_function(const thunkit_adapter *adapter);

/* Points it at another function of the same signature, even while other threads call it. */
bool thunkit_adapter_retarget(const thunkit_adapter *adapter, thunkit_function target);
void thunkit_adapter_free(thunkit_adapter *adapter);

/* Fortran. The signature is as C would like it, with scalars by value. The adapter passes their addresses, and
 * the hidden length of each char, char[n] and const char *. */

/* For the routine that the signature names, in lower case and with a trailing underscore. It works until the
 * library is freed. */
thunkit_adapter *thunkit_fortran_function(const thunkit_library *library, const thunkit_signature *signature);
thunkit_adapter *thunkit_fortran_adapter(const thunkit_signature *signature, thunkit_function routine);

/* The reverse: a procedure that Fortran can call, for a C function of the signature. */
thunkit_adapter *thunkit_fortran_callback(const thunkit_signature *signature, thunkit_function function);
