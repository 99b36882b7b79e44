//! Random signatures, and the C file with a callee and a caller for each. `cases.h` is its other half.

use std::fmt::Write;

use thunkit::Target;

use super::types::{Kind, Pool, Type, VOID};
use crate::support::TARGET;

pub struct Case {
    /// It has the second convention of x86-64, which on Windows is System V.
    pub is_microsoft: bool,
    /// That of any other convention.
    pub attribute: Option<&'static str>,
    pub result: usize,
    pub arguments: Vec<usize>,
    /// How many arguments precede the `...`, if there is one.
    pub named: Option<usize>,
    /// The callee hands its `va_list` to another function, through the driver.
    pub relays_list: bool,
}

pub struct Batch {
    pool: Pool,
    cases: Vec<Case>,
}

impl Case {
    pub fn new(pool: &mut Pool) -> Self {
        let is_microsoft = pool.rng.u8(..4) == 0 && pool.target == Target::X86_64Linux;
        let is_vectorcall = pool.has_vectorcall;
        let has_lone_floats = !is_microsoft && !pool.target.is_windows();
        let most = *pool.rng.choice(&[3, 6, 10, 10, 18, 40]).unwrap();
        let count = pool.rng.usize(..=most);
        let named = (count > 0 && !is_vectorcall && pool.rng.u8(..5) == 0).then(|| pool.rng.usize(1..=count));
        let is_allowed = |ty: &Type| has_lone_floats || ty.kind != Kind::LoneFloat;
        let is_apple = pool.target == Target::Aarch64Apple;
        // A leaning towards one bank uses up its registers.
        let leaning = pool.rng.u8(..4);
        let arguments = (0..count).map(|position| {
            let leans = leaning < 2 && pool.rng.u8(..3) != 0;
            let wanted = if leaning == 0 { Kind::Float } else { Kind::Signed };
            let is_near_tail = named.is_some_and(|named| position + 1 >= named);
            pool.pick(|ty| {
                is_allowed(ty)
                    && !(is_near_tail && (ty.is_promoted() || (is_apple && ty.name == "_Float16")))
                    && (!leans || (ty.kind == wanted && ty.weight <= 8))
            })
        });
        let arguments = arguments.collect();
        let result = if pool.rng.u8(..10) == 0 { VOID } else { pool.pick(is_allowed) };
        Self {
            is_microsoft,
            attribute: if is_vectorcall {
                Some("vectorcall")
            } else {
                Self::attribute_of_i386(pool).filter(|_| named.is_none())
            },
            result,
            arguments,
            named,
            relays_list: named.is_some() && pool.rng.u8(..3) == 0,
        }
    }

    pub fn attribute_of_i386(pool: &mut Pool) -> Option<&'static str> {
        let attributes =
            ["cdecl", "cdecl", "stdcall", "fastcall", "thiscall", "regparm(1)", "regparm(2)", "regparm(3)"];
        pool.target.is_i386().then(|| pool.rng.choice(attributes)).flatten()
    }

    fn named_arguments(&self) -> &[usize] {
        &self.arguments[..self.named.unwrap_or(self.arguments.len())]
    }

    pub fn prototype(&self, types: &[Type], name: &str) -> String {
        let named =
            self.named_arguments().iter().enumerate().map(|(at, &ty)| format!("{} a{at}", types[ty].name));
        let list: Vec<_> = named.chain(self.named.map(|_| "...".into())).collect();
        let list = if list.is_empty() { "void".into() } else { list.join(", ") };
        let convention = match () {
            () if self.is_microsoft && TARGET.is_windows() => "SYSTEM_V ",
            () if self.is_microsoft => "__attribute__((ms_abi)) ",
            () => {
                &self.attribute.map(|attribute| format!("__attribute__(({attribute})) ")).unwrap_or_default()
            }
        };
        format!("{convention}{} {name}({list})", types[self.result].name)
    }

    pub fn write_callee(&self, out: &mut String, types: &[Type], number: usize) {
        let (named, prefix) = (self.named_arguments().len(), if self.is_microsoft { "MS_" } else { "" });
        let show = |(at, &ty): (usize, &usize)| {
            let ty = &types[ty];
            let fetch =
                if at < named { String::new() } else { format!(" {0} a{at} = {prefix}NEXT({0});", ty.name) };
            // Widening shows whether the compiler relied on the caller to have done it.
            if ty.is_integer() && ty.weight < 8 {
                format!("{fetch} see_integer({at}, a{at});")
            } else {
                format!("{fetch} see({at}, &a{at});")
            }
        };
        let shown: Vec<_> = self.arguments.iter().enumerate().map(show).collect();
        let (head, mut tail) = (shown[..named].concat(), shown[named..].concat());
        if self.relays_list {
            writeln!(out, "static {prefix}READER(reader{number}) {{{tail} }}").unwrap();
            tail = format!(" ((__typeof__(reader{number}) *)relay(reader{number}))(list);");
        }
        let start = self.named.map(|named| format!(" {prefix}START(a{});", named - 1)).unwrap_or_default();
        write!(out, "static {} {{{head}{start}{tail}", self.prototype(types, &format!("callee{number}")))
            .unwrap();
        let answer = if self.result == VOID {
            "answer()".into()
        } else {
            format!("return *({} *)answer()", types[self.result].name)
        };
        writeln!(out, " {answer}; }}").unwrap();
    }

    /// Its `struct test`.
    pub fn entry(&self, types: &[Type], callee: &str, number: usize) -> String {
        format!(
            "{{\"{}\", {}, {}, {}, &type{}, (const struct type *[]){{{}0}}, (void (*)(void)){callee}{number}, caller{number}}}",
            self.prototype(types, &format!("{callee}{number}")).replace("SYSTEM_V ", ""),
            self.is_microsoft,
            self.named.unwrap_or(0),
            self.arguments.len(),
            self.result,
            list("type", &self.arguments),
        )
    }

    pub fn write_caller(&self, out: &mut String, types: &[Type], callee: &str, number: usize) {
        let values: Vec<_> = self
            .arguments
            .iter()
            .enumerate()
            .map(|(at, &ty)| format!("*({} *)a[{at}]", types[ty].name))
            .collect();
        let store =
            if self.result == VOID { String::new() } else { format!("*({} *)r = ", types[self.result].name) };
        let call = format!("((__typeof__({callee}{number}) *)f)({})", values.join(", "));
        writeln!(out, "static void caller{number}(void (*f)(void), void *r, void **a) {{ {store}{call}; }}")
            .unwrap();
    }
}

