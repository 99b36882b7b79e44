/* Lazy imports, hot reload and overlays. This is a part of thunkit.h; include that.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

typedef struct thunkit_imports thunkit_imports;
typedef struct thunkit_module thunkit_module;
typedef struct thunkit_watcher thunkit_watcher;
typedef struct thunkit_overlay_list thunkit_overlay_list;
typedef struct thunkit_overlays thunkit_overlays;

/* A function pointer from any of these works until its owner is freed, which must wait for each call to return.
 * Lists of strings end with NULL. */

/* Told of a function that was called and cannot be had. It gives a stand-in, or NULL to end the program with a
 * message, or it throws. */
typedef thunkit_function thunkit_missing_handler(const char *library, const char *symbol, const char *reason,
                                                 void *data);

/* Lazy imports: a library that is loaded when one of its functions is first called. */

/* The first of the names that thunkit_library_open can open is used. Nothing is loaded yet. */
thunkit_imports *thunkit_imports_new(const char *const *names);

/* A pointer that binds when it is first called, and is one jump from then on. Any function will do, even a
 * variadic one. On Linux, "name@VERSION" asks for one version. */
thunkit_function thunkit_imports_function(const thunkit_imports *imports, const char *symbol);

/* Loads the library, and says whether it has the symbol. With a NULL symbol, says whether it is there at all. */
bool thunkit_imports_available(const thunkit_imports *imports, const char *symbol);
bool thunkit_imports_is_loaded(const thunkit_imports *imports);

/* A stand-in is bound for good. */
bool thunkit_imports_on_missing(const thunkit_imports *imports, thunkit_missing_handler *handler, void *data);
void thunkit_imports_free(thunkit_imports *imports);

/* What a reloadable module or an overlay may export. It need not link with thunkit.
 *
 *   void thunkit_module_save(thunkit_state_writer *write, void *sink);
 *   bool thunkit_module_restore(const void *state, size_t size);
 *   int (*thunkit_import_f)(int);
 *
 * The first writes the module's state out, and leaves it usable. The second gets those bytes, aligned to 16, in
 * the next copy, and may refuse them. Neither runs while a call is inside the module, and neither may throw. The
 * third is set to the entry `f`, after the module's constructors have run.
 *
 * A call into an overlay, or into a module with hooks, is counted. Its function must be declared and not
 * variadic. It must end on the thread that began it, and must not be made by a signal handler. */
typedef void thunkit_state_writer(void *sink, const void *bytes, size_t size);

/* Hot reload: a library that can be replaced while its function pointers stay the same. */

/* Loads a private copy. `entries` lists its functions, or is NULL for all those of `declarations`. That may be
 * NULL instead, if the module has no hooks. */
thunkit_module *thunkit_module_open(const char *path, const char *const *entries,
                                    const thunkit_declarations *declarations);
thunkit_function thunkit_module_function(const thunkit_module *module, const char *symbol);

/* Switches every entry at once to the file's present build. A failure changes nothing. A module with hooks
 * first waits, for up to so many seconds, until no call is inside it. */
bool thunkit_module_reload(const thunkit_module *module, double seconds);

/* 1 at first, and one more after each reload. */
uint64_t thunkit_module_version(const thunkit_module *module);

/* Unloads every copy but the present one, and says how many those were. Nothing may lead into them any more: no
 * call, thread, callback, exit handler or pointer. */
size_t thunkit_module_unload_old_copies(const thunkit_module *module);

/* The first leaves every copy mapped. The second unloads them all, once any watcher is freed too. */
void thunkit_module_free(thunkit_module *module);
void thunkit_module_unload(thunkit_module *module);

/* Told of the new version with a NULL error, or of a build that changed nothing. It runs on the watcher's thread. */
typedef void thunkit_reload_handler(uint64_t version, const char *error, void *data);

/* Reloads whenever the file is replaced or overwritten. The handler may be NULL. */
thunkit_watcher *thunkit_module_watch(const thunkit_module *module, thunkit_reload_handler *handler, void *data);
void thunkit_watcher_free(thunkit_watcher *watcher);

/* Overlays: libraries that are brought in when called, and evicted to keep a budget.
 *
 * One that no call is inside may be unloaded at any time, which resets its globals. So it must leave no thread,
 * callback or pointer that leads to its code or data. */

typedef enum thunkit_overlay_change {
  THUNKIT_OVERLAY_LOADED,
  THUNKIT_OVERLAY_EVICTED,
  THUNKIT_OVERLAY_STUCK /* the loader would not unload it, so it counts as resident from now on */
} thunkit_overlay_change;

typedef void thunkit_overlay_handler(thunkit_overlay_change change, const char *path, size_t resident_count,
                                     size_t resident_bytes, void *data);

/* The budget is so many modules, or so many bytes of their mappings. If a step fails, so does the set. */
thunkit_overlay_list *thunkit_overlay_list_new(size_t budget, bool is_in_bytes);

/* `entries` is as for thunkit_module_open. */
bool thunkit_overlay_list_add(thunkit_overlay_list *list, const char *path, const char *const *entries,
                              const thunkit_declarations *declarations);

/* Either may be NULL. A stand-in takes only the one call. */
bool thunkit_overlay_list_handlers(thunkit_overlay_list *list, thunkit_overlay_handler *on_change,
                                   thunkit_missing_handler *on_missing, void *data);
void thunkit_overlay_list_free(thunkit_overlay_list *list);

/* Checks each module's file, and loads none. It uses the list up, which is still to be freed. */
thunkit_overlays *thunkit_overlays_new(thunkit_overlay_list *list);
thunkit_function thunkit_overlays_function(const thunkit_overlays *overlays, const char *symbol);
size_t thunkit_overlays_resident_count(const thunkit_overlays *overlays);
size_t thunkit_overlays_resident_bytes(const thunkit_overlays *overlays);

/* Evicts what it can of a set that went over budget because all were busy. Each load does this too. */
void thunkit_overlays_trim(const thunkit_overlays *overlays);

/* Unloads them all. */
void thunkit_overlays_free(thunkit_overlays *overlays);
