//! Random adapters, each with the wrapper that the compiler builds for the same job. `adapted.cc` compares them.

use std::fmt::Write;
use std::fs;

use thunkit::Target;

use super::cases::{Case, types_to_c};
use super::types::{Kind, Pool, Type, VOID};
use super::{BATCH, setting, vector_flag, widest_vector};
use crate::support::{Run, TARGET, compiler, program, scratch, source};

#[test]
fn adapters_agree_with_the_compilers_wrappers() {
    let [count, first]: [u64; 2] =
        [setting("THUNKIT_SIGNATURES", "400"), setting("THUNKIT_SEED", "1")].map(|it| it.parse().unwrap());
    let (folder, sources) = (scratch("conformance-adapters"), source("tests/main/conformance"));
    let build = |arguments: &[&str]| {
        let mut build = compiler("cc");
        build
            .args(["-O1", "-w", "-Wno-psabi", "-fexceptions", "-I"])
            .arg(&sources)
            .args(arguments)
            .args(TARGET.is_i386().then_some(["-fno-pie", "-no-pie"]).into_iter().flatten());
        // Without this, MinGW's gcc 12 crashes on some calls of System V functions.
        build.args(TARGET.is_windows().then_some("-mincoming-stack-boundary=4"));
        build.current_dir(&folder).succeeds();
    };
    build(&["-c", sources.join("adapted.cc").to_str().unwrap()]);
    let mut jumps = 0;
    for seed in first..first + count.div_ceil(BATCH) {
        fs::write(folder.join("cases.c"), batch(Pool::new(seed, *TARGET, Some(widest_vector()), false)))
            .unwrap();
        let runtime: &[_] =
            if TARGET.is_windows() { &["-l:libstdc++.a", "-static-libgcc"] } else { &["-lstdc++"] };
        let own = ["cases.c", "adapted.o", "-lthunkit", "-o", "adapted"];
        build(&[&own, runtime, vector_flag(widest_vector()).as_slice()].concat());
        let full = (seed == first).then_some(("auto", "full"));
        for (tier, mode) in [("off", "once"), ("auto", "hot"), ("always", "once")].into_iter().chain(full) {
            let mut run = program(folder.join("adapted"));
            let report =
                run.arg(mode).env("THUNKIT_JIT", tier).env("THUNKIT_SEED", seed.to_string()).succeeds();
            assert_eq!(report.lines().count() as u64, BATCH);
            jumps += report.matches("jump").count() * usize::from(tier == "off");
        }
    }
    println!("adapters: {count} agree, of which {jumps} are jumps");
    assert!(jumps as u64 * 20 > count);
}

/// Where one of the target's arguments comes from.
#[derive(Clone, Copy)]
enum Feed {
    Constant,
    Parameter(usize),
    Offset(usize, i32, bool),
}

struct Recipe {
    target: Case,
    wanted: Case,
    feeds: Vec<Feed>,
    result_offset: Option<(i32, bool)>,
    hooks: [bool; 2],
    /// The call goes through a second adapter, and between the two by this convention.
    named: Option<String>,
}

fn is_number(ty: &Type) -> bool {
    ty.is_integer() || matches!(ty.kind, Kind::Float | Kind::Enum) || ty.is_complex_float
}

fn is_simple(ty: &Type) -> bool {
    (ty.is_integer() && ty.weight as u64 <= TARGET.pointer_size())
        || ["float", "double", "void *", "void"].contains(&&*ty.name)
}

