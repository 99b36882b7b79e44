//! `thunkit_imports`, `thunkit_module` and `thunkit_overlays`.

use std::ffi::{CString, OsStr, c_char, c_void};
use std::pin::Pin;
use std::ptr;

use thunkit::Declarations;
use thunkit::link::{Budget, Change, Entry, Imports, Missing, Module, Overlays, OverlaysBuilder, Watcher};

use crate::error::{Outcome, attempt, checked, given, made};
use crate::text::{List, Text, duration, strings, text};

type MissingHandler =
    unsafe extern "C-unwind" fn(*const c_char, *const c_char, *const c_char, *mut c_void) -> *const c_void;
type ReloadHandler = unsafe extern "C" fn(u64, *const c_char, *mut c_void);
type OverlayHandler = unsafe extern "C" fn(Change, *const c_char, usize, usize, *mut c_void);

/// A handler's last argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Data(*mut c_void);

// SAFETY: it is only passed on, and the header says on which threads.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

impl Data {
    fn get(self) -> *mut c_void {
        self.0
    }
}

fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_encoded_bytes()).unwrap_or_default()
}

/// # Safety
/// As for [`strings`].
unsafe fn entries(names: List<'_>, declarations: Option<&Declarations>) -> Outcome<Vec<Entry>> {
    // SAFETY: as the caller promises.
    let Some(names) = (unsafe { strings(names) }) else {
        return Ok(Entry::all_of(given(declarations, "declarations")?)?);
    };
    let entry =
        |name: &str| Ok(declarations.map_or(Ok(name.into()), |it| it.signature(name).map(Entry::from))?);
    names.map(|name| entry(&name.text())).collect()
}

fn stand_in(
    handler: MissingHandler,
    data: Data,
) -> impl Fn(&Missing<'_>) -> Option<*const c_void> + Send + Sync {
    move |missing| {
        let texts =
            [c_string(missing.library), c_string(missing.symbol), c_string(missing.error.to_string())];
        // SAFETY: it is the caller's handler, with its own data.
        Some(unsafe { handler(texts[0].as_ptr(), texts[1].as_ptr(), texts[2].as_ptr(), data.get()) })
    }
}

