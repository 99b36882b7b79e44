/* Remote libraries. This is a part of thunkit.h; include that.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

/* A remote library runs in a helper process, so its crash is only an error, and it may be of another
 * architecture. This is fault isolation, and not a security sandbox. It is for Linux only.
 *
 * Numbers and structs are converted. A `const char *` is copied, and so is a buffer such as `const int p[n]`,
 * `[out] char p[n]` or `[in, out] struct tm *p`. A function is called back; it must not throw or longjmp. Any
 * other pointer is a handle, which cannot be followed, but can be passed back, read and written. */
#ifdef __linux__

typedef struct thunkit_remote thunkit_remote;
typedef struct thunkit_remote_function thunkit_remote_function;
typedef struct thunkit_shared thunkit_shared;

/* Zero is the default for each. */
typedef struct thunkit_remote_options {
  const char *target;        /* a triple; by default the one in a path's header, or else this program's */
  const char *helper;        /* the path of a thunkit-helper */
  const char *const *runner; /* a program that runs the helper and its arguments, ending with NULL */
  double timeout;            /* as for thunkit_remote_set_timeout */
} thunkit_remote_options;

/* Opens a library by its path, its file name or its short name. `options` may be NULL. */
thunkit_remote *thunkit_remote_open(const char *name, const thunkit_remote_options *options);

/* The helper ends once the library's functions, narrowed ones included, are freed too. */
void thunkit_remote_close(thunkit_remote *remote);

/* The helper's triple, for thunkit_declarations_new. */
const char *thunkit_remote_target(const thunkit_remote *remote);

/* The helper's process ID, or 0 if it has ended. */
int thunkit_remote_process_id(const thunkit_remote *remote);

/* Kills the helper if a call takes more than so many seconds, its callbacks included. 0 is no limit. */
bool thunkit_remote_set_timeout(const thunkit_remote *remote, double seconds);

typedef enum thunkit_fate {
  THUNKIT_FATE_RUNNING,
  THUNKIT_FATE_SIGNAL,
  THUNKIT_FATE_EXIT,
  THUNKIT_FATE_TIMEOUT,
  THUNKIT_FATE_BROKEN, /* it sent nonsense, or a callback's values could not cross */
  THUNKIT_FATE_GONE    /* it is the parent process's, or something else collected its status */
} thunkit_fate;

/* What became of the helper. If `number` is not NULL, it gets the signal or the exit status. */
thunkit_fate thunkit_remote_fate(const thunkit_remote *remote, int *number);

/* Ends the helper if it still runs, and opens the library in a new one. Calls in progress fail. Functions go
 * on working, and old handles are refused. */
bool thunkit_remote_restart(const thunkit_remote *remote);

/* The function that some text declares, after any types that it needs. It is read for both targets. */
thunkit_remote_function *thunkit_remote_function_parse(const thunkit_remote *remote, const char *text);

/* The function of one declaration, as it was read for this program and for the helper's target. If those are
 * the same, give it twice. `handle` is the function's, or NULL to look up the signature's symbol. */
thunkit_remote_function *thunkit_remote_function_new(const thunkit_remote *remote, const thunkit_signature *ours,
                                                     const thunkit_signature *theirs, const void *handle);

/* A variadic function, with arguments of these types for its "...", such as "long" or "const char *". */
thunkit_remote_function *thunkit_remote_function_with_variadic_arguments(const thunkit_remote_function *function,
                                                                         const char *const *types, size_t count);
const thunkit_signature *thunkit_remote_function_signature(const thunkit_remote_function *function);
void thunkit_remote_function_free(thunkit_remote_function *function);

/* Calls as thunkit_call does, with values in this program's layout. errno goes to the function, and comes
 * back. After a failure, the result and the buffers are untouched. */
bool thunkit_remote_call(const thunkit_remote_function *function, void *result, void *const *arguments);

/* Calls as thunkit_call_checked does. */
bool thunkit_remote_call_checked(const thunkit_remote_function *function, void *result,
                                 const thunkit_value *arguments, size_t count, int *error_number);

/* The text of the `char *` that this thread's last call returned, and of the `[out] char **` at an index among
 * its parameters. Each is NULL if there is none, and lasts until the next call. The pointers that the call
 * itself gave are the handles. */
const char *thunkit_remote_text(void);
const char *thunkit_remote_out_text(size_t index);

/* Runs in place of a narrowed call's return. It may store a result, which is zeroed. thunkit_error_code and
 * thunkit_error_message have the failure too. It must not throw or longjmp. */
typedef void thunkit_failure_handler(const char *message, void *result, void *data);

/* A plain function pointer, for thunkit_callback_function. A string that it gives back is a copy that can be
 * read, and that is its own handle. That lasts until the library and all its functions are freed, or until the
 * same address comes back with other text. */
thunkit_callback *thunkit_remote_narrow(const thunkit_remote_function *function, thunkit_failure_handler *on_failure,
                                        void *data);

/* Says that a function which was passed as a callback is about to be freed. If the library calls it after
 * this, the helper is killed, and this program lives. It waits for calls of the function that are in progress,
 * unless it is called from inside one. */
void thunkit_remote_withdraw(const thunkit_remote *remote, thunkit_function callback);

/* A handle for a symbol. */
void *thunkit_remote_symbol(const thunkit_remote *remote, const char *name);

/* Copy the helper's bytes, which are in its layout. A wrong address is an error, and does no harm. */
bool thunkit_remote_read(const thunkit_remote *remote, const void *handle, void *to, size_t size);
bool thunkit_remote_write(const thunkit_remote *remote, void *handle, const void *from, size_t size);

/* A copy of a string of the helper's, which lasts until this thread asks for another. */
const char *thunkit_remote_read_text(const thunkit_remote *remote, const void *handle);

/* Zeroed memory that the helper has too, so that calls do not copy it. After a restart they do. */
thunkit_shared *thunkit_remote_share(const thunkit_remote *remote, size_t size);
void *thunkit_shared_address(const thunkit_shared *shared);
void thunkit_shared_free(thunkit_shared *shared);

#endif