impl Recipe {
    fn new(pool: &mut Pool) -> Self {
        let (mut target, is_named) = (Case::new(pool), pool.rng.u8(..6) == 0);
        let has_second = pool.target != Target::Aarch64Linux && !pool.target.is_i386();
        target.relays_list = false;
        target.is_microsoft |= pool.target.is_windows() && target.named.is_none() && pool.rng.u8(..4) == 0;
        if is_named {
            (target.named, target.result) = (None, pool.pick(is_simple));
            target.arguments.iter_mut().for_each(|ty| *ty = pool.pick(is_simple));
        }
        let other_type =
            |pool: &mut Pool, ty: usize| match is_number(&pool.types[ty]) && pool.rng.u8(..4) == 0 {
                true => pool.pick(is_number),
                false => ty,
            };
        let offset = |pool: &mut Pool| (pool.rng.i32(-99..99), pool.rng.bool());
        let mut arguments = Vec::new();
        let mut feeds: Vec<_> = (target.arguments.iter())
            .map(|&ty| match (pool.rng.u8(..12), arguments.iter().position(|&it| it == ty)) {
                (0, _) => Feed::Constant,
                (1..3, Some(earlier)) => Feed::Parameter(earlier),
                (choice, _) => {
                    arguments.push(other_type(pool, ty));
                    let ((bytes, keeps_null), index) = (offset(pool), arguments.len() - 1);
                    if pool.types[ty].name == "void *" && choice < 7 {
                        Feed::Offset(index, bytes, keeps_null)
                    } else {
                        Feed::Parameter(index)
                    }
                }
            })
            .collect();
        while pool.rng.u8(..3) == 0 {
            arguments.push(pool.pick(|_| true));
        }
        let mut order: Vec<_> = (0..arguments.len()).collect();
        if pool.rng.bool() {
            pool.rng.shuffle(&mut order);
        }
        for feed in &mut feeds {
            if let Feed::Parameter(index) | Feed::Offset(index, ..) = feed {
                *index = order.iter().position(|it| it == index).unwrap();
            }
        }
        let arguments: Vec<_> = order.iter().map(|&index| arguments[index]).collect();
        let result = if pool.rng.u8(..8) == 0 { VOID } else { other_type(pool, target.result) };
        let has_lone_float =
            arguments.iter().chain([&target.result]).any(|&ty| pool.types[ty].kind == Kind::LoneFloat);
        let is_microsoft = match () {
            () if has_lone_float => pool.target.is_windows(),
            () => target.is_microsoft ^ (has_second && pool.rng.u8(..3) == 0),
        };
        Self {
            result_offset: (pool.types[result].name == "void *" && pool.rng.bool()).then(|| offset(pool)),
            wanted: Case {
                is_microsoft,
                result,
                arguments,
                named: None,
                attribute: if pool.rng.bool() { Case::attribute_of_i386(pool) } else { target.attribute },
                ..target
            },
            hooks: [pool.rng.u8(..6) == 0, pool.rng.u8(..8) == 0],
            named: is_named.then(|| named_convention(pool)),
            target,
            feeds,
        }
    }

    /// A statement that gives a value that is to be converted one that C defines the conversion of.
    fn tame(pool: &mut Pool, place: &str, from: usize, others: &[usize]) -> String {
        let types = &pool.types;
        if !(types[from].kind == Kind::Float || types[from].is_complex_float)
            || others.iter().all(|&ty| ty == from || ty == VOID)
        {
            return String::new();
        }
        let is_bounded = others.iter().any(|&ty| types[ty].is_integer() || types[ty].kind == Kind::Enum);
        let scale = if is_bounded {
            100.0 * f64::from(pool.rng.u8(..4).min(1))
        } else {
            -f64::from(pool.rng.i32(-9..9)).exp()
        };
        format!(
            "*({} *){place} = {:?}L / 3 + {:?}Li;",
            types[from].name,
            scale * pool.rng.f64(),
            scale * pool.rng.f64()
        )
    }

