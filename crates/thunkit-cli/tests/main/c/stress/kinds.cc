// The list of kinds.
#include "kinds.h"

static const Kind ALL[] = {
    {"call", use_call, false},
    {"callback", use_callback, false},
    {"numbered_signature", use_numbered_signature, false},
    {"bound_closure", use_bound_closure, false},
    {"wide_pointer", use_wide_pointer, false},
    {"tail_call", use_tail_call, false},
    {"drop_in_call", use_drop_in_call, false},
    {"drop_in_closure", use_drop_in_closure, false},
    {"plain_adapter", use_plain_adapter, false},
    {"hooked_adapter", use_hooked_adapter, false},
    {"passing_modes", use_passing_modes, false},
    {"delayed_value", use_delayed_value, false},
    {"deep_delayed_value", use_deep_delayed_value, false},
    {"object", use_object, false},
    {"library", use_library, true},
    {"import", use_import, true},
    {"module", use_module, true},
    {"overlays", use_overlays, true},
    {"remote", use_remote, true},
};

const Span<Kind> KINDS = {ALL, ALL + sizeof ALL / sizeof *ALL};

const Kind &kind_named(const char *name) {
  for (const Kind &kind : KINDS)
    if (!strcmp(kind.name, name)) return kind;
  failed(__FILE__, __LINE__, name);
}