impl Batch {
    pub fn new(mut pool: Pool, count: u64) -> Self {
        Self { cases: (0..count).map(|_| Case::new(&mut pool)).collect(), pool }
    }

    /// For each case, the arguments of `thunkit explain`.
    pub fn declarations(&self) -> impl Iterator<Item = Vec<String>> {
        let types = &self.pool.types;
        let definitions: String = types.iter().map(|ty| &*ty.definition).collect();
        self.cases.iter().map(move |case| {
            let variadic =
                case.arguments[case.named_arguments().len()..].iter().map(|&ty| types[ty].name.clone());
            [definitions.clone() + &case.prototype(types, "f")].into_iter().chain(variadic).collect()
        })
    }

    pub fn to_c(&self) -> String {
        let types = &self.pool.types;
        let (mut out, mut table) = ("#include \"cases.h\"\n".to_owned() + &types_to_c(types), String::new());
        for (number, case) in self.cases.iter().enumerate() {
            case.write_callee(&mut out, types, number);
            case.write_caller(&mut out, types, "callee", number);
            writeln!(table, "{},", case.entry(types, "callee", number)).unwrap();
        }
        let layouts = list("layout", &(0..types.len()).collect::<Vec<_>>());
        out + &format!(
            "void (*const layouts[])(void) = {{{layouts}0}};\nconst struct test tests[] = {{\n{table}{{0}}}};\n"
        )
    }
}

fn list(prefix: &str, indices: &[usize]) -> String {
    indices.iter().map(|index| format!("&{prefix}{index}, ")).collect()
}

/// The types' definitions, as code and as text, and a `struct type` for each.
pub fn types_to_c(types: &[Type]) -> String {
    let mut out = String::new();
    for (index, Type { name, kind, definition, mask, ffi: (fields, elements), layout, .. }) in
        types.iter().enumerate()
    {
        let (size, sign) =
            (if index == VOID { "0".into() } else { format!("sizeof({name})") }, *kind == Kind::Signed);
        let is_integer = matches!(kind, Kind::Signed | Kind::Unsigned);
        writeln!(out, "{definition}static void mask{index}(void *p) {{ {name} *v = p; {mask} }}").unwrap();
        writeln!(
            out,
            "static ffi_type ffi{index} = {{{fields}, (ffi_type *[]){{{}0}}}};",
            list("ffi", elements)
        )
        .unwrap();
        let shows = if index == VOID {
            String::new()
        } else {
            format!("{name} v; const char *name = SHOW_TYPE({name}); {layout}")
        };
        writeln!(out, "static void layout{index}(void) {{ {shows} }}").unwrap();
        let facts = format!("\"{name}\", {size}, ALIGNMENT({name}), {is_integer}, {sign}");
        writeln!(out, "static const struct type type{index} = {{{facts}, mask{index}, &ffi{index}}};")
            .unwrap();
    }
    let definitions: String = types.iter().map(|ty| &*ty.definition).collect();
    out + &format!("const char definitions[] = {definitions:?};\n")
}