    /// Writes the functions, and gives the entry of the table.
    fn write(&self, out: &mut String, pool: &mut Pool, number: usize) -> String {
        let Self { target, wanted, feeds, .. } = self;
        let mut tamed = Self::tame(pool, "r", target.result, &[wanted.result]);
        let (mut steps, mut locals) = (String::new(), String::new());
        for (from, &ty) in wanted.arguments.iter().enumerate() {
            let is_fed = |feed: &Feed| matches!(*feed, Feed::Parameter(index) | Feed::Offset(index, ..) if index == from);
            let fed: Vec<_> =
                feeds.iter().zip(&target.arguments).filter(|it| is_fed(it.0)).map(|it| *it.1).collect();
            tamed += &Self::tame(pool, &format!("a[{from}]"), ty, &fed);
            if fed.is_empty() {
                write!(steps, "thunkit_recipe_drop(r, {from}); ").unwrap();
            }
        }
        let types = &pool.types;
        let moved = |name: &str, bytes, keeps_null| {
            format!("{keeps_null} && !{name} ? 0 : (void *)((size_t){name} + {bytes})")
        };
        for (to, (feed, &ty)) in feeds.iter().zip(&target.arguments).enumerate() {
            let ty = &types[ty].name;
            let (step, value) = match *feed {
                Feed::Constant => (format!("bind_constant(r, {to});"), format!("*({ty} *)constant({to})")),
                Feed::Parameter(from) => {
                    (format!("thunkit_recipe_pass(r, {to}, {from});"), format!("a{from}"))
                }
                Feed::Offset(from, bytes, keeps_null) => {
                    write!(tamed, "if (is_null_lap()) *(void **)a[{from}] = 0;").unwrap();
                    let step = format!(
                        "thunkit_recipe_pass(r, {to}, {from}); thunkit_recipe_offset(r, {to}, {bytes}, {keeps_null});"
                    );
                    (step, moved(&format!("a{from}"), bytes, keeps_null))
                }
            };
            steps += &step;
            write!(locals, "{ty} b{to} = {value}; ").unwrap();
        }
        let list =
            |prefix: &str| (0..feeds.len()).map(|at| format!("{prefix}b{at}")).collect::<Vec<_>>().join(", ");
        let hook = |which: usize, result| {
            if self.hooks[which] {
                format!("hook(0, {result}, (void *[{}]){{{}}}, 0);", feeds.len() + 1, list("&"))
            } else {
                String::new()
            }
        };
        let keep = if target.result == VOID {
            "char r; ".into()
        } else {
            format!("{} r = ", types[target.result].name)
        };
        let give = match self.result_offset {
            Some((bytes, keeps_null)) => {
                write!(steps, "thunkit_recipe_offset_result(r, {bytes}, {keeps_null});").unwrap();
                tamed += "if (is_null_lap()) *(void **)r = 0;";
                moved("r", bytes, keeps_null)
            }
            None => (if wanted.result == VOID { "" } else { "r" }).into(),
        };
        target.write_callee(out, types, number);
        let (prototype, before, after) =
            (wanted.prototype(types, &format!("wrapper{number}")), hook(0, "0"), hook(1, "&r"));
        let call = format!("__typeof__(callee{number}) *volatile f = callee{number}; {keep}f({});", list(""));
        writeln!(out, "static {prototype} {{ {locals}{before} {call} {after} return {give}; }}").unwrap();
        wanted.write_caller(out, types, "wrapper", number);
        writeln!(out, "static void steps{number}(thunkit_recipe *r) {{ {steps} }}").unwrap();
        writeln!(out, "static void tame{number}(void *r, void **a) {{ {tamed} }}").unwrap();
        format!(
            "{{{}, {}, steps{number}, tame{number}, {}, {}, {}}},\n",
            target.entry(types, "callee", number),
            wanted.entry(types, "wrapper", number),
            self.hooks[0],
            self.hooks[1],
            self.named.as_ref().map_or("0".into(), |text| format!("{text:?}")),
        )
    }
}

fn named_convention(pool: &mut Pool) -> String {
    let machine = pool.target.machine();
    let mut some = |least: usize| {
        let mut names = Vec::new();
        for is_vector in [false, true] {
            let bank = machine
                .usable
                .iter()
                .filter(|it| matches!(it, thunkit_abi::Register::Vector(_)) == is_vector);
            let mut bank: Vec<_> = bank.map(|register| pool.target.register_name(register, 16)).collect();
            pool.rng.shuffle(&mut bank);
            names.extend(bank.drain(..pool.rng.usize(least..=bank.len())));
        }
        names.join(" ")
    };
    let (arguments, preserved) = (some(0), some(0));
    let results = some(1);
    let (integers, vectors): (Vec<_>, Vec<_>) =
        results.split(' ').partition(|name| !name.starts_with(['q']) && !name.starts_with("xmm"));
    format!("arguments: {arguments}; result: {} {}; preserves: {preserved}", integers[0], vectors[0])
}

fn batch(mut pool: Pool) -> String {
    let mut out = "#include \"adapted.h\"\n".to_owned() + &types_to_c(&pool.types);
    let table: String =
        (0..BATCH as usize).map(|number| Recipe::new(&mut pool).write(&mut out, &mut pool, number)).collect();
    out + &format!("const struct adapted adapteds[] = {{\n{table}{{0}}}};\n")
}