fn function(symbol: Option<Text<'_>>, find: impl FnOnce(&str) -> Outcome<*const c_void>) -> *const c_void {
    attempt(|| find(&text(symbol, "symbol")?)).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_imports_new(names: List<'_>) -> Option<Pin<Box<Imports>>> {
    // SAFETY: the caller has a list there, and answers for the library's constructors.
    attempt(|| Ok(unsafe { Imports::new(given(strings(names), "names")?.map(Text::path)) }?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_imports_function(imports: Option<&Imports>, symbol: Option<Text<'_>>) -> *const c_void {
    function(symbol, |symbol| Ok(given(imports, "imports")?.address(symbol)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_imports_available(imports: Option<&Imports>, symbol: Option<Text<'_>>) -> bool {
    checked(|| {
        let library = given(imports, "imports")?.load()?;
        symbol.map(|symbol| library.symbol(&symbol.text())).transpose()?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_imports_is_loaded(imports: Option<&Imports>) -> bool {
    imports.is_some_and(Imports::is_loaded)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_imports_on_missing(
    imports: Option<&Imports>,
    handler: Option<MissingHandler>,
    data: Data,
) -> bool {
    checked(|| {
        let imports = given(imports, "imports")?;
        // SAFETY: the caller answers for the stand-ins.
        unsafe { imports.on_missing(stand_in(given(handler, "handler")?, data)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_imports_free(_: Option<Pin<Box<Imports>>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_module_open(
    file: Option<Text<'_>>,
    names: List<'_>,
    declarations: Option<&Declarations>,
) -> Option<Box<Module>> {
    // SAFETY: the caller has a list there, and answers for each build.
    made(|| Ok(unsafe { Module::open(given(file, "path")?.path(), entries(names, declarations)?) }?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_module_function(module: Option<&Module>, symbol: Option<Text<'_>>) -> *const c_void {
    function(symbol, |symbol| Ok(given(module, "module")?.address(symbol)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_module_reload(module: Option<&Module>, seconds: f64) -> bool {
    attempt(|| Ok(given(module, "module")?.reload_within(duration(seconds)?)?)).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_module_version(module: Option<&Module>) -> u64 {
    module.map_or(0, Module::version)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_module_unload_old_copies(module: Option<&Module>) -> usize {
    // SAFETY: as the caller promises.
    module.map_or(0, |module| unsafe { module.unload_old_copies() })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_module_free(_: Option<Box<Module>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_module_unload(module: Option<Box<Module>>) {
    if let Some(module) = module {
        // SAFETY: as the caller promises.
        unsafe { module.unload() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_module_watch(
    module: Option<&Module>,
    handler: Option<ReloadHandler>,
    data: Data,
) -> Option<Box<Watcher>> {
    made(|| {
        let module = given(module, "module")?;
        let watched = module.clone();
        Ok(module.watch(move |outcome| {
            let error = outcome.as_ref().err().map(|error| c_string(error.to_string()));
            let (version, error) = (outcome.unwrap_or(watched.version()), error.as_deref());
            // SAFETY: it is the caller's handler, with its own data.
            handler.inspect(|it| unsafe {
                it(version, error.map_or(ptr::null(), |it| it.as_ptr()), data.get())
            });
        })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_watcher_free(_: Option<Box<Watcher>>) {}

/// `thunkit_overlay_list`. A step that fails empties it, so that no set is made without that step.
type OverlayList = Option<OverlaysBuilder>;

fn change(
    list: Option<&mut OverlayList>,
    step: impl FnOnce(OverlaysBuilder) -> Outcome<OverlaysBuilder>,
) -> bool {
    let stepped =
        |list: &mut OverlayList| step(given(list.take(), "list")?).map(|builder| *list = Some(builder));
    checked(|| stepped(given(list, "list")?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlay_list_new(budget: usize, is_in_bytes: bool) -> Box<OverlayList> {
    Box::new(Some(Overlays::builder(if is_in_bytes { Budget::Bytes(budget) } else { Budget::Count(budget) })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_overlay_list_add(
    list: Option<&mut OverlayList>,
    file: Option<Text<'_>>,
    names: List<'_>,
    declarations: Option<&Declarations>,
) -> bool {
    change(list, |builder| {
        // SAFETY: the caller has a list there.
        let entries = unsafe { entries(names, Some(given(declarations, "declarations")?)) }?;
        Ok(builder.module(given(file, "path")?.path(), entries))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_overlay_list_handlers(
    list: Option<&mut OverlayList>,
    on_change: Option<OverlayHandler>,
    on_missing: Option<MissingHandler>,
    data: Data,
) -> bool {
    change(list, |mut builder| {
        if let Some(handler) = on_change {
            // SAFETY: it is the caller's handler, with its own data.
            builder = builder.on_event(move |it| unsafe {
                handler(
                    it.change,
                    c_string(it.path).as_ptr(),
                    it.resident_count,
                    it.resident_bytes,
                    data.get(),
                );
            });
        }
        Ok(on_missing
            .into_iter()
            .fold(builder, |builder, handler| builder.on_missing(stand_in(handler, data))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlay_list_free(_: Option<Box<OverlayList>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_overlays_new(list: Option<&mut OverlayList>) -> Option<Box<Overlays>> {
    // SAFETY: the caller answers for the modules, as the header says.
    made(|| Ok(unsafe { given(list.and_then(Option::take), "list")?.build() }?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlays_function(
    overlays: Option<&Overlays>,
    symbol: Option<Text<'_>>,
) -> *const c_void {
    function(symbol, |symbol| Ok(given(overlays, "overlays")?.address(symbol)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlays_resident_count(overlays: Option<&Overlays>) -> usize {
    overlays.map_or(0, |overlays| overlays.resident().len())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlays_resident_bytes(overlays: Option<&Overlays>) -> usize {
    overlays.map_or(0, Overlays::resident_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlays_trim(overlays: Option<&Overlays>) {
    overlays.inspect(|overlays| overlays.trim());
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_overlays_free(_: Option<Box<Overlays>>) {}
